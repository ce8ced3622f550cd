package ecs

import (
	"reflect"
	"sync/atomic"
	"unsafe"
)

// Resource is a processor's declared access to the world's one T. Every world has each resource,
// which starts at its fields' defaults.
type Resource[T any] struct {
	state *typeState
	proc  *Processor
	write bool
}

// ReadResource declares that p reads a resource.
func ReadResource[T any](p *Processor) Resource[T] {
	return Resource[T]{state: p.resource(reflect.TypeFor[T](), readAccess), proc: p}
}

// WriteResource declares that p reads and writes a resource. That rules out parallel loops in p,
// unless the type is [Concurrent].
func WriteResource[T any](p *Processor) Resource[T] {
	return Resource[T]{state: p.resource(reflect.TypeFor[T](), writeAccess), proc: p, write: true}
}

func (p *Processor) resource(rt reflect.Type, access access) *typeState {
	p.needBuilding()
	s := p.world.store.state(p.world.registry.resource(rt))
	p.declare(s, access)
	if access == writeAccess && s.serial() {
		p.serial = s.elementType
	}
	return s
}

// Get returns the resource in place. With write access, that marks it as changed.
func (r Resource[T]) Get(ctx *Context) *T {
	if ctx.proc != r.proc {
		panic(misuse("undeclared access to %s through another processor's handle: declare it with %s", r.state, declaration("Read", r.state.elementType)))
	}
	if r.write {
		stamp(&r.state.resource.version, ctx.world.store.version)
	}
	return (*T)(r.state.resource.ptr)
}

// Changed reports whether the resource has changed since the processor last ran.
func (r Resource[T]) Changed(*Context) bool {
	return atomic.LoadUint64(&r.state.resource.version) > *r.proc.lastRun
}

// GetResource returns a copy of a resource, for code that has no handle. A processor must still
// have declared it.
func GetResource[T any](ctx *Context) T {
	w := ctx.world
	w.needOpen()
	t := w.registry.resource(reflect.TypeFor[T]())
	ctx.needRead(t)
	s := w.store.usedState(t)
	if s == nil { // not kept, because tasks that run side by side must not change the world
		s = newTypeState(t)
	}
	return *(*T)(s.resource.ptr)
}

// EditResource returns a resource in place, and marks it as changed. Its address never changes.
func EditResource[T any](w *World) *T {
	w.needAccess()
	return (*T)(w.store.editResource(w.registry.resource(reflect.TypeFor[T]())))
}

// SetResource replaces a resource's value, at once or at the flush.
func SetResource[T any](on Target, v T) {
	w, commands := on.target()
	if commands == nil {
		*EditResource[T](w) = v
		return
	}
	*(*T)(commands.pushValue(stageSet, opResource, 0, w.registry.resource(reflect.TypeFor[T]()))) = v
}

func (st *storage) editResource(t *elementType) unsafe.Pointer {
	s := st.state(t)
	s.resource.version = st.version
	return s.resource.ptr
}
