package host

import (
	"fmt"
	"math"
	"runtime/debug"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/host/pool"
)

// actors carries requests to the shard actors, and their results back.
type actors interface {
	spawn(*shardActor) *actor.PID
	stop(*actor.PID)
	send(to *actor.PID, request any)
	// await lets the workers handle all requests, in the order sent. The results are valid until the next call.
	await() []any
}

// queue collects values from several goroutines, for one that takes them all at once.
type queue[T any] struct {
	mu            sync.Mutex
	values, taken []T
}

func (q *queue[T]) put(value T) {
	q.mu.Lock()
	q.values = append(q.values, value)
	q.mu.Unlock()
}

// take returns the values, which are valid until the next call.
func (q *queue[T]) take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(q.taken)
	q.values, q.taken = q.taken[:0], q.values
	return q.taken
}

// protoActors runs the shards on Proto.Actor.
type protoActors struct {
	system     *actor.ActorSystem
	pool       *pool.Pool
	supervisor supervisor
	mailboxes  dispatcher
	results    inbox
}

func newProtoActors(system *actor.ActorSystem, workers *pool.Pool) *protoActors {
	p := &protoActors{system: system, pool: workers}
	p.supervisor.host, _ = system.ProcessRegistry.Add(&p.results, "host"+system.ProcessRegistry.NextId())
	return p
}

func (p *protoActors) spawn(a *shardActor) *actor.PID {
	a.host = p.supervisor.host
	props := actor.PropsFromProducer(func() actor.Actor { return a }, actor.WithDispatcher(&p.mailboxes), actor.WithGuardian(&p.supervisor))
	return p.system.Root.SpawnPrefix(props, fmt.Sprintf("shard-%d", a.id))
}

func (p *protoActors) stop(pid *actor.PID) {
	p.system.Root.Stop(pid)
	p.await()
}

func (p *protoActors) send(to *actor.PID, request any) { p.system.Root.Send(to, request) }

func (p *protoActors) await() []any {
	ready := p.mailboxes.take()
	p.pool.Lead(len(ready), func(i int) { ready[i]() })
	return p.results.take()
}

// dispatcher collects the mailboxes that have work, for the pool. Proto.Actor's own would start a
// goroutine for each, ignoring the worker count and waking a thread for every shard in every round.
type dispatcher struct{ queue[func()] }

func (d *dispatcher) Schedule(run func()) { d.put(run) }
func (*dispatcher) Throughput() int       { return math.MaxInt }

// inbox is the host's address. Like a future, it is a process without a goroutine: the host waits for it.
type inbox struct{ queue[any] }

func (in *inbox) SendUserMessage(_ *actor.PID, result any) { in.put(result) }
func (*inbox) SendSystemMessage(*actor.PID, any)           {}
func (*inbox) Stop(*actor.PID)                             {}

// directCalls runs the same actors without an actor system, for throng.Run and unit tests.
type directCalls struct {
	pool     *pool.Pool
	actors   map[*actor.PID]*shardActor
	requests []directCall
	results  queue[any]
}

type directCall struct {
	to      *actor.PID
	request any
}

func (d *directCalls) spawn(a *shardActor) *actor.PID {
	pid := new(actor.PID)
	d.actors[pid] = a
	return pid
}

func (d *directCalls) stop(pid *actor.PID) { delete(d.actors, pid) }

func (d *directCalls) send(to *actor.PID, request any) {
	d.requests = append(d.requests, directCall{to, request})
}

func (d *directCalls) await() []any {
	d.pool.Lead(len(d.requests), func(i int) {
		call := d.requests[i]
		defer func() {
			if reason := recover(); reason != nil {
				d.results.put(&failed{call.to, reason, string(debug.Stack())})
			}
		}()
		d.results.put(d.actors[call.to].handle(call.request))
	})
	clear(d.requests)
	d.requests = d.requests[:0]
	return d.results.take()
}
