package node

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Revision returns the latest revision that this node has, or a nil program until the world is known.
// The next tick that is sealed runs under it. A boundary has an earlier one while the node replays.
func (n *Node) Revision() (number uint64, program contract.Program) {
	n.loop.Do(func() { number, program = n.loop.core.Revision() })
	if joined := n.program.joined.Load(); program == nil && joined != nil {
		return joined.number, joined.program
	}
	return number, program
}

// numberedProgram is the program of a revision.
type numberedProgram struct {
	number  uint64
	program contract.Program
}

// Build makes a program of a scenario, as every node would if that were a revision. It does not hold the world up.
func (n *Node) Build(s *scenario.Scenario) (program contract.Program, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			program, err = nil, fmt.Errorf("building the scenario panicked: %v", cause)
		}
	}()
	return n.cfg.Build(s, true)
}

// Try has every node build a program's scenario and migrate a copy of its shards, and sums what that did.
// It is refused if base is not the world's revision.
func (n *Node) Try(ctx context.Context, base uint64, p contract.Program) ([]contract.Migrated, error) {
	r, err := n.request(ctx, func(r *cluster.Request) { r.Try(base, p) })
	return r.Migrated, err
}

// Revise is Try, and then makes the scenario the world's next revision. It returns when that holds, with the
// last tick that ran under the old one. After ErrRefused the world is as it was. After another error, Revision tells.
func (n *Node) Revise(ctx context.Context, base uint64, p contract.Program) (number, tick uint64, _ []contract.Migrated, _ error) {
	r, err := n.request(ctx, func(r *cluster.Request) { r.Revise(base, p) })
	return r.Revision, r.Tick, r.Migrated, err
}

func (p *program) BuildRevision(stored []byte) (contract.Program, error) {
	s, err := p.read(stored)
	if err != nil {
		return nil, err
	}
	return p.node.Build(s)
}

func (*program) Scratch(program contract.Program) contract.Host {
	return restingHost{host.New(program, host.Options{})}
}

// A trial rests after each shard for restFactor times as long as that took, up to maxRest.
const restFactor, maxRest = 4, 100 * time.Millisecond

// restingHost leaves most of a core to the ticks that run beside a trial.
type restingHost struct{ contract.Host }

func (h restingHost) Load(shard int, state []byte) error {
	began := time.Now()
	err := h.Host.Load(shard, state)
	time.Sleep(min(restFactor*time.Since(began), maxRest))
	return err
}

// Close collects the trial's garbage. The switch then finds that memory free, and neither faults in pages nor meets a collection.
func (h restingHost) Close() {
	h.Host.Close()
	runtime.GC()
}

// Revised lets the next start build the latest revision at once. The assets of an earlier one may be gone by then.
func (p *program) Revised(stored []byte, lineage *throngv1.RevisionLineage) error {
	p.identity.Scenario, p.identity.Lineage = stored, lineage
	if p.node.folder == nil {
		return nil
	}
	return p.node.folder.SetIdentity(p.identity)
}

// ownIsEarlier reports whether the user's scenario is one that the world has had.
func (p *program) ownIsEarlier(lineage *throngv1.RevisionLineage) bool {
	return lineage != nil && slices.Contains(lineage.Digests, p.own.Scenario().Digest())
}

// findScenario builds the world of the data folder. If that fails, the identity may only be behind the log, or the
// log behind the cluster. A lone node then looks into its log. Any other leaves the scenario empty, and so asks the cluster.
func (n *Node) findScenario(core *cluster.Config) error {
	p, whose := n.program, "the data folder "+n.cfg.DataDir
	core.Scenario, core.Lineage = p.identity.Scenario, p.identity.Lineage
	_, err := p.rebuildOrStandIn(core.Scenario, core.Lineage, whose)
	if err == nil {
		return nil
	}
	if n.network == nil {
		if state, unread := readState(n.folder.LogDir()); unread == nil && state.LatestRevision() > ticklog.NumberOf(core.Lineage) {
			core.Scenario, core.Lineage = state.Scenario, state.Lineage
			_, err = p.rebuildOrStandIn(core.Scenario, core.Lineage, whose)
		}
		return err
	}
	if s, unread := scenario.Unmarshal(core.Scenario); unread != nil || p.own != nil && scenario.Revisable(s, p.own.Scenario()) != nil {
		return err
	}
	n.cfg.Log.Warn().Err(err).Msg("waiting to hear whether the cluster has a later revision of the scenario; if it has none, this node stops")
	core.Scenario, core.Lineage = nil, nil
	return nil
}
