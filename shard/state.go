package shard

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/neighbours"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/signals"
)

// state is one shard. It does no I/O: what it returns depends on what it was given, and on nothing else.
type state struct {
	program *program
	id      int

	// What Save keeps.
	tick           uint64
	host           ecsaccess.Store
	office         *signalqueue.Office
	keys           signalqueue.Keys
	ghosts         []byte
	totals         []unsafe.Pointer // by global
	outbox         []contract.Record
	outboxBytes    int
	droppedRecords uint64

	// What lasts one tick.
	output         output
	recordSequence uint32
	journal        ecsaccess.Journal
	results        []*throngv1.InputResult
	players        []player
	departures     []contract.Departure
	rejections     []rejection

	world *ecs.World
	lanes *ecs.Collector[output]
	sight neighbours.Sight
	border
	router
	viewer
	counters

	log      *slog.Logger
	replay   bool
	begun    bool // whether any tick has
	disabled []string
	chunks   []ecsaccess.Chunk // scratch
}

var states = ecsaccess.NewKey[state]()

func stateOf(scope signals.Scope) *state {
	s := states.Get(scope.World())
	if s == nil {
		panic("shard: this world is not a shard: run the processor in a simulation")
	}
	return s
}

// ID returns the number of the shard that a processor or context belongs to.
func ID(scope signals.Scope) int { return stateOf(scope).id }

// assembleShard makes an empty shard with its processors.
func (p *program) assembleShard(id int, env contract.Environment) (*state, error) {
	s := &state{program: p, id: id, log: env.Log}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	s.host = ecsaccess.New(ecs.Config{
		Registry: p.registry, Seed: p.scenario.Seed, Mode: ecs.Server,
		Executor: env.Executor, Logger: s.log, Checked: env.Checked,
	}, id)
	s.world = s.host.World()
	states.Set(s.world, s)
	s.office = signalqueue.Attach(s.world, &p.signals.Catalog, id, p.scenario.TickRate)
	s.office.Quiet = keyTakenSignal
	s.lanes = ecs.NewCollector(s.world, s.mergeOutput, (*output).clear)
	s.output.globals = make([]partial, len(p.globalRules))
	for _, rule := range p.globalRules {
		s.totals = append(s.totals, rule.allocate())
	}
	s.sight = neighbours.Sight{Format: p.ghosts, Keyed: p.shape.Keyed}
	neighbours.Sights.Set(s.world, &s.sight)
	s.host.SetElsewhere(s.livesElsewhere)
	s.host.Bound(p.limits.Entities, p.limits.tooMany, s.need)
	s.office.Need, s.sight.Need, s.first.need, s.second.need = s.need, s.need, s.need, s.need
	s.host.Watch(positionID, s.noteStrays)
	for _, hook := range p.assemble {
		hook(s.world)
	}
	s.world.Pipeline().Measure(true)
	return s, s.world.Pipeline().Compile()
}

