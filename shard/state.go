package shard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/neighbours"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/signals"
)

// state is one shard. It does no I/O: what it returns depends on what it was given, and on nothing else.
//
// It is made of parts that own their data. No part can reach the state: each is given what it needs in
// [state.connect]. The state's own methods say in which order the parts work.
type state struct {
	program *program
	id      int
	clock   clock

	// What Save keeps.
	world       *ecs.World
	store       ecsaccess.Store // the engine's side of world
	queue       *signalqueue.Queue
	keys        signalqueue.Keys
	ghosts      ghosts
	globals     globals
	outbox      outbox
	notes       map[string][]byte
	territories territories
	reshaping   reshaping

	// What works during a tick.
	visibility visibility
	sessions   sessions
	backend    backendInputs
	calls      calls
	outputs    outputs
	rooms      rooms

	// What works in the exchange, and what that sends.
	border               border
	scales               scales
	weighing             *throngv1.Weighing
	directory            directory
	router               router
	journal              ecsaccess.Journal
	first, second, third outgoing
	unsettled            bool
	sent                 contract.Output

	viewer    chunkViewer
	watch     watch
	lister    *lister
	disabled  []string // processors
	delivered uint64   // signals, as a figure for operators
	migrated  []contract.Migrated
	chunks    []ecsaccess.Chunk // scratch
}

var _ stages.Shard = (*state)(nil)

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
	s := &state{program: p, id: id, clock: clock{delta: 1 / p.scenario.TickRate, log: cmp.Or(env.Log, discardLog)}}
	s.store = ecsaccess.New(ecs.Config{
		Registry: p.registry, Seed: p.scenario.Seed, Mode: ecs.Server,
		Executor: env.Executor, Logger: s.clock.log, Checked: env.Checked,
	}, id)
	s.world = s.store.World()
	s.connect()
	for _, hook := range p.assemble {
		hook(s.world)
	}
	s.world.Pipeline().Measure(true)
	return s, s.world.Pipeline().Compile()
}

// connect makes the parts, and gives each what it needs. What depends on the grid comes later, in
// NewState, because the grid's margin is found by assembling a shard.
func (s *state) connect() {
	p, id, world, store, need := s.program, s.id, s.world, s.store, s.clock.need
	roomed := p.space.Keyed || p.space.Rooms
	s.queue = signalqueue.Attach(world, &p.signals.Catalog, id, p.scenario.TickRate)
	s.queue.EngineKinds, s.queue.Need = keyTakenSignal, need
	s.ghosts = ghosts{need: need}
	s.globals = newGlobals(p.globalRules, id)
	s.outbox = outbox{shard: id, clock: &s.clock, limit: p.limits.OutboxRecords}

	s.visibility = visibility{store: store, elements: p.elements, sight: neighbours.Sight{Format: p.ghosts, Roomed: roomed, Need: need}}
	s.calls = calls{store: store, clock: &s.clock, watch: &s.watch}
	s.sessions = sessions{program: p, world: world, store: store, keys: &s.keys, calls: &s.calls, clock: &s.clock}
	s.sessions.answers.clock, s.sessions.arrivals.wanted = &s.clock, make([]bool, len(p.playerHandlers))
	s.backend = backendInputs{
		shard: id, program: p, world: world, store: store, queue: s.queue, keys: &s.keys,
		calls: &s.calls, sessions: &s.sessions, outbox: &s.outbox,
	}
	s.outputs = outputs{tasks: ecs.NewCollector(world, s.outputs.merge, (*output).clear), clock: &s.clock, outbox: &s.outbox, globals: &s.globals}

	s.rooms = rooms{on: p.space.Rooms, tag: p.roomTag, store: store, queue: s.queue, clock: &s.clock, watch: &s.watch}
	s.border = border{store: store, shard: id, roomed: roomed, keyed: p.space.Keyed}
	s.scales = scales{store: store, shard: id, rules: p.weights, rooms: p.space.Rooms, roomTag: p.roomTag}
	s.territories = territories{shard: id, world: &p.scenario.World, maps: &p.maps, border: &s.border, visibility: &s.visibility}
	s.directory = directory{shard: id, store: store, keys: &s.keys, keyed: p.space.Keyed, rooms: p.space.Rooms}
	s.router = router{shards: p.Shards(), homes: p.scenario.Homes(), world: world, queue: s.queue, keys: &s.keys, directory: &s.directory, ghosts: &s.ghosts}
	s.first, s.second, s.third = outgoing{from: id, need: need}, outgoing{from: id, need: need}, outgoing{from: id, need: need}
	s.viewer = chunkViewer{store: store, replicated: p.replicated, roomed: roomed}

	states.Set(world, s)
	neighbours.Sights.Set(world, &s.visibility.sight)
	store.SetElsewhere(s.router.livesElsewhere)
	store.Bound(p.limits.Entities, p.limits.tooMany, need)
	store.Watch(positionID, s.border.noteOutside)
	s.connectIdentity()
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
	if !s.visibility.sight.SameAs(&p.sight) { // A shard sends the ghosts that it would want itself.
		return nil, errors.New("its processors declare other neighbourhoods than those of shard 0: declare the same on every shard")
	}
	s.territories.start(p.maps.bare, nil)
	if saved == nil {
		s.reshaping.unborn = p.scenario.Reshaped()
	} else if err := s.load(saved); err != nil {
		return nil, fmt.Errorf("cannot load its state: %w", err)
	}
	return s, nil
}

