package ecs

import (
	"fmt"
	"io"
)

// Bridge links entities to ordinary Go objects, such as sessions or physics bodies, one to one.
//
// Links are no part of the world's state: they are not saved, they end when the entity is
// destroyed or leaves the world, and they must not decide anything that is. Processors may look
// links up at any time, but only exclusive ones and observers may change them.
type Bridge[T comparable] struct {
	world    *World
	objects  map[Entity]bridged[T]
	entities map[T]Entity
	failures error
}

type bridged[T any] struct {
	object T
	closer io.Closer // nil for a weak link
}

// NewBridge returns an empty bridge that lasts as long as w.
func NewBridge[T comparable](w *World) *Bridge[T] {
	w.needUnlocked("make a bridge")
	b := &Bridge[T]{world: w, objects: map[Entity]bridged[T]{}, entities: map[T]Entity{}}
	w.bridges = append(w.bridges, b)
	return b
}

// Own makes a strong link: the object, which must be an [io.Closer], is closed when the entity
// goes, after the remove observers. It panics if either end is linked already.
func (b *Bridge[T]) Own(e Entity, object T) {
	closer, ok := any(object).(io.Closer)
	if !ok {
		panic(misuse("a strong link closes its object, but %T has no Close() error: add one, or use Observe", object))
	}
	b.link(e, bridged[T]{object, closer})
}

// Observe makes a weak link, which leaves the object alone when the entity goes.
// It panics if either end is linked already.
func (b *Bridge[T]) Observe(e Entity, object T) { b.link(e, bridged[T]{object: object}) }

func (b *Bridge[T]) link(e Entity, link bridged[T]) {
	b.world.needAccess()
	if !b.world.store.slots.lookup(e).stored() {
		panic(misuse("cannot link a %T to entity %s, which is %s: build it first", link.object, e, b.world.State(e)))
	}
	if _, taken := b.objects[e]; taken || b.entities[link.object] != 0 {
		panic(misuse("entity %s or its %T is linked already: Unlink it first", e, link.object))
	}
	b.objects[e], b.entities[link.object] = link, e
}

// Object returns the object that is linked to e.
func (b *Bridge[T]) Object(e Entity) (T, bool) {
	link, ok := b.objects[e]
	return link.object, ok
}

// Entity returns the entity that is linked to an object.
func (b *Bridge[T]) Entity(object T) (Entity, bool) {
	e, ok := b.entities[object]
	return e, ok
}

// Unlink ends e's link, if it has one, without closing the object.
func (b *Bridge[T]) Unlink(e Entity) {
	b.world.needAccess()
	if link, ok := b.objects[e]; ok {
		delete(b.objects, e)
		delete(b.entities, link.object)
	}
}

// Err returns the first error from closing an object since Err was last called.
func (b *Bridge[T]) Err() error {
	err := b.failures
	b.failures = nil
	return err
}

func (b *Bridge[T]) forget(e Entity) {
	link := b.objects[e]
	b.Unlink(e)
	if link.closer == nil {
		return
	}
	if err := link.closer.Close(); err != nil && b.failures == nil {
		b.failures = fmt.Errorf("closing the object of entity %s: %w", e, err)
	}
}

func (w *World) unbridge(s span) {
	w.lock()
	defer w.unlock()
	for _, b := range w.bridges {
		for _, e := range s.entities() {
			b.forget(e)
		}
	}
}
