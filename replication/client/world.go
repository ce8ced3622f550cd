package client

import (
	"cmp"
	"fmt"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/replication/internal/codec"
)

// Remote is the fragment that names the entity which one in a local world stands for.
type Remote struct{ ID uint64 }

// WorldMirror copies a mirror into an ecs.World, so that a client's own queries, processors and
// observers run on it. Give that world the mode ecs.Client.
//
// It copies each fragment and tag that the world's registry has under the same name, and matches
// fields as Value.Decode does. Each copy is a local entity with a Remote. Entity handles inside
// fragments stay those of the server; Local translates them.
type WorldMirror struct {
	mirror *Mirror
	world  *ecs.World
	local  map[uint64]ecs.Entity
	empty  *ecs.Bundle

	schema  *codec.Schema
	targets []target // by fragment
}

// target is where a fragment goes. It has no reader if the local world lacks it.
type target struct {
	id     ecs.TypeID
	reader *reader
}

// NewWorldMirror copies what the mirror holds now. Register the fragments first.
func NewWorldMirror(m *Mirror, w *ecs.World) (*WorldMirror, error) {
	if _, known := ecs.TypeOf[Remote](w.Registry()); !known {
		if _, err := ecs.Register[Remote](w.Registry(), "remote", ecs.KindFragment); err != nil {
			return nil, err
		}
	}
	wm := &WorldMirror{mirror: m, world: w, local: map[uint64]ecs.Entity{}, empty: ecs.NewBundle(w.Registry())}
	var present Frame
	for e := range m.Entities() {
		present.Entered = append(present.Entered, e)
	}
	return wm, wm.Sync(&present)
}

func (wm *WorldMirror) bind(schema *codec.Schema) error {
	targets := make([]target, len(schema.Fragments))
	for _, t := range ecsaccess.Types(wm.world.Registry()) {
		if i := schema.Fragment(t.Name); i >= 0 && t.Kind != ecs.KindResource {
			r, err := newReader(schema.Fragments[i].Type, t.GoType, packed.Convert)
			if err != nil {
				return fmt.Errorf("fragment %q: %w", t.Name, err)
			}
			targets[i] = target{t.ID, r}
		}
	}
	wm.schema, wm.targets = schema, targets
	return nil
}

// Local returns the local entity that stands for one of the server's.
func (wm *WorldMirror) Local(id uint64) (ecs.Entity, bool) {
	e, ok := wm.local[id]
	return e, ok
}

// Sync applies a frame of the mirror to the world. Call it for every frame, outside processing.
// It flushes the world if entities enter. Observers find all that enter or leave in the frame through Local.
// If the world refuses a value, such as NaN, the rest is still applied and the first error returned.
func (wm *WorldMirror) Sync(f *Frame) (err error) {
	if wm.schema != wm.mirror.schema {
		if err := wm.bind(wm.mirror.schema); err != nil {
			return err
		}
	}
	wm.destroy(f.Left)
	// Observers run in the flush, when every newcomer is there for Local to name.
	for _, e := range f.Entered {
		err = cmp.Or(err, wm.create(e))
	}
	if len(f.Entered) > 0 {
		wm.world.Flush()
	}
	for _, e := range f.Updated {
		err = cmp.Or(err, wm.update(e))
	}
	return err
}

// destroy forgets the entities only after their observers have run.
func (wm *WorldMirror) destroy(left []*Entity) {
	var locals []ecs.Entity
	for _, e := range left {
		if local, ok := wm.local[e.ID()]; ok {
			locals = append(locals, local)
		}
	}
	wm.world.DestroyBatch(locals)
	for _, e := range left {
		delete(wm.local, e.ID())
	}
}

// create makes the entity whole, so that observers see its values.
func (wm *WorldMirror) create(e *Entity) (first error) {
	bundle := wm.empty.With(Remote{e.ID()})
	for _, fragment := range e.state.Fragments() {
		if t := wm.targets[fragment]; t.reader != nil {
			packed, _ := e.state.Value(fragment)
			if more, err := ecsaccess.WithPacked(bundle, t.id, t.reader.converted(packed)); err == nil {
				bundle = more
			} else if first == nil {
				first = fmt.Errorf("entity %d: %w", e.ID(), err)
			}
		}
	}
	wm.local[e.ID()] = wm.world.Context().Defer().Create(bundle)
	return first
}

func (wm *WorldMirror) update(e *Entity) (err error) {
	local, host := wm.local[e.ID()], ecsaccess.Of(wm.world)
	if !wm.world.Alive(local) {
		return nil // the program has destroyed it
	}
	for _, fragment := range e.state.Removed() {
		if t := wm.targets[fragment]; t.reader != nil {
			err = cmp.Or(err, host.Remove(local, t.id))
		}
	}
	for _, fragment := range e.state.Changed() {
		if t := wm.targets[fragment]; t.reader != nil {
			packed, _ := e.state.Value(fragment)
			err = cmp.Or(err, host.Set(local, t.id, t.reader.converted(packed)))
		}
	}
	if err != nil {
		return fmt.Errorf("entity %d: %w", e.ID(), err)
	}
	return nil
}
