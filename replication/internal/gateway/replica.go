package gateway

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/throng-sim/throng/internal/engine"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// destroyedTicks is how long, at least, a death is remembered for subscribers whose frames are merged.
const destroyedTicks = 1024

// nobody owns a slot between one shard's letting go and another's taking hold.
const nobody = -1

// replica is the gateway's copy of the wanted entities. An entity keeps its slot through a
// handoff, which is why subscribers do not notice one.
type replica struct {
	catalog *feed.Catalog
	// stamp counts the times that the replica has changed.
	stamp   uint64
	slots   []slot
	free    []int32
	byID    map[uint64]int32
	handles [][]int32 // of each shard, to slots
	shapes  map[string]*shape
	orphans []int32

	destroyed map[uint64]uint64 // entity to tick
	pruned    uint64

	// What follows is for making frames, and prepare brings it up to date.
	prepared, rounded uint64 // stamps
	glances           []glance
	samples           []int64
	// index holds the entities with a position. Those that are not for everyone are flagged.
	index  interest.Index
	points []interest.Point
	// controlled and grouped list the entities without a position, by their Access.
	controlled map[uint64][]int32
	grouped    map[uint32][]int32
}

// traits is what decides who sees an entity.
type traits struct {
	entity   uint64 // zero in a free slot
	x, y     float64
	access   engine.Access
	template uint16
	placed   bool
}

type slot struct {
	traits
	shape         *shape
	data          []byte
	owner, handle int32
	// changed is the low half of the stamp of its last change, and is only compared for equality.
	changed uint32
	// fresh is set while its samples are out of date, and wild if a value cannot be rounded.
	fresh, wild bool
}

// glance is all that a frame needs of a slot whose values have merely moved on. Views read
// slots in no order, so it pays to keep this small enough to stay in the processor's cache.
type glance struct {
	entity  uint64
	changed uint32
	// look stands for shape and template. It is zero if what a subscriber sees depends on more.
	look uint32
	// The slot's samples start at samples, with room for so many.
	samples, room uint32
}

// shape is a set of elements, and where each lies in a slot's data.
type shape struct {
	id        int
	offsets   []int32 // by element; -1 if absent
	fragments []codec.Placed
	rounded   *codec.Shape
}

func newReplica(c *feed.Catalog, stamp uint64) replica {
	return replica{
		catalog: c, stamp: stamp, byID: map[uint64]int32{}, handles: make([][]int32, c.Shards),
		shapes: map[string]*shape{}, destroyed: map[uint64]uint64{},
		controlled: map[uint64][]int32{}, grouped: map[uint32][]int32{},
	}
}

func (r *replica) apply(shard int, records []byte, tick uint64) (err error) {
	var record feed.Record
	for len(records) > 0 {
		if records, err = r.catalog.Next(&record, records); err != nil {
			return err
		}
		if record.Op == feed.Describe {
			// Handles are dense, so one far past the last is damage, not a reason for a huge table.
			if int(record.Handle) > len(r.handles[shard]) {
				return feed.ErrMalformed
			}
			r.describe(shard, &record)
			continue
		}
		at, held := r.held(shard, record.Handle)
		if !held {
			continue // another shard has described it since
		}
		s := &r.slots[at]
		if record.Op != feed.Set {
			s.owner, r.orphans = nobody, append(r.orphans, at)
			if record.Op == feed.Destroy {
				r.destroyed[s.entity] = tick
			}
			continue
		}
		offset := s.shape.offsets[record.Element]
		if offset < 0 {
			return feed.ErrMalformed
		}
		copy(s.data[offset:], record.Data)
		s.changed, s.fresh = uint32(r.stamp), true
		if record.Element == feed.Position {
			s.locate()
		}
	}
	return nil
}

func (r *replica) held(shard int, handle int32) (int32, bool) {
	if handles := r.handles[shard]; int(handle) < len(handles) {
		at := handles[handle]
		return at, r.slots[at].owner == int32(shard) && r.slots[at].handle == handle
	}
	return 0, false
}

func (s *slot) locate() {
	s.x = math.Float64frombits(binary.LittleEndian.Uint64(s.data))
	s.y = math.Float64frombits(binary.LittleEndian.Uint64(s.data[8:]))
}

func (r *replica) describe(shard int, record *feed.Record) {
	at, known := r.byID[record.Entity]
	if !known {
		if n := len(r.free); n > 0 {
			at, r.free = r.free[n-1], r.free[:n-1]
		} else {
			at, r.slots = int32(len(r.slots)), append(r.slots, slot{})
		}
		r.byID[record.Entity] = at
	}
	if int(record.Handle) == len(r.handles[shard]) {
		r.handles[shard] = append(r.handles[shard], 0)
	}
	r.handles[shard][record.Handle] = at

	s, shape := &r.slots[at], r.shape(record.Elements)
	if !known || s.shape != shape || !bytes.Equal(s.data, record.Data) {
		s.shape, s.changed, s.fresh = shape, uint32(r.stamp), true
		s.data = append(s.data[:0], record.Data...)
	}
	s.owner, s.handle = int32(shard), record.Handle
	s.traits = traits{entity: record.Entity, access: record.Access, template: record.Template, placed: shape.offsets[feed.Position] == 0}
	if s.placed {
		s.locate()
	}
}

