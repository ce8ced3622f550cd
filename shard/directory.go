package shard

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/base/prefetch"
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
	// left lists all that were handed off in this exchange, and leftFor where they went.
	left    []ecs.Entity
	leftFor []int32
	// early counts those of them that left in a round before this tick.
	early int
	// handed gives the new shard of each immigrant that was handed off in this exchange, up to a place in left.
	// Only signals ask, so it is filled when they do.
	handed        flatmap.Map[int32]
	handedThrough int
	// handoffs is a figure for operators, and no part of the state.
	handoffs uint64

	children []ecs.Entity // scratch
}

// whereTo returns the shard of a native that is away, or of an immigrant that was just handed off.
func (d *directory) whereTo(e ecs.Entity) (int, bool) {
	if e.Shard() == d.shard {
		return d.store.Away(e)
	}
	for ; d.handedThrough < len(d.left); d.handedThrough++ {
		if gone := d.left[d.handedThrough]; gone.Shard() != d.shard {
			d.handed.Put(uint64(gone), d.leftFor[d.handedThrough])
		}
	}
	if to := d.handed.Find(uint64(e)); to != nil {
		return int(*to), true
	}
	return 0, false
}

// beginExchange forgets the last exchange's handoffs, and reports this tick's deaths to their birth shards.
func (d *directory) beginExchange(out *outgoing, destroyed []ecs.Entity) {
	d.handed.Clear()
	if d.early == 0 && cap(d.left) > max(1<<16, 8*len(d.left)) {
		d.left, d.leftFor = nil, nil
	}
	d.left, d.leftFor, d.handedThrough, d.early = d.left[:d.early], d.leftFor[:d.early], d.early, 0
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
	for i := 0; i < len(leavers) && d.store.HasLinks(); i++ {
		d.children = d.store.AppendChildren(d.children[:0], leavers[i].Entity)
		for _, child := range d.children {
			if !d.hasPlace(child) {
				leavers = append(leavers, leaver{Entity: child, To: leavers[i].To})
			}
		}
	}
	if len(leavers) > 0 {
		if out.export == nil {
			out.export = out.handoffs
		}
		d.store.Export(leavers, out.export)
	}
	for _, l := range leavers {
		d.left, d.leftFor = append(d.left, l.Entity), append(d.leftFor, int32(l.To))
		if birth := l.Entity.Shard(); birth != d.shard && birth != l.To {
			out.updateDirectory(l.Entity, l.To)
		}
	}
	d.handoffs += uint64(len(leavers))
	if cap(leavers) > max(1<<16, 8*len(leavers)) {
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

// receive takes in the entities and directory updates of one mail.
func (d *directory) receive(m *throngv1.ShardMail) error {
	const ahead = 16 * updateSize
	prefetch.All(m.News)
	if len(m.Handoffs) > 0 {
		prefetch.All(m.Handoffs[:min(len(m.Handoffs), 2048)])
		if err := d.store.Import(m.Handoffs); err != nil {
			return err
		}
	}
	for run := m.News; len(run) > 0; run = run[updateSize:] {
		if len(run) > ahead {
			d.store.PrefetchSlot(ecs.Entity(le.Uint64(run[ahead:])))
		}
		if e, shard := ecs.Entity(le.Uint64(run)), int(le.Uint16(run[8:])); shard != died {
			d.store.SetAway(e, shard)
		} else if d.store.Free(e) {
			d.keys.Release(uint64(e))
		}
	}
	return nil
}
