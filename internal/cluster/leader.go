package cluster

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	decideEvery = 20 * time.Millisecond
	// A paced world is sealed at most this far ahead of its shards: some ticks, or some time if that is more.
	aheadTicks = 3
	aheadTime  = 100 * time.Millisecond
	// rangeTime is how much work one entry seals in an unpaced world.
	rangeTime = 50 * time.Millisecond
	maxSeals  = 4 // in flight
)

// leader is what a node keeps while it leads. All of it can be lost: the next leader
// starts from the state and the heartbeats.
type leader struct {
	*Core
	term  uint64
	since time.Time

	// batches wait for the next seal. taken is the last number of each origin that is in them or in an entry.
	batches     []*throngv1.SubmissionBatch
	batchBytes  uint64
	taken       map[uint64]uint64
	commands    map[uint64]uint64
	seals       int
	through     uint64
	due         time.Time
	span        uint64
	holding     bool
	trimming    bool
	deciding    bool
	decideAt    time.Time
	assigning   bool
	offeredAt   map[uint64]time.Time
	transferred time.Time

	troubles  map[link]trouble
	balancing balancing
	// retryAt is when to try a checkpoint again after a failure.
	retryAt   time.Time
	reporting bool
	final     *throngv1.LogClosing
}

func newLeader(c *Core) *leader {
	c.inputs.rewind()
	c.requests.sent = time.Time{}
	return &leader{
		Core: c, term: c.log.Term, since: c.env.Now(), span: 1,
		taken: map[uint64]uint64{}, commands: map[uint64]uint64{}, offeredAt: map[uint64]time.Time{},
	}
}

func (l *leader) advance() {
	if now := l.env.Now(); !l.deciding && !now.Before(l.decideAt) {
		l.decideAt = now.Add(decideEvery)
		l.decide()
	}
	l.seal()
}

// decide makes at most one decision, the most urgent.
func (l *leader) decide() {
	s := l.state
	switch {
	case l.exit.closing() || l.world == nil:
		return
	case s.ClusterId == "":
		l.decision(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Found{Found: &throngv1.LogFound{
			ClusterId: fmt.Sprintf("%016x", l.env.Random()), Scenario: l.scenario,
			Expect: uint32(l.cfg.Expect), Paused: l.cfg.Paused, Backup: l.cfg.Backup,
		}}})
		return
	case l.schemaPrint == 0:
		return
	}
	l.checkMembership()
	l.assignRoles()
	l.trim()
	l.holding = l.stopping()
	for _, next := range []func() *throngv1.LogEntry{l.admit, l.recover, l.end, l.finishCheckpoint, l.close, l.dismissMember, l.place, l.beginCheckpoint} {
		if l.exit.done {
			return
		}
		if e := next(); e != nil {
			l.decision(e)
			return
		}
	}
}

func (l *leader) decision(e *throngv1.LogEntry) {
	e.Revision, l.deciding = l.state.Revision, true
	l.propose(e, func() { l.deciding, l.decideAt = false, time.Time{} })
}

// propose appends an entry. After a failure nobody knows what is in the log, so the leader starts afresh.
func (l *leader) propose(e *throngv1.LogEntry, then func()) {
	e.Version = ticklog.Version
	l.cfg.Log.Propose(e, func(err error) {
		switch {
		case l.leader != l:
		case err != nil:
			l.leader = nil
		default:
			then()
			l.Core.advance()
		}
	})
}

// spread sends a committed entry straight to the followers. Raft would tell them that it
// is committed only with its next message, which is a tick later.
func (l *leader) spread(previous, index uint64, e *throngv1.LogEntry) {
	if len(l.all) == 1 || e.GetFound() != nil {
		return
	}
	m := &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Committed{Committed: &throngv1.CommittedEntry{Previous: previous, Index: index, Entry: e}}}
	for _, node := range l.all {
		if node != l.own && l.ours(node) && l.live(node) {
			l.env.Send(node.boot(), m)
		}
	}
}

func (l *leader) takeCommand(cmd *throngv1.LogCommand) {
	if cmd.Number > max(l.commands[cmd.Origin], l.state.Origin(cmd.Origin).GetCommand()) {
		l.commands[cmd.Origin] = cmd.Number
		l.propose(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Command{Command: cmd}}, func() { delete(l.commands, cmd.Origin) })
	}
}

// takeInputs keeps the inputs of a batch that come next for their origin. If there is no
// room it drops them, and the origin sends them again.
func (l *leader) takeInputs(batch *throngv1.SubmissionBatch) {
	next := max(l.taken[batch.Origin], l.state.Origin(batch.Origin).GetInputs()) + 1
	if batch.First > next || next-batch.First >= uint64(len(batch.Submissions)) || l.batchBytes > maxQueuedBytes {
		return
	}
	fresh := batch.Submissions[next-batch.First:]
	l.taken[batch.Origin] = next + uint64(len(fresh)) - 1
	for _, sub := range fresh {
		l.batchBytes += ticklog.Size(sub)
	}
	for _, kept := range slices.Backward(l.batches) {
		if kept.Origin == batch.Origin {
			kept.Submissions = append(kept.Submissions, fresh...)
			return
		}
	}
	l.batches = append(l.batches, &throngv1.SubmissionBatch{Origin: batch.Origin, First: next, Submissions: slices.Clone(fresh)})
}

