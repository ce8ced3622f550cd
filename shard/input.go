package shard

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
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
// A backend is told why its input was rejected. A player is told only if the error is from [Refuse].
type Call[T any] struct {
	Context *ecs.Context
	// Value has no NaN or infinity in it, and its texts are valid UTF-8.
	Value T
	// Entity is the one that the player controls, and SeenTick the tick that the player claims to
	// have been seeing, which is never in the future. Both are zero unless a player sent the input.
	Entity   ecs.Entity
	SeenTick uint64
	// Seen is that tick with the fraction past it that the player was drawing.
	Seen float64
}

// Input registers an input that backends and operators can send. T is plain data. The handler runs
// on shard 0, after the tick's processors, and reaches entities elsewhere by signals.
func Input[T any](s *Simulation, name string, handle func(*Call[T]) error) {
	s.register(func(p *program) error { return addHandler(&p.inputs, &p.inputHandlers, name, handle) })
}

// PlayerInput registers an input that players can send. T is plain data. The handler runs on the
// shard of the player's entity, before the tick's processors. It may be nil for an input that a processor
// takes with [ReceiveInput].
func PlayerInput[T any](s *Simulation, name string, handle func(*Call[T]) error) {
	s.register(func(p *program) error {
		if handle != nil {
			return addHandler(&p.playerInputs, &p.playerHandlers, name, handle)
		}
		p.playerHandlers = append(p.playerHandlers, nil)
		return addMessage[T](&p.playerInputs, name, nil)
	})
}

// handler calls an input's handler with a packed value that has been checked.
type handler func(ctx *ecs.Context, data []byte, entity ecs.Entity, seen float64) error

func addHandler[T any](list *messages, handlers *[]handler, name string, handle func(*Call[T]) error) error {
	if handle == nil {
		return fmt.Errorf("%s %q needs a handler", list.Noun, name)
	}
	if err := addMessage[T](list, name, nil); err != nil {
		return err
	}
	layout := list.Kinds[len(*handlers)].Layout
	*handlers = append(*handlers, func(ctx *ecs.Context, data []byte, entity ecs.Entity, seen float64) error {
		call := &Call[T]{Context: ctx, Entity: entity, SeenTick: uint64(seen), Seen: seen}
		layout.Unpack(unsafe.Pointer(&call.Value), data) // SAFETY: layout is the layout of T.
		return handle(call)
	})
	return nil
}

// backendInputs applies the inputs of backends and operators. It keeps nothing from tick to tick.
type backendInputs struct {
	shard    int
	program  *program
	world    *ecs.World
	store    ecsaccess.Store
	queue    *signalqueue.Queue
	keys     *signalqueue.Keys
	calls    *calls
	sessions *sessions
	outbox   *outbox
}

// refuseDestroys answers the destroy inputs for entities that do not exist. The birth shard
// knows that, and only at the start of a tick.
func (b *backendInputs) refuseDestroys(plan *contract.Plan) {
	for _, i := range plan.Destroys {
		e := ecs.Entity(plan.Inputs[i].GetDestroy().GetEntity())
		if _, away := b.store.Away(e); min(e.Shard(), b.program.Shards()-1) == b.shard && !away && !holds(b.world, e) {
			b.calls.answer(i, 0, fmt.Errorf("there is no entity %d", uint64(e)))
		}
	}
}

// apply runs after the processors.
func (b *backendInputs) apply(plan *contract.Plan) error {
	var newcomers map[string]ecs.Entity
	for _, i := range plan.ByShard[b.shard] {
		if reason := plan.Inputs[i].GetUnreadable(); reason != "" {
			b.calls.answer(i, 0, errors.New(reason))
			continue
		}
		b.calls.watch.input(plan.Inputs[i])
		var e ecs.Entity
		var rejected, err error
		switch input := plan.Inputs[i]; kind := input.GetKind().(type) {
		case *throngv1.Input_World:
			rejected, err = b.call(i, kind.World)
		case *throngv1.Input_Signal:
			rejected = b.signal(i, kind.Signal)
		case *throngv1.Input_Spawn:
			e, rejected, err = b.spawn(i, kind.Spawn)
		case *throngv1.Input_Join, *throngv1.Input_Attach, *throngv1.Input_Leave:
			if newcomers == nil {
				newcomers = map[string]ecs.Entity{}
			}
			err = b.sessions.serveAtHome(i, input, newcomers)
		default:
			rejected = errors.New("this build does not know that kind of input")
		}
		if err != nil {
			return err
		}
		b.calls.answer(i, e, rejected)
	}
	for _, i := range plan.Sets {
		b.calls.watch.input(plan.Inputs[i])
		if err := b.set(i, plan.Inputs[i].GetSet()); err != nil {
			return err
		}
	}
	for _, i := range plan.Destroys {
		if e := ecs.Entity(plan.Inputs[i].GetDestroy().GetEntity()); b.world.Alive(e) {
			b.calls.watch.input(plan.Inputs[i])
			b.calls.answer(i, e, nil)
			if err := b.store.Destroy(e); err != nil {
				return err
			}
		}
	}
	for _, i := range plan.Acks {
		b.calls.watch.input(plan.Inputs[i])
		b.outbox.acknowledge(plan.Inputs[i].GetOutboxAck())
	}
	return nil
}

