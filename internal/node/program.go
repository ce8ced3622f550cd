package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/node/liblog"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

type handler func(b contract.Boundary, question []byte) []byte

// program is the node as the core's jobs see it.
type program struct {
	node     *Node
	identity *throngv1.NodeIdentity

	// own is the world that the user asked for, if any, and built the last one that was built, from source and lineage.
	own, built contract.Program
	source     []byte
	lineage    *throngv1.RevisionLineage
	// backup is the scenario of the backup to restore.
	backup []byte

	// joined is the revision with which the node has joined. It and host are set when known is closed.
	known  chan struct{}
	joined atomic.Pointer[numberedProgram]
	host   contract.Host

	// These are read on the lanes, and written only before Start or by an onWorld function.
	handlers  map[string]handler
	observers []func(contract.Boundary)
	onWorld   []func(contract.Program) error
}

// Handle registers the function that answers [Node.Ask] under a topic. Call it before Start, or from OnWorld.
func (n *Node) Handle(topic string, fn func(b contract.Boundary, question []byte) []byte) {
	n.program.handlers[topic] = fn
}

// Observe registers a function for every boundary. The world waits for it. Call it before Start, or from OnWorld.
func (n *Node) Observe(fn func(contract.Boundary)) {
	n.program.observers = append(n.program.observers, fn)
}

// OnWorld registers a function that is called once the world is known: before any
// handler or observer, and before World returns. An error stops the node. Call it before Start.
func (n *Node) OnWorld(fn func(contract.Program) error) {
	n.program.onWorld = append(n.program.onWorld, fn)
}

// World waits until the world is known, and returns the program of its latest revision. If it is, ctx may have ended.
func (n *Node) World(ctx context.Context) (contract.Program, error) {
	select {
	case <-n.program.known:
	case <-n.loop.stopped:
	case <-ctx.Done():
	}
	select {
	case <-n.program.known:
		_, world := n.Revision()
		return world, nil
	case <-n.loop.stopped:
		return nil, ErrStopped
	default:
		return nil, context.Cause(ctx)
	}
}

func (p *program) Build(stored []byte, lineage *throngv1.RevisionLineage) (contract.Program, error) {
	cfg := &p.node.cfg
	switch {
	case stored != nil:
		return p.rebuildOrStandIn(stored, lineage, "the cluster")
	case p.backup != nil:
		return p.rebuild(p.backup, lineage, "the backup")
	case p.own != nil:
		return p.own, nil
	case cfg.DefaultScenario == nil:
		return nil, errors.New("there is no scenario to run")
	}
	return cfg.Build(cfg.DefaultScenario, false)
}

// read returns a stored scenario. This node may keep the assets elsewhere, which the user's own scenario then tells.
func (p *program) read(stored []byte) (*scenario.Scenario, error) {
	s, err := scenario.Unmarshal(stored)
	if err == nil && p.own != nil {
		s.BorrowAssets(p.own.Scenario())
	}
	return s, err
}

// rebuildError says why a stored scenario that could be read gives no world.
type rebuildError struct {
	error
	stored *scenario.Scenario
	// cause is the error of its build. It is nil if none was tried, because the user's scenario differs.
	cause error
}

func (e *rebuildError) Unwrap() error { return e.error }

// rebuild makes the world of a stored scenario, which must be the user's if they gave one, or a revision of that.
func (p *program) rebuild(stored []byte, lineage *throngv1.RevisionLineage, whose string) (contract.Program, error) {
	if p.built != nil && bytes.Equal(stored, p.source) {
		p.lineage = lineage
		return p.built, nil
	}
	s, err := p.read(stored)
	if err != nil {
		return nil, fmt.Errorf("cannot read the scenario of %s: %w", whose, err)
	}
	world := p.own
	if world != nil {
		switch diff := scenario.Diff(s, world.Scenario()); {
		case len(scenario.Changes(s, world.Scenario())) == 0:
		case len(diff) == 0: // Only the builds' defaults differ, and the world's stay in force.
			world = nil
		case p.ownIsEarlier(lineage):
			p.node.cfg.Log.Warn().Uint64("revision", lineage.Number).Strs("differences", diff).
				Msgf("--scenario is that of an earlier revision; this node takes the revision of %s", whose)
			world = nil
		default:
			return nil, &rebuildError{fmt.Errorf("the scenario differs from that of %s: %s", whose, strings.Join(diff, "; ")), s, nil}
		}
	}
	if world == nil {
		if world, err = p.node.cfg.Build(s, true); err != nil {
			return nil, &rebuildError{fmt.Errorf("cannot run the world of %s: %w", whose, err), s, err}
		}
	}
	p.built, p.source, p.lineage = world, stored, lineage
	return world, nil
}

func (p *program) Join(clusterID string, world contract.Program) (contract.Host, error) {
	n := p.node
	revision := ticklog.NumberOf(p.lineage)
	if p.identity.ClusterId == "" || revision > ticklog.NumberOf(p.identity.Lineage) {
		p.identity.ClusterId = clusterID
		if err := p.Revised(p.source, p.lineage); err != nil {
			return nil, err
		}
	}
	p.joined.Store(&numberedProgram{revision, world})
	if n.network != nil {
		n.network.gossip.SetClusterID(clusterID)
	}
	for _, fn := range p.onWorld {
		if err := fn(world); err != nil {
			return nil, err
		}
	}
	p.host = host.New(world, host.Options{Workers: n.cfg.Workers, System: n.system, Log: liblog.Simulation(n.cfg.Log)})
	close(p.known)
	return timedHost{p.host, n.questions.of(reportKind)}, nil
}

// timedHost books the time of reports, which the core answers by itself.
type timedHost struct {
	contract.Host
	reports *questionQueue
}

func (h timedHost) Summarize(hash bool) ([]*throngv1.ShardSummary, error) {
	defer func(start time.Time) { h.reports.took.Store(int64(time.Since(start))) }(time.Now())
	return h.Host.Summarize(hash)
}

func (p *program) close() {
	if p.host != nil {
		p.host.Close()
	}
}

func (p *program) Observe(b contract.Boundary) {
	for _, fn := range p.observers {
		fn(b)
	}
}

// Answer survives a panic. The question is in the log, so it would otherwise end every node at once.
func (p *program) Answer(b contract.Boundary, topic string, question []byte) (answer []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the answer about %q panicked: %v", topic, cause)
		}
	}()
	fn := p.handlers[topic]
	if fn == nil {
		return nil, fmt.Errorf("nothing answers questions about %q", topic)
	}
	defer func(start time.Time) { p.node.questions.of(topic).took.Store(int64(time.Since(start))) }(time.Now())
	return fn(b, question), nil
}

func (p *program) Series(b contract.Boundary, r contract.Report) error {
	return p.node.cfg.Series(b, r)
}

func (p *program) Mark(epoch, tick uint64) {
	if p.node.folder != nil {
		p.node.folder.Mark(epoch, tick)
	}
}
