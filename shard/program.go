package shard

import (
	"errors"
	"reflect"
	"sync/atomic"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/neighbours"
	"github.com/throng-sim/throng/internal/step/partition"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/shard/space"
)

// The built-in elements, in the order in which newProgram registers them.
const (
	positionID = iota
	roomID
	templateID
	accessID
	playerID
	sessionID
)

// The built-in signals. The first two never reach a processor.
const (
	orphanSignal = iota // destroys a child whose owner has died on another shard
	unlinkSignal        // tells an owner that a child on another shard is no longer its own
	keyTakenSignal
	builtinSignals
)

// program is a simulation bound to a scenario. Once sealed only its caches change, and all shards share it.
type program struct {
	scenario *scenario.Scenario
	space    space.World
	maps     mapCache
	limits   limits
	schema   contract.Schema

	registry *ecs.Registry
	empty    *ecs.Bundle
	// player is what a player's entity starts as.
	player     *ecs.Bundle
	elements   []options // by type ID
	identityID ecs.TypeID
	// groupsID is zero unless Groups is registered.
	groupsID   ecs.TypeID
	replicated []ecsaccess.Type
	ghosts     *neighbours.Format
	// sight has the neighbourhoods that every shard declares.
	sight neighbours.Sight

	signals, inputs, playerInputs, events, records, globals messages

	inputHandlers, playerHandlers []handler
	globalRules                   []globalRule
	metrics                       []metric
	weights                       []weightRule
	explainers, overlays          []explainer
	// roomTag marks the entity of a room itself, in a world with rooms.
	roomTag   ecs.TypeID
	templates []*ecs.Bundle
	sessions  *Sessions
	policies  map[string]int // counting from 1

	configure []func(*Config) error
	assemble  []func(*ecs.World)
	setups    []setupHook

	// catalog names what the numbers in a saved shard stand for.
	catalog        []byte
	legend         legend
	migrations     []func(*Migration) error
	lastConversion atomic.Pointer[conversion]
	extensions     map[reflect.Type]any
	mistakes       []error
	started        bool
}

func newProgram(s *scenario.Scenario) (*program, error) {
	w := s.World
	p := &program{
		scenario: s,
		space: space.World{
			Width: w.Size[0], Height: w.Size[1], Wrap: w.Wrap,
			Keyed: w.Keyed, Shards: s.Shards(), Rooms: w.Rooms,
		},
		registry:   ecs.NewRegistry(),
		policies:   map[string]int{},
		extensions: map[reflect.Type]any{},
	}
	p.empty = ecs.NewBundle(p.registry)
	p.signals.Noun, p.inputs.Noun, p.playerInputs.Noun = "signal", "input", "player input"
	p.events.Noun, p.records.Noun, p.globals.Noun = "event", "record", "global"
	err := errors.Join(
		p.limits.read(s.Section("limits")),
		addElement[space.Position](p, "position", ecs.KindFragment, []Option{Replicated()}, "Replicated"),
		addElement[space.Room](p, "throng.room", ecs.KindFragment, nil),
		addElement[Template](p, "throng.template", ecs.KindFragment, nil),
		addElement[Access](p, "throng.access", ecs.KindFragment, nil),
		addElement[Player](p, "throng.player", ecs.KindFragment, nil),
		addElement[session](p, "throng.session", ecs.KindFragment, []Option{Stored(ecs.KindFragment, sessionCodec)}, "Stored"),
		addMessage[link](&p.signals, "throng.orphan", nil),
		addMessage[link](&p.signals, "throng.unlink", nil),
		addMessage[KeyTaken](&p.signals, "throng.key_taken", nil),
	)
	if w.Rooms {
		err = errors.Join(err, p.addRooms())
	}
	return p, err
}

func (p *program) Scenario() *scenario.Scenario { return p.scenario }
func (p *program) Schema() *contract.Schema     { return &p.schema }
func (p *program) Shards() int                  { return p.space.Shards }

func (p *program) template(name string) *ecs.Bundle {
	for i, t := range p.schema.Templates {
		if t.Name == name {
			return p.templates[i]
		}
	}
	return nil
}

// seal ends registration, and checks what could not be checked piece by piece.
func (p *program) seal() error {
	p.started = true
	p.addIdentity()
	p.registry.Seal()
	p.noteUnregistered(len(p.registry.Types()))
	if len(p.mistakes) > 0 {
		return errors.Join(p.mistakes...)
	}
	p.player = p.empty.With(Player{}, session{&throngv1.SessionState{}})
	if t, ok := ecs.TypeOf[Groups](p.registry); ok && t.Kind != ecs.KindResource {
		p.groupsID = t.ID
	}
	p.describe()
	p.ghosts = neighbours.NewFormat(p.schema.Elements)
	p.ghosts.Identified = p.identified()
	if err := errors.Join(p.bindMetrics(), p.bindWeights(), p.checkPolicies(), p.checkExplainers(), p.writeCatalog()); err != nil {
		return err
	}
	// One shard is assembled now, so that a mistake in a processor shows before the world starts.
	trial, err := p.assembleShard(0, contract.Environment{})
	if err != nil {
		return err
	}
	defer trial.world.Close()
	p.sight = trial.visibility.sight
	graph, err := trial.world.Pipeline().Graph()
	for _, info := range graph {
		described := contract.Processor{Name: info.Name, Phase: info.Phase.String(), Group: info.Group, After: info.After}
		if info.Observer {
			described.Phase = "observer"
		}
		p.schema.Pipeline = append(p.schema.Pipeline, described)
	}
	if err := errors.Join(err, trial.sessions.checkReceivers(), p.cut(trial.visibility.sight.Reach())); err != nil {
		return err
	}
	return p.writeLegend()
}

// cut makes the grid. Unless the scenario sets a margin, that is the reach of the processors' queries.
func (p *program) cut(reach float64) error {
	w, node := p.scenario.World, p.scenario.Root().Get("world")
	if !node.Get("margin").Present() {
		w.Margin = reach
	}
	if w.Margin < reach {
		return node.Get("margin").Errorf("is %v, but a processor looks for neighbours within %v: raise it, or leave it out", w.Margin, reach)
	}
	if w.Wrap && 2*w.Margin >= min(w.Size[0], w.Size[1]) {
		return node.Errorf("a margin of %v reaches half way around a wrapping world of %v x %v: lower it, or raise the size", w.Margin, w.Size[0], w.Size[1])
	}
	p.maps.bare = partition.New(w)
	p.maps.bare.Shards = p.scenario.Shards()
	return nil
}

func (p *program) describe() {
	s := &p.schema
	s.Simulation = p.scenario.Simulation
	for _, t := range ecsaccess.Types(p.registry) {
		o := p.elements[t.ID]
		if o.replicated {
			p.replicated = append(p.replicated, t)
		}
		s.Elements = append(s.Elements, contract.Element{
			Name: t.Name, Kind: schemaKind(t.Kind), Type: t.Layout,
			Replicated: o.replicated, Visible: o.visible, Audience: o.audience, Precision: o.precision,
		})
	}
	s.Signals, s.Inputs, s.PlayerInputs = p.signals.describe(builtinSignals), p.inputs.describe(0), p.playerInputs.describe(0)
	s.Events, s.Records = p.events.describe(0), p.records.describe(0)
	for i, m := range p.globals.describe(0) {
		s.Globals = append(s.Globals, contract.Global{Message: m, Replicated: p.globals.options[i].replicated})
	}
	for _, m := range p.metrics {
		s.Metrics = append(s.Metrics, m.name)
	}
}
