package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/throng-sim/throng/internal/cluster/archiving"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Counters are a node's figures since it started.
type Counters struct {
	// Ticks includes ReplayedTicks, and TickTime is their sum.
	Ticks, ReplayedTicks uint64
	TickTime             time.Duration
	// Moves counts the shards that left this node.
	Inputs, Recoveries, Moves     uint64
	Checkpoints, CheckpointErrors uint64
	// CheckpointPause is how long checkpoints have held the world up, and DigestTime how long digests have.
	CheckpointPause, DigestTime time.Duration
	Exchange                    parcel.Counters
	// QueuedInputs await their receipts, and HeldParcels their arrival or use.
	QueuedInputs, HeldParcels int
}

// figures is what the status needs beyond what the parts count.
type figures struct {
	recoveries uint64

	// rate is in ticks a second, without replayed ones.
	rate         float64
	sampled      time.Time
	sampledTicks uint64

	// waitingFor is the last reason that was logged, and overloadLogged when an overload was.
	waitingFor     string
	overloadLogged time.Time
	// arithmetic is the last mix that was logged.
	arithmetic string
}

// sampleRate counts the ticks that this node has run or, on a gateway, those that it has seen sealed.
func (c *Core) sampleRate(now time.Time) {
	f, stats := &c.figures, c.runner.Stats()
	ticks := stats.Ticks - stats.ReplayedTicks
	if c.onlooker != nil {
		if !c.onlooker.Loaded() {
			return
		}
		ticks = c.onlooker.shown.Tick
	}
	if !f.sampled.IsZero() && ticks >= f.sampledTicks {
		f.rate = float64(ticks-f.sampledTicks) / now.Sub(f.sampled).Seconds()
	}
	f.sampled, f.sampledTicks = now, ticks
}

// Counters returns the node's figures.
func (c *Core) Counters() Counters {
	stats := c.runner.Stats()
	return Counters{
		Ticks: stats.Ticks, ReplayedTicks: stats.ReplayedTicks, TickTime: stats.TickTime, Moves: stats.Moves, CheckpointPause: stats.CheckpointPause,
		DigestTime: stats.DigestTime, Inputs: c.inputs.last, QueuedInputs: c.inputs.len(), Recoveries: c.figures.recoveries,
		Checkpoints: c.saver.Stored, CheckpointErrors: c.saver.Failed, Exchange: c.mailbox.Counters, HeldParcels: c.mailbox.Held(),
	}
}

// Status describes the cluster from what this node knows.
func (c *Core) Status() *throngv1.Status {
	s := c.state
	status := &throngv1.Status{
		State: c.phase(), Tick: c.tick(), Epoch: s.Epoch, History: s.History, ClusterId: c.roster.ClusterID(), Node: c.cfg.Self.Name,
		Leader: s.MemberByID(c.roster.Log().Leader).GetName(), SealedTick: s.Sealed, Halt: s.Halt, Ended: s.Ended, Recoveries: s.Recoveries,
		CheckpointError: s.FailedCheckpoint.GetError(), DisabledProcessors: s.Disabled(s.Sealed + 1),
		WaitingFor: c.waitingFor(), MissingShards: c.missingShards(), Degraded: c.degraded(),
		Moving: s.Unbalanced || s.Migration != nil || s.LayoutOperation > 0 && !c.roster.Settled(), Slow: c.roster.Slow(), Durable: c.cfg.Durable,
		Revision: s.LatestRevision(), MixedArithmetic: c.roster.MixedArithmetic(),
		Diverged: s.Diverged, Divergences: s.Divergences, Archive: archiving.Status(s, c.roster),
	}
	if c.joiner.World() != nil {
		status.Simulation = c.joiner.World().Schema().Simulation
		status.TickTimes = c.tickTimes(status)
	}
	if m := s.Checkpoint(); m != nil {
		copies, _ := c.roster.Copies()
		status.Checkpoint = &throngv1.CheckpointStatus{
			Tick: m.Tick, AgeSeconds: c.env.Now().Sub(c.saver.CommittedAt()).Seconds(), Copies: uint32(copies), Bytes: m.Bytes,
		}
	}
	c.describeNodes(status)
	if world := c.joiner.World(); world != nil {
		contract.DescribeTerritories(status.Shards, world.Scenario().World, c.roster.Survey())
	}
	status.Detail = c.detail(status)
	return status
}

