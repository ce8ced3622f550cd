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

	indexed uint64 // the stamp of what follows
	index   interest.Index
	points  []interest.Point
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
	changed, sampled uint64 // stamps
	shape            *shape
	values           codec.Values
	owner, handle    int32
	// wild is set if a value cannot be rounded.
	wild bool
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
		copy(s.values.Data[offset:], record.Data)
		s.changed = r.stamp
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
	s.x = math.Float64frombits(binary.LittleEndian.Uint64(s.values.Data))
	s.y = math.Float64frombits(binary.LittleEndian.Uint64(s.values.Data[8:]))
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
	if missing := int(record.Handle) + 1 - len(r.handles[shard]); missing > 0 {
		r.handles[shard] = append(r.handles[shard], make([]int32, missing)...)
	}
	r.handles[shard][record.Handle] = at

	s, shape := &r.slots[at], r.shape(record.Elements)
	if !known || s.shape != shape || !bytes.Equal(s.values.Data, record.Data) {
		s.shape, s.changed = shape, r.stamp
		s.values.Data = append(s.values.Data[:0], record.Data...)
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

// sample rounds an entity's values, once for all subscribers.
func (s *slot) sample() {
	n := s.shape.rounded.Samples()
	s.values.Samples = slices.Grow(s.values.Samples[:0], n)[:n]
	s.wild = !s.shape.rounded.Sample(s.values.Samples, s.values.Data)
	s.sampled = s.changed
}

func (r *replica) buildIndex(space *interest.Space) {
	if r.indexed == r.stamp {
		return
	}
	r.indexed, r.points = r.stamp, r.points[:0]
	reuse(r.controlled)
	reuse(r.grouped)
	for i := range r.slots {
		s, at := &r.slots[i], int32(i)
		if s.placed {
			r.points = append(r.points, interest.Point{X: s.x, Y: s.y, ID: at})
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
