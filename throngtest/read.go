package throngtest

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

// ShardOf returns the shard that an entity lives on, or -1 if it is not alive.
func (w *World) ShardOf(e ecs.Entity) int {
	return slices.IndexFunc(w.shards, func(shard *ecs.World) bool { return shard.Alive(e) })
}

// Alive reports whether an entity lives, on any shard.
func (w *World) Alive(e ecs.Entity) bool { return w.ShardOf(e) >= 0 }

// Identity returns [ecs.Context.Identity] of a living entity: with world.identity, a number that is the same on any grid.
func (w *World) Identity(e ecs.Entity) uint64 {
	w.t.Helper()
	shard := w.livingShard(e)
	t, ok := w.shards[shard].Registry().Lookup(ecsaccess.IdentityName)
	if !ok {
		return uint64(e)
	}
	return *(*uint64)(ecsaccess.Of(w.shards[shard]).Value(e, t.ID)) // SAFETY: the fragment is one such number.
}

// Explain returns the lines that the inspector shows for a living entity, as "label: text".
func (w *World) Explain(e ecs.Entity) (lines []string) {
	w.t.Helper()
	shard := w.livingShard(e)
	w.local.Visit(func(v contract.View) {
		if explainer, ok := v.(contract.Explainer); ok && v.Shard() == shard {
			for _, line := range explainer.Explain(uint64(e)).GetLines() {
				lines = append(lines, line.Label+": "+line.Text)
			}
		}
	})
	return lines
}

func (w *World) livingShard(e ecs.Entity) int {
	w.t.Helper()
	shard := w.ShardOf(e)
	if shard < 0 {
		w.t.Fatalf("at tick %d, entity %s is not alive", w.Tick(), e)
	}
	return shard
}

// Find returns the entity under a key, or zero.
func (w *World) Find(key string) ecs.Entity {
	found := make([]uint64, len(w.shards))
	w.local.Visit(func(v contract.View) { found[v.Shard()], _ = v.Resolve(key) })
	return ecs.Entity(slices.Max(found))
}

// Get returns a copy of an entity's T. It fails the test if there is none.
func Get[T any](w *World, e ecs.Entity) T {
	w.t.Helper()
	v, ok := TryGet[T](w, e)
	if !ok {
		w.t.Fatalf("at tick %d, entity %s has no %T (alive: %t)", w.Tick(), e, v, w.Alive(e))
	}
	return v
}

// TryGet returns a copy of an entity's T, and whether it is alive and has one.
func TryGet[T any](w *World, e ecs.Entity) (v T, ok bool) {
	if shard := w.ShardOf(e); shard >= 0 {
		return ecs.TryGet[T](w.shards[shard].View(e))
	}
	return v, false
}

// All yields every entity that has a T, with a copy of it, shard by shard. The world must not step meanwhile.
func All[T any](w *World) iter.Seq2[ecs.Entity, T] {
	return func(yield func(ecs.Entity, T) bool) {
		for _, shard := range w.shards {
			for _, c := range ecsaccess.Of(shard).AppendChunks(nil) {
				for _, e := range c.Entities() {
					if v, ok := ecs.TryGet[T](shard.View(e)); ok && !c.Dying() && !yield(e, v) {
						return
					}
				}
			}
		}
	}
}

// Resources returns each shard's copy of a resource.
func Resources[T any](w *World) []T {
	w.t.Helper()
	t, ok := ecs.TypeOf[T](w.shards[0].Registry())
	if !ok || t.Kind != ecs.KindResource {
		w.t.Fatalf("%s is not a registered resource", reflect.TypeFor[T]())
	}
	values := make([]T, len(w.shards))
	for i, shard := range w.shards {
		value, _ := ecsaccess.Of(shard).Resource(t.ID)
		values[i] = *(*T)(value) // SAFETY: the resource is of type T.
	}
	return values
}

// Global returns the value of a global.
func Global[T any](w *World, name string) T {
	w.t.Helper()
	var found []message
	w.local.Visit(func(v contract.View) {
		for i, g := range w.program.Schema().Globals {
			if v.Shard() == 0 {
				found = append(found, message{g.Message, v.Global(nil, i)})
			}
		}
	})
	values := unpack[T](w, found, name)
	if len(values) == 0 {
		w.t.Fatalf("no global is named %q", name)
	}
	return values[0]
}

// Events returns the payloads of all events of a name so far, whoever they were for.
func Events[T any](w *World, name string) []T {
	w.t.Helper()
	w.needNamed(w.program.Schema().Events, "event", name)
	return unpack[T](w, w.events, name)
}

// Records returns the outbox's records of a name, in the order in which a backend would get them.
func Records[T any](w *World, name string) []T {
	w.t.Helper()
	w.needNamed(w.program.Schema().Records, "record", name)
	byShard := make([][]contract.Record, len(w.shards))
	w.local.Visit(func(v contract.View) { byShard[v.Shard()] = slices.Clone(v.Outbox()) })
	records := slices.Concat(byShard...)
	slices.SortStableFunc(records, func(a, b contract.Record) int { return cmp.Compare(a.Tick, b.Tick) })
	var found []message
	for _, r := range records {
		found = append(found, message{w.program.Schema().Records[r.Type], r.Payload})
	}
	return unpack[T](w, found, name)
}

// needNamed keeps a misspelt name from passing for one of which there are none.
func (w *World) needNamed(known []contract.Message, noun, name string) {
	w.t.Helper()
	if !slices.ContainsFunc(known, func(m contract.Message) bool { return m.Name == name }) {
		w.t.Fatalf("no %s is named %q", noun, name)
	}
}

// message is a packed value with its name and layout.
type message struct {
	contract.Message
	payload []byte
}

func newMessage(of contract.Message, payload []byte) message {
	return message{of, slices.Clone(payload)}
}

func unpack[T any](w *World, messages []message, name string) (values []T) {
	w.t.Helper()
	layout, err := packed.Of(reflect.TypeFor[T]())
	for _, m := range messages {
		if m.Name != name {
			continue
		}
		if err != nil || !layout.Equal(m.Type) {
			w.t.Fatalf("%q is %s, which %s is not", name, m.Type, reflect.TypeFor[T]())
		}
		var v T
		layout.Unpack(unsafe.Pointer(&v), m.payload) // SAFETY: layout is the layout of T.
		values = append(values, v)
	}
	return values
}
