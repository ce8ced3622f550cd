package node

import (
	"context"
	"fmt"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
)

// Proposal is an edit of the scenario in force that this node has built.
type Proposal struct {
	// Base is the revision that it was made from.
	Base    uint64
	Program contract.Program
	// Changes is empty if it means the same as that.
	Changes []scenario.Change
}

// Propose makes an edit into a program for [Node.Try] and [Node.Revise]. An edit that is wrong
// is refused, with the place and the cause.
func (n *Node) Propose(ctx context.Context, edit scenario.Edit) (p Proposal, err error) {
	if _, err := n.World(ctx); err != nil {
		return p, err
	}
	base, current := n.Revision()
	next, err := current.Scenario().Edit(edit)
	if err == nil {
		err = scenario.Revisable(current.Scenario(), next)
	}
	if err == nil {
		p.Program, err = n.Build(next)
	}
	if err == nil { // No shard can tell whether the whole world is within new limits.
		status, entities := n.Status(), uint64(0)
		for _, shard := range status.GetShards() {
			entities += shard.GetEntities()
		}
		_, err = p.Program.Tally(status.GetTick(), nil, entities, 0)
	}
	if err != nil {
		return p, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	p.Base, p.Changes = base, scenario.Changes(current.Scenario(), p.Program.Scenario())
	return p, nil
}
