package ecs

import (
	"cmp"

	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/packed"
)

// identity is the built-in fragment. No program can name its type and no bundle holds it, so only the world writes it.
type identity struct{ Number uint64 }

// identities is what a world needs to give each entity a number that does not depend on where it was born.
// Apart from the fragment itself, all of it lasts one tick and is not saved.
//
// The fragment is zero from an entity's birth until its values are complete, if it is derived from those.
type identities struct {
	state      *typeState   // nil in a world without identities
	archetypes []*archetype // by the shape of a bundle
	placed     func(Entity) bool
	ofGhost    func(Entity) uint64

	// reserved has the identities of handles that wait to be built. Only the task that has the turn may use it.
	reserved flatmap.Map[uint64]
	// destroyed is kept because neighbours still show those entities, as ghosts do on other shards.
	destroyed flatmap.Map[uint64]
	claims    claims
	// waiting lists the newborns whose identities will come from their values.
	waiting []newborn
	// twinsSent is set once such a newborn has left in this tick, and twinsMet once one has arrived and needed another identity.
	twinsSent, twinsMet bool
	// author is the processor that runs with the world to itself, or whose commands are applied.
	author *Processor

	masks   []*packed.Mask // by TypeID
	scratch []byte
}

func (ids *identities) enabled() bool { return ids.state != nil }

func (ids *identities) beginTick() {
	ids.reserved.Clear()
	ids.destroyed.Clear()
	ids.claims.taken.Clear()
	ids.author, ids.twinsSent, ids.twinsMet = nil, false, false
}

// at returns the identity in a row. SAFETY: in a world with identities, every chunk has that column.
func (ids *identities) at(c *chunk, row int) *uint64 { return (*uint64)(ids.state.pointer(c, row)) }

func (ids *identities) noteDestroyed(s span) {
	for i, e := range s.entities() {
		ids.destroyed.Put(uint64(e), *ids.at(s.chunk, s.lo+i))
	}
}

// Identity returns a number that tells e from all other entities. With world.identity in the scenario,
// it does not depend on how the world is cut into shards. Otherwise it is the handle.
//
// It is known for the shard's own entities, those destroyed in this tick, and ghosts. For any other
// it is the handle too, and so it is for a newborn that has yet to get its own: see [Commands.CreateBy].
func (ctx *Context) Identity(e Entity) uint64 {
	return inline(func() uint64 {
		if !ctx.world.ids.enabled() {
			return uint64(e)
		}
		return ctx.findIdentity(e)
	})
}

func (ctx *Context) findIdentity(e Entity) uint64 {
	if id := ctx.ownIdentity(e); id != 0 {
		return id
	}
	return cmp.Or(ctx.world.ids.ofGhost(e), uint64(e))
}

// ownIdentity returns the identity of an entity that is on this shard in this tick, or else zero.
func (ctx *Context) ownIdentity(e Entity) uint64 {
	w, slots := ctx.world, &ctx.world.store.slots
	s := slots.lookup(e)
	if s.stored() {
		return *w.ids.at(w.store.chunks[s.chunk()], s.row())
	}
	id := w.ids.destroyed.Find(uint64(e))
	if id == nil && e != 0 && slots.awaitsBuild(e, s) {
		ctx.awaitTurn()
		id = w.ids.reserved.Find(uint64(e))
	}
	if id == nil {
		return 0
	}
	return *id
}

// CreateBy is [Commands.Create] for an entity that another one makes, such as its parent or its gun.
// With world.identity, the newborn's identity comes from the creator's, the processor, the tick, and
// how many the creator has made there before. [Context.Rand] can use it at once.
//
// A plain Create does as well in a Setup hook and in an input's handler. Elsewhere, the newborn gets its
// identity at the flush, from its values. So does this one, unless the creator is on this shard and has one.
func (c *Commands) CreateBy(creator Entity, b *Bundle) Entity {
	if ctx := (*Context)(c); c.world.ids.enabled() {
		if id := ctx.ownIdentity(creator); id != 0 {
			return c.createFrom(combine(ctx.salt+byCreator, id), b)
		}
	}
	return c.Create(b)
}

// CreateFor is like [Commands.CreateBy], for newborns that are numbered and have no creator.
// Every shard gets the same identity for the same number, so no two may use one number in a tick.
func (c *Commands) CreateFor(n uint64, b *Bundle) Entity {
	if c.world.ids.enabled() {
		return c.createFrom(combine(c.salt+byNumber, n), b)
	}
	return c.Create(b)
}

func (c *Commands) createFrom(hash uint64, b *Bundle) Entity {
	b = c.world.registry.own(b)
	e, ids := c.Reserve(), &c.world.ids
	ids.reserved.Put(uint64(e), ids.claims.claim(hash, e))
	c.push(stageCreate, command{op: opBuild, entity: e, add: b})
	return e
}
