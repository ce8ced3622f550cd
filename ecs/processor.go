package ecs

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Phase is a part of the tick. Deferred commands are flushed at the end of each.
type Phase uint8

// The phases, in order.
const (
	PrePhysics Phase = iota // the default
	StartPhysics
	DuringPhysics
	EndPhysics
	PostPhysics
	FrameEnd
)

// String returns the phase's Go name.
func (p Phase) String() string {
	return enumName(int(p), "PrePhysics", "StartPhysics", "DuringPhysics", "EndPhysics", "PostPhysics", "FrameEnd")
}

// Flags is a set of the kinds of world in which a processor runs.
type Flags uint8

// The kinds of world.
const (
	Standalone Flags = 1 << iota
	Server           // a shard
	Client           // a client's mirror
	Editor
)

// Processor is one step of a world's pipeline. Its methods are for the function that builds it,
// which declares queries and order, and ends with [Processor.Run].
type Processor struct {
	world     *World
	name      string
	nameHash  uint64
	rank      uint64 // of the host's task, in a world with identities; zero for all else
	run       func(*Context)
	phase     Phase
	flags     Flags
	group     string
	before    []string
	after     []string
	exclusive bool
	noPump    bool
	observer  bool
	executing atomic.Bool // read from outside, to name a processor that does not return
	built     bool
	off       bool

	queries []*Query
	touches bitset // by TypeID: read or written
	writes  bitset
	serial  *elementType // a resource that it writes, which rules out parallel work
	lastRun *uint64      // nil unless it asks what has changed
	follows []*Processor // by before, after and Order

	ctx      Context
	buffers  []*buffer
	taken    int // buffers[:taken] are in use
	first    int // the first buffer of this run
	queued   int // how many await a flush
	runID    uint64
	section  section
	checksum []checksum

	runs    uint64
	elapsed time.Duration
}

func newProcessor(w *World, name string) *Processor {
	return &Processor{world: w, name: name, nameHash: combine(w.config.Seed, hashName(name)), flags: Standalone | Server}
}

// Name returns the name under which the processor was added.
func (p *Processor) Name() string { return p.name }

// World returns the world that the processor is being built for.
func (p *Processor) World() *World { return p.world }

// Query returns a new query of this processor.
func (p *Processor) Query() *Query {
	p.needBuilding()
	q := &Query{world: p.world, proc: p}
	p.queries = append(p.queries, q)
	return q
}

// Run sets the function that does the processor's work.
func (p *Processor) Run(fn func(ctx *Context)) {
	p.needBuilding()
	if p.run != nil {
		panic(misuse("Run was called twice: a processor has one function, so add a second processor"))
	}
	p.run = fn
}

// Phase sets the phase in which the processor runs.
func (p *Processor) Phase(phase Phase) {
	p.needBuilding()
	if phase > FrameEnd {
		panic(misuse("%s is not a phase", phase))
	}
	p.phase = phase
}

// Group puts the processor in a group, which others can be ordered against.
// Groups nest by slashes: a member of "ai/steering" is also one of "ai".
func (p *Processor) Group(path string) { p.needBuilding(); p.group = path }

// Before makes the processor run before the named processors and groups.
func (p *Processor) Before(names ...string) { p.needBuilding(); p.before = append(p.before, names...) }

// After makes the processor run after the named processors and groups.
func (p *Processor) After(names ...string) { p.needBuilding(); p.after = append(p.after, names...) }

// Flags sets the kinds of world in which the processor runs. The default is Standalone and Server.
func (p *Processor) Flags(flags Flags) { p.needBuilding(); p.flags = flags }

// Exclusive makes the processor run alone. It may then touch any element without declaring it, and
// outside its loops change the world directly.
func (p *Processor) Exclusive() { p.needBuilding(); p.exclusive = true }

// NoPump keeps the processor out of pump passes: what makes it dirty waits for the next tick.
func (p *Processor) NoPump() { p.needBuilding(); p.noPump = true }

