// Package leader is what a node does while it leads the log. It turns the state and the heartbeats
// into entries, and changes the world in no other way.
//
// Each concern is a part with its own state, and [Leader] only asks them in turn:
//
//	sealer        when each tick may run, and with which inputs
//	trimmer       what the state can forget
//	archivist     whether there is an archive, and what it holds
//	members       who belongs to the cluster, and who could run ticks
//	roles         who votes
//	handover      who leads next
//	recovery      when a new epoch starts, and with whom
//	verdict       whether a revision of the scenario takes hold
//	migrator      when the nodes of another schema take the world over
//	placer        where shards go
//	checkpointer  when a checkpoint begins and is complete
//	closer        when nodes may stop
//
// All of that state can be lost. The next leader starts from the log and the heartbeats.
package leader

import (
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/runner"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// decideEvery bounds the time spent on decisions. A change that should not wait calls DecideSoon.
const decideEvery = 20 * time.Millisecond

// Joiner is the part of [membership.Joiner] that tells which world this node has.
type Joiner interface {
	World() contract.Program
	Scenario() []byte
	Period() time.Duration
	SchemaHash() uint64
	Proposal() *throngv1.RevisionText
	Check()
}

// Runner tells how far this node's own shards are, which is fresher than any heartbeat.
type Runner interface {
	Current() bool
	Next() uint64
	Tick() uint64
	Stats() *runner.Stats
}

// Saver tells when the latest checkpoint was committed, and what it cost.
type Saver interface {
	CommittedAt() time.Time
	Cost() time.Duration
}

// Config is all that a Leader can reach.
type Config struct {
	// These are the user's settings of the same names.
	Durable, Fast, Paused bool
	Expect                int
	CheckpointEvery       time.Duration
	Backup                *throngv1.BackupHeader

	Env    env.Env
	Log    env.Log
	State  *ticklog.State
	Roster *membership.Roster
	Joiner Joiner
	Runner Runner
	Saver  Saver
	Logger zerolog.Logger

	// Recoveries counts those of the last minute, under whichever leader.
	Recoveries func() int
	// Closing reports whether this node has been told to stop.
	Closing func() bool
	// Report gathers every shard's summary. If that is worth trying again later, done gets two nils.
	Report func(done func(*throngv1.LogClosing, error))
	// Applied follows each of this leader's entries, and Resign one that failed.
	Applied, Resign func()
	Fail            func(error)
}

// view is what all parts decide on.
type view struct {
	env    env.Env
	state  *ticklog.State
	roster *membership.Roster
	logger zerolog.Logger
}

// proposer appends an entry, and calls then once it is applied.
type proposer func(e *throngv1.LogEntry, then func())

// Leader is one node's lead in one term.
type Leader struct {
	view
	cfg     Config
	term    uint64
	retired bool

	// deciding is set while a decision is on its way through the log.
	deciding bool
	decideAt time.Time
	// stopping is set while the world is held because too many nodes are leaving.
	stopping bool
	// commands has the number of each origin's command that is on its way through the log.
	commands map[uint64]uint64
	// shrinking is set while one of them is a drain or a removal.
	shrinking bool

	sealer       sealer
	trimmer      trimmer
	archivist    archivist
	members      members
	roles        roles
	handover     handover
	recovery     recovery
	migrator     migrator
	placer       placer
	checkpointer checkpointer
	closer       closer
}

// New returns the leader for the log's present term.
func New(cfg Config) *Leader {
	v := view{cfg.Env, cfg.State, cfg.Roster, cfg.Logger}
	l := &Leader{view: v, cfg: cfg, term: cfg.Roster.Log().Term, commands: map[uint64]uint64{}}
	l.sealer = sealer{
		view: v, fast: cfg.Fast, period: cfg.Joiner.Period, runner: cfg.Runner, propose: l.propose,
		inputs: inputBuffer{state: cfg.State, taken: map[uint64]uint64{}}, span: 1,
	}
	l.trimmer = trimmer{view: v, durable: cfg.Durable, runner: cfg.Runner, propose: l.propose}
	l.archivist = archivist{view: v, propose: l.propose}
	l.members = members{view: v, schemaHash: cfg.Joiner.SchemaHash, offeredAt: map[uint64]time.Time{}}
	l.roles = roles{view: v, raft: cfg.Log, eligible: l.members.eligible, addedAt: map[string]uint64{}}
	l.handover = handover{view: v, raft: cfg.Log}
	l.placer = placer{view: v, fast: cfg.Fast, period: cfg.Joiner.Period, world: cfg.Joiner.World, newcomers: l.members.newcomers}
	l.recovery = recovery{
		view: v, since: cfg.Env.Now(), detector: detector{view: v, recoveries: cfg.Recoveries, stats: cfg.Runner.Stats(), since: cfg.Env.Now()},
		newcomers: l.members.newcomers, place: l.placer.placeEpoch, migrator: &l.migrator,
	}
	l.migrator = migrator{view: v, checkpoints: &l.checkpointer, epoch: l.recovery.epoch, own: cfg.Joiner.Proposal}
	l.checkpointer = checkpointer{view: v, durable: cfg.Durable, fast: cfg.Fast, every: cfg.CheckpointEvery, stats: cfg.Runner.Stats(), saver: cfg.Saver}
	l.closer = closer{view: v, checkpoints: &l.checkpointer, archivist: &l.archivist, report: cfg.Report, decideSoon: l.DecideSoon, fail: cfg.Fail}
	return l
}

// Term is the log's term in which this node leads.
func (l *Leader) Term() uint64 { return l.term }

// Retire ends the lead. Entries that are under way may still be committed, but nothing follows from them here.
func (l *Leader) Retire() { l.retired = true }

// DecideSoon makes the next Advance look for a decision.
func (l *Leader) DecideSoon() { l.decideAt = time.Time{} }

// HandOver gives the lead to a voter that stays. It returns false if none can take it.
func (l *Leader) HandOver() bool { return l.handover.beforeExit() }

// TakeInputs keeps a node's inputs for the next seal.
func (l *Leader) TakeInputs(batch *throngv1.SubmissionBatch) { l.sealer.inputs.take(batch) }

// TakeDigests keeps a node's digests for the next seal.
func (l *Leader) TakeDigests(batch *throngv1.DigestBatch) { l.sealer.takeDigests(batch) }

// Seal proposes the ticks and inputs that are due.
func (l *Leader) Seal() {
	if l.cfg.Joiner.World() != nil {
		l.sealer.seal(l.stopping || l.cfg.Closing() || l.migrator.stranded() || l.archivist.awaitsFirstCheckpoint())
	}
}

// Advance decides and seals. Seals do not wait for decisions, so ticks go on while one is committed.
func (l *Leader) Advance() {
	if now := l.env.Now(); !l.deciding && !now.Before(l.decideAt) {
		l.decideAt = now.Add(decideEvery)
		l.decide()
	}
	l.Seal()
}

// decide makes at most one decision, the most urgent. Each is made on the outcome of the one
// before, so no part needs to know what another has under way.
func (l *Leader) decide() {
	s := l.state
	switch {
	case l.cfg.Closing() || l.cfg.Joiner.World() == nil:
		return
	case s.ClusterId == "":
		l.decision(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Found{Found: &throngv1.LogFound{
			ClusterId: fmt.Sprintf("%016x", l.env.Random()), Scenario: l.cfg.Joiner.Scenario(),
			Expect: uint32(l.cfg.Expect), Paused: l.cfg.Paused, Backup: l.cfg.Backup,
		}}})
		return
	case l.cfg.Joiner.SchemaHash() == 0:
		return
	}
	l.cfg.Joiner.Check()
	l.handover.advance()
	l.roles.assign()
	l.trimmer.trim()
	l.archivist.advance()
	l.stopping = l.closer.tooFewStay()
	sealing := l.sealer.inFlight > 0
	for _, next := range []func() *throngv1.LogEntry{
		l.members.admit,
		l.members.callOff,
		l.recovery.recover,
		l.closer.end,
		l.verdict,
		l.checkpointer.finish,
		l.migrator.advance,
		func() *throngv1.LogEntry { return l.closer.close(l.stopping, sealing) },
		l.members.dismiss,
		func() *throngv1.LogEntry { return l.placer.place(l.stopping) },
		func() *throngv1.LogEntry { return l.checkpointer.begin(l.stopping, sealing) },
	} {
		if l.retired {
			return
		}
		if e := next(); e != nil {
			l.decision(e)
			return
		}
	}
}