func (r *replica) shape(encoded []byte) *shape {
	if s := r.shapes[string(encoded)]; s != nil {
		return s
	}
	s := &shape{id: len(r.shapes), offsets: slices.Repeat([]int32{-1}, len(r.catalog.Sizes))}
	size := 0
	for _, element := range feed.ParseElements(encoded) {
		s.offsets[element] = int32(size)
		if fragment := r.catalog.Fragments[element]; fragment >= 0 {
			s.fragments = append(s.fragments, codec.Placed{Fragment: fragment, Offset: size})
		}
		size += r.catalog.Sizes[element]
	}
	s.rounded = codec.NewShape(r.catalog.Client, s.fragments, nil, false)
	r.shapes[string(encoded)] = s
	return s
}

// disown lets go of all of a shard's entities, before its feed describes them anew.
func (r *replica) disown(shard int) {
	for handle := range r.handles[shard] {
		if at, held := r.held(shard, int32(handle)); held {
			r.slots[at].owner, r.orphans = nobody, append(r.orphans, at)
		}
	}
	r.handles[shard] = r.handles[shard][:0]
}

// release frees the slots that no shard has taken over.
func (r *replica) release(tick uint64) {
	for _, at := range r.orphans {
		if s := &r.slots[at]; s.owner == nobody && s.entity != 0 {
			delete(r.byID, s.entity)
			s.traits, r.free = traits{}, append(r.free, at)
		}
	}
	r.orphans = r.orphans[:0]
	if tick-r.pruned >= destroyedTicks {
		maps.DeleteFunc(r.destroyed, func(_, died uint64) bool { return tick-died >= destroyedTicks })
		r.pruned = tick
	}
}

// find returns an entity that some shard holds, or nil.
func (r *replica) find(entity uint64) *slot {
	if at, ok := r.byID[entity]; ok && r.slots[at].owner != nobody {
		return &r.slots[at]
	}
	return nil
}

// traitsOf copies the traits of each event's entity. They are zero if it has none, or it is not here.
func (r *replica) traitsOf(events []*throngv1.FeedEvent) []traits {
	all := make([]traits, len(events))
	for i, e := range events {
		if s := r.find(e.GetEvent().GetEntity()); s != nil {
			all[i] = s.traits
		}
	}
	return all
}

// prepare does, once for all subscribers, what frames need: it indexes the entities and, if round is set, samples them.
func (r *replica) prepare(space *interest.Space, round bool) {
	if r.prepared == r.stamp && (r.rounded == r.stamp || !round) {
		return
	}
	if r.prepared, r.points = r.stamp, r.points[:0]; round {
		r.rounded = r.stamp
	}
	r.glances = append(r.glances, make([]glance, len(r.slots)-len(r.glances))...)
	reuse(r.controlled)
	reuse(r.grouped)
	for i := range r.slots {
		s, g, at := &r.slots[i], &r.glances[i], int32(i)
		if g.entity, g.changed, g.look = s.entity, s.changed, 0; s.entity == 0 {
			continue
		}
		if s.fresh && round {
			r.sample(s, g)
		}
		if !s.wild && s.access == (engine.Access{}) && s.shape.id < math.MaxUint16 {
			g.look = uint32(s.shape.id+1)<<16 | uint32(s.template)
		}
		if s.placed {
			r.points = append(r.points, interest.Point{X: s.x, Y: s.y, Label: interest.Label{ID: at, Flagged: s.access.Audience != engine.Everyone}})
			continue
		}
		if controller := s.access.Controller; controller != 0 {
			r.controlled[controller] = append(r.controlled[controller], at)
		}
		if group := s.access.Group; group != 0 {
			r.grouped[group] = append(r.grouped[group], at)
		}
	}
	r.index.Build(r.points, space)
}

func (r *replica) sample(s *slot, g *glance) {
	if n := s.shape.rounded.Samples(); n > int(g.room) {
		g.samples, g.room = uint32(len(r.samples)), uint32(n)
		r.samples = append(r.samples, make([]int64, n)...)
	}
	s.fresh, s.wild = false, !s.shape.rounded.Sample(r.samples[g.samples:], s.data)
}

// reuse empties each list, and drops those that were empty already.
func reuse[K comparable](lists map[K][]int32) {
	for key, list := range lists {
		if len(list) == 0 {
			delete(lists, key)
		} else {
			lists[key] = list[:0]
		}
	}
}
