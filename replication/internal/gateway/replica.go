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

	// What follows is for making frames. Headers and points go by slot, and prepare brings the rest up to date.
	headers []header
	samples []int64
	// A point is flagged if its entity is not for everyone, and at NaN if it has no position.
	points  []interest.Point
	index   interest.Index
	indexed uint64 // the stamp
	// unplacedChanged is set when the lists below are out of date.
	unplacedChanged bool
	// controlled and grouped list the entities without a position, by their Access.
	controlled map[uint64][]int32
	grouped    map[uint32][]int32
}

// traits is what decides who sees an entity.
type traits struct {
	entity   uint64 // zero in a free slot
	x, y     float64
	access   contract.Access
	template uint16
	placed   bool
}

type slot struct {
	traits
	shape         *shape
	data          []byte
	owner, handle int32
	// unroundable is set if a value cannot be rounded.
	unroundable bool
}

// header is all that a frame needs of a slot whose values have merely moved on. Views read
// slots in no order, so it pays to keep this small enough to stay in the processor's cache.
type header struct {
	entity uint64
	// changed is the low half of the stamp of its last change, and is only compared for equality.
	changed uint32
	// form stands for shape and template. It is zero if what a subscriber sees depends on more.
	form uint32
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
	// An entity's records come together, so it is digested once, while it is still in the cache.
	last := int32(nobody)
	defer func() { r.digest(last) }()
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
		if at != last {
			r.digest(last)
			last = at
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

// digest works out, once for all subscribers, what follows from a change of a slot.
func (r *replica) digest(at int32) {
	if at == nobody {
		return
	}
	s, g, p := &r.slots[at], &r.headers[at], &r.points[at]
	if n := s.shape.rounded.Samples(); n > int(g.room) {
		g.samples, g.room = uint32(len(r.samples)), uint32(n)
		r.samples = append(r.samples, make([]int64, n)...)
	}
	s.unroundable = !s.shape.rounded.Sample(r.samples[g.samples:], s.data)
	g.entity, g.changed, g.form = s.entity, uint32(r.stamp), 0
	if !s.unroundable && s.access == (contract.Access{}) && s.shape.id < math.MaxUint16 {
		g.form = uint32(s.shape.id+1)<<16 | uint32(s.template)
	}
	s.x = math.NaN()
	if s.placed {
		s.x = math.Float64frombits(binary.LittleEndian.Uint64(s.data))
		s.y = math.Float64frombits(binary.LittleEndian.Uint64(s.data[8:]))
	}
	p.X, p.Y, p.ID, p.Flagged = s.x, s.y, at, s.access.Audience != contract.Everyone
}

// rounded returns what an update of a track needs of a slot.
func (r *replica) rounded(at int32, t *codec.Track) codec.Values {
	values := codec.Values{Samples: r.samples[r.headers[at].samples:]}
	if !t.Shape().Numeric() {
		values.Data = r.slots[at].data
	}
	return values
}

func (r *replica) describe(shard int, record *feed.Record) {
	at, known := r.byID[record.Entity]
	if !known {
		if n := len(r.free); n > 0 {
			at, r.free = r.free[n-1], r.free[:n-1]
		} else {
			at, r.slots = int32(len(r.slots)), append(r.slots, slot{})
			r.headers, r.points = append(r.headers, header{}), append(r.points, interest.Point{})
		}
		r.byID[record.Entity] = at
	}
	if int(record.Handle) == len(r.handles[shard]) {
		r.handles[shard] = append(r.handles[shard], 0)
	}
	r.handles[shard][record.Handle] = at

	s, shape := &r.slots[at], r.shape(record.Elements)
	s.owner, s.handle = int32(shard), record.Handle
	if known && s.shape == shape && s.access == record.Access && s.template == record.Template && bytes.Equal(s.data, record.Data) {
		return
	}
	placed := shape.offsets[feed.Position] == 0
	r.unplacedChanged = r.unplacedChanged || !placed || known && !s.placed
	s.shape, s.data = shape, append(s.data[:0], record.Data...)
	s.traits = traits{entity: record.Entity, access: record.Access, template: record.Template, placed: placed}
	r.digest(at)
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
			r.unplacedChanged = r.unplacedChanged || !s.placed
			s.traits, r.free = traits{}, append(r.free, at)
			r.headers[at].entity, r.points[at].X = 0, math.NaN()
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

// prepare makes the entities ready to be searched.
func (r *replica) prepare(space *interest.Space) {
	if r.indexed != r.stamp {
		r.indexed = r.stamp
		r.index.Build(r.points, space)
	}
	if !r.unplacedChanged {
		return
	}
	r.unplacedChanged = false
	reuse(r.controlled)
	reuse(r.grouped)
	for at := range r.slots {
		s := &r.slots[at]
		if controller := s.access.Controller; controller != 0 && !s.placed {
			r.controlled[controller] = append(r.controlled[controller], int32(at))
		}
		if group := s.access.Group; group != 0 && !s.placed {
			r.grouped[group] = append(r.grouped[group], int32(at))
		}
	}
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
