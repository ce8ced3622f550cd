package node

import (
	"errors"
	"fmt"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// rebuildOrStandIn is rebuild for a world that this node already belongs to. If the stored scenario cannot be
// built any more, --migrate lets the user's stand in for it. Otherwise the error says what can be done.
func (p *program) rebuildOrStandIn(stored []byte, lineage *throngv1.RevisionLineage, whose string) (contract.Program, error) {
	world, err := p.rebuild(stored, lineage, whose)
	failure, readable := errors.AsType[*rebuildError](err)
	if !readable || p.identity.ClusterId == "" {
		return world, err
	}
	s, cause := failure.stored, failure.cause
	if p.own != nil && !canStandIn(p.own.Scenario(), s) {
		return nil, err
	}
	digest := s.Digest()
	if cause == nil {
		_, cause = p.node.Build(s)
	}
	if cause == nil {
		return nil, fmt.Errorf("%w; start with the world's scenario, and change it with coordinator scenario apply", err)
	}
	cause = fmt.Errorf("the scenario of %s cannot be built any more: %w", whose, cause)
	// A scenario that the world has left behind is more likely stale than meant.
	if p.own == nil || !p.node.cfg.Migrate || p.ownIsEarlier(lineage) && p.own.Scenario().Digest() != digest {
		return nil, fmt.Errorf("%w; go back to the old build and assets, or stop all nodes and start them with --migrate and a --scenario that can be built and is no earlier revision", cause)
	}
	own, err := p.successorOf(s)
	if err != nil {
		return nil, err
	}
	p.built, p.source, p.lineage = nil, stored, lineage
	return &membership.StandIn{Program: own, Digest: digest, Cause: cause}, nil
}

// canStandIn also asks for the same shape, since the checkpoint is loaded straight under the stand-in.
func canStandIn(own, stored *scenario.Scenario) bool {
	return scenario.Revisable(stored, own) == nil && own.World.Shape() == stored.World.Shape()
}

// successorOf returns the user's program, with the shards and the homes that a world has from its earlier shapes.
func (p *program) successorOf(stored *scenario.Scenario) (contract.Program, error) {
	if !stored.Reshaped() {
		return p.own, nil
	}
	s, err := scenario.Unmarshal(p.own.Scenario().Marshal())
	if err != nil {
		return nil, err
	}
	s.Follow(stored)
	return p.node.Build(s)
}
