package shard

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/signals"
)

// Call is an input that has reached its handler.
//
// A handler can read anything on its shard through Context.View, defer commands, and send signals,
// events and records. If it returns an error or panics, all of that is undone, the input is
// rejected, and the world goes on. Otherwise its commands are applied before the next handler runs.
//
// A backend is told why its input was rejected. A player is not: to tell one, emit an event and return nil.
type Call[T any] struct {
	Context *ecs.Context
	// Value has no NaN or infinity in it, and its texts are valid UTF-8.
	Value T
	// Entity is the one that the player controls, and SeenTick the tick that the player claims to
	// have been seeing, which is never in the future. Both are zero unless a player sent the input.
	Entity   ecs.Entity
	SeenTick uint64
}

// Input registers an input that backends and operators can send. T is plain data. The handler runs
// on shard 0, after the tick's processors, and reaches entities elsewhere by signals.
func Input[T any](s *Simulation, name string, handle func(*Call[T]) error) {
	s.register(func(p *program) error { return addHandler(&p.inputs, &p.inputHandlers, name, handle) })
}

// PlayerInput registers an input that players can send. T is plain data. The handler runs on the
// shard of the player's entity, before the tick's processors.
func PlayerInput[T any](s *Simulation, name string, handle func(*Call[T]) error) {
	s.register(func(p *program) error { return addHandler(&p.playerInputs, &p.playerHandlers, name, handle) })
}

// handler calls an input's handler with a packed value that has been checked.
type handler func(ctx *ecs.Context, data []byte, entity ecs.Entity, seen uint64) error

func addHandler[T any](list *messages, handlers *[]handler, name string, handle func(*Call[T]) error) error {
	if handle == nil {
		return fmt.Errorf("%s %q needs a handler", list.Noun, name)
	}
	if err := addMessage[T](list, name, nil); err != nil {
		return err
	}
	shape := list.Kinds[len(*handlers)].Layout
	*handlers = append(*handlers, func(ctx *ecs.Context, data []byte, entity ecs.Entity, seen uint64) error {
		call := &Call[T]{Context: ctx, Entity: entity, SeenTick: seen}
		shape.Unpack(unsafe.Pointer(&call.Value), data) // SAFETY: shape is the layout of T.
		return handle(call)
	})
	return nil
}

// expand returns a payload from the log with its trailing zeros, checked.
func expand(shape *packed.Type, payload []byte) ([]byte, error) {
	payload = padded(payload, shape.PackedSize)
	return payload, shape.Validate(payload)
}

func padded(payload []byte, size int) []byte {
	return append(slices.Clip(payload), make([]byte, max(0, size-len(payload)))...)
}

// open returns the number and the checked payload of a named message.
func (m *messages) open(name string, payload []byte) (kind int, data []byte, err error) {
	if kind, err = m.Named(name); err != nil {
		return 0, nil, err
	}
	data, err = expand(m.Kinds[kind].Layout, payload)
	return kind, data, err
}

// try runs code that an outsider has set off. A failure in it rejects the input; only one after it halts the world.
func (s *state) try(name string, salt uint64, fn func(*ecs.Context) error) (rejected, err error) {
	rejected, err = s.host.Try(s.task(name, salt), fn)
	if short := (*memlimit.Error)(nil); errors.As(rejected, &short) {
		return nil, rejected // Another node might have had the memory, so this cannot decide what the state is.
	}
	if panicked := (*ecs.PanicError)(nil); errors.As(rejected, &panicked) && !s.replay {
		s.log.Warn("an input was rejected, because its handler panicked", "input", name, "tick", s.tick,
			"error", fmt.Sprint(panicked.Value), "stack", string(panicked.Stack))
	}
	return rejected, err
}

// answer records the result of an input, if there is anything to say.
func (s *state) answer(index int, e ecs.Entity, rejected error) *throngv1.InputResult {
	result := &throngv1.InputResult{Index: uint32(index), Entity: uint64(e)}
	if rejected != nil {
		// The text goes into a protobuf string, and may quote what a user sent.
		result.Entity, result.Error = 0, string([]rune(fmt.Sprintf("%.1024s", rejected)))
		if result.Error == "" {
			result.Error = "rejected"
		}
	}
	if rejected != nil || e != 0 {
		s.results = append(s.results, result)
	}
	return result
}

// refuseDestroys answers the destroy inputs for entities that do not exist. The birth shard
// knows that, and only at the start of a tick.
func (s *state) refuseDestroys(plan *contract.Plan) {
	for _, i := range plan.Destroys {
		e := ecs.Entity(plan.Inputs[i].GetDestroy().GetEntity())
		if _, away := s.host.Away(e); min(e.Shard(), s.program.Shards()-1) == s.id && !away && !s.holds(e) {
			s.answer(i, 0, fmt.Errorf("there is no entity %d", uint64(e)))
		}
	}
}