func (p *Processor) needBuilding() {
	if p.built {
		panic(misuse("processor %q is already built: declare queries, access and order before its builder returns", p.name))
	}
}

func (p *Processor) declare(s *typeState, access access) {
	if access != noAccess {
		p.touches.add(int(s.ID))
	}
	if access == writeAccess {
		p.writes.add(int(s.ID))
	}
	if s.Kind == KindResource {
		p.trackRuns()
	}
}

// trackRuns makes the version of the processor's last run part of the world's state.
func (p *Processor) trackRuns() *uint64 {
	p.lastRun = p.world.clock.lastRunOf(p.name)
	return p.lastRun
}

func (p *Processor) active() bool { return p.built && !p.off && p.flags&p.world.config.Mode != 0 }

func (p *Processor) inGroup(path string) bool {
	rest, ok := strings.CutPrefix(p.group, path)
	return ok && path != "" && (rest == "" || rest[0] == '/')
}

// clashes reports whether two processors must not run side by side.
func (p *Processor) clashes(other *Processor) bool {
	return p.exclusive || other.exclusive || p.writes.overlaps(other.touches) || other.writes.overlaps(p.touches)
}

// dirty reports whether the pump should run the processor again.
func (p *Processor) dirty() bool {
	return p.active() && !p.noPump && slices.ContainsFunc(p.queries, func(q *Query) bool {
		if q.dying {
			return q.hasUnseen()
		}
		q.refresh()
		return q.marker && q.count() > 0
	})
}

// begin prepares the processor's context for a run.
func (p *Processor) begin(pass int) {
	w := p.world
	p.ctx = Context{Tick: w.clock.tick, Delta: w.clock.delta, world: w, proc: p, pass: pass}
	p.ctx.salt = combine(p.nameHash+uint64(pass), w.clock.tick)
	if pass > 0 {
		p.ctx.Delta = 0
	}
	if p.exclusive || p.observer {
		p.ctx.rights = writeAnything
	}
	if p != w.direct {
		w.clock.runs++
		p.runID = w.clock.runs
	}
	if p.queued == 0 {
		p.taken = 0
	}
	p.first = p.taken
	p.ctx.buffer = p.nextBuffer()
	for _, q := range p.queries {
		q.refresh()
	}
}

// nextBuffer returns the buffer for the next task of this run. Buffers are taken in flush order.
func (p *Processor) nextBuffer() *buffer {
	if p.taken == len(p.buffers) {
		p.buffers = append(p.buffers, &buffer{proc: p})
	}
	b := p.buffers[p.taken]
	b.task = p.runID<<32 | uint64(p.taken-p.first)
	p.taken++
	return b
}

// end queues the buffers that the run has used.
func (p *Processor) end(queue *[]*buffer) {
	keep := p.first
	for i := p.first; i < p.taken; i++ {
		if b := p.buffers[i]; b.used {
			*queue = append(*queue, b)
			p.queued++
			keep = i + 1
		}
	}
	p.first, p.taken, p.ctx.buffer = keep, keep, nil
}

// execute runs the processor, and leaves a panic in its context.
func (p *Processor) execute() {
	w := p.world
	if a := w.host.authors; a != nil {
		defer a.enter(p)()
	}
	defer p.ctx.finishTask()
	p.executing.Store(true)
	defer p.executing.Store(false)
	var start time.Time
	if w.pipeline.measuring {
		start = time.Now()
	}
	version := w.store.version
	if w.config.Checked && !p.exclusive {
		p.takeChecksums()
	}
	p.run(&p.ctx)
	if w.config.Checked && !p.exclusive {
		p.verifyChecksums(version)
	}
	if p.lastRun != nil {
		*p.lastRun = version
	}
	if w.pipeline.measuring {
		p.runs++
		p.elapsed += time.Since(start)
	}
}
