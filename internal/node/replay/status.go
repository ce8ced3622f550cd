package replay

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/playback"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/node/transport"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// position is a copy of where the replay stands, for those who must not wait for a seek.
type position struct {
	cursor
	revision uint64
	program  contract.Program
	shards   []contract.ShardLoad
	disabled []string
	diverged *playback.Divergence
	caveats  []*pb.HistoryCaveat
}

// note makes the position that Status reads.
func (n *Node) note() {
	p, world := n.player, n.player.World()
	at := &position{n.cursor, p.Revision(), world.World, world.Hosts[0].Loads(), world.Disabled, p.Diverged(), p.Caveats(0, math.MaxUint64)}
	at.tick = world.Tick
	n.shown.Store(at)
	// Status has the later ones, and a replay that stops by itself names them all at its end.
	if at.diverged != nil && !n.loggedDivergence && n.cfg.StopAfter == nil {
		n.loggedDivergence = true
		n.cfg.Log.Error().Msg(at.diverged.Error())
	}
}

// Status describes the replay as a cluster of one node.
func (n *Node) Status() *pb.Status {
	at := n.shown.Load()
	if at == nil {
		return &pb.Status{State: "forming", Node: n.cfg.Name, ClusterId: n.id}
	}
	self := &pb.NodeStatus{
		Name: n.cfg.Name, Alive: true, Build: n.cfg.BuildID, ApiAddress: n.cfg.APIAddress,
		Shards: uint32(len(at.shards)), Tick: at.tick, Workers: uint32(n.cfg.Workers),
	}
	s := &pb.Status{
		State: "paused", Tick: at.tick, Epoch: 1, History: at.history, Revision: at.revision, SealedTick: n.player.Last(),
		ClusterId: n.id, Simulation: at.program.Schema().Simulation, Node: self.Name, Leader: self.Name, Nodes: []*pb.NodeStatus{self},
		TickTimes: at.times.describe(at.running), DisabledProcessors: at.disabled, Detail: n.detail(at),
		Replay: &pb.ReplayStatus{Source: n.source, FirstTick: n.player.First(), LastTick: n.player.Last(), Caveats: at.caveats},
	}
	s.TickTimes.TargetRate, s.TickTimes.Fast = at.program.Scenario().TickRate, n.cfg.Fast
	if at.running {
		s.State = "running"
	}
	if d := at.diverged; d != nil {
		s.Diverged = &pb.Divergence{Tick: d.Tick, Shards: d.Shards}
	}
	if h, ok := errors.AsType[*contract.Halt](at.stuck); ok {
		s.State = "halted"
		s.Halt = &pb.Halt{Tick: h.Tick, Shard: int32(h.Shard), Processor: h.Processor, Message: h.Message, Stack: h.Stack, Node: self.Name}
	}
	for _, load := range at.shards {
		shard := &pb.ShardStatus{Id: uint32(load.Shard), Node: self.Name, Entities: uint64(load.Entities), CostMs: milliseconds(load.Total) / float64(max(load.Ticks, 1))}
		s.Shards = append(s.Shards, shard)
		self.Entities += shard.Entities
		self.CostMs += shard.CostMs
	}
	if len(at.shards) > 0 {
		contract.DescribeTerritories(s.Shards, at.program.Scenario().World, at.shards[0].Survey)
	}
	return s
}

func (n *Node) detail(at *position) string {
	if target := n.seeking.Load(); target != nil {
		return fmt.Sprintf("going to tick %d", *target)
	}
	if at.stuck != nil {
		return at.stuck.Error()
	}
	return ""
}

// Revision returns the revision of the present tick, or a nil program before Start.
func (n *Node) Revision() (uint64, contract.Program) {
	if at := n.shown.Load(); at != nil {
		return at.revision, at.program
	}
	return 0, nil
}

// Loads returns the figures of all shards.
func (n *Node) Loads() []contract.ShardLoad {
	if at := n.shown.Load(); at != nil {
		return at.shards
	}
	return nil
}

// Entities implements [contract.Node].
func (n *Node) Entities() (sum uint64) {
	for _, load := range n.Loads() {
		sum += uint64(load.Entities)
	}
	return sum
}

// Counters counts the ticks that were shown.
func (n *Node) Counters() node.Counters {
	if at := n.shown.Load(); at != nil {
		return node.Counters{Ticks: at.times.count, TickTime: at.times.total}
	}
	return node.Counters{}
}

// LinkLoads is empty, since a replay has no links.
func (*Node) LinkLoads() []transport.LinkLoad { return nil }

// tickTimes holds the latest ticks that were shown, as rings.
type tickTimes struct {
	count uint64
	total time.Duration
	took  [256]time.Duration
	began [32]time.Time
}

func (t *tickTimes) add(began time.Time) {
	took := time.Since(began)
	t.took[t.count%uint64(len(t.took))], t.began[t.count%uint64(len(t.began))] = took, began
	t.count++
	t.total += took
}

func (t *tickTimes) describe(running bool) *pb.TickTimes {
	if t.count == 0 {
		return &pb.TickTimes{}
	}
	sorted := slices.Sorted(slices.Values(t.took[:min(t.count, uint64(len(t.took)))]))
	times := &pb.TickTimes{
		MeanMs: milliseconds(t.total) / float64(t.count), P50Ms: milliseconds(sorted[len(sorted)/2]),
		P99Ms: milliseconds(sorted[len(sorted)*99/100]), MaxMs: milliseconds(sorted[len(sorted)-1]),
	}
	if ring := uint64(len(t.began)); running {
		recent := min(t.count, ring)
		times.Rate = float64(recent) / time.Since(t.began[(t.count-recent)%ring]).Seconds()
	}
	return times
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
