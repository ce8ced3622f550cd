package ecs

import (
	"fmt"
	"log/slog"
	"unsafe"

	"github.com/throng-sim/throng/internal/base/sealed"
	"github.com/throng-sim/throng/internal/step/ecsaccess/hook"
)

// This file and those named host_* implement the interfaces of internal/step/ecsaccess, which documents them.

// A World carries a host, and a Registry the hostFunctions, where only package ecsaccess can reach them.
//
//nolint:unused // The linter does not follow sealed.Open.
type (
	sealedHost      = sealed.Box[host]
	sealedFunctions = sealed.Box[hostFunctions]
)

type host struct{ w *World }

func (h host) World() *World                        { return h.w }
func (h host) Shard() int                           { return Entity(h.w.store.slots.base).Shard() }
func (h host) Version() uint64                      { return h.w.store.version }
func (h host) HasLinks() bool                       { return h.w.links.count() > 0 }
func (h host) SetLogger(logger *slog.Logger)        { h.w.config.Logger = logger }
func (h host) Silence(silent bool)                  { h.w.host.silent = silent }
func (h host) SetElsewhere(known func(Entity) bool) { h.w.host.elsewhere = known }

func (h host) SetTime(tick uint64, delta float64) {
	h.w.clock.set(tick, delta)
	h.w.ids.beginTick()
}

func (h host) Bound(entities uint64, tooMany func(would uint64), need func(bytes int)) {
	st := &h.w.store
	st.slots.maxBorn, st.slots.tooMany, st.slots.need, st.need = entities, tooMany, need, need
}

func (h host) Adopt(shard int) {
	w := h.w
	w.store.slots.base = uint64(needShard(shard)) << indexBits
	w.gate, w.host.hosted = w.store.slots.base, true
	w.host.elsewhere = func(e Entity) bool { return w.store.slots.lookup(e).state() == slotAway }
}

func needShard(shard int) slot {
	if shard < 0 || shard >= MaxShards {
		panic(misuse("shard %d is not in 0..%d", shard, MaxShards-1))
	}
	return slot(shard)
}

func (h host) Mark() uint64 {
	h.w.needUnlocked("mark a version")
	h.w.store.version++
	return h.w.store.version - 1
}

func (r *Registry) byID(id TypeID) *elementType { return r.index.Load().types[id] }

func (h host) AppendChunks(dst []hostChunk) []hostChunk {
	for c := range h.w.store.eachChunk {
		dst = append(dst, c)
	}
	return dst
}

func (h host) Locate(e Entity) (hostChunk, int) {
	if c, row := h.w.store.locate(e); c != nil {
		return c, row
	}
	return nil, 0
}

func (h host) Value(e Entity, id TypeID) unsafe.Pointer {
	if c, row := h.w.store.locate(e); c != nil {
		return c.Value(id, row)
	}
	return nil
}

func (h host) Resource(id TypeID) (unsafe.Pointer, uint64) {
	s := h.w.store.state(h.w.registry.byID(id))
	return s.resource.ptr, s.resource.version
}

func (h host) AppendChildren(dst []Entity, e Entity) []Entity {
	for _, child := range h.w.links.children(e) {
		if h.w.holds(e, child) {
			dst = append(dst, child)
		}
	}
	return dst
}

type hostChunk = hook.Chunk[Entity, TypeID]

func (c *chunk) Serial() uint64     { return c.serial }
func (c *chunk) Entities() []Entity { return c.all().entities() }
func (c *chunk) Dying() bool        { return c.arch.dying }

func (c *chunk) state(id TypeID) *typeState {
	if types := c.arch.store.types; int(id) < len(types) {
		return types[id]
	}
	return nil
}

func (c *chunk) Has(id TypeID) bool {
	s := c.state(id)
	return s != nil && s.in(c)
}

func (c *chunk) Column(id TypeID) unsafe.Pointer {
	if s := c.state(id); s != nil {
		return s.base(c.id)
	}
	return nil
}

func (c *chunk) Value(id TypeID, row int) unsafe.Pointer {
	if s := c.state(id); s != nil && uint(row) < uint(len(c.entities)) {
		return s.pointer(c, row)
	}
	return nil
}

func (c *chunk) Changed(id TypeID) uint64 {
	if s := c.state(id); s != nil {
		return s.changed(c)
	}
	return c.moved
}

type hostFunctions struct{}

func (hostFunctions) Attached(w *World) *[]any                  { return &w.host.attached }
func (hostFunctions) EncodeBundle(dst []byte, b *Bundle) []byte { return b.encode(dst) }

func (hostFunctions) TaskID(ctx *Context) uint64 { return ctx.output().task }

func (hostFunctions) Describe(r *Registry, id TypeID) hook.Type {
	t := r.byID(id)
	return hook.Type{Layout: t.layout}
}

func (hostFunctions) DecodeBundle(r *Registry, data []byte) (*Bundle, []byte, error) {
	in := reader{data: data}
	b := r.decodeBundle(&in)
	if in.err != nil {
		return nil, nil, fmt.Errorf("cannot read a bundle: %w", in.err)
	}
	return b, in.data, nil
}

func (hostFunctions) WithPacked(b *Bundle, id TypeID, packed []byte) (*Bundle, error) {
	t := b.registry.byID(id)
	p := t.allocate(1)
	if err := t.unpack(p, packed); err != nil {
		return nil, err
	}
	return b.with(newValue(t, p)), nil
}

// unpack sets an element from a packed value that came from outside.
func (t *elementType) unpack(p unsafe.Pointer, packed []byte) error {
	if !t.plain() || t.Kind == KindResource {
		return fmt.Errorf("%s is not a plain element of an entity", t)
	}
	if t.isIdentity() {
		return t.fixedAtBirth()
	}
	if err := t.layout.Validate(packed); err != nil {
		return fmt.Errorf("%s: %w", t, err)
	}
	t.layout.Unpack(p, packed)
	return nil
}
