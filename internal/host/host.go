// Package host runs the shards that are placed on one node, each as an actor on a common pool of workers.
package host

import (
	"cmp"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host/pool"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Options configure a host. None of them affects the state of the world.
type Options struct {
	// Workers is the number of threads for simulation work, counting the caller's.
	// Zero means all cores, or one if there is no System.
	Workers int
	// System is where the shard actors live. Without one, the shards are called directly.
	System *actor.ActorSystem
	// Log receives the simulation's own messages. It may be nil.
	Log *slog.Logger
	// Checked turns on the slow checks for mistakes in processors.
	Checked bool
}

type host struct {
	program contract.Program
	env     contract.Environment
	system  *actor.ActorSystem
	pool    *pool.Pool
	born    time.Time

	dispatcher dispatcher
	mailboxes  []func()
	runMailbox func(int)

	byID    []*shardActor
	loadsMu sync.Mutex
	// actors is in shard order, and changes under loadsMu.
	actors []*shardActor
	// byCost is the order in which they start work: the dearest first, so that it does not end last.
	byCost []*shardActor

	exchange
}

// New returns a host without shards, for a world that a Simulation has built.
func New(world contract.Program, o Options) contract.Host {
	if o.Workers == 0 && o.System != nil {
		o.Workers = runtime.GOMAXPROCS(0)
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	h := &host{
		program: world,
		system:  o.System,
		pool:    pool.New(o.Workers),
		born:    time.Now(),
		byID:    make([]*shardActor, world.Shards()),
	}
	h.env = contract.Environment{Executor: h.pool, Log: o.Log, Checked: o.Checked}
	h.runMailbox = func(i int) { h.mailboxes[i]() }
	return h
}

func (h *host) Create(shard int) error { return h.add(shard, nil) }

func (h *host) Load(shard int, state []byte) error {
	if len(state) == 0 {
		return fmt.Errorf("the saved state of shard %d is empty", shard)
	}
	return h.add(shard, state)
}

func (h *host) add(id int, state []byte) error {
	if id < 0 || id >= len(h.byID) {
		return fmt.Errorf("there is no shard %d: the world has %d", id, len(h.byID))
	}
	a := &shardActor{id: id, host: h, load: contract.ShardLoad{Shard: id}}
	if h.system != nil {
		props := actor.PropsFromProducer(func() actor.Actor { return a }, actor.WithDispatcher(&h.dispatcher))
		a.pid = h.system.Root.SpawnPrefix(props, fmt.Sprintf("shard-%d", id))
	}
	if err := h.ask([]*shardActor{a}, &load{state}); err != nil {
		h.stop(a)
		return fmt.Errorf("shard %d: %w", id, err)
	}
	h.Drop(id)
	a.shard.Measure(&a.load)
	h.byID[id] = a
	h.byCost = append(h.byCost, a)
	h.loadsMu.Lock()
	defer h.loadsMu.Unlock()
	at, _ := slices.BinarySearchFunc(h.actors, id, func(a *shardActor, id int) int { return a.id - id })
	h.actors = slices.Insert(h.actors, at, a)
	return nil
}

func (h *host) Drop(shard int) {
	if shard < 0 || shard >= len(h.byID) || h.byID[shard] == nil {
		return
	}
	a := h.byID[shard]
	h.stop(a)
	h.byID[shard] = nil
	h.exchange = exchange{}
	same := func(other *shardActor) bool { return other == a }
	h.byCost = slices.DeleteFunc(h.byCost, same)
	h.loadsMu.Lock()
	defer h.loadsMu.Unlock()
	h.actors = slices.DeleteFunc(h.actors, same)
}

func (h *host) stop(a *shardActor) {
	if a.shard != nil {
		if err := h.ask([]*shardActor{a}, &release{}); err != nil {
			h.env.Log.Warn("a shard did not release all of its local values", "error", err)
		}
	}
	if h.system != nil {
		h.system.Root.Stop(a.pid)
		h.drain()
	}
}

// ask sends a message to some actors and waits until all have handled it.
// It returns the error of the lowest shard, which is the same whoever ran first.
func (h *host) ask(actors []*shardActor, message any) error {
	if h.system == nil {
		h.pool.Lead(len(actors), func(i int) { actors[i].handle(message) })
	} else {
		for _, a := range actors {
			h.system.Root.Send(a.pid, message)
		}
		h.drain()
	}
	var err error
	lowest := len(h.byID)
	for _, a := range actors {
		if a.err != nil && a.id < lowest {
			err, lowest = a.err, a.id
		}
		a.err = nil
	}
	return err
}

// drain runs every mailbox that has messages.
func (h *host) drain() {
	h.mailboxes = h.dispatcher.take(h.mailboxes)
	h.pool.Lead(len(h.mailboxes), h.runMailbox)
	clear(h.mailboxes)
}

func (h *host) Save(shards []int) ([][]byte, error) {
	actors := make([]*shardActor, len(shards))
	for i, id := range shards {
		if id < 0 || id >= len(h.byID) || h.byID[id] == nil {
			return nil, fmt.Errorf("shard %d is not on this node", id)
		}
		actors[i] = h.byID[id]
	}
	err := h.ask(actors, &save{})
	states := make([][]byte, len(actors))
	for i, a := range actors {
		states[i], a.state = a.state, nil
	}
	return states, err
}

func (h *host) Summarize(hash bool) ([]*throngv1.ShardSummary, error) {
	if err := h.ask(h.byCost, &summarize{hash}); err != nil {
		return nil, err
	}
	summaries := make([]*throngv1.ShardSummary, len(h.actors))
	for i, a := range h.actors {
		summaries[i] = a.summary
	}
	return summaries, nil
}

func (h *host) Visit(fn func(contract.View)) {
	if err := h.ask(h.byCost, &visit{fn}); err != nil {
		// A visitor changes no state, so the world can go on without it.
		halt, _ := err.(*contract.Halt) //nolint:errorlint // handle sets exactly this type
		h.env.Log.Error("a reader of the shards panicked", "error", err, "stack", halt.Stack)
	}
}

func (h *host) Loads() []contract.ShardLoad {
	h.loadsMu.Lock()
	defer h.loadsMu.Unlock()
	loads := make([]contract.ShardLoad, len(h.actors))
	for i, a := range h.actors {
		loads[i] = a.load
		loads[i].Processors = slices.Clone(a.load.Processors)
	}
	return loads
}

// measure books the tick that has just ended.
func (h *host) measure() {
	h.loadsMu.Lock()
	for _, a := range h.actors {
		a.shard.Measure(&a.load)
		a.load.Last = a.spent
		a.load.Total += a.spent
		a.load.Ticks++
	}
	h.loadsMu.Unlock()
	const reorderEvery = 64
	if h.tick.Number%reorderEvery == 1 {
		slices.SortStableFunc(h.byCost, func(a, b *shardActor) int { return cmp.Compare(b.spent, a.spent) })
	}
}

func (h *host) Close() {
	for len(h.actors) > 0 {
		h.Drop(h.actors[len(h.actors)-1].id)
	}
	h.pool.Close()
}
