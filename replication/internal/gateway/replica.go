package gateway

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/feed"
)

// destroyedTicks is how long, at least, a death is remembered for subscribers whose frames are merged.
const destroyedTicks = 1024

// replica is the gateway's copy of the wanted entities. An entity keeps its slot through a
// handoff, which is why subscribers do not notice one.
type replica struct {
	slots
	catalog *feed.Catalog
	// stamp counts the times that the replica has changed.
	stamp   uint64
	handles [][]int32 // of each shard, to slots
	orphans []int32

	shapes map[string]*shape
	// maxSamples is the most that any of them needs.
	maxSamples int
	// forms starts with that of a free slot.
	forms   []form
	formIDs map[form]uint32

	destroyed map[uint64]uint64 // entity to tick
	pruned    uint64

	finder
	scratch []byte
}

// shape is a set of elements, and where each lies in a slot's values.
type shape struct {
	id, size  int
	placed    bool
	offsets   []int32 // by element; -1 if absent
	fragments []codec.Placed
	rounded   *codec.Shape
}

// form is what many slots have in common.
type form struct {
	shape    *shape
	template uint16
	// guarded is set if the entity has an Access, which then follows its values.
	guarded bool
}

func (f *form) size() int {
	if f.guarded {
		return f.shape.size + feed.AccessSize
	}
	return f.shape.size
}

// traits is what decides who sees an entity.
type traits struct {
	entity   uint64 // zero for none
	x, y     float64
	room     contract.Room
	access   contract.Access
	template uint16
	placed   bool
}

func newReplica(c *feed.Catalog, shards int, stamp uint64) replica {
	r := replica{
		catalog: c, stamp: stamp, handles: make([][]int32, shards),
		shapes: map[string]*shape{}, formIDs: map[form]uint32{}, destroyed: map[uint64]uint64{},
	}
	r.forms = []form{{shape: r.shape(feed.AppendElements(nil, nil))}}
	return r
}

func (r *replica) bytes() int {
	size := r.slots.bytes() + r.finder.bytes() + 4*cap(r.orphans) + 32*len(r.destroyed)
	for _, handles := range r.handles {
		size += 4 * cap(handles)
	}
	return size
}

func (r *replica) formOf(at int32) *form { return &r.forms[r.headers[at].form] }

// data starts with a slot's values.
func (r *replica) data(at int32) []byte { return r.values[r.links[at].values:] }

func (r *replica) traits(at int32) traits {
	f, data := r.formOf(at), r.data(at)
	t := traits{entity: r.headers[at].entity, template: f.template, placed: f.shape.placed}
	if t.placed {
		t.x, t.y = placeIn(data)
	}
	if room := r.catalog.Room; room >= 0 && f.shape.offsets[room] >= 0 {
		key := data[f.shape.offsets[room]:]
		t.room = contract.Room{binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[8:])}
	}
	t.access = r.access(at)
	return t
}

// placeIn reads the values of a slot whose shape is placed.
func placeIn(data []byte) (x, y float64) {
	return math.Float64frombits(binary.LittleEndian.Uint64(data)), math.Float64frombits(binary.LittleEndian.Uint64(data[8:]))
}

func (r *replica) access(at int32) contract.Access {
	if f := r.formOf(at); f.guarded {
		return feed.ParseAccess(r.data(at)[f.shape.size:])
	}
	return contract.Access{}
}

// find returns the traits of an entity that some shard holds, and that shard. They are zero if none does.
func (r *replica) find(entity uint64) (t traits, shard int) {
	if at, ok := r.slotOf(entity); ok && r.owners[at] != nobody {
		return r.traits(at), int(r.owners[at])
	}
	return traits{}, nobody
}

// traitsOf returns the traits of each event's entity.
func (r *replica) traitsOf(events []*throngv1.FeedEvent) []traits {
	all := make([]traits, len(events))
	for i, e := range events {
		all[i], _ = r.find(e.GetEvent().GetEntity())
	}
	return all
}

func (r *replica) apply(shard int, records []byte, tick uint64) (err error) {
	var record feed.Record
	for len(records) > 0 {
		if records, err = r.catalog.Next(&record, records); err != nil {
			return err
		}
		handles := r.handles[shard]
		if record.Op == feed.Describe {
			// Handles are dense, so one far past the last is damage, not a reason for a huge table.
			if int(record.Handle) > len(handles) {
				return feed.ErrMalformed
			}
			r.describe(shard, &record)
			continue
		}
		if int(record.Handle) >= len(handles) {
			continue
		}
		at := handles[record.Handle]
		if record.Op != feed.Set {
			handles[record.Handle] = noSlot
		}
		if at == noSlot || int(r.owners[at]) != shard {
			continue // another shard has described it since
		}
		if record.Op != feed.Set {
			r.owners[at], r.orphans = nobody, append(r.orphans, at)
			if record.Op == feed.Destroy {
				r.destroyed[r.headers[at].entity] = tick
			}
			continue
		}
		offset := r.formOf(at).shape.offsets[record.Element]
		if offset < 0 {
			return feed.ErrMalformed
		}
		copy(r.data(at)[offset:], record.Data)
		r.headers[at].changed = uint32(r.stamp)
	}
	return nil
}

