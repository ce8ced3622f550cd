package ecs

import (
	"fmt"
	"reflect"
)

func (hostFunctions) RegisterIdentity(r *Registry, name string) error {
	_, err := Register[identity](r, name, KindFragment)
	return err
}

func (t *elementType) isIdentity() bool { return t.GoType == reflect.TypeFor[identity]() }

func (t *elementType) fixedAtBirth() error {
	return fmt.Errorf("%s cannot be set: the world gives it to each entity at birth", t)
}

func (h host) Identify(placed func(Entity) bool, ofGhost func(Entity) uint64) {
	w := h.w
	t := w.registry.element(reflect.TypeFor[identity]())
	w.ids = identities{state: w.store.state(t), placed: placed, ofGhost: ofGhost, masks: masksOf(w.registry.index.Load().types)}
}

func (h host) Twins() (sent, met bool) { return h.w.ids.twinsSent, h.w.ids.twinsMet }

func (ids *identities) noteExport(c *chunk, row int) {
	if h := ids.claims.taken.Find(*ids.at(c, row)); h != nil && h.byValues {
		ids.twinsSent = true
	}
}

func (ids *identities) noteImport(c *chunk, row int) {
	id := ids.at(c, row)
	if unique := ids.claims.claim(*id, c.entities[row]); unique != *id {
		*id, ids.twinsMet = unique, true
	}
}

func (h host) CreateUnder(key uint64, b *Bundle) (e Entity, err error) {
	w := h.w
	defer w.recoverTo(nil, &err)
	e = w.Reserve()
	if w.ids.enabled() {
		w.ids.reserved.Put(uint64(e), w.ids.claims.claim(combine(w.saltOfTick(byKey), key), e))
	}
	w.Build(e, b)
	return e, nil
}

func (w *World) saltOfTick(source uint64) uint64 {
	return combine(combine(w.config.Seed, source), w.clock.tick)
}

func (hostFunctions) Rank(ctx *Context, e Entity) uint64 {
	if id := ctx.ownIdentity(e); id != 0 {
		return id
	}
	return ctx.proc.rank
}

func (hostFunctions) HashBundle(w *World, b *Bundle) (hash uint64) {
	var buffer []byte
	for _, v := range b.values {
		hash, buffer = w.ids.hashValue(hash, v.typ, v.ptr, buffer)
	}
	return hash
}