func (s *state) Close() { s.world.Close() }

func (s *state) Step(plan *contract.Plan) (*contract.Output, error) {
	if plan.Number != s.queue.Now {
		return nil, fmt.Errorf("shard %d is due to run tick %d, not %d", s.id, s.queue.Now, plan.Number)
	}
	s.begin(plan)
	if s.clock.tick <= 1 {
		s.clock.need(startBytes)
	}
	run := s.process
	if s.clock.tick == 0 {
		run = s.setUp
	}
	if err := run(plan); err != nil {
		return nil, s.halt(err)
	}
	s.watch.engine(stages.Handoff)
	out, err := s.send()
	s.watch.engine("")
	return out, s.halt(err)
}

func (s *state) begin(plan *contract.Plan) {
	s.clock.tick, s.clock.replay, s.clock.begun = plan.Number, plan.Replay, true
	s.store.Silence(plan.Replay)
	s.store.SetTime(s.clock.tick, s.clock.delta)
	s.store.Mark() // From here on, every change is newer than what a subscriber has seen.
	s.calls.results, s.ghosts.stale = nil, false
	s.territories.beginTick()
	s.sessions.beginTick()
	s.outputs.beginTick()
	s.outbox.beginTick()
	if !slices.Equal(s.disabled, plan.Disabled) {
		for _, name := range slices.Concat(s.disabled, plan.Disabled) {
			// A name that this build lacks switches nothing.
			_ = s.world.Pipeline().SetEnabled(name, !slices.Contains(plan.Disabled, name))
		}
		s.disabled = plan.Disabled
	}
}

func (s *state) process(plan *contract.Plan) (err error) {
	s.watch.engine("(engine)")
	if s.weighing, err = s.weigh(plan); err != nil {
		return err
	}
	s.visibility.capture(s.ghosts.data, s.clock.tick-1, s.id)
	if s.program.identified() {
		s.ghosts.noteIdentities()
	}
	s.rooms.index()
	s.queue.Open()
	s.delivered += uint64(len(s.queue.Order))
	s.backend.refuseDestroys(plan)
	if err := followLinks(s.queue, s.store); err != nil {
		return err
	}
	s.sessions.findPlayers()
	if err := s.rooms.destroyDoomed(); err != nil {
		return err
	}
	if err := s.sessions.servePlayers(plan); err != nil {
		return err
	}
	s.watch.engine("(engine)")
	if err := s.world.Pipeline().Run(s.clock.tick, s.clock.delta); err != nil {
		return err
	}
	if err := s.rooms.receive(); err != nil {
		return err
	}
	s.queue.Close()
	if err := s.backend.apply(plan); err != nil {
		return err
	}
	s.rooms.followDeaths()
	s.watch.engine("(sessions)")
	s.sessions.noteDestroyedPlayers()
	return nil
}

// halt says where an error in a tick has happened.
func (s *state) halt(err error) error {
	if err == nil {
		return nil
	}
	halt := &contract.Halt{Tick: s.clock.tick, Shard: s.id, Processor: "(engine)", Message: err.Error()}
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