// drainInputs takes as many inputs as fit one entry, a fair share from each origin.
func (l *leader) drainInputs() (batches []*throngv1.SubmissionBatch) {
	s := l.state
	if len(l.batches) == 0 || s.InputBytes() > maxLogBytes || s.InputBytesAfter(s.Sealed) > maxTickBytes {
		return nil
	}
	if l.batchBytes <= maxEntryBytes {
		batches, l.batches, l.batchBytes = l.batches, nil, 0
		return batches
	}
	share, room := uint64(maxEntryBytes/len(l.batches)), uint64(maxEntryBytes)
	for n := len(l.batches); n > 0 && room > 0; n-- {
		kept := l.batches[0]
		count, size := 0, uint64(0)
		for ; count < len(kept.Submissions) && size < share; count++ {
			size += ticklog.Size(kept.Submissions[count])
		}
		batches = append(batches, &throngv1.SubmissionBatch{Origin: kept.Origin, First: kept.First, Submissions: kept.Submissions[:count:count]})
		kept.First, kept.Submissions = kept.First+uint64(count), kept.Submissions[count:]
		l.batchBytes, room = l.batchBytes-size, room-min(room, size)
		l.batches = l.batches[1:]
		if len(kept.Submissions) > 0 {
			l.batches = append(l.batches, kept)
		}
	}
	return batches
}

// seal commits the next ticks when they are due, and the inputs with them. While
// the world stands still, it commits the inputs alone.
func (l *leader) seal() {
	s := l.state
	if l.seals >= maxSeals || s.Epoch == 0 || s.Ended || l.world == nil {
		return
	}
	if l.seals == 0 {
		l.through = s.Sealed
	}
	through := l.nextSeal()
	if through <= l.through && (len(l.batches) == 0 || l.seals > 0 || !l.stalled(s.Sealed+1)) {
		return
	}
	seal := &throngv1.LogSeal{Batches: l.drainInputs(), Through: through}
	if through <= l.through && len(seal.Batches) == 0 {
		return
	}
	l.through = through
	l.seals++
	l.propose(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Seal{Seal: seal}}, func() { l.seals-- })
}

// nextSeal returns the last tick that should be sealed now.
func (l *leader) nextSeal() uint64 {
	limit := l.state.Sealable(l.stopAfter())
	progress, known := l.progress()
	if limit <= l.through || !known || l.holding || l.exit.closing() {
		l.due = time.Time{}
		return l.through
	}
	if l.cfg.Fast {
		// One range runs while the next is committed.
		if l.through > progress+l.span {
			return l.through
		}
		l.span = max(1, min(2*l.span, uint64(rangeTime/max(l.figures.recent, time.Microsecond))))
		return min(limit, l.through+l.span)
	}

	now, period := l.env.Now(), l.period()
	ahead := max(aheadTicks, uint64(aheadTime/period))
	if l.due.IsZero() {
		l.due = now
	}
	// A hiccup is made up for. Time lost beyond that stays lost, and the world runs slow.
	l.due = later(l.due, now.Add(-time.Duration(ahead-1)*period))
	through := l.through
	for ; through < min(limit, progress+ahead) && !l.due.After(now); through++ {
		l.due = l.due.Add(period)
	}
	if l.due.After(now) {
		l.env.WakeAt(l.due)
	}
	return through
}

func (c *Core) period() time.Duration {
	return time.Duration(float64(time.Second) / c.world.Scenario().TickRate)
}

// progress is the last tick that any peer has run. No other peer is more than one behind, since each tick needs them all.
func (l *leader) progress() (tick uint64, known bool) {
	if r := &l.runner; r.loaded && r.self >= 0 && r.epoch == l.state.Epoch {
		return r.tick(), r.next > 0
	}
	for _, p := range l.state.Layout.Peers {
		if node := l.current(p); node != nil && node.Loaded {
			tick, known = max(tick, node.Tick), true
		}
	}
	return tick, known
}

// trim drops the operations that all peers have done and, in a world without checkpoints, the inputs too.
func (l *leader) trim() {
	s := l.state
	e := &throngv1.LogTrim{Epoch: s.Epoch, Operation: s.LastOperation}
	if !l.cfg.Durable && len(s.Runs) > 0 && s.Runs[0].Tick < l.runner.next {
		e.Tick = l.runner.tick()
	}
	if l.trimming || len(s.Operations) < 16 && (e.Tick == 0 || len(s.Runs) < 256 && s.InputBytes() < maxEntryBytes) {
		return
	}
	known := l.everyPeer(func(n *contact) bool {
		e.Operation = min(e.Operation, n.Operation)
		return true
	})
	if known && (e.Tick > 0 || e.Operation >= s.Operations[0].Id) {
		l.trimming = true
		l.propose(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Trim{Trim: e}}, func() { l.trimming = false })
	}
}

func (l *leader) end() *throngv1.LogEntry {
	for _, p := range l.state.Layout.GetPeers() {
		if node := l.current(p); node != nil && node.Ended && !l.state.Ended {
			return &throngv1.LogEntry{Kind: &throngv1.LogEntry_End{End: node.Tick}}
		}
	}
	return nil
}

// published returns the last tick that subscribers may have seen, or nil if they have seen none.
func (l *leader) published() *uint64 {
	s := l.state
	tick := s.Start.GetPublished()
	known := false
	for _, node := range l.all {
		if node.Published != nil && l.ours(node) && node.Epoch == s.Epoch {
			tick, known = max(tick, *node.Published), true
		}
	}
	switch {
	case s.Epoch == 0 && s.Checkpoint() != nil:
		return proto.Uint64(s.Checkpoint().Tick) // A restore shows the ticks of the backup's log.
	case s.Epoch == 0:
		return nil
	case !known:
		return proto.Uint64(s.Head())
	}
	return &tick
}
