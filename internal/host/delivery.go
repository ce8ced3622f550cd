package host

import (
	"fmt"
	"runtime/debug"
	"slices"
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

// inbox is the host's address. Like a future, it is a process without a goroutine: the host waits for it.
type inbox struct {
	mu             sync.Mutex
	results, taken []any
}

func (*inbox) SendSystemMessage(*actor.PID, any) {}
func (*inbox) Stop(*actor.PID)                   {}

func (in *inbox) SendUserMessage(_ *actor.PID, result any) {
	in.mu.Lock()
	in.results = append(in.results, result)
	in.mu.Unlock()
}

// take returns the results, which are valid until the next call. No worker may be running.
func (in *inbox) take() []any {
	clear(in.taken)
	in.results, in.taken = in.taken[:0], in.results
	return in.taken
}

// protoActors runs the shards on Proto.Actor.
type protoActors struct {
	system     *actor.ActorSystem
	pool       *pool.Pool
	supervisor supervisor
	ready      []*mailbox
	results    inbox
}

func newProtoActors(system *actor.ActorSystem, workers *pool.Pool) *protoActors {
	p := &protoActors{system: system, pool: workers}
	p.supervisor.host, _ = system.ProcessRegistry.Add(&p.results, "host"+system.ProcessRegistry.NextId())
	return p
}

func (p *protoActors) spawn(a *shardActor) *actor.PID {
	a.host = p.supervisor.host
	props := actor.PropsFromProducer(func() actor.Actor { return a },
		actor.WithMailbox(func() actor.Mailbox { return &mailbox{ready: &p.ready} }), actor.WithGuardian(&p.supervisor))
	return p.system.Root.SpawnPrefix(props, fmt.Sprintf("shard-%d", a.id))
}

func (p *protoActors) stop(pid *actor.PID) {
	p.system.Root.Stop(pid)
	p.await()
}

func (p *protoActors) send(to *actor.PID, request any) { p.system.Root.Send(to, request) }

func (p *protoActors) await() []any {
	p.pool.Lead(len(p.ready), func(i int) { p.ready[i].run() })
	clear(p.ready)
	p.ready = p.ready[:0]
	return p.results.take()
}

// directCalls runs the same actors without an actor system, for throng.Run and unit tests.
type directCalls struct {
	pool *pool.Pool
	// An actor's address is its request ID, which is a place in actors.
	actors   []*shardActor
	requests []directCall
	results  []any
}

type directCall struct {
	to      *actor.PID
	request any
}

func (d *directCalls) spawn(a *shardActor) *actor.PID {
	at := slices.Index(d.actors, nil)
	if at < 0 {
		at, d.actors = len(d.actors), append(d.actors, nil)
	}
	d.actors[at] = a
	return &actor.PID{RequestId: uint32(at)}
}

func (d *directCalls) stop(pid *actor.PID) { d.actors[pid.RequestId] = nil }

func (d *directCalls) send(to *actor.PID, request any) {
	d.requests = append(d.requests, directCall{to, request})
}

func (d *directCalls) await() []any {
	d.results = slices.Grow(d.results[:0], len(d.requests))[:len(d.requests)]
	d.pool.Lead(len(d.requests), func(i int) {
		call := d.requests[i]
		defer func() {
			if reason := recover(); reason != nil {
				d.results[i] = &failed{call.to, reason, string(debug.Stack())}
			}
		}()
		d.results[i] = d.actors[call.to.RequestId].handle(call.request)
	})
	clear(d.requests)
	d.requests = d.requests[:0]
	return d.results
}
