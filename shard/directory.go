package shard

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// directory hands entities from shard to shard, and knows where those that have left are now.
//
// A native keeps its slot in the ECS world while it is away, and the slot holds its present shard.
// Whoever moves or destroys an immigrant therefore sends an update to its birth shard.
type directory struct {
	shard int
	store ecsaccess.Store
	// keys are those of natives, and are freed with their slots.
	keys *signalqueue.Keys
	// keyed and rooms say what decides an entity's shard: its room, or its room before its position.
	keyed, rooms bool
	// handed gives the new shard of each immigrant that was handed off in this exchange.
	handed flatmap.Map[int32]
	// left lists all that were handed off in this exchange, for readers.
	left []ecs.Entity
	// early counts those of them that left in a round before this tick.
	early int
	// handoffs is a figure for operators, and no part of the state.
	handoffs uint64

	batch    [32]ecs.Entity // scratch
	children []ecs.Entity
}

// whereTo returns the shard of a native that is away, or of an immigrant that was just handed off.
func (d *directory) whereTo(e ecs.Entity) (int, bool) {
	if e.Shard() == d.shard {
		return d.store.Away(e)
	}
	if to := d.handed.Find(uint64(e)); to != nil {
		return int(*to), true
	}
	return 0, false
}

// beginExchange forgets the last exchange's handoffs, and reports this tick's deaths to their birth shards.
func (d *directory) beginExchange(out *outgoing, destroyed []ecs.Entity) {
	d.handed.Clear()
	d.left, d.early = d.left[:d.early], 0
	if len(d.left) == 0 && cap(d.left) > 1<<16 {
		d.left = nil
	}
	for _, e := range destroyed {
		if e.Shard() == d.shard {
			d.keys.Release(uint64(e))
		} else {
			out.updateDirectory(e, died)
		}
	}
}

// handOff sends the leavers away, with what they own that has no place of its own.
// It returns the list for reuse.
func (d *directory) handOff(out *outgoing, leavers []leaver) (empty []leaver) {
	for i := 0; i < len(leavers); i++ {
		if i%len(d.batch) == 0 {
			d.prepareExports(leavers[i:])
		}
		e, to := leavers[i].entity, leavers[i].to
		if d.store.HasLinks() {
			d.children = d.store.AppendChildren(d.children[:0], e)
			for _, child := range d.children {
				if !d.hasPlace(child) {
					leavers = append(leavers, leaver{child, to})
				}
			}
		}
		d.left = append(d.left, e)
		mail := out.to(to)
		before := cap(mail.Handoffs)
		mail.Handoffs = d.store.Export(mail.Handoffs, e, to)
		if cap(mail.Handoffs) > before {
			out.need(cap(mail.Handoffs)) // for the next time that it grows
		}
		if birth := e.Shard(); birth != d.shard {
			d.handed.Put(uint64(e), int32(to))
			if birth != to {
				out.updateDirectory(e, to)
			}
		}
	}
	d.handoffs += uint64(len(leavers))
	if cap(leavers) > 1<<16 {
		return nil
	}
	return leavers[:0]
}

func (d *directory) hasPlace(e ecs.Entity) bool {
	room := (*signalqueue.Key)(d.store.Value(e, roomID)) // SAFETY: a Room is a key.
	if d.keyed {
		return room != nil
	}
	return d.store.Value(e, positionID) != nil || d.rooms && room != nil && *room != signalqueue.Key{}
}

func (d *directory) prepareExports(next []leaver) {
	n := min(len(next), len(d.batch))
	for i := range n {
		d.batch[i] = next[i].entity
	}
	d.store.PrepareExports(d.batch[:n])
}

// receive takes in the entities and directory updates of one mail.
func (d *directory) receive(m *throngv1.ShardMail) (err error) {
	for run := m.Handoffs; len(run) > 0; {
		if _, run, err = d.store.Import(run); err != nil {
			return err
		}
	}
	for run := m.News; len(run) > 0; run = run[updateSize:] {
		if e, shard := ecs.Entity(le.Uint64(run)), int(le.Uint16(run[8:])); shard != died {
			d.store.SetAway(e, shard)
		} else if d.store.Free(e) {
			d.keys.Release(uint64(e))
		}
	}
	return nil
}