func (p *program) NewShard(id int, saved []byte, env contract.Environment) (contract.Shard, error) {
	s, err := p.NewState(id, saved, env)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// NewState is NewShard with the shard's own type, through which package throngtest sees more of it.
func (p *program) NewState(id int, saved []byte, env contract.Environment) (*state, error) {
	if saved == nil {
		memlimit.Need(startBytes, memlimit.Replay)
	}
	s, err := p.assembleShard(id, env)
	if err != nil {
		return nil, err
	}
	if !s.sight.SameAs(&p.sight) { // A shard sends the ghosts that it would want itself.
		return nil, errors.New("its processors declare other neighbourhoods than those of shard 0: declare the same on every shard")
	}
	s.territory, s.interior = p.grid.Territory(s.cell()), p.grid.Interior(s.cell())
	s.sight.Grid, s.sight.Box = p.grid, p.grid.Sight(s.cell())
	if saved != nil {
		if err := s.load(saved); err != nil {
			return nil, fmt.Errorf("cannot load its state: %w", err)
		}
	}
	return s, nil
}

func (s *state) Close() { s.world.Close() }

// cell returns the shard's place in the grid. A keyed world's grid has one.
func (s *state) cell() int {
	if s.program.shape.Keyed {
		return 0
	}
	return s.id
}

func (s *state) delta() float64 { return 1 / s.program.scenario.TickRate }

func (s *state) task(name string, salt uint64) ecsaccess.Task {
	return ecsaccess.Task{Name: name, Tick: s.tick, Delta: s.delta(), Salt: salt}
}

func (s *state) Step(plan *contract.Plan) (*contract.Output, error) {
	if plan.Number != s.office.Now {
		return nil, fmt.Errorf("shard %d is due to run tick %d, not %d", s.id, s.office.Now, plan.Number)
	}
	s.begin(plan)
	if s.tick <= 1 {
		s.need(startBytes)
	}
	run := s.process
	if s.tick == 0 {
		run = s.setUp
	}
	if err := run(plan); err != nil {
		return nil, s.halt(err)
	}
	out, err := s.send()
	return out, s.halt(err)
}

func (s *state) begin(plan *contract.Plan) {
	s.tick, s.replay, s.recordSequence = plan.Number, plan.Replay, 0
	s.begun = true
	s.host.Silence(plan.Replay)
	s.host.SetTime(s.tick, s.delta())
	s.host.Mark() // From here on, every change is newer than what a subscriber has seen.
	s.results, s.departures, s.rejections = nil, s.departures[:0], s.rejections[:0]
	s.output.events, s.output.payloads, s.output.bytes = s.output.events[:0], signalqueue.Recycle(s.output.payloads), 0
	if !slices.Equal(s.disabled, plan.Disabled) {
		for _, name := range slices.Concat(s.disabled, plan.Disabled) {
			// A name that this build lacks switches nothing.
			_ = s.world.Pipeline().SetEnabled(name, !slices.Contains(plan.Disabled, name))
		}
		s.disabled = plan.Disabled
	}
}

func (s *state) process(plan *contract.Plan) error {
	if s.sight.Used() {
		s.sight.Capture(s.visibleChunks(), s.ghosts)
	}
	s.office.Open()
	s.signals += uint64(len(s.office.Order))
	s.refuseDestroys(plan)
	if err := s.followLinks(); err != nil {
		return err
	}
	if err := s.servePlayers(plan); err != nil {
		return err
	}
	if err := s.world.Pipeline().Run(s.tick, s.delta()); err != nil {
		return err
	}
	s.office.Close()
	if err := s.applyInputs(plan); err != nil {
		return err
	}
	s.noteDestroyedPlayers()
	return nil
}

// followLinks finishes what happened to owners and children on other shards.
func (s *state) followLinks() error {
	if s.office.Count(orphanSignal)+s.office.Count(unlinkSignal) == 0 {
		return nil
	}
	for i := range s.office.Order {
		switch l := s.office.At(i); l.Kind() {
		case orphanSignal:
			if err := s.host.DestroyChild(decodeLink(l.Payload())); err != nil {
				return err
			}
		case unlinkSignal:
			s.host.Unlink(decodeLink(l.Payload()))
		}
	}
	return nil
}

// halt says where an error in a tick has happened.
func (s *state) halt(err error) error {
	if err == nil {
		return nil
	}
	halt := &contract.Halt{Tick: s.tick, Shard: s.id, Processor: "(engine)", Message: err.Error()}
	if panicked := (*ecs.PanicError)(nil); errors.As(err, &panicked) {
		halt.Message, halt.Stack = fmt.Sprint(panicked.Value), string(panicked.Stack)
		if pastALimit(err) {
			halt.Stack = ""
		}
		if panicked.Processor != "" {
			halt.Processor = panicked.Processor
		}
	}
	return halt
}
