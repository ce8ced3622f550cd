package ecs

import "unsafe"

// Commands is a task's buffer of deferred changes. [Add], [Set], [Remove], [SwapTags] and
// [SetResource] take it as their target. No command allocates once the buffer is warm.
//
// Buffers are flushed at the end of each phase and pump pass. Whatever the order of pushing, the
// order is: Create and Build, Add, Change and SwapTags, Set and SetOwner, Remove, Destroy, Do.
// Commands of one kind keep pipeline order, then program order, then chunk order. Add observers
// fire after the Sets, so they see the values that a new entity was given.
//
// A command for an entity that is not alive is dropped, and counted by [World.Dropped].
// One for an entity that is known to be on another shard fails the tick.
type Commands Context

// stage is a command's turn in a flush.
type stage uint8

const (
	stageCreate stage = iota
	stageAdd
	stageChange
	stageSet
	stageRemove
	stageDestroy
	stages
)

type op uint8

const (
	opBuild op = iota
	opPut
	opChange
	opOwn
	opResource
	opDestroy
)

type command struct {
	entity      Entity
	owner       Entity
	add, remove *Bundle
	value       int32 // index in the buffer's values of that type
	op          op
}

// typ returns the type of a command that carries a value.
func (c *command) typ() *elementType { return c.add.values[0].typ }

// buffer is all that one task hands to the flush.
type buffer struct {
	proc      *Processor
	task      uint64
	used      bool
	commands  [stages][]command
	custom    []func(*World)
	reserved  []Entity
	values    []staging   // by TypeID
	staged    []TypeID    // those in use
	collected []collected // by collector
}

// staging holds the values of one type that a buffer's commands carry.
type staging struct {
	typ      *elementType
	base     unsafe.Pointer
	len, cap int
}

func (c *Commands) target() (*World, *Commands) { return c.world, c }

func (c *Commands) push(at stage, cmd command) {
	b := (*Context)(c).output()
	b.commands[at] = appendWithin(c.world.store.need, b.commands[at], cmd)
}

// pushValue pushes a command, and returns where the caller must put its value.
func (c *Commands) pushValue(at stage, op op, e Entity, t *elementType) unsafe.Pointer {
	b := (*Context)(c).output()
	b.values = extend(b.values, int(t.ID)+1)
	s := &b.values[t.ID]
	if s.len == 0 {
		s.typ, b.staged = t, append(b.staged, t.ID)
	}
	if s.len == s.cap {
		c.world.store.need.ask(2 * s.cap * int(t.size))
		s.cap = max(4, 2*s.cap)
		base := t.allocate(s.cap)
		t.copy(base, s.base, s.len)
		s.base = base
	}
	b.commands[at] = appendWithin(c.world.store.need, b.commands[at], command{op: op, entity: e, add: t.only, value: int32(s.len)})
	s.len++
	return t.at(s.base, s.len-1)
}

// Create makes an entity from a bundle at the flush, and returns its handle now. The handle can be
// stored, and used in further commands: a [Set] overrides a value of the bundle.
//
// Handles never depend on timing or on the number of workers. For that, a task's first Create or
// Reserve waits until the tasks that come before it in the flush order have finished.
func (c *Commands) Create(b *Bundle) Entity {
	b = c.world.registry.own(b)
	e := c.Reserve()
	c.push(stageCreate, command{op: opBuild, entity: e, add: b})
	return e
}

// CreateBatch creates len(entities) entities from a bundle, and puts their handles there.
func (c *Commands) CreateBatch(b *Bundle, entities []Entity) {
	for i := range entities {
		entities[i] = c.Create(b)
	}
}

// Reserve returns a handle that stays reserved until it is built or destroyed.
func (c *Commands) Reserve() Entity {
	ctx, w := (*Context)(c), c.world
	b := ctx.output()
	ctx.awaitTurn()
	e := w.store.slots.promise()
	if w.locks == 0 {
		w.store.slots.reservePromised()
	}
	b.reserved = appendWithin(w.store.need, b.reserved, e)
	if ctx.proc.rank != 0 {
		w.ids.reserved.Put(uint64(e), w.ids.claimInOrder(ctx.salt, e))
	}
	return e
}

// Build defers [World.Build].
func (c *Commands) Build(e Entity, b *Bundle) {
	c.push(stageCreate, command{op: opBuild, entity: e, add: c.world.registry.own(b)})
}

// Change defers [World.Change].
func (c *Commands) Change(e Entity, add, remove *Bundle) {
	r := c.world.registry
	c.push(stageChange, command{op: opChange, entity: e, add: r.own(add), remove: r.own(remove)})
}

// SetOwner defers [World.SetOwner]. It is dropped if the owner is gone by then.
func (c *Commands) SetOwner(child, owner Entity) {
	c.push(stageSet, command{op: opOwn, entity: child, owner: owner})
}

// Destroy defers [World.Destroy] for any number of entities.
func (c *Commands) Destroy(entities ...Entity) {
	for _, e := range entities {
		c.push(stageDestroy, command{op: opDestroy, entity: e})
	}
}

// Do runs fn at the end of the flush, with the world to itself.
func (c *Commands) Do(fn func(*World)) {
	b := (*Context)(c).output()
	b.custom = appendWithin(c.world.store.need, b.custom, fn)
}

// recycle empties a buffer that was flushed or discarded, and gives it back to its processor.
func (b *buffer) recycle() {
	for i := range b.commands {
		b.commands[i] = b.commands[i][:0]
	}
	for _, id := range b.staged {
		s := &b.values[id]
		s.typ.dropPointers(s.base, s.len)
		s.len = 0
	}
	for i := range b.collected {
		if c := &b.collected[i]; c.live != nil {
			c.live = nil
			c.owner.resetValue(c.value)
		}
	}
	clear(b.custom)
	b.custom, b.staged, b.reserved, b.used = b.custom[:0], b.staged[:0], b.reserved[:0], false
	b.proc.queued--
}