// decision proposes an entry that counts only if the state is still at the revision on which it was made.
func (l *Leader) decision(e *throngv1.LogEntry) {
	e.Revision, l.deciding = l.state.Revision, true
	l.propose(e, func() { l.deciding, l.decideAt = false, time.Time{} })
}

// propose appends an entry. After a failure nobody knows what is in the log, so the leader starts afresh.
func (l *Leader) propose(e *throngv1.LogEntry, then func()) {
	e.Version = ticklog.VersionOf(e)
	l.cfg.Log.Propose(e, func(err error) {
		switch {
		case l.retired:
		case err != nil:
			l.cfg.Resign()
		default:
			then()
			l.cfg.Applied()
		}
	})
}

// TakeCommand proposes an operator's command, or its refusal, unless it is a repeat.
func (l *Leader) TakeCommand(cmd *throngv1.LogCommand) {
	if cmd.Number <= max(l.commands[cmd.Origin], l.state.Origin(cmd.Origin).GetCommand()) {
		return
	}
	shrinks := cmd.GetDrain() != "" || cmd.GetRemove() != ""
	if shrinks {
		// Each is judged on the outcome of the one before, and by a leader that has had time to hear everyone.
		if l.shrinking || l.env.Now().Sub(l.roster.Awake()) < 3*membership.HeartbeatEvery {
			return // Its origin sends it again.
		}
		l.shrinking = true
		if err := l.members.check(cmd); err != nil {
			cmd = &throngv1.LogCommand{Origin: cmd.Origin, Number: cmd.Number, Refusal: err.Error()}
		}
	}
	l.commands[cmd.Origin] = cmd.Number
	propose := func() {
		l.propose(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Command{Command: cmd}}, func() {
			delete(l.commands, cmd.Origin)
			l.shrinking = l.shrinking && !shrinks
		})
	}
	if cmd.GetRevise() != nil {
		l.sealer.afterNextSeal(propose)
	} else {
		propose()
	}
}
