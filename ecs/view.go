package ecs

import (
	"reflect"
	"unsafe"
)

// View is one entity, for use outside a loop with [Get], [TryGet], [Edit] and [Has].
// It is good until the next structural change, after which using it panics.
//
// A view from a processor's context reaches only the types that its queries declare.
type View struct {
	world     *World
	ctx       *Context // nil for a view from the world
	entity    Entity
	chunk     *chunk
	row       int
	structure uint64
}

// Viewer is where views come from: a [*World], or a running task's [*Context].
type Viewer interface{ View(Entity) View }

// View returns a view of e, which need not exist.
func (w *World) View(e Entity) View {
	w.needAccess()
	c, row := w.store.locate(e)
	return View{w, nil, e, c, row, w.store.structure}
}

// View returns a view of e, which need not exist.
func (ctx *Context) View(e Entity) View {
	w := ctx.world
	w.needOpen()
	c, row := w.store.locate(e)
	return View{w, ctx, e, c, row, w.store.structure}
}

// Entity returns the entity that is viewed.
func (v View) Entity() Entity { return v.entity }

// Exists reports whether the entity was alive or dying, and here, when the view was made.
func (v View) Exists() bool { return v.chunk != nil }

// Types returns the entity's element types: those of its archetype, then the sparse ones.
func (v View) Types() []TypeInfo {
	v.needCurrent("the types")
	if v.chunk == nil {
		return nil
	}
	types := infos(v.chunk.arch.types)
	for _, set := range v.chunk.sparse {
		if set.rows.has(v.row) {
			types = append(types, set.typ.TypeInfo)
		}
	}
	return types
}

// Has reports whether the entity has a T. That needs no declared access.
func Has[T any](v View) bool {
	t := v.resolve(reflect.TypeFor[T]())
	return v.chunk != nil && v.chunk.has(t, v.row)
}

// Get returns a copy of the entity's T. It panics if there is none.
func Get[T any](v View) T { return *(*T)(v.need(reflect.TypeFor[T](), false)) }

// TryGet returns a copy of the entity's T, and whether there is one.
func TryGet[T any](v View) (value T, ok bool) {
	if p := v.pointer(v.resolve(reflect.TypeFor[T]()), false); p != nil {
		return *(*T)(p), true
	}
	return value, false
}

// Edit returns the entity's T in place, and marks it as changed. It panics if there is none.
// The pointer holds until the next structural change, or for a sparse fragment until it is removed.
// The mark is made once, so to write in a later processor or tick, call Edit again.
func Edit[T any](v View) *T { return (*T)(v.need(reflect.TypeFor[T](), true)) }

func (v *View) needCurrent(what string) {
	if v.world == nil {
		panic("ecs: this view is empty: get one from a World or a Context")
	}
	v.world.needOpen()
	if v.structure != v.world.store.structure {
		panic(misuse("cannot get %s through a view that was kept past a structural change: keep the Entity, and make a new view", what))
	}
}

func (v *View) resolve(rt reflect.Type) *elementType {
	if v.world == nil || v.world.closed || v.structure != v.world.store.structure {
		v.needCurrent(rt.String())
	}
	return v.world.registry.element(rt)
}

func (v *View) pointer(t *elementType, write bool) unsafe.Pointer {
	switch {
	case write && t.Kind == KindConstShared:
		panic(misuse("%s is immutable: Set another value to change an entity", t))
	case v.ctx == nil:
		v.world.needAccess()
	case write:
		v.ctx.needWrite(t)
	default:
		v.ctx.needRead(t)
	}
	s := v.world.store.usedState(t)
	if s == nil || v.chunk == nil {
		return nil
	}
	p := s.pointer(v.chunk, v.row)
	if write && p != nil {
		s.lend(v.chunk, v.world.store.version)
	}
	return p
}

func (v *View) need(rt reflect.Type, write bool) unsafe.Pointer {
	t := v.resolve(rt)
	p := v.pointer(t, write)
	if p == nil {
		panic(misuse("entity %s, which is %s, has no %s: check with Has, or use TryGet", v.entity, v.world.State(v.entity), t))
	}
	return p
}

// Handle is an entity that was shown to have a T, so a function that takes one need not check.
// It is plain data, and clients see it as an entity. If the entity dies or loses its T later,
// Valid says so, and Get and Edit panic.
type Handle[T any] struct{ entity Entity }

// As returns a typed handle for the viewed entity, or false if it has no T.
func As[T any](v View) (Handle[T], bool) {
	if !Has[T](v) {
		return Handle[T]{}, false
	}
	return Handle[T]{v.entity}, true
}

// Entity returns the untyped handle.
func (h Handle[T]) Entity() Entity { return h.entity }

// Valid reports whether the entity is here and still has its T.
func (h Handle[T]) Valid(in Viewer) bool { return Has[T](in.View(h.entity)) }

// Get returns a copy of the entity's T.
func (h Handle[T]) Get(in Viewer) T { return Get[T](in.View(h.entity)) }

// Edit returns the entity's T in place, and marks it as changed.
func (h Handle[T]) Edit(in Viewer) *T { return Edit[T](in.View(h.entity)) }
