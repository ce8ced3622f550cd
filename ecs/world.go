package ecs

import (
	"cmp"
	"log/slog"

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
	// Checked makes a write through read-only access an error. It hashes all that a processor may
	// read, before and after it runs, and runs one processor at a time. Turn it on in tests.
	Checked bool
}

// World stores entities and runs processors over them.
//
// A world belongs to one goroutine. Its methods change it at once, and so cannot be called while
// a query iterates or a processor runs, unless that processor is exclusive. There, use the
// [Context]. Misuse panics with a sentence that names the remedy.
type World struct {
	slots      []slot
	free       []uint32
	base       uint64 // the birth shard, placed as in an Entity
	gate       uint64 // base, or shut while direct access is not allowed
	locks      int    // while positive, no structural change
	structure  uint64 // counts structural changes, to catch stale views
	version    uint64 // stamps changes; rises around each run of processors
	chunks     []*chunk
	count      int
	immigrants flatMap[slot]
	promised   int // handles given out whose slots are not yet reserved

	registry   *Registry
	types      []*typeState // by TypeID
	archetypes []*archetype // in order of creation
	sorted     []*archetype // in order of iteration
	byShape    []*archetype
	byKey      map[string]*archetype
	dyingShape *shape
	freeChunks []int
	spareSets  []*rowSet
	serial     uint64

	links   ownership
	bridges []interface{ forget(Entity) }

	observers  []*Query
	cleanups   []*Query
	noted      bool      // some observer has entities waiting
	queue      []*buffer // filled by processors, in pipeline order
	reactions  []*buffer // filled by observers
	flushing   bool
	collectors int
	dropped    uint64
	lastRuns   map[string]*uint64 // by processor name

	tick     uint64
	delta    float64
	runs     uint64 // of processors in this tick
	config   Config
	pipeline Pipeline
	direct   *Processor // behind World.Context
	reading  Context    // for hooks
	host     hostState
	closed   bool
	sealedHost

	scratch struct {
		shared   []*sharedValue
		spans    []span
		entities []Entity
		doomed   []Entity
		buffers  []*buffer
		bytes    []byte
		seen     flatMap[int32]
	}
}

// shut is a gate that makes every entity look foreign, which sends accessors to their slow path.
const shut = 1 << 62

type hostState struct {
	journal   hook.Journal[Entity]
	hosted    bool
	elsewhere func(Entity) bool
	watcher   func(hostChunk) uint64
	watched   *typeState
	maxBorn   uint64
	tooMany   func(would uint64)
	need      func(bytes int)
	attached  []any
	silent    bool
	noHooks   bool // while a failed load is undone
	proc      *Processor
	arrival   arrival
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
	w := &World{registry: config.Registry, config: config, version: 1}
	w.byKey, w.lastRuns = map[string]*archetype{}, map[string]*uint64{}
	w.dyingShape = w.registry.shapeOf(nil, true)
	w.pipeline.world, sealed.Open(w).w = w, w
	w.reading = Context{world: w, rights: readAnything}
	return w
}

// Registry returns the world's types.
func (w *World) Registry() *Registry { return w.registry }

// Pipeline returns the world's processors.
func (w *World) Pipeline() *Pipeline { return &w.pipeline }

// Len returns the number of entities that are alive or dying.
func (w *World) Len() int { return w.count }

// Dropped returns how many commands have been dropped because their entity was not alive.
func (w *World) Dropped() uint64 { return w.dropped }

// State returns what the world knows about e.
func (w *World) State(e Entity) State {
	w.needOpen()
	switch w.lookup(e).state() {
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
	ctx.Tick, ctx.Delta = w.tick, w.delta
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
	w.closed, w.gate, w.slots, w.free = true, shut, nil, nil
	w.lock()
	if w.direct != nil {
		w.direct.ctx.buffer = nil
	}
}

// reset empties the world, but keeps its archetypes, queries and processors.
func (w *World) reset() {
	w.discardAll()
	for _, a := range w.sorted {
		for i := len(a.tables) - 1; i >= 0; i-- {
			for t := a.tables[i]; t.tail != noChunk; {
				w.leave(t.tail.all())
				w.truncate(t.tail, 0)
			}
		}
	}
	for _, s := range w.types {
		if s != nil && s.Kind == KindResource {
			if s.depart != nil && !w.host.noHooks {
				s.depart(w.reading.View(0), s.resource.ptr)
			}
			s.resetResource()
		}
	}
	for _, mark := range w.lastRuns {
		*mark = 0
	}
	w.slots, w.free, w.immigrants, w.links = w.slots[:0], w.free[:0], flatMap[slot]{}, ownership{}
	w.count, w.dropped, w.host.journal = 0, 0, hook.Journal[Entity]{}
}

func (w *World) lock() { w.locks++ }

func (w *World) unlock() {
	w.locks--
	if w.locks == 0 {
		w.keepPromises()
	}
}

func (w *World) needOpen() {
	if w.closed {
		panic("ecs: the world is closed: drop its entities, views and queries when you close it")
	}
}

// needAccess panics if code reaches around its context while others may run beside it.
func (w *World) needAccess() {
	if w.gate == shut {
		w.needOpen()
		panic("ecs: undeclared access to the world during processing: go through the context, or make the processor exclusive")
	}
}

func (w *World) needUnlocked(action string) {
	if w.locks != 0 {
		w.refuse(action, nil)
	}
}

func (w *World) refuse(action string, what interface{ String() string }) {
	w.needOpen()
	if what != nil {
		action += " " + what.String()
	}
	panic(misuse("cannot %s during processing: defer it through ctx.Defer(), or do it in an exclusive processor, outside its loops", action))
}

// needStored returns where e is, for a direct change.
func (w *World) needStored(e Entity, action string, what interface{ String() string }) (*chunk, int) {
	if w.locks != 0 {
		w.refuse(action, what)
	}
	c, row := w.locate(e)
	if c == nil {
		w.needLocal(e)
		panic(misuse("cannot %s %s: entity %s is %s; check Alive first, or defer the command", action, what, e, w.State(e)))
	}
	return c, row
}

// needLocal panics if e is known to live on another shard.
func (w *World) needLocal(e Entity) {
	if s := w.lookup(e); !s.stored() && w.host.elsewhere != nil && w.host.elsewhere(e) {
		panic(misuse("entity %s lives on another shard: to change it, send it a signal", e))
	}
}
