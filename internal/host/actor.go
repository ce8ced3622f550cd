package host

import (
	"fmt"
	"math"
	"runtime/debug"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The messages of a shard actor. Each is shared by all actors that get it, and is answered
// by filling in the actor's reply fields.
type (
	load  struct{ state []byte }
	step  struct{ plan *contract.Plan }
	first struct{ tally *contract.Tally }
	// second and first refer to the mail in the actor's tray.
	second    struct{}
	save      struct{}
	release   struct{}
	summarize struct{ hash bool }
	visit     struct{ fn func(contract.View) }
)

// shardActor owns one shard. The host touches its fields only while its mailbox is idle.
type shardActor struct {
	id    int
	host  *host
	pid   *actor.PID
	shard contract.Shard
	// tray holds the mail of the coming round, by reference.
	tray []*throngv1.ShardMail

	err     error
	output  *contract.Output
	forward []*throngv1.ShardMail
	state   []byte
	summary *throngv1.ShardSummary

	// spent is the working time of the current tick.
	spent time.Duration
	load  contract.ShardLoad // guarded by host.loadsMu
}

// Receive implements actor.Actor.
func (a *shardActor) Receive(ctx actor.Context) { a.handle(ctx.Message()) }

func (a *shardActor) handle(message any) {
	// A panic must not reach Proto.Actor, which would restart the actor with empty state.
	defer func() {
		if r := recover(); r != nil {
			halt := &contract.Halt{Tick: a.host.tick.Number, Shard: a.id, Processor: "(engine)", Message: fmt.Sprint(r)}
			if _, refused := r.(*memlimit.Error); !refused {
				halt.Stack = string(debug.Stack())
			}
			a.err = halt
		}
	}()
	start := time.Since(a.host.born)
	switch m := message.(type) {
	case *step:
		a.output, a.err = a.shard.Step(m.plan)
		a.spent = time.Since(a.host.born) - start
	case *first:
		a.forward, a.err = a.shard.ReceiveFirst(a.tray, m.tally)
		a.spent += time.Since(a.host.born) - start
	case *second:
		a.err = a.shard.ReceiveSecond(a.tray)
		a.spent += time.Since(a.host.born) - start
	case *load:
		env := a.host.env
		env.Log = env.Log.With("shard", a.id)
		a.shard, a.err = a.host.program.NewShard(a.id, m.state, env)
	case *release:
		a.shard.Close()
	case *save:
		a.state, a.err = a.shard.Save()
	case *summarize:
		a.summary, a.err = a.shard.Summarize(m.hash)
	case *visit:
		m.fn(a.shard)
	}
}

// dispatcher collects the mailboxes that have work, so that the host can run them on its
// pool. Proto.Actor's own would start a goroutine for each, ignoring the worker count and
// paying a thread's wake-up for every shard in every round.
type dispatcher struct {
	mu      sync.Mutex
	pending []func()
}

func (d *dispatcher) Schedule(run func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pending = append(d.pending, run)
}

func (*dispatcher) Throughput() int { return math.MaxInt }

// take returns the scheduled mailboxes in exchange for an empty list.
func (d *dispatcher) take(spare []func()) []func() {
	d.mu.Lock()
	defer d.mu.Unlock()
	spare, d.pending = d.pending, spare[:0]
	return spare
}
