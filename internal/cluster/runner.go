package cluster

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The batches of one tick are numbered by step: its rounds, its series, then the operations after it.
const (
	stepSeries     = 16
	stepOperations = 17
)

// runner takes this node's shards through the log: each tick once it is sealed, and between
// ticks the operations. It is always doing one thing: computing, gathering batches, loading, or nothing.
type runner struct {
	*Core
	epochRun

	computing bool
	woken     bool
	history   uint64
	// offered is the last tick that was offered as a boundary in this history, and serial the last in the series.
	offered, serial *uint64
	// costs holds the recent mean for each shard here.
	costs map[int]shardCost
}

// epochRun is what a runner forgets at a new epoch.
type epochRun struct {
	epoch uint64
	// active is set while the node follows the ticks, and loaded once it has its shards.
	active, loaded bool
	layout         *throngv1.ClusterLayout
	self           int
	owners         []int
	ownerNames     []string
	peerNames      []string
	// next is the next tick to run, and operation the last one done.
	next, operation uint64
	// quiet is the last tick that subscribers may have seen before this epoch, and sealed the last that was sealed then.
	quiet  *uint64
	sealed uint64
	// due is set while the current boundary has yet to be offered.
	due, reloaded bool
	began         time.Time

	gathering *gathering
	loading   *loading
	halt      *throngv1.Halt
	rewrites  bool
	ended     bool
}

// gathering is a wait for one batch from each of some nodes.
type gathering struct {
	key     parcel.Key
	from    []uint64
	batches [][]byte
	arrived []bool
	then    func([][]byte)
}

// tick is the last one that has run.
func (r *runner) tick() uint64 { return max(r.next, 1) - 1 }

func (r *runner) advance() {
	s := r.state
	switch {
	case r.computing || r.host == nil || r.exit.done:
	case r.epoch != s.Epoch:
		r.restart()
	case !r.active:
		r.enter()
	case r.hasLeft():
		r.reset()
		r.heartbeat()
	case r.gathering != nil:
		r.collect()
	case r.loading != nil:
		r.retryLoad()
	case r.halt != nil || r.self < 0:
	case r.due && r.loaded:
		r.offer()
	case r.ended && !s.Ended:
		// A checkpoint taken now would not know that the run is over.
	default:
		r.proceed()
	}
}

func (r *runner) proceed() {
	op := r.state.OperationAfter(r.operation)
	switch {
	case op != nil && op.Tick+1 == r.next:
		r.operate(op)
	case r.next <= r.state.Head() && !r.ended:
		r.begin()
	case r.woken:
		r.offer()
	}
}

// compute runs a job on the simulation's lane. If the epoch ends meanwhile, nothing comes of it.
func (r *runner) compute(run func() error, then func()) {
	var err error
	r.computing = true
	r.env.Compute(func() { err = run() }, func() {
		r.computing = false
		switch {
		case r.exit.done:
		case err != nil && asHalt(err) == nil:
			r.Fail(err)
		case r.epoch != r.state.Epoch:
		case err != nil:
			r.halted(asHalt(err))
		case then != nil:
			then()
		}
		r.Core.advance()
	})
}

// reset drops every shard and all that was under way.
func (r *runner) reset() {
	wasActive, operation := r.active, r.operation
	if r.epoch != r.state.Epoch {
		operation = 0
		r.mailbox.Advance(parcel.Key{Epoch: r.state.Epoch})
	}
	r.epochRun = epochRun{epoch: r.state.Epoch, operation: operation}
	if wasActive {
		r.compute(func() error {
			for shard := range r.world.Shards() {
				r.host.Drop(shard)
			}
			return nil
		}, nil)
	}
}

func (r *runner) restart() {
	r.reset()
	r.advance()
}

// enter makes the node follow the ticks, from the start of the epoch or from the operation that lets it in.
func (r *runner) enter() {
	s := r.state
	if r.operation == 0 && ticklog.PeerIndex(s.Start.GetLayout(), r.boot) >= 0 && r.isPeer() && !r.joinsLater() {
		r.activate(s.Start.Layout)
		r.load(s.Start.Base)
		return
	}
	if r.joinsLater() {
		op := s.OperationAfter(s.LayoutOperation - 1)
		r.activate(op.GetPlace().Before)
		r.next = op.Tick + 1
		r.operate(op)
	}
}

