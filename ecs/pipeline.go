package ecs

import (
	"errors"
	"fmt"
	"slices"
)

const (
	// MaxPumpPasses is how often a tick runs its dirty processors again before it gives up.
	MaxPumpPasses = 30

	// idlePeriod is the number of ticks for which a spare chunk may go unused before it is freed.
	idlePeriod = 1024
)

// Pipeline is a world's processors and their order.
//
// They run by phase, then as Before, After and Order say, and otherwise in the order in which they
// were added. Neighbours in that order whose access does not clash run side by side, with the same
// result as one after the other.
type Pipeline struct {
	world      *World
	processors []*Processor
	orders     [][]string
	err        error // the first from Add

	compiled  bool
	waves     [][]*Processor
	pumped    []*Processor // those that can be dirty, in order
	unsettled []string
	began     uint64 // the version at which the last tick began
	running   bool
	measuring bool

	wave    []*Processor // what is running
	turns   turnOrder
	runNext func(int)
}

// Add builds a processor and adds it under a name of its own. If the builder panics or the name is
// taken, the error is also returned by every later Compile and Run.
func (pl *Pipeline) Add(name string, build func(*Processor)) (err error) {
	pl.needIdle()
	p := newProcessor(pl.world, name)
	defer func() {
		if r := recover(); r != nil {
			err = asPanicError(p, r)
		}
		if pl.err == nil {
			pl.err = err
		}
	}()
	if name == "" || pl.find(name) != nil {
		return fmt.Errorf("ecs: a processor needs a name of its own, not %q", name)
	}
	build(p)
	if p.run == nil {
		return fmt.Errorf("ecs: processor %q does nothing: call its Run method in the builder", name)
	}
	for _, q := range p.queries {
		q.refresh()
	}
	p.built, pl.compiled = true, false
	pl.processors = append(pl.processors, p)
	return nil
}

// Order makes the named processors and groups run in the given order.
func (pl *Pipeline) Order(names ...string) {
	pl.needIdle()
	pl.orders, pl.compiled = append(pl.orders, slices.Clone(names)), false
}

// SetEnabled switches a processor on or off. One that is off keeps its place in the order.
func (pl *Pipeline) SetEnabled(name string, on bool) error {
	p := pl.find(name)
	if p == nil {
		return fmt.Errorf("ecs: no processor is named %q", name)
	}
	pl.world.needAccess()
	p.off = !on
	return nil
}

// Measure starts or stops timing each processor, from zero. [Pipeline.Graph] has the figures.
func (pl *Pipeline) Measure(on bool) {
	pl.needIdle()
	pl.measuring = on
	if on {
		for _, p := range pl.processors {
			p.runs, p.elapsed = 0, 0
		}
	}
}

// Unsettled returns the processors that were still dirty when the last tick's pump gave up.
func (pl *Pipeline) Unsettled() []string { return slices.Clone(pl.unsettled) }

func (pl *Pipeline) find(name string) *Processor {
	if i := slices.IndexFunc(pl.processors, func(p *Processor) bool { return p.name == name }); i >= 0 {
		return pl.processors[i]
	}
	return nil
}

func (pl *Pipeline) needIdle() {
	pl.world.needOpen()
	if pl.running || pl.world.locks != 0 || pl.world.pending.flushing {
		panic("ecs: cannot change or run the pipeline during processing: do it between ticks")
	}
}

// Run runs one tick, of delta seconds: each phase, then the pump.
//
// A panic in a processor comes back as a [*PanicError]. The tick ends there, with its writes so far
// in place and its deferred commands discarded.
func (pl *Pipeline) Run(tick uint64, delta float64) (err error) {
	pl.needIdle()
	if err := pl.Compile(); err != nil {
		return err
	}
	w := pl.world
	w.clock.set(tick, delta)
	pl.running, pl.began = true, w.store.version
	defer func() { pl.running = false }()
	defer w.recoverTo(nil, &err)

	w.Flush()
	for i, wave := range pl.waves {
		pl.runWave(wave, 0)
		if i+1 == len(pl.waves) || pl.waves[i+1][0].phase != wave[0].phase {
			w.endPhase()
		}
	}
	pl.pump()
	if tick%idlePeriod == 0 {
		w.store.dropIdleChunks()
	}
	return nil
}

// recoverTo is deferred to turn a panic into an error, and to drop the work that it left undone.
func (w *World) recoverTo(p *Processor, err *error) {
	if r := recover(); r != nil {
		*err = asPanicError(p, r)
		w.discardAll()
	}
}

// runWave runs processors that do not clash, and queues their buffers.
func (pl *Pipeline) runWave(wave []*Processor, pass int) {
	w := pl.world
	pl.wave = pl.wave[:0]
	for _, p := range wave {
		if p.active() {
			p.begin(pass)
			pl.wave = append(pl.wave, p)
		}
	}
	w.store.version++
	if wave[0].exclusive {
		w.ids.author = wave[0]
		pl.runInTurn()
	} else {
		pl.runLocked()
	}
	w.store.version++
	for _, p := range pl.wave {
		p.end(&w.pending.queue)
	}
	for _, p := range pl.wave {
		if p.ctx.failure != nil {
			panic(p.ctx.failure)
		}
	}
}

func (pl *Pipeline) runInTurn() {
	for _, p := range pl.wave {
		p.execute()
	}
}

func (pl *Pipeline) runLocked() {
	w := pl.world
	w.shut()
	defer w.open()
	if len(pl.wave) < 2 || w.store.count < w.config.SideBySideFrom || w.config.Checked || w.host.authors != nil {
		pl.runInTurn()
		return
	}
	pl.turns.reset(len(pl.wave))
	for i, p := range pl.wave {
		p.ctx.turns, p.ctx.turn = &pl.turns, i
	}
	if pl.runNext == nil {
		pl.runNext = func(int) { pl.wave[pl.turns.start()].execute() }
	}
	w.config.Executor.Run(len(pl.wave), pl.runNext)
}

// shut leaves contexts as the only way into the world.
func (w *World) shut() {
	w.lock()
	w.gate = shut
}

func (w *World) open() {
	w.gate = w.store.slots.base
	w.unlock()
}

// pump runs dirty processors until all are clean, and erases the dying entities that are done with.
func (pl *Pipeline) pump() {
	w := pl.world
	for pass := 1; pass <= MaxPumpPasses; pass++ {
		ran := false
		for i, p := range pl.pumped {
			if p.dirty() {
				pl.runWave(pl.pumped[i:i+1], pass)
				ran = true
			}
		}
		w.endPhase()
		w.credit(nil, "")
		if !ran && !w.eraseDying() {
			pl.unsettled = nil
			return
		}
	}
	w.eraseDying()
	var names []string
	for _, p := range pl.pumped {
		if p.dirty() {
			names = append(names, p.name)
		}
	}
	if len(names) > 0 && !slices.Equal(names, pl.unsettled) {
		w.logger().Warn("processors are still dirty after the last pump pass: remove their markers, or mark them NoPump",
			"processors", names, "passes", MaxPumpPasses, "tick", w.clock.tick)
	}
	pl.unsettled = names
}

// errSchedule starts the errors of Compile.
var errSchedule = errors.New("ecs: cannot order the processors")
