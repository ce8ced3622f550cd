package ecs

import (
	"cmp"
	"log/slog"

	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/base/sealed"
	"github.com/throng-sim/throng/internal/step/ecsaccess/hook"
)

// Config sets up a world. The zero value is a standalone world that uses all cores.
type Config struct {
	// Registry holds the element types. The default is a new one, in which types register
	// themselves on first use.
	Registry *Registry
	// Seed is where all random streams start.
	Seed uint64
	// Mode decides which processors run: those whose flags include it. The default is Standalone.
	Mode Flags
	// Executor runs parallel work. The default is Workers(0). It never affects results.
	Executor Executor
	// SideBySideFrom is the number of entities from which processors that do not clash are given
	// to the executor; below it, waking a worker costs more than it saves. The default is 256.
	SideBySideFrom int
	// Logger is behind Context.Log. The default is slog's.
	Logger *slog.Logger
	// Checked makes it an error to write where the world would not notice: through read-only access,
	// or through a slice that was kept past its chunk. It hashes all that a processor may read,
	// before and after it runs, and runs one processor at a time. Turn it on in tests.
	Checked bool
}

// World stores entities and runs processors over them.
//
// A world belongs to one goroutine. Its methods change it at once, and so cannot be called while
// a query iterates or a processor runs, unless that processor is exclusive. There, use the
// [Context]. Misuse panics with a sentence that names the remedy.
type World struct {
	// The parts own their data, and cannot reach the world. Its own methods are those that involve
	// several: a change moves rows in the store, tells observers, and flushes what those defer.
	// Parts are held by value, so reaching one follows no pointer.
	store storage
	guard
	links      ownership
	observers  observers
	pending    pending
	clock      clock
	ids        identities
	host       hostState
	sealedHost //nolint:unused // The linter does not follow sealed.Open.

	config   Config
	registry *Registry
	pipeline Pipeline
	cleanups []*Query // of the processors that see dying entities
	bridges  []interface{ forget(Entity) }
	direct   *Processor // behind World.Context
	reading  Context    // for hooks

	scratch struct {
		spans    []span
		entities []Entity
		targets  []Entity
		bytes    []byte
		seen     flatmap.Map[int32]
	}
}

// hostState is what the engine has asked of a world that is a shard, through package ecsaccess.
type hostState struct {
	journal   hook.Journal[Entity]
	hosted    bool
	elsewhere func(Entity) bool
	watcher   func(hostChunk) uint64
	watched   *typeState
	authors   *authors
	attached  []any
	silent    bool
	noHooks   bool // while a failed load is undone
	proc      *Processor
	arrival   arrival
	run       runScratch
}

// NewWorld returns an empty world.
func NewWorld(config Config) *World {
	if config.Registry == nil {
		config.Registry = NewRegistry()
	}
	if config.Executor == nil {
		config.Executor = Workers(0)
	}
	config.Mode = cmp.Or(config.Mode, Standalone)
	config.SideBySideFrom = cmp.Or(config.SideBySideFrom, 256)
	w := &World{registry: config.Registry, config: config, store: newStorage(config.Registry)}
	w.clock.lastRuns = map[string]*uint64{}
	w.pipeline.world = w
	*sealed.Open(w) = host{w}
	w.reading = Context{world: w, rights: readAnything}
	return w
}

// Registry returns the world's types.
func (w *World) Registry() *Registry { return w.registry }

// Pipeline returns the world's processors.
func (w *World) Pipeline() *Pipeline { return &w.pipeline }

// Len returns the number of entities that are alive or dying.
func (w *World) Len() int { return w.store.count }

// Dropped returns how many commands have been dropped because their entity was not alive.
func (w *World) Dropped() uint64 { return w.pending.dropped }

// State returns what the world knows about e.
func (w *World) State(e Entity) State {
	w.needOpen()
	switch w.store.slots.lookup(e).state() {
	case slotAlive:
		return Alive
	case slotDying:
		return Dying
	case slotReserved:
		return Reserved
	}
	return Absent
}

// Alive reports whether e is built, is here, and is not being destroyed.
func (w *World) Alive(e Entity) bool { return w.State(e) == Alive }

// Context returns the context for running queries and deferring commands outside a processor.
// Its commands wait for [World.Flush], or for the start of the next tick.
func (w *World) Context() *Context {
	w.needAccess()
	if w.direct == nil {
		w.direct = newProcessor(w, "")
		w.direct.exclusive = true
		w.direct.begin(0)
	}
	ctx := &w.direct.ctx
	ctx.Tick, ctx.Delta = w.clock.tick, w.clock.delta
	return ctx
}

// Close releases local values and closes the objects that are strongly linked to entities.
// No observer fires. Any later use of the world or its handles panics.
func (w *World) Close() {
	if w.closed {
		return
	}
	w.needUnlocked("close the world")
	w.reset()
	w.Shrink()
	w.closed, w.gate, w.store.slots.natives, w.store.slots.free = true, shut, nil, nil
	w.lock()
	if w.direct != nil {
		w.direct.ctx.buffer = nil
	}
}

// reset empties the world, but keeps its archetypes, queries and processors.
func (w *World) reset() {
	w.discardAll()
	for _, a := range w.store.sorted {
		for i := len(a.tables) - 1; i >= 0; i-- {
			for t := a.tables[i]; t.tail != noChunk; {
				w.leave(t.tail.all())
				w.store.truncate(t.tail, 0)
			}
		}
	}
	for _, s := range w.store.types {
		if s != nil && s.Kind == KindResource {
			if s.depart != nil && !w.host.noHooks {
				s.depart(w.reading.View(0), s.resource.ptr)
			}
			s.resetResource()
		}
	}
	w.clock.forgetRuns()
	w.ids.beginTick()
	w.ids.waiting = nil
	w.store.slots.reset()
	w.store.count, w.pending.dropped, w.links, w.host.journal = 0, 0, ownership{}, hook.Journal[Entity]{}
}

func (w *World) lock() { w.locks++ }

func (w *World) unlock() {
	w.locks--
	if w.locks == 0 {
		w.store.slots.reservePromised()
	}
}

// needStored returns where e is, for a direct change.
func (w *World) needStored(e Entity, action string, what interface{ String() string }) (*chunk, int) {
	if w.locks != 0 {
		w.refuse(action, what)
	}
	c, row := w.store.locate(e)
	if c == nil {
		w.needLocal(e)
		panic(misuse("cannot %s %s: entity %s is %s; check Alive first, or defer the command", action, what, e, w.State(e)))
	}
	return c, row
}

// needLocal panics if e is known to live on another shard.
func (w *World) needLocal(e Entity) {
	if s := w.store.slots.lookup(e); !s.stored() && w.host.elsewhere != nil && w.host.elsewhere(e) {
		panic(misuse("entity %s lives on another shard: to change it, send it a signal", e))
	}
}