// applyInputs applies the inputs of backends and operators.
func (s *state) applyInputs(plan *contract.Plan) error {
	var newcomers map[string]ecs.Entity
	for _, i := range plan.ByShard[s.id] {
		var e ecs.Entity
		var rejected, err error
		switch input := plan.Inputs[i]; kind := input.GetKind().(type) {
		case *throngv1.Input_World:
			rejected, err = s.call(i, kind.World)
		case *throngv1.Input_Signal:
			rejected = s.signal(kind.Signal)
		case *throngv1.Input_Spawn:
			e, rejected, err = s.spawn(i, kind.Spawn)
		case *throngv1.Input_Join, *throngv1.Input_Attach, *throngv1.Input_Leave:
			if newcomers == nil {
				newcomers = map[string]ecs.Entity{}
			}
			err = s.serveAtHome(i, input, newcomers)
		default:
			rejected = errors.New("this build does not know that kind of input")
		}
		if err != nil {
			return err
		}
		s.answer(i, e, rejected)
	}
	for _, i := range plan.Sets {
		if err := s.set(i, plan.Inputs[i].GetSet()); err != nil {
			return err
		}
	}
	for _, i := range plan.Destroys {
		if e := ecs.Entity(plan.Inputs[i].GetDestroy().GetEntity()); s.world.Alive(e) {
			s.answer(i, e, nil)
			if err := s.host.Destroy(e); err != nil {
				return err
			}
		}
	}
	for _, i := range plan.Acks {
		s.acknowledge(plan.Inputs[i].GetOutboxAck())
	}
	return nil
}

func (s *state) call(index int, input *throngv1.WorldInput) (rejected, err error) {
	kind, data, rejected := s.program.inputs.open(input.GetName(), input.GetPayload())
	if rejected != nil {
		return rejected, nil
	}
	return s.try(input.GetName(), uint64(index), func(ctx *ecs.Context) error {
		return s.program.inputHandlers[kind](ctx, data, 0, 0)
	})
}

func (s *state) signal(input *throngv1.SignalInput) error {
	kind, data, err := s.program.signals.open(input.GetName(), input.GetPayload())
	header := signalqueue.Header{Kind: uint16(kind), Delay: max(input.GetDelay(), 1), To: signalqueue.Key{Low: input.GetEntity()}}
	switch {
	case err != nil:
		return err
	case kind < builtinSignals:
		return fmt.Errorf("signal %q is the engine's own", input.GetName())
	case header.Delay > signals.MaxDelay:
		return fmt.Errorf("a delay of %d ticks is more than the limit of %d", header.Delay, signals.MaxDelay)
	case (input.GetEntity() == 0) == (input.GetKey() == ""):
		return errors.New("a signal needs either an entity or a key")
	case input.GetKey() != "":
		header.To = signalqueue.NameKey(input.GetKey())
	}
	s.office.Send(header, data)
	return nil
}

func (s *state) spawn(index int, input *throngv1.SpawnInput) (e ecs.Entity, rejected, err error) {
	bundle, rejected := s.program.bundleOf(input)
	key := signalqueue.NameKey(input.GetKey())
	if rejected == nil && input.GetKey() != "" && s.keys.Resolve(key) != 0 {
		rejected = fmt.Errorf("the key %q is taken", input.GetKey())
	}
	if rejected != nil {
		return 0, rejected, nil
	}
	rejected, err = s.try("(spawn)", uint64(index), func(ctx *ecs.Context) error {
		e = ctx.Defer().Create(bundle)
		return nil
	})
	if input.GetKey() != "" && s.holds(e) {
		s.keys.Bind(signalqueue.KeyEntry{Key: key, Entity: uint64(e)})
	}
	return e, rejected, err
}

func (p *program) bundleOf(input *throngv1.SpawnInput) (*ecs.Bundle, error) {
	bundle := p.empty
	if name := input.GetTemplate(); name != "" {
		bundle = p.template(name)
		if bundle == nil {
			return nil, fmt.Errorf("no template is named %q", name)
		}
	}
	return p.withValues(bundle, input.GetFragments())
}

// set changes an entity if it lives here.
func (s *state) set(index int, input *throngv1.SetInput) (err error) {
	e := ecs.Entity(input.GetEntity())
	if !s.world.Alive(e) {
		return nil
	}
	values, rejected := s.program.withValues(s.program.empty, input.GetFragments())
	if rejected == nil {
		rejected, err = s.try("(set)", uint64(index), func(ctx *ecs.Context) error {
			ctx.Defer().Change(e, values, nil)
			return nil
		})
	}
	s.answer(index, e, rejected)
	return err
}

func (p *program) withValues(bundle *ecs.Bundle, values []*throngv1.FragmentValue) (*ecs.Bundle, error) {
	for _, value := range values {
		t, ok := p.registry.Lookup(value.GetName())
		if !ok || t.Kind == ecs.KindResource || p.schema.Elements[t.ID].Type == nil || t.ID == templateID || t.ID == playerID {
			return nil, fmt.Errorf("%q is not a fragment or tag that an input can set", value.GetName())
		}
		var err error
		if bundle, err = ecsaccess.WithPacked(bundle, t.ID, padded(value.GetPayload(), p.schema.Elements[t.ID].Type.PackedSize)); err != nil {
			return nil, err
		}
	}
	return bundle, nil
}
