// Package host runs the shards that are placed on one node, each as an actor on a common pool of workers.
//
// The host is the shards' router and their barrier. It sends each actor a typed request (load, step,
// mail, save, summarize, visit), lets the workers empty the mailboxes, and reads the results that
// have come back as messages. Mail for a shard on this node goes on by reference, and mail for the
// shards of a peer is encoded as one batch. A supervisor reports an actor's panic, which becomes the halt.
package host

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"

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
	pool    *pool.Pool
	actors  actors
	// prepared is the program of the actors' spare shards, if they have any.
	prepared contract.Program

	byID    []*shardRef
	loadsMu sync.Mutex
	// shards is in shard order, and changes under loadsMu.
	shards []*shardRef
	// byCost is the order in which they start work: the most expensive first, so that it does not end last.
	byCost []*shardRef

	exchange
}

// shardRef is what the host knows of a shard.
type shardRef struct {
	id  int
	pid *actor.PID
	// actor is only for Working, which cannot wait for a message.
	actor *shardActor
	// mail gathers the next round's message for it, and worked is its latest result.
	mail   mail
	worked *worked
	// load is a copy as of the last whole tick, guarded by loadsMu.
	load contract.ShardLoad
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
		pool:    pool.New(o.Workers),
		byID:    make([]*shardRef, world.Shards()),
	}
	h.env = contract.Environment{Executor: h.pool, Log: o.Log, Checked: o.Checked}
	if o.System != nil {
		h.actors = newProtoActors(o.System, h.pool)
	} else {
		h.actors = &directCalls{pool: h.pool}
	}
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
	env := h.env
	env.Log = env.Log.With("shard", id)
	a := &shardActor{id: id, env: env}
	s := &shardRef{id: id, pid: h.actors.spawn(a), actor: a}
	results, err := h.ask([]*shardRef{s}, &load{h.program, state})
	if err != nil {
		h.stop(s)
		return fmt.Errorf("shard %d: %w", id, err)
	}
	s.worked = results[0].(*worked)
	s.copyLoad()
	h.Drop(id)
	h.byID[id] = s
	h.byCost = append(h.byCost, s)
	h.loadsMu.Lock()
	defer h.loadsMu.Unlock()
	h.shards = slices.Insert(h.shards, h.place(id), s)
	return nil
}

// place returns where a shard is in h.shards, or would be.
func (h *host) place(shard int) int {
	at, _ := slices.BinarySearchFunc(h.shards, shard, func(s *shardRef, id int) int { return s.id - id })
	return at
}

func (h *host) holds(shard int) bool {
	return shard >= 0 && shard < len(h.byID) && h.byID[shard] != nil
}

func (h *host) Drop(shard int) {
	if !h.holds(shard) {
		return
	}
	s := h.byID[shard]
	h.stop(s)
	h.byID[shard] = nil
	h.clearMail()
	h.exchange = exchange{}
	same := func(other *shardRef) bool { return other == s }
	h.byCost = slices.DeleteFunc(h.byCost, same)
	h.loadsMu.Lock()
	defer h.loadsMu.Unlock()
	h.shards = slices.DeleteFunc(h.shards, same)
}

func (h *host) stop(s *shardRef) {
	if _, err := h.ask([]*shardRef{s}, &release{}); err != nil {
		h.env.Log.Warn("a shard did not release all of its local values", "error", err)
	}
	h.actors.stop(s.pid)
}

// ask sends one request to some shards, and waits for their results.
func (h *host) ask(shards []*shardRef, request any) ([]any, error) {
	for _, s := range shards {
		h.actors.send(s.pid, request)
	}
	return h.await(shards)
}

// await returns the results of the shards that have been sent a request, in no order. If some
// have failed it returns the error of the lowest, which is the same whoever ran first.
func (h *host) await(asked []*shardRef) ([]any, error) {
	results := h.actors.await()
	var err error
	lowest := len(h.byID)
	for _, result := range results {
		if f, ok := result.(*failed); ok {
			s := asked[slices.IndexFunc(asked, func(s *shardRef) bool { return s.pid == f.who })]
			if s.id < lowest {
				err, lowest = f.err(h.tick.Number, s.id), s.id
			}
		}
	}
	return results, err
}

func (h *host) Save(shards []int) ([][]byte, error) { return h.bytesOf(shards, &save{}) }

func (h *host) Hash(shards []int) ([][]byte, error) { return h.bytesOf(shards, &hash{}) }

func (h *host) bytesOf(shards []int, request any) ([][]byte, error) {
	asked := make([]*shardRef, len(shards))
	for i, id := range shards {
		if !h.holds(id) {
			return nil, fmt.Errorf("shard %d is not on this node", id)
		}
		asked[i] = h.byID[id]
	}
	results, err := h.ask(asked, request)
	if err != nil {
		return nil, err
	}
	byShard := make(map[int][]byte, len(shards))
	for _, result := range results {
		r := result.(*saved)
		byShard[r.shard], r.state = r.state, nil // The inbox must not keep a copy of the world alive.
	}
	states := make([][]byte, len(shards))
	for i, id := range shards {
		states[i] = byShard[id]
	}
	return states, nil
}

func (h *host) Summarize(hash bool) ([]*throngv1.ShardSummary, error) {
	results, err := h.ask(h.byCost, &summarize{hash})
	if err != nil {
		return nil, err
	}
	summaries := make([]*throngv1.ShardSummary, len(h.shards))
	for _, result := range results {
		r := result.(*summarized)
		summaries[h.place(r.shard)] = r.summary
	}
	return summaries, nil
}

func (h *host) Visit(fn func(contract.View)) {
	_, err := h.ask(h.byCost, &visit{fn})
	if halt, ok := errors.AsType[*contract.Halt](err); ok {
		// A visitor changes no state, so the world can go on without it.
		h.env.Log.Error("a reader of the shards panicked", "error", err, "stack", halt.Stack)
	}
}

func (h *host) Loads() []contract.ShardLoad {
	h.loadsMu.Lock()
	defer h.loadsMu.Unlock()
	loads := make([]contract.ShardLoad, len(h.shards))
	for i, s := range h.shards {
		loads[i] = s.load
		loads[i].Processors = slices.Clone(s.load.Processors)
	}
	return loads
}

func (s *shardRef) copyLoad() {
	processors := append(s.load.Processors[:0], s.worked.load.Processors...)
	s.load = s.worked.load
	s.load.Processors = processors
}

// measure books the tick that has just ended.
func (h *host) measure() {
	h.loadsMu.Lock()
	for _, s := range h.shards {
		s.copyLoad()
	}
	h.loadsMu.Unlock()
	const reorderEvery = 64
	if h.tick.Number%reorderEvery == 1 {
		slices.SortStableFunc(h.byCost, func(a, b *shardRef) int { return cmp.Compare(b.load.Last, a.load.Last) })
	}
}

func (h *host) Close() {
	for len(h.shards) > 0 {
		h.Drop(h.shards[len(h.shards)-1].id)
	}
	h.pool.Close()
}
