package ecs

import (
	"iter"
	"slices"

	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/step/ecsaccess/hook"
)

// ownership links owners and children. The links are plain handles, kept at both ends, so either
// end may be on another shard. Entities that the root owns and that own nothing have no entry.
type ownership struct {
	families flatmap.Map[*family]
	places   flatmap.Map[int32] // a hint at each child's index in its owner's list
	spare    []*family
}

type family struct {
	owner    Entity
	children []Entity
}

func (o *ownership) count() int { return o.families.Len() }

func (o *ownership) find(e Entity) *family {
	if f := o.families.Find(uint64(e)); f != nil {
		return *f
	}
	return nil
}

func (o *ownership) owner(e Entity) Entity {
	if f := o.find(e); f != nil {
		return f.owner
	}
	return 0
}

func (o *ownership) children(e Entity) []Entity {
	if f := o.find(e); f != nil {
		return f.children
	}
	return nil
}

func (o *ownership) make(e Entity) *family {
	f := o.find(e)
	if f == nil {
		f = pop(&o.spare)
		if f == nil {
			f = &family{}
		}
		o.families.Put(uint64(e), f)
	}
	return f
}

func (o *ownership) drop(e Entity) {
	if f := o.find(e); f != nil {
		for _, child := range f.children {
			o.places.Remove(uint64(child))
		}
		f.owner, f.children = 0, f.children[:0]
		o.spare = append(o.spare, f)
		o.families.Remove(uint64(e))
	}
}

func (o *ownership) tidy(e Entity) {
	if f := o.find(e); f != nil && f.owner == 0 && len(f.children) == 0 {
		o.drop(e)
	}
}

func (o *ownership) addChild(owner, child Entity) {
	f := o.make(owner)
	o.places.Put(uint64(child), int32(len(f.children)))
	f.children = append(f.children, child)
}

// index returns child's place in its owner's list, or -1.
func (o *ownership) index(owner, child Entity) int {
	children := o.children(owner)
	if hint := o.places.Find(uint64(child)); hint != nil && int(*hint) < len(children) && children[*hint] == child {
		return int(*hint)
	}
	return slices.Index(children, child)
}

func (o *ownership) removeChild(owner, child Entity) {
	f, i := o.find(owner), o.index(owner, child)
	if i < 0 {
		return
	}
	last := len(f.children) - 1
	f.children[i] = f.children[last]
	o.places.Put(uint64(f.children[i]), int32(i))
	o.places.Remove(uint64(child))
	f.children = f.children[:last]
	o.tidy(owner)
}

// Owner returns the entity that owns e. The zero Entity stands for the world's root, which owns
// all that nothing else does.
func (w *World) Owner(e Entity) Entity {
	w.needOpen()
	return w.links.owner(e)
}

// Children yields what e owns, on any shard, or for zero what the root owns here.
// The world must not change meanwhile.
func (w *World) Children(e Entity) iter.Seq[Entity] {
	return func(yield func(Entity) bool) {
		w.needOpen()
		if e == 0 {
			w.childrenOfRoot(yield)
			return
		}
		for _, child := range w.links.children(e) {
			if !yield(child) {
				return
			}
		}
	}
}

func (w *World) childrenOfRoot(yield func(Entity) bool) {
	for c := range w.store.eachChunk {
		for _, e := range c.entities {
			if w.links.owner(e) == 0 && !yield(e) {
				return
			}
		}
	}
}

// SetOwner makes child live no longer than owner, or gives it back to the root if owner is zero.
// Both must be here, and child alive. It panics if child would come to own itself.
func (w *World) SetOwner(child, owner Entity) {
	w.needUnlocked("set an owner")
	if !w.Alive(child) || (owner != 0 && !w.store.slots.lookup(owner).stored()) {
		w.needLocal(child)
		w.needLocal(owner)
		panic(misuse("cannot give entity %s, which is %s, to %s, which is %s: check Alive first",
			child, w.State(child), owner, w.State(owner)))
	}
	w.setOwner(child, owner)
}

func (w *World) setOwner(child, owner Entity) {
	if w.links.owner(child) == owner {
		return
	}
	w.links.needNoCycle(child, owner)
	w.leaveOwner(child)
	w.links.make(child).owner = owner
	if owner == 0 {
		w.links.tidy(child)
		return
	}
	w.links.addChild(owner, child)
	w.stageIfDying(owner)
}

func (o *ownership) needNoCycle(child, owner Entity) {
	if child == owner || len(o.children(child)) > 0 {
		for above, steps := owner, 0; above != 0 && steps <= o.count(); steps++ {
			if above == child {
				panic(ownsItself(child, owner))
			}
			above = o.owner(above)
		}
	}
}

func ownsItself(child, owner Entity) error {
	return misuse("entity %s cannot be owned by %s, which it owns: give that one another owner first", child, owner)
}

// stageIfDying stages all that e owns, if e is dying.
func (w *World) stageIfDying(e Entity) {
	if w.store.slots.lookup(e).state() == slotDying {
		w.scratch.entities = w.appendTree(w.scratch.entities[:0], e)
		w.store.stage(w.scratch.entities)
	}
}

// holds reports whether child is here and agrees about its owner. The owner's list can lag behind
// for a child that changed hands on another shard.
func (w *World) holds(owner, child Entity) bool {
	return w.store.slots.lookup(child).stored() && w.links.owner(child) == owner
}

// appendTree appends root and all that it owns here, owners before their children.
func (w *World) appendTree(dst []Entity, root Entity) []Entity {
	i := len(dst)
	for dst = append(dst, root); i < len(dst); i++ {
		for _, child := range w.links.children(dst[i]) {
			if child != root && w.holds(dst[i], child) {
				dst = append(dst, child)
			}
		}
	}
	return dst
}

func (w *World) leaveOwner(child Entity) {
	switch owner := w.links.owner(child); {
	case owner == 0:
	case w.store.slots.lookup(owner).stored():
		w.links.removeChild(owner, child)
	case w.host.hosted:
		w.host.journal.Unlink = append(w.host.journal.Unlink, hook.Link[Entity]{Owner: owner, Child: child})
	}
}

// unlinkAll cuts the links of an entity that is being erased. The host finishes the job for the
// ends that are on other shards.
func (w *World) unlinkAll(e Entity) {
	w.leaveOwner(e)
	for _, child := range w.links.children(e) {
		if w.host.hosted && !w.store.slots.lookup(child).stored() {
			w.host.journal.Orphans = append(w.host.journal.Orphans, hook.Link[Entity]{Owner: e, Child: child})
		}
	}
	w.links.drop(e)
}