func (b *backendInputs) call(index int, input *throngv1.WorldInput) (rejected, err error) {
	kind, data, rejected := contract.CheckInput("input", b.program.schema.Inputs, input.GetName(), contract.Payload{Packed: input.GetPayload()})
	if rejected != nil {
		return rejected, nil
	}
	return b.calls.try(input.GetName(), index, func(ctx *ecs.Context) error {
		return b.program.inputHandlers[kind](ctx, data, 0, 0)
	})
}

// The contract states the longest delay again, because it cannot import package signals.
var _ [0]struct{} = [contract.MaxDelay - signals.MaxDelay]struct{}{}

func (b *backendInputs) signal(index int, input *throngv1.SignalInput) error {
	if err := contract.CheckSignal(input); err != nil {
		return err
	}
	kind, data, err := contract.CheckInput("signal", b.program.schema.Signals, input.GetName(), contract.Payload{Packed: input.GetPayload()})
	if err != nil {
		return err
	}
	header := signalqueue.Header{Kind: uint16(builtinSignals + kind), Delay: max(input.GetDelay(), 1), To: signalqueue.Key{Low: input.GetEntity()}, Rank: rankAt(index)}
	if input.GetKey() != "" {
		header.To = signalqueue.NameKey(input.GetKey())
	}
	b.queue.Send(header, data)
	return nil
}

func (b *backendInputs) spawn(index int, input *throngv1.SpawnInput) (e ecs.Entity, rejected, err error) {
	bundle, rejected := b.program.bundleOf(input)
	key := signalqueue.NameKey(input.GetKey())
	if rejected == nil && input.GetKey() != "" && b.keys.Resolve(key) != 0 {
		rejected = fmt.Errorf("the key %q is taken", input.GetKey())
	}
	if rejected != nil {
		return 0, rejected, nil
	}
	rejected, err = b.calls.try("(spawn)", index, func(ctx *ecs.Context) error {
		e = ctx.Defer().Create(bundle)
		return nil
	})
	if input.GetKey() != "" && holds(b.world, e) {
		b.keys.Bind(signalqueue.KeyEntry{Key: key, Entity: uint64(e)})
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
func (b *backendInputs) set(index int, input *throngv1.SetInput) (err error) {
	e := ecs.Entity(input.GetEntity())
	if !b.world.Alive(e) {
		return nil
	}
	values, rejected := b.program.withValues(b.program.empty, input.GetFragments())
	if rejected == nil {
		rejected, err = b.calls.try("(set)", index, func(ctx *ecs.Context) error {
			ctx.Defer().Change(e, values, nil)
			return nil
		})
	}
	b.calls.answer(index, e, rejected)
	return err
}

func (p *program) withValues(bundle *ecs.Bundle, values []*throngv1.FragmentValue) (*ecs.Bundle, error) {
	for _, value := range values {
		t, ok := p.registry.Lookup(value.GetName())
		if !ok || t.Kind == ecs.KindResource || p.schema.Elements[t.ID].Type == nil || t.ID == templateID || t.ID == playerID {
			return nil, fmt.Errorf("%q is not a fragment or tag that an input can set", value.GetName())
		}
		var err error
		if bundle, err = ecsaccess.WithPacked(bundle, t.ID, p.schema.Elements[t.ID].Type.Pad(value.GetPayload())); err != nil {
			return nil, err
		}
	}
	return bundle, nil
}
