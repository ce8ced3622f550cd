package host

import (
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The requests that a shard actor takes. The host does not change one until it has the result.
type (
	// load makes the shard from a saved state or, without one, for set-up.
	load struct {
		program contract.Program
		state   []byte
	}
	// step runs a tick.
	step struct{ plan *contract.Plan }
	// mail is a round of the exchange: what other shards have sent, by reference and in the order of the senders.
	mail struct {
		round   int
		batches []*throngv1.ShardMail
		tally   *contract.Tally
		// unsettled is set in round three.
		unsettled []uint32
	}
	save      struct{}
	hash      struct{}
	summarize struct{ hash bool }
	visit     struct{ fn func(contract.View) }
	// prepare makes a spare shard under another program. Swap exchanges the two, and discard closes the spare.
	prepare struct{ program contract.Program }
	swap    struct{}
	discard struct{}
	// release closes the shard, before its actor is stopped.
	release struct{}
)

// The results that the host gets. A request without a result is done when the mailbox is empty.
type (
	// worked answers load, step and mail. An actor sends the same one each time, so that a tick
	// allocates nothing here. It is the host's until the next of those requests.
	worked struct {
		migrated, unsettled bool
		// output follows a step, and forwarded the first round.
		output    *contract.Output
		forwarded []*throngv1.ShardMail
		load      contract.ShardLoad
	}
	// saved answers save and hash.
	saved struct {
		shard int
		state []byte
	}
	prepared   struct{ migrated []contract.Migrated }
	summarized struct {
		shard   int
		summary *throngv1.ShardSummary
	}
)

// shardActor owns one shard: nothing else holds a reference to it. It knows neither the host
// nor the other shards. It never handles a failure, but panics and leaves that to its [supervisor].
type shardActor struct {
	id  int
	env contract.Environment
	// host is where results go.
	host *actor.PID

	shard  contract.Shard
	worked worked
	// spare is the shard under another program, during a revision.
	spare     contract.Shard
	spareLoad contract.ShardLoad
	// busy is set during a request.
	busy atomic.Bool
	// visited is the time that readers have taken since the last step. It counts toward the cost of the next.
	visited time.Duration
}

// Receive implements actor.Actor.
func (a *shardActor) Receive(ctx actor.Context) {
	if result := a.handle(ctx.Message()); result != nil {
		ctx.Send(a.host, result)
	}
}

// started makes a reading of the clock cheap: time.Since reads only the monotonic one.
var started = time.Now()

func (a *shardActor) handle(request any) (result any) {
	a.busy.Store(true)
	defer a.busy.Store(false)
	switch m := request.(type) {
	case *step:
		start := time.Since(started) - a.visited
		a.visited = 0
		a.worked.output = orFail(a.shard.Step(m.plan))
		a.worked.forwarded, a.worked.unsettled = nil, false
		a.worked.load.Last = 0
		a.worked.load.Ticks++
		return a.report(time.Since(started) - start)
	case *mail:
		start := time.Since(started)
		if err := a.receive(m); err != nil {
			panic(returned{err})
		}
		return a.report(time.Since(started) - start)
	case *sendThird:
		a.worked.forwarded = orFail(a.shard.SendThird())
		return a.report(0)
	case *sendMigrated:
		a.worked.forwarded = orFail(a.shard.SendMigrated())
		return &a.worked
	case *receiveMigrated:
		if err := a.shard.ReceiveMigrated(m.batches, m.from); err != nil {
			panic(returned{err})
		}
		return a.report(0)
	case *load:
		a.shard = orFail(m.program.NewShard(a.id, m.state, a.env))
		a.worked.load.Shard = a.id
		return a.report(0)
	case *save:
		return &saved{a.id, orFail(a.shard.Save())}
	case *hash:
		return &saved{a.id, orFail(a.shard.Hash())}
	case *summarize:
		return &summarized{a.id, orFail(a.shard.Summarize(m.hash))}
	case *visit:
		start := time.Since(started)
		m.fn(a.shard)
		a.visited += time.Since(started) - start
	case *prepare:
		return a.prepare(m.program)
	case *swap:
		a.swap()
	case *discard:
		a.discard()
	case *release:
		a.discard()
		if a.shard != nil {
			a.shard.Close()
		}
	}
	return nil
}

func (a *shardActor) receive(m *mail) (err error) {
	switch m.round {
	case 1:
		a.worked.forwarded, err = a.shard.ReceiveFirst(m.batches, m.tally)
		a.worked.unsettled = a.shard.Unsettled()
		return err
	case 2:
		return a.shard.ReceiveSecond(m.batches)
	}
	return a.shard.ReceiveThird(m.batches, m.unsettled)
}

func (a *shardActor) report(spent time.Duration) *worked {
	a.worked.load.Last += spent
	a.worked.load.Total += spent
	a.shard.Measure(&a.worked.load)
	a.worked.migrated = a.shard.Migrated()
	return &a.worked
}

func orFail[T any](value T, err error) T {
	if err != nil {
		panic(returned{err})
	}
	return value
}
