package throng

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// The aggregates of a [Metric].
const (
	Sum  = shard.Sum
	Mean = shard.Mean
	Min  = shard.Min
	Max  = shard.Max
)

// The audiences, for [Only] and [Access].
const (
	Everyone   = shard.Everyone
	Controller = shard.Controller
	Group      = shard.Group
)

// NewSimulation returns a simulation with the name by which scenarios choose it.
func NewSimulation(name string) *Simulation { return shard.NewSimulation(name) }

// Fragment registers T as per-entity data. See [shard.Fragment].
func Fragment[T any](s *Simulation, name string, options ...Option) {
	shard.Fragment[T](s, name, options...)
}

// Tag registers T, an empty struct, as a mark on entities.
func Tag[T any](s *Simulation, name string, options ...Option) { shard.Tag[T](s, name, options...) }

// Resource registers T as a value that each shard has one of.
func Resource[T any](s *Simulation, name string, options ...Option) {
	shard.Resource[T](s, name, options...)
}

// Signal registers T as the payload of a signal. See package signals.
func Signal[T any](s *Simulation, name string, options ...Option) {
	shard.Signal[T](s, name, options...)
}

// Input registers an input that backends and operators can send. See [shard.Input].
func Input[T any](s *Simulation, name string, handle func(*Call[T]) error) {
	shard.Input(s, name, handle)
}

// PlayerInput registers an input that players can send. See [shard.PlayerInput].
func PlayerInput[T any](s *Simulation, name string, handle func(*Call[T]) error) {
	shard.PlayerInput(s, name, handle)
}

// ReceiveInput has a processor take the players' inputs of type T. See [shard.ReceiveInput].
func ReceiveInput[T any](p *ecs.Processor, q *ecs.Query) InputReceiver[T] {
	return shard.ReceiveInput[T](p, q)
}

// Refuse returns an error for a handler, whose text the player is told. See [shard.Refuse].
func Refuse(reason string) error { return shard.Refuse(reason) }

// Event registers T as something that processors tell subscribers. See [shard.Event].
func Event[T any](s *Simulation, name string) { shard.Event[T](s, name) }

// EmitterOf returns a processor's handle on the event of type T.
func EmitterOf[T any](scope signals.Scope) Emitter[T] { return shard.EmitterOf[T](scope) }

// Record registers T as something that a backend must get. See [shard.Record].
func Record[T any](s *Simulation, name string, options ...Option) {
	shard.Record[T](s, name, options...)
}

// OutboxOf returns a processor's handle on the record of type T.
func OutboxOf[T any](scope signals.Scope) Outbox[T] { return shard.OutboxOf[T](scope) }

// Global registers T as a value that every shard can contribute to, and read in the next tick.
func Global[T any](s *Simulation, name string, rule GlobalRule[T], options ...Option) {
	shard.Global(s, name, rule, options...)
}

// TotalOf returns a processor's handle on the global of type T.
func TotalOf[T any](scope signals.Scope) Total[T] { return shard.TotalOf[T](scope) }

// Metric adds a number to the report's stats. See [shard.Metric].
func Metric[T any, N shard.Number](s *Simulation, name string, how Aggregate, sample func(*T) N) {
	shard.Metric(s, name, how, sample)
}

// Explain tells operators what an entity's T means. See [shard.Explain].
func Explain[T any](s *Simulation, explain func(x *Explanation, value T)) { shard.Explain(s, explain) }

// Peek returns a copy of the explained entity's T, or of the resource T. See [shard.Peek].
func Peek[T any](x *Explanation) (T, bool) { return shard.Peek[T](x) }

// PeekRoom returns a copy of the T of each entity in an explanation's room. See [shard.PeekRoom].
func PeekRoom[T any](x *Explanation) []T { return shard.PeekRoom[T](x) }

// SpawnUnder asks for an entity under a key that is unique in the world. See [shard.SpawnUnder].
func SpawnUnder(ctx *ecs.Context, key signals.Key, bundle *ecs.Bundle, spawner ecs.Entity) {
	shard.SpawnUnder(ctx, key, bundle, spawner)
}

// Weight says how much an entity with a T counts when shards split. See [shard.Weight].
func Weight[T any](s *Simulation, weigh func(*T) float64) { shard.Weight(s, weigh) }

// MakeRoom makes a room with an entity of its own, which holds the room's values. See [shard.MakeRoom].
func MakeRoom(ctx *ecs.Context, room signals.Key, values *ecs.Bundle, maker ecs.Entity) {
	shard.MakeRoom(ctx, room, values, maker)
}

// RoomEntity returns the entity that holds a room's values. See [shard.RoomEntity].
func RoomEntity(ctx *ecs.Context, room signals.Key) ecs.Entity { return shard.RoomEntity(ctx, room) }

// SendToRoom moves an entity, on any shard, into a room or back to the open world. See [shard.SendToRoom].
func SendToRoom(ctx *ecs.Context, e ecs.Entity, room signals.Key, at space.Position) {
	shard.SendToRoom(ctx, e, room, at)
}

// DestroyRoom destroys a room with all that is in it. See [shard.DestroyRoom].
func DestroyRoom(ctx *ecs.Context, room signals.Key) { shard.DestroyRoom(ctx, room) }

// NotInherited has a resource start as zero on a shard that a revision adds.
func NotInherited() Option { return shard.NotInherited() }

// Replicated lets subscribers see a fragment, tag or global.
func Replicated() Option { return shard.Replicated() }

// Precision replicates a fragment, and lets the compact encoding round its floats to this step.
func Precision(step float64) Option { return shard.Precision(step) }

// Only replicates a fragment or tag, but hides it from the players outside an audience.
func Only(audience Audience) Option { return shard.Only(audience) }

// Visible lets neighbour queries read a fragment or tag.
func Visible() Option { return shard.Visible() }

// Stored picks another kind of storage. See [shard.Stored].
func Stored(kind ecs.Kind, storage ...ecs.Option) Option { return shard.Stored(kind, storage...) }

// Was gives the name that a type had in an earlier build.
func Was(name string) Option { return shard.Was(name) }

// Migrate converts stored values whose fields have changed. See [shard.Migrate].
func Migrate[T any](convert func(old []byte) (T, error)) Option { return shard.Migrate(convert) }

// LongNumbering declares a numbering of which each shard stores only what it uses. See [shard.LongNumbering].
func LongNumbering[T any](c *Config, name string, names []string, uses func(value *T, use func(number int))) {
	shard.LongNumbering(c, name, names, uses)
}

// EditEntities lets a migration change each entity's T. See [shard.EditEntities].
func EditEntities[T any](m *Migration, edit func(e ecs.Entity, value, was, now *T)) {
	shard.EditEntities(m, edit)
}

// EditSignals lets a migration change or drop the waiting signals of type T. See [shard.EditSignals].
func EditSignals[T any](m *Migration, keep func(payload *T) bool) { shard.EditSignals(m, keep) }

// EditGlobal lets a migration change the global of type T. See [shard.EditGlobal].
func EditGlobal[T any](m *Migration, edit func(total *T)) { shard.EditGlobal(m, edit) }
