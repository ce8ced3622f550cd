// Package throngtest runs a sharded world inside a unit test: no node, network or clock.
//
//	w := throngtest.New(t, newArena(), throngtest.Options{})
//	ann := w.Join("ann", nil)
//	ann.Send("walk", Walk{X: 1})
//	w.Step(30)
//	at := throngtest.Get[space.Position](w, ann.Entity)
//	w.AssertDeterministic()
//
// The shards are those of the scenario, and run in checked mode. Whatever would halt a world fails the test.
package throngtest

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/sealed"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/shard"
)

// Options say which world to run. The zero value gives the simulation's default scenario.
type Options struct {
	// Scenario is the text of a scenario, and File the path of one. With both, paths in the text are relative to File.
	Scenario, File string
	// Set holds overrides such as "params.entities=100".
	Set []string
	// Unchecked turns off the checks for writes through read-only access, which are slow in a large world.
	Unchecked bool
}

// World is a running world. Its methods are for the test's goroutine.
type World struct {
	t       testing.TB
	options Options
	sim     *shard.Simulation
	use     use
	// revised is set once the scenario differs from that of the options.
	revised bool
	program *watched
	hosting host.Options
	local   *host.Local
	// shards holds each shard's ECS world, for reading between ticks.
	shards []*ecs.World

	queued []*throngv1.Input
	// log holds the inputs of each tick since the world began or was upgraded from origin.
	log     map[uint64][]*throngv1.Input
	origin  [][]byte
	began   uint64
	players []*Player
	events  []message
	// afterTick, if set, is called after each tick, restart and revision.
	afterTick func()
}

// openShard is what a shard shows to tests.
type openShard interface {
	contract.Shard
	World() *ecs.World
	Rejections(each func(session uint64, err error))
}

// watched is a program that keeps hold of the shards that it makes.
type watched struct {
	contract.Program
	open   func(id int, state []byte, env contract.Environment) (openShard, error)
	shards []openShard
}

func (p *watched) NewShard(id int, state []byte, env contract.Environment) (_ contract.Shard, err error) {
	if p.shards[id], err = p.open(id, state, env); err != nil {
		return nil, err
	}
	return p.shards[id], nil
}

// New builds a world and runs its set-up, which is tick 0. It is closed when the test ends.
func New(t testing.TB, sim *shard.Simulation, o Options) *World {
	t.Helper()
	w, err := Try(t, sim, o)
	if err != nil {
		t.Fatal(explain(err))
	}
	return w
}

// Try is like [New], but returns the error that a node would print for a bad scenario or set-up.
func Try(t testing.TB, sim *shard.Simulation, o Options) (*World, error) {
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	w := &World{t: t, options: o, hosting: host.Options{Workers: 2, Log: log, Checked: !o.Unchecked}}
	s, err := o.load(sim)
	if err != nil {
		return nil, err
	}
	if err := w.start(sim, s, 0, nil); err != nil {
		return nil, err
	}
	t.Cleanup(func() { w.local.Close() })
	return w, nil
}

func (o *Options) load(sim *shard.Simulation) (*scenario.Scenario, error) {
	definition := sealed.Open(sim)
	loading := scenario.Options{Defaults: map[string]string{definition.Name(): definition.Defaults()}, Set: o.Set}
	switch {
	case o.File == "":
		return scenario.Parse("scenario.yaml", []byte(o.Scenario), loading)
	case o.Scenario == "":
		return scenario.Load(o.File, loading)
	}
	return scenario.Parse(o.File, []byte(o.Scenario), loading)
}

func build(sim *shard.Simulation, s *scenario.Scenario) (*watched, error) {
	program, err := sealed.Open(sim).Bind(s)
	if err != nil {
		return nil, err
	}
	return &watched{program, func(id int, state []byte, env contract.Environment) (openShard, error) {
		return program.NewState(id, state, env)
	}, make([]openShard, program.Shards())}, nil
}

func (w *World) start(sim *shard.Simulation, s *scenario.Scenario, tick uint64, states [][]byte) error {
	use := useOf(w.t, sim)
	program, err := build(sim, s)
	if err != nil {
		return err
	}
	local, err := host.LoadLocal(program, tick, states, 1, w.hosting)
	if err != nil {
		return err
	}
	if err := checkLimits(local); err != nil {
		local.Close()
		return err
	}
	if w.local != nil {
		w.local.Close()
	}
	w.sim, w.use = sim, use
	w.program, w.local, w.origin, w.began, w.log = program, local, states, tick, map[uint64][]*throngv1.Input{}
	w.shards = make([]*ecs.World, program.Shards())
	for i, s := range program.shards {
		w.shards[i] = s.World()
	}
	for _, p := range w.players {
		p.viewer = nil
	}
	return w.observe()
}

// Tick returns the last tick that has run.
func (w *World) Tick() uint64 { return w.local.Tick }

// Ended reports whether a global's Until has ended the run.
func (w *World) Ended() bool { return w.local.Ended }

// Step runs some ticks, or fewer if the run ends. The first applies what players have sent.
func (w *World) Step(ticks int) {
	w.t.Helper()
	if err := w.TryStep(ticks); err != nil {
		w.t.Fatal(explain(err))
	}
}

// TryStep is like Step, but returns what has halted the world. After that it cannot go on.
func (w *World) TryStep(ticks int) error {
	for i := 0; i < ticks && !w.Ended(); i++ {
		if _, err := w.step(); err != nil {
			return err
		}
	}
	return nil
}

// StepUntil runs ticks until a condition holds, and fails the test if it does not within a limit.
func (w *World) StepUntil(limit int, done func() bool) {
	w.t.Helper()
	for ; !done(); limit-- {
		if limit <= 0 || w.Ended() {
			w.t.Fatalf("the condition does not hold by tick %d", w.Tick())
		}
		w.Step(1)
	}
}

func (w *World) step() (*contract.Outcome, error) {
	inputs := w.queued
	w.queued = nil
	if present := w.presence(); present != nil {
		inputs = append(inputs, present)
	}
	if len(inputs) > 0 {
		w.log[w.Tick()+1] = inputs
	}
	outcome, err := w.local.Step(inputs...)
	if err != nil {
		return nil, err
	}
	return outcome, w.observe()
}

// apply runs one tick with an input, and returns its result.
func (w *World) apply(input *throngv1.Input) (*throngv1.InputResult, error) {
	w.t.Helper()
	index := len(w.queued)
	w.queued = append(w.queued, input)
	outcome, err := w.step()
	if err != nil {
		w.t.Fatal(explain(err))
	}
	for _, result := range outcome.Results {
		if int(result.Index) != index {
			continue
		}
		if result.Error != "" {
			return nil, errors.New(result.Error)
		}
		return result, nil
	}
	return nil, nil
}

// Hash returns the hash of the whole state.
func (w *World) Hash() string { return w.report(w.local, true).Hash }

// Stats returns the simulation's metrics: an int64, uint64 or float64 each, or nil for one without a value.
func (w *World) Stats() map[string]any { return w.report(w.local, false).Stats }

// Len returns the number of entities.
func (w *World) Len() int { return int(w.report(w.local, false).Entities) }

func (w *World) report(of *host.Local, hash bool) contract.Report {
	w.t.Helper()
	report, err := of.Report(hash)
	if err != nil {
		w.t.Fatal(explain(err))
	}
	return report
}

// explain adds the stack to a halt.
func explain(err error) string {
	if halt := (*contract.Halt)(nil); errors.As(err, &halt) {
		return err.Error() + "\n" + halt.Stack
	}
	return err.Error()
}