// joinsLater reports whether the latest change of layout lets this node in. There is never a
// later one, since the leader waits until every peer has made it.
func (r *runner) joinsLater() bool {
	s := r.state
	if s.LayoutOperation <= r.operation || !r.isPeer() {
		return false
	}
	change := s.OperationAfter(s.LayoutOperation - 1).GetPlace()
	return change != nil && ticklog.PeerIndex(change.Before, r.boot) < 0
}

// hasLeft reports whether the layout has let this node out, and the others have all that it sent.
func (r *runner) hasLeft() bool {
	return !r.isPeer() && r.everyPeer(func(n *contact) bool { return n.Operation >= r.state.LayoutOperation })
}

func (r *runner) activate(layout *throngv1.ClusterLayout) {
	s := r.state
	if r.history != s.History {
		r.history, r.offered = s.History, nil
	}
	r.active, r.reloaded, r.sealed, r.quiet = true, true, s.Start.Sealed, s.Start.Published
	if r.offered != nil && (r.quiet == nil || *r.offered > *r.quiet) {
		r.quiet = r.offered
	}
	r.setLayout(layout)
}

func (r *runner) setLayout(l *throngv1.ClusterLayout) {
	r.layout, r.self, r.peerNames = l, ticklog.PeerIndex(l, r.boot), names(l.Peers)
	r.owners, r.ownerNames = make([]int, len(l.Owners)), make([]string, len(l.Owners))
	for shard, owner := range l.Owners {
		r.owners[shard], r.ownerNames[shard] = int(owner), l.Peers[owner].Name
	}
}

// shards lists those on this node.
func (r *runner) shards() (shards []int) {
	for shard, owner := range r.owners {
		if owner == r.self {
			shards = append(shards, shard)
		}
	}
	return shards
}

// gather waits for the batch under a key from each node. It gives nil for those that are 0.
func (r *runner) gather(key parcel.Key, from []uint64, then func([][]byte)) {
	r.mailbox.Advance(key)
	r.gathering = &gathering{key: key, from: from, batches: make([][]byte, len(from)), arrived: make([]bool, len(from)), then: then}
	r.collect()
}

func (r *runner) collect() {
	g, complete := r.gathering, true
	for i, boot := range g.from {
		if !g.arrived[i] && boot != 0 {
			g.batches[i], g.arrived[i] = r.mailbox.Take(boot, g.key)
			complete = complete && g.arrived[i]
		}
	}
	if complete {
		r.gathering = nil
		g.then(g.batches)
		r.advance()
	}
}

// overdue lists the nodes whose batch has not moved for some time.
func (r *runner) overdue(limit time.Duration) (boots []uint64) {
	if g := r.gathering; g != nil {
		for i, boot := range g.from {
			if !g.arrived[i] && boot != 0 && r.mailbox.Stalled(boot, g.key) >= limit {
				boots = append(boots, boot)
			}
		}
	}
	return boots
}

// put sends a batch. It returns false if the batch is too large, which stops the node.
func (r *runner) put(to uint64, key parcel.Key, batch []byte) bool {
	if int64(len(batch)) > parcel.MaxBytes {
		r.Fail(fmt.Errorf("tick %d has %d bytes for one peer, and the limit is %d", key.Tick, len(batch), int64(parcel.MaxBytes)))
		return false
	}
	r.mailbox.Put(to, key, batch)
	return true
}

func (r *runner) begin() {
	tick := contract.Tick{
		Number: r.next, Inputs: r.state.Inputs(r.next), Peers: len(r.peerNames), Self: r.self, Owners: r.owners,
		Replay: r.quiet != nil && r.next <= *r.quiet, Disabled: r.state.Disabled(r.next),
	}
	r.began, r.rewrites = r.env.Now(), false
	var out [][]byte
	r.compute(r.marked(func() (err error) {
		out, err = r.host.Begin(tick)
		return err
	}), func() { r.round(0, out) })
}