func (c *Core) phase() string {
	s := c.state
	switch {
	case c.noQuorum():
		return "no-quorum"
	case s.Epoch == 0:
		return "forming"
	case slices.ContainsFunc(s.Layout.Peers, c.failed):
		return "recovering"
	case s.Epoch == 1 && !c.replayed():
		return "forming"
	case !c.replayed() && !s.Start.LoadsMigration:
		return "recovering"
	case s.Halt != nil:
		return "halted"
	case c.state.Stalled(s.Sealed+1) && c.tick() >= s.Sealed:
		return "paused"
	}
	return "running"
}

// failed reports whether a peer has gone silent, has met a panic or has diverged.
func (c *Core) failed(p *throngv1.ClusterPeer) bool {
	node := c.roster.Current(p)
	return !c.roster.Live(c.roster.ByBoot(p.Boot)) || node != nil && (node.Halt != nil || node.Diverged != nil)
}

// replayed reports whether the peers are past the start of the epoch.
func (c *Core) replayed() bool {
	s := c.state
	for _, p := range s.Start.GetLayout().GetPeers() {
		if s.Peer(p.Name).GetBoot() != p.Boot {
			continue // It has left in good order since.
		}
		if node := c.roster.Current(p); node == nil || !node.Loaded || node.Tick < min(s.Start.Sealed, s.Head()) {
			return false
		}
	}
	return true
}

// tick is the last that was run. It does not go back during a replay.
func (c *Core) tick() uint64 {
	s, r := c.state, c.runner
	tick := s.Start.GetPublished()
	if published := r.Published(); published != nil {
		tick = max(tick, *published)
	}
	if r.Current() {
		return max(tick, r.Tick())
	}
	for _, p := range s.Layout.GetPeers() {
		if node := c.roster.Current(p); node != nil {
			tick = max(tick, node.Tick)
		}
	}
	return tick
}

// degraded reports whether losing one more node could lose a shard, where it need not.
func (c *Core) degraded() bool {
	s := c.state
	if !c.cfg.Durable || s.Epoch == 0 || s.Epoch == 1 && s.Checkpoint() == nil {
		return false
	}
	copies, _ := c.roster.Copies()
	return copies < min(2, c.roster.Members())
}

