package ecs

import (
	"encoding/binary"
	"unsafe"

	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/packed"
)

// These keep the sources of identities apart from each other, and from random streams. They can never change.
const (
	byCreator = iota + 1
	byNumber
	byOrder
	byValues
	byKey
	byLoad
)

// newborn is an entity that waits for its identity, with the salt of the run that made it.
type newborn struct {
	entity Entity
	salt   uint64
}

// claims makes the identities of one tick unique: those who ask with one hash get it and the numbers after it.
//
// Entities that arrive claim theirs too. Newborns with equal values have equal positions, so they meet on
// one shard, and there end up with the numbers that they would have had if that shard had made them all.
type claims struct{ taken flatmap.Map[holder] }

type holder struct {
	entity   Entity
	next     uint64 // all identities from the holder's up to this one are taken
	byValues bool
}

// maxIdentity leaves a bit free, for the order of signals and for tools that have only signed numbers.
const maxIdentity = 1<<63 - 1

func (c *claims) claim(hash uint64, e Entity) uint64 {
	wanted := max(hash&maxIdentity, 1)
	if h := c.taken.Find(wanted); h != nil && h.entity == e { // It has left and come back.
		return wanted
	}
	free := wanted
	for h := c.taken.Find(free); h != nil; h = c.taken.Find(free) {
		free = h.next
	}
	after := max((free+1)&maxIdentity, 1)
	for id := wanted; id != free; { // Without these shortcuts, n twins would take n² steps.
		h := c.taken.Find(id)
		id, h.next = h.next, after
	}
	c.taken.Put(free, holder{entity: e, next: after})
	return free
}

// birthplace returns the table for the newborns of a bundle.
func (w *World) birthplace(b *Bundle) *table {
	ids := &w.ids
	if !ids.enabled() {
		return w.store.destination(w.store.archetypeOf(b.shape), nil, b.shared)
	}
	ids.archetypes = extend(ids.archetypes, b.shape.id+1)
	if ids.archetypes[b.shape.id] == nil {
		types := append([]*elementType{ids.state.elementType}, b.shape.types...)
		ids.archetypes[b.shape.id] = w.store.archetypeOf(w.registry.shapeOf(types, false))
	}
	return w.store.destination(ids.archetypes[b.shape.id], nil, b.shared)
}

// buildIdentified is build in a world with identities.
func (w *World) buildIdentified(e Entity, b *Bundle) {
	s := w.store.push(w.birthplace(b), 1)
	s.chunk.entities[s.lo] = e
	w.store.slots.set(e, s.chunk.slot|slot(s.lo))
	w.initialize(s, b)
	w.identify(s)
}

// identify gives new rows their identities, or has them wait.
func (w *World) identify(s span) {
	ids := &w.ids
	salt, rank := w.saltOfTick(byValues), uint64(0)
	if p := ids.author; p != nil {
		salt, rank = p.ctx.salt, p.rank
	}
	for i, e := range s.entities() {
		var id uint64
		switch reserved := ids.reserved.Find(uint64(e)); {
		case reserved != nil:
			id = *reserved
		case rank != 0:
			id = ids.claimInOrder(salt, e)
		default:
			ids.waiting = append(ids.waiting, newborn{e, salt})
		}
		*ids.at(s.chunk, s.lo+i) = id
	}
}

// claimInOrder is for code that runs once for the whole world, where the order of births is the same on any grid.
func (ids *identities) claimInOrder(salt uint64, e Entity) uint64 {
	return ids.claims.claim(mix(salt+byOrder), e)
}

// identifyWaiting gives identities to the newborns that wait, from a place in the list on.
func (w *World) identifyWaiting(from int) {
	ids := &w.ids
	if from >= len(ids.waiting) {
		return
	}
	for _, born := range ids.waiting[from:] {
		if c, row := w.store.locate(born.entity); c != nil {
			id := ids.claims.claim(w.hashRow(born.salt+byValues, c, row), born.entity)
			*ids.at(c, row), ids.claims.taken.Find(id).byValues = id, true
		}
	}
	ids.waiting = ids.waiting[:from]
}

// hashRow covers those of an entity's values that would be the same on another shard.
func (w *World) hashRow(hash uint64, c *chunk, row int) uint64 {
	ids := &w.ids
	if e := c.entities[row]; !ids.placed(e) {
		hash = combine(hash, w.anchorOf(e))
	}
	for _, t := range c.arch.types {
		if t != ids.state.elementType && t.Kind != KindShared && t.Kind != KindChunk {
			hash, ids.scratch = ids.hashValue(hash, t, w.store.types[t.ID].pointer(c, row), ids.scratch)
		}
	}
	for _, set := range c.sparse {
		if set.rows.has(row) {
			hash, ids.scratch = ids.hashValue(hash, set.typ, w.store.types[set.typ.ID].pointer(c, row), ids.scratch)
		}
	}
	return hash
}

// anchorOf tells an entity that has no place from its twins on other shards, which it would never meet.
// It returns the identity of the owner that the entity travels with, or else the shard that it stays on.
func (w *World) anchorOf(e Entity) uint64 {
	if c, row := w.store.locate(w.links.owner(e)); c != nil && *w.ids.at(c, row) != 0 {
		return *w.ids.at(c, row)
	}
	return w.store.slots.base
}

// hashValue leaves out handles and timers, and what a codec writes, since that may hold them. It returns its buffer.
func (ids *identities) hashValue(hash uint64, t *elementType, value unsafe.Pointer, buffer []byte) (uint64, []byte) {
	hash = combine(hash, uint64(t.code))
	if !t.plain() {
		return hash, buffer
	}
	buffer = append(t.layout.Pack(buffer[:0], value), 0, 0, 0, 0, 0, 0, 0)
	ids.masks[t.ID].Clear(buffer)
	for rest := buffer; len(rest) >= 8; rest = rest[8:] {
		hash = combine(hash, binary.LittleEndian.Uint64(rest))
	}
	return hash, buffer
}

func masksOf(types []*elementType) []*packed.Mask {
	masks := make([]*packed.Mask, len(types))
	for i, t := range types {
		if t.plain() {
			masks[i] = packed.MaskOf(t.layout)
		}
	}
	return masks
}