// marked leaves a trace if the process dies in a tick that it has tried before. Only
// replayed ticks pay for that, so the first of three deaths in one tick goes uncounted.
func (r *runner) marked(run func() error) func() error {
	if r.epoch == 1 || r.next > r.sealed {
		return run
	}
	epoch, tick := r.epoch, r.next
	return func() error {
		r.cfg.Program.Mark(epoch, tick)
		err := run()
		r.cfg.Program.Mark(0, 0)
		return err
	}
}

// round trades one round of the exchange, and hands it to the host.
func (r *runner) round(step uint64, out [][]byte) {
	key := parcel.Key{Epoch: r.epoch, Tick: r.next, Step: step}
	from := ticklog.Boots(r.layout)
	from[r.self] = 0
	for i, boot := range from {
		if boot != 0 && !r.put(boot, key, out[i]) {
			return
		}
	}
	// From here on, a peer may finish this tick even if this node does not.
	r.rewrites = len(from) > 1
	r.gather(key, from, func(in [][]byte) {
		var outcome *contract.Outcome
		r.compute(r.marked(func() (err error) {
			out, outcome, err = r.host.Exchange(in)
			return err
		}), func() {
			if outcome == nil {
				r.round(step+1, out)
			} else {
				r.finish(outcome)
			}
		})
	})
}

func (r *runner) finish(outcome *contract.Outcome) {
	tick := r.next
	r.next, r.due, r.ended = tick+1, true, outcome.Ended
	r.figures.ticked(r.env.Now().Sub(r.began), r.quiet != nil && tick <= *r.quiet)
	r.tickRan(tick, outcome.Results)
	if r.ended || tick == r.sealed {
		r.heartbeat()
	}
	r.series(tick)
}

func (r *runner) halted(h *contract.Halt) {
	if !r.cfg.Durable || h.Tick == 0 {
		r.Fail(h) // There is no tick before to go back to.
		return
	}
	r.halt = &throngv1.Halt{
		Tick: h.Tick, Shard: int32(h.Shard), Processor: h.Processor, Node: r.cfg.Self.Name,
		Message: clip(h.Message, 4<<10), Stack: clip(h.Stack, 32<<10),
	}
	r.heartbeat()
}

// offer shows the boundary to the observers, unless they have seen a later one.
func (r *runner) offer() {
	r.due = false
	tick := r.tick()
	if r.quiet != nil && tick < *r.quiet {
		r.woken = false // The end of the replay brings a boundary anyway.
		r.advance()
		return
	}
	boundary := r.boundary()
	r.offered, r.woken, r.reloaded = &tick, false, false
	r.compute(func() error {
		r.cfg.Program.Observe(boundary)
		return nil
	}, nil)
}

func (r *runner) boundary() contract.Boundary {
	return contract.Boundary{
		Tick: r.tick(), Epoch: r.epoch, History: r.history,
		Owners: r.ownerNames, Nodes: r.peerNames, Reloaded: r.reloaded, Visit: r.host.Visit,
	}
}

// Wake asks for a boundary soon, even if no tick runs.
func (c *Core) Wake() {
	c.runner.woken = true
	c.advance()
}

// describe fills in the runner's part of a heartbeat.
func (r *runner) describe(h *throngv1.NodeHeartbeat) {
	h.Epoch, h.Active, h.Loaded, h.Operation = r.epoch, r.active, r.loaded && r.next > 0, r.operation
	h.Halt, h.HaltRewrites, h.Ended = r.halt, r.rewrites, r.ended
	if r.offered != nil && r.history == r.state.History {
		h.Published = proto.Uint64(*r.offered)
	}
	h.Awaiting = r.overdue(liveFor / 2)
	if r.loading != nil {
		for _, shard := range r.loading.missing {
			h.MissingShards = append(h.MissingShards, uint32(shard))
		}
	}
	if r.loaded {
		h.Tick = r.tick()
		r.describeLoads(h)
	}
}