func (r *replica) describe(shard int, record *feed.Record) {
	at, known := r.slotOf(record.Entity)
	if !known {
		at = r.add(record.Entity)
	}
	if n := len(r.handles[shard]); int(record.Handle) == n {
		r.handles[shard] = codec.Grow(r.handles[shard], 1)[:n+1]
	}
	r.handles[shard][record.Handle], r.owners[at] = at, int16(shard)

	old, now := *r.formOf(at), form{r.shape(record.Elements), record.Template, record.Access != contract.Access{}}
	values := record.Data
	if now.guarded {
		r.scratch = feed.AppendAccess(append(r.scratch[:0], values...), record.Access)
		values = r.scratch
	}
	if known && old == now && bytes.Equal(r.data(at)[:len(values)], values) {
		return
	}
	id := r.formIDs[now]
	if id == 0 {
		id = uint32(len(r.forms))
		r.forms, r.formIDs[now] = append(r.forms, now), id
	}
	r.resize(at, old.size(), now.size())
	copy(r.data(at), values)
	r.headers[at].form, r.headers[at].changed = id, uint32(r.stamp)
}

func (r *replica) shape(encoded []byte) *shape {
	if s := r.shapes[string(encoded)]; s != nil {
		return s
	}
	s := &shape{id: len(r.shapes), offsets: slices.Repeat([]int32{-1}, len(r.catalog.Sizes))}
	for _, element := range feed.ParseElements(encoded) {
		s.offsets[element] = int32(s.size)
		if fragment := r.catalog.Fragments[element]; fragment >= 0 {
			s.fragments = append(s.fragments, codec.Placed{Fragment: fragment, Offset: s.size})
		}
		s.size += r.catalog.Sizes[element]
	}
	s.placed = s.offsets[feed.Position] == 0
	s.rounded = codec.NewShape(r.catalog.Client, s.fragments, nil, false)
	r.shapes[string(encoded)], r.maxSamples = s, max(r.maxSamples, s.rounded.Samples())
	return s
}

// newIn counts the entities that some updates would add, and the bytes of their values.
func (r *replica) newIn(updates []update) (count, values int) {
	var record feed.Record
	for _, u := range updates {
		for _, part := range u.parts {
			for records, err := part.GetRecords(), error(nil); len(records) > 0 && err == nil; {
				records, err = r.catalog.Next(&record, records)
				if record.Op != feed.Describe {
					continue
				}
				if _, known := r.slotOf(record.Entity); !known {
					count, values = count+1, values+len(record.Data)
				}
			}
		}
	}
	return count, values
}

// disown lets go of all of a shard's entities, before its feed describes them anew.
func (r *replica) disown(shard int) {
	for _, at := range r.handles[shard] {
		if at != noSlot && int(r.owners[at]) == shard {
			r.owners[at], r.orphans = nobody, append(r.orphans, at)
		}
	}
	r.handles[shard] = r.handles[shard][:0]
}

// release frees the slots that no shard has taken over.
func (r *replica) release(tick uint64) {
	for _, at := range r.orphans {
		if r.owners[at] == nobody && r.headers[at].entity != 0 {
			r.remove(at, r.formOf(at).size())
		}
	}
	r.orphans = emptied(r.orphans)
	if tick-r.pruned >= destroyedTicks {
		maps.DeleteFunc(r.destroyed, func(_, died uint64) bool { return tick-died >= destroyedTicks })
		r.pruned = tick
	}
}

// wasteful reports whether most of a large replica is free, as after a wide subscriber has left.
func (r *replica) wasteful() bool { return len(r.headers) > 4*r.count+1<<12 }

// compact moves the entities into as few slots as they need.
func (r *replica) compact() {
	old := r.slots
	r.slots, r.finder = slots{}, finder{}
	for _, handles := range r.handles {
		for handle, from := range handles {
			handles[handle] = noSlot
			if from == noSlot || old.headers[from].entity == 0 {
				continue
			}
			at, known := r.slotOf(old.headers[from].entity)
			if !known {
				at = r.add(old.headers[from].entity)
				r.headers[at], r.owners[at] = old.headers[from], old.owners[from]
				size := r.formOf(at).size()
				r.resize(at, 0, size)
				copy(r.data(at), old.values[old.links[from].values:][:size])
			}
			handles[handle] = at
		}
	}
}

// emptied returns scratch space for the next use, unless it has grown large.
func emptied[T any](scratch []T) []T {
	if cap(scratch) > 1<<16 {
		return nil
	}
	return scratch[:0]
}