func (c *Core) waitingFor() (nodes []string) {
	for _, p := range c.state.Layout.GetPeers() {
		if c.roster.Silence(p.Boot) >= membership.LiveFor {
			nodes = append(nodes, p.Name)
		} else if node := c.roster.Current(p); node != nil {
			for _, boot := range node.Awaiting {
				nodes = append(nodes, c.roster.NameOf(boot))
			}
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (c *Core) missingShards() (shards []uint32) {
	for _, p := range c.state.Layout.GetPeers() {
		if node := c.roster.Current(p); node != nil {
			shards = append(shards, node.MissingShards...)
		}
	}
	slices.Sort(shards)
	return shards
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (c *Core) tickTimes(status *throngv1.Status) *throngv1.TickTimes {
	t := &throngv1.TickTimes{TargetRate: c.joiner.World().Scenario().TickRate, Rate: c.figures.rate, Fast: c.cfg.Fast}
	if c.onlooker != nil {
		return t // It runs no ticks.
	}
	t.LagTicks = max(c.state.Head(), status.Tick) - status.Tick
	t.Overloaded = status.State == "running" && c.overloaded()
	times := c.runner.Stats().Times()
	if len(times) == 0 {
		return t
	}
	for _, d := range times {
		t.MeanMs += milliseconds(d) / float64(len(times))
	}
	t.P50Ms, t.P99Ms, t.MaxMs = milliseconds(times[len(times)/2]), milliseconds(times[len(times)*99/100]), milliseconds(times[len(times)-1])
	return t
}

func (c *Core) describeNodes(status *throngv1.Status) {
	s := c.state
	byName := map[string]*throngv1.NodeStatus{}
	add := func(name string, node *membership.Contact) *throngv1.NodeStatus {
		n := &throngv1.NodeStatus{Name: name, Role: RoleWorld, Alive: node != nil, Build: s.Peer(name).GetBuild(), Arithmetic: s.Peer(name).GetArithmetic()}
		if node != nil {
			n.Build, n.ApiAddress, n.Workers, n.Tick = node.Peer.Build, node.ApiAddress, node.Workers, node.Tick
			n.Draining = node.Leaving || s.MemberByID(node.Peer.Id).GetDrained() == node.Boot()
			n.Arithmetic = node.Peer.Arithmetic
			if node.Gateway {
				n.Role, n.Tick = RoleGateway, status.Tick
			}
			n.Outdated = c.roster.Outdated(node)
			if staging := c.roster.Staging(node); staging != nil {
				n.Staged, n.MigrationError = !n.Outdated, staging.Error
			}
		}
		byName[name] = n
		status.Nodes = append(status.Nodes, n)
		return n
	}
	for _, m := range s.Members {
		n := add(m.Name, c.roster.LiveByID(m.Id))
		n.Voter, n.Draining = c.roster.Log().Role(m.Id) == Voter, n.Draining || m.Removing
	}
	for _, node := range c.roster.All() {
		foreign := node.ClusterId != "" && node != c.roster.Own() && !c.roster.Ours(node)
		if byName[node.Peer.Name] == nil && c.roster.Live(node) && !foreign && !slices.Contains(s.Dismissed, node.Boot()) {
			add(node.Peer.Name, node)
		}
	}
	for _, n := range status.Nodes {
		n.Drained = n.Alive && n.Draining && n.Role == RoleWorld && c.roster.Drained(n.Name)
	}
	slices.SortFunc(status.Nodes, func(a, b *throngv1.NodeStatus) int { return cmp.Compare(a.Name, b.Name) })

	for id, owner := range c.state.OwnerNames() {
		shard := &throngv1.ShardStatus{Id: uint32(id), Node: owner, Pinned: s.Pins[uint32(id)] != ""}
		if id < len(c.roster.Loads()) {
			shard.Entities, shard.CostMs = c.roster.Loads()[id].Entities, milliseconds(c.roster.Loads()[id].Cost)
		}
		status.Shards = append(status.Shards, shard)
		if n := byName[owner]; n != nil {
			n.Shards, n.Entities, n.CostMs = n.Shards+1, n.Entities+shard.Entities, n.CostMs+shard.CostMs
		}
	}
}

// detail says in one sentence what an operator should know first.
func (c *Core) detail(status *throngv1.Status) string {
	var alive, dead []string
	nodes := slices.DeleteFunc(slices.Clone(status.Nodes), func(n *throngv1.NodeStatus) bool { return n.Role != RoleWorld })
	for _, n := range nodes {
		if n.Alive {
			alive = append(alive, n.Name)
		} else {
			dead = append(dead, n.Name)
		}
	}
	stuck := slices.IndexFunc(status.Slow, func(part *throngv1.SlowPart) bool { return part.Kind == membership.SlowProcessor })
	switch expect := max(c.cfg.Expect, int(c.state.Expect)); {
	case c.joiner.Dismissed():
		return "this node has been removed from the cluster"
	case status.State == "no-quorum" && len(dead) > 0:
		return "no majority of the voters can be reached; not heard from: " + strings.Join(dead, ", ")
	case status.State == "no-quorum":
		return "no majority of the voters can be reached"
	case status.Epoch == 0 && len(alive) < expect:
		return fmt.Sprintf("waiting for %d nodes; here so far: %s", expect, strings.Join(alive, ", "))
	case status.Epoch == 0 && expect == 0:
		return "waiting for a cluster to join"
	case status.Epoch == 0 && c.mixed():
		return "the nodes' builds have different schemas, and a new world needs all of them on one"
	case len(status.MissingShards) > 0:
		return fmt.Sprintf("no living node has a sound checkpoint of shards %v; start a node that has one, or restore a backup", status.MissingShards)
	case c.stranded():
		return strandedDetail(status.Nodes)
	case stuck >= 0:
		return status.Slow[stuck].Detail
	case len(status.WaitingFor) > 0:
		return "waiting for " + strings.Join(status.WaitingFor, ", ")
	case status.Halt != nil:
		return haltError(c.state.Halt).Error()
	case status.CheckpointError != "":
		return status.CheckpointError
	case status.Archive.GetError() != "":
		return status.Archive.Error
	case len(status.Slow) > 0:
		return status.Slow[0].Detail
	case status.TickTimes.GetOverloaded():
		return c.overload()
	}
	return cmp.Or(stagingDetail(nodes), contract.CannotSplit(status.Shards))
}

// reportWaiting logs why the world is not running as it should: once for each reason, and an overload once a minute.
func (c *Core) reportWaiting() {
	f, now := &c.figures, c.env.Now()
	if now.Sub(c.roster.Awake()) < Grace || c.joiner.Dismissed() || c.exit.Leaving() || c.exit.Closing() {
		return
	}
	reason := ""
	if phase := c.phase(); phase == "forming" || phase == "no-quorum" || len(c.missingShards()) > 0 || c.stranded() {
		reason = c.Status().Detail
		if reason != f.waitingFor && reason != "" {
			c.cfg.Logger.Warn().Msg(reason)
		}
	} else if phase == "running" && c.overloaded() && now.Sub(f.overloadLogged) > time.Minute {
		f.overloadLogged = now
		c.cfg.Logger.Warn().Msg(c.overload())
	}
	f.waitingFor = reason
}

// reportArithmetic logs each new mix of arithmetic once. It refuses nobody, since a portable simulation runs on any mix.
func (c *Core) reportArithmetic() {
	mix := c.roster.MixedArithmetic()
	if mix != "" && mix != c.figures.arithmetic {
		c.figures.arithmetic = mix
		c.cfg.Logger.Warn().Msg(mix)
	}
}

func (c *Core) overloaded() bool {
	return !c.cfg.Fast && c.runner.Stats().Ticks > 8 && c.runner.Stats().Recent > c.joiner.Period()
}

func (c *Core) overload() string {
	return fmt.Sprintf("a tick takes %.1f ms and should take at most %.1f, so the world runs slow", milliseconds(c.runner.Stats().Recent), milliseconds(c.joiner.Period()))
}

// Ready returns nil if the node can take traffic. At first it also waits until another node
// could be restarted: this one votes, has its share of the shards, and the checkpoint has its copies.
// It does not wait for those again, or every node would turn unready whenever one was lost.
func (c *Core) Ready() error {
	voters := 0
	for _, server := range c.roster.Log().Servers {
		if server.Role == Voter {
			voters++
		}
	}
	switch err := c.unavailable(); {
	case err != nil:
		return err
	case c.exit.Leaving():
		return errors.New("the node is leaving")
	case c.onlooker != nil:
		return c.onlooker.ready()
	case !c.roster.IsPeer():
		return errors.New("the node has not joined the world")
	case c.seen.ready:
		return nil
	case !c.roster.Settled() || !c.runner.HasOffered():
		return errors.New("the world is loading")
	case c.roster.Log().Role(c.cfg.Self.Id) != Voter && voters < MaxVoters:
		return errors.New("the node has no vote yet")
	case c.trial.Waiting() != nil:
		return c.trial.Waiting()
	case c.state.Unbalanced:
		return errors.New("shards are moving")
	case len(c.state.Members) > 1 && c.state.FailedCheckpoint == nil && (!c.roster.Safe() || c.state.AwaitsCheckpoint()):
		return errors.New("the checkpoint lacks a copy")
	}
	c.seen.ready = true
	return nil
}
