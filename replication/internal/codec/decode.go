package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Entity is a client's copy of an entity.
type Entity struct {
	// The first fields are all that an entity touches when it merely moves on.
	track Track
	// Owner is free for the decoder's user.
	Owner any
	// glided is set if the last update was of a smooth shape, and unstored until data has caught up with the track.
	glided, unstored bool

	// Destroyed is set on an entity that left because it no longer exists.
	Destroyed bool
	ID        uint64
	// Template counts from 1 in the schema's templates; 0 is none.
	Template         int
	changed, removed []int
	data             []byte
	frame            uint64 // the last one that defined it
}

// Changed lists the fragments that the last frame to name the entity changed or added.
func (e *Entity) Changed() []int {
	if e.glided {
		return e.track.shape.withLanes
	}
	return e.changed
}

// Removed lists the fragments that the last frame to name the entity took away.
func (e *Entity) Removed() []int {
	if e.glided {
		return nil
	}
	return e.removed
}

func (e *Entity) store() {
	if e.unstored {
		for i, state := range e.track.lanes() {
			e.track.shape.lanes[i].store(e.data, state.value)
		}
		e.unstored = false
	}
}

// Value returns the packed form of a fragment, which later frames overwrite.
func (e *Entity) Value(fragment int) ([]byte, bool) {
	if e.track.shape == nil {
		return nil, false
	}
	e.store()
	for i := range e.track.shape.parts {
		if p := &e.track.shape.parts[i]; p.Fragment == fragment {
			return e.data[p.Offset : p.Offset+p.size], true
		}
	}
	return nil, false
}

// Fragments returns the fragments that the entity has.
func (e *Entity) Fragments() []int {
	fragments := make([]int, len(e.track.shape.parts))
	for i, p := range e.track.shape.parts {
		fragments[i] = p.Fragment
	}
	return fragments
}

// Changes is what one frame did. If it starts another history, an ID may be in both Left and Entered.
type Changes struct {
	Entered, Updated, Left []*Entity
}

// Decoder keeps a copy of a subscriber's view.
type Decoder struct {
	schema  *Schema
	list    []*Entity
	byID    map[uint64]*Entity
	shapes  map[string]*Shape
	frames  uint64
	tick    uint64
	history uint64
	changes Changes
	r       bitReader
	key     []byte
	placed  []Placed
	err     error
	warmth  uint64 // keeps the compiler from dropping warm's reads
}

var errMalformed = errors.New("malformed frame")

// NewDecoder returns a decoder that waits for a full frame.
func NewDecoder(s *Schema) *Decoder {
	return &Decoder{schema: s, byID: map[uint64]*Entity{}, shapes: map[string]*Shape{}}
}

// Entities returns the view. The slice is valid until the next frame.
func (d *Decoder) Entities() []*Entity { return d.list }

// Entity returns an entity in view, or nil.
func (d *Decoder) Entity(id uint64) *Entity { return d.byID[id] }

// Apply decodes a frame's entities. A full frame is compared with the view so far, so the
// changes say only what is different. They are valid until the next frame. After an error
// the decoder is of no more use.
func (d *Decoder) Apply(f *throngv1.CompactFrame) (*Changes, error) {
	if d.err == nil {
		if err := d.apply(f); err != nil {
			d.err = fmt.Errorf("frame of tick %d: %w", f.GetTick(), err)
			d.list, d.byID = nil, nil
		}
	}
	return &d.changes, d.err
}

func (d *Decoder) apply(f *throngv1.CompactFrame) error {
	if d.frames == 0 && !f.GetFull() {
		return errors.New("the first frame is not full")
	}
	newHistory := f.GetFull() && f.GetHistory() != d.history
	if f.GetTick() < d.tick && !newHistory {
		return fmt.Errorf("it comes after tick %d", d.tick)
	}
	d.frames++
	d.tick = f.GetTick()
	d.changes = Changes{d.changes.Entered[:0], d.changes.Updated[:0], d.changes.Left[:0]}
	d.r = bitReader{in: f.GetEntities()}

	var before []*Entity
	if f.GetFull() {
		before, d.list, d.history = d.list, nil, f.GetHistory()
		if newHistory {
			clear(d.byID)
		}
	}
	if err := d.operations(f.GetFull()); err != nil {
		return err
	}
	for _, e := range before {
		if e.frame != d.frames {
			d.leave(e, false)
		}
	}
	return nil
}

func (d *Decoder) operations(full bool) error {
	known, next, left := len(d.list), 0, false
	if len(d.r.in)*8 > known {
		d.warm()
	}
	for !d.r.done() {
		code := d.r.unsigned()
		var op uint64
		if code&1 == 1 {
			op = d.r.unsigned()
		}
		if d.r.failed || op > opEnter {
			return errMalformed
		}
		if op == opEnter {
			if err := d.enter(full); err != nil {
				return err
			}
			continue
		}
		if code>>1 >= uint64(known-next) {
			return errors.New("it names an entity that the client does not have")
		}
		next += int(code>>1) + 1
		e := d.list[next-1]
		var err error
		switch op {
		case opWake:
			err = d.update(e, code&1 == 1)
		case opRewrite:
			err = d.redefine(e)
		default:
			d.leave(e, op == opDestroy)
			d.list[next-1], left = nil, true
		}
		if err != nil {
			return err
		}
	}
	if d.r.failed {
		return errMalformed
	}
	if left {
		d.list = slices.DeleteFunc(d.list, func(e *Entity) bool { return e == nil })
	}
	return nil
}

// warm reads each entity in a loop so tight that the processor fetches many at once. Decoding would wait for them one by one.
func (d *Decoder) warm() {
	var sum uint64
	for _, e := range d.list {
		sum += e.track.tick + uint64(e.track.few[2].value) + e.ID
	}
	d.warmth = sum
}

func (d *Decoder) leave(e *Entity, destroyed bool) {
	if d.byID[e.ID] == e {
		delete(d.byID, e.ID)
	}
	e.Destroyed = destroyed
	d.changes.Left = append(d.changes.Left, e)
}

func (d *Decoder) enter(full bool) error {
	id := d.r.read(32)<<32 | d.r.read(32)
	e := d.byID[id]
	if e != nil {
		if !full || e.frame == d.frames {
			return fmt.Errorf("entity %d enters twice", id)
		}
		d.list = append(d.list, e)
		return d.redefine(e)
	}
	e = &Entity{ID: id}
	d.byID[id] = e
	d.list = append(d.list, e)
	d.changes.Entered = append(d.changes.Entered, e)
	return d.define(e)
}

func (d *Decoder) redefine(e *Entity) error {
	template := e.Template
	err := d.define(e)
	if len(e.changed)+len(e.removed) > 0 || template != e.Template {
		d.changes.Updated = append(d.changes.Updated, e)
	}
	return err
}

func (d *Decoder) define(e *Entity) error {
	e.store()
	e.glided = false
	old := Entity{track: Track{shape: e.track.shape}, data: e.data}
	exact, template := d.r.flag(), d.r.unsigned()
	shape, size := d.shape(exact)
	if shape == nil || template > uint64(len(d.schema.Templates)) {
		return errMalformed
	}
	e.Template, e.frame, e.data = int(template), d.frames, make([]byte, size)
	e.track.reset(shape, d.tick)
	states := e.track.lanes()
	for i := range shape.lanes {
		if l := &shape.lanes[i]; l.kind < inline {
			states[i].value = d.r.signed()
			l.store(e.data, states[i].value)
		} else {
			d.raw(l, e.data)
		}
	}
	e.changed, e.removed = e.changed[:0], e.removed[:0]
	for i := range shape.parts {
		p := &shape.parts[i]
		if err := d.check(e, p); err != nil {
			return err
		}
		if was, ok := old.Value(p.Fragment); !ok || !bytes.Equal(was, e.data[p.Offset:p.Offset+p.size]) {
			e.changed = append(e.changed, p.Fragment)
		}
	}
	if old.track.shape != nil {
		for _, p := range old.track.shape.parts {
			if _, ok := e.Value(p.Fragment); !ok {
				e.removed = append(e.removed, p.Fragment)
			}
		}
	}
	return nil
}

// shape reads a list of fragments. It returns nil if the list is not valid.
func (d *Decoder) shape(exact bool) (shape *Shape, size int) {
	d.key, d.placed = append(d.key[:0], 0), d.placed[:0]
	if exact {
		d.key[0] = 1
	}
	next := uint64(0)
	for count := d.r.unsigned(); count > 0; count-- {
		next += d.r.unsigned()
		if d.r.failed || next >= uint64(len(d.schema.Fragments)) {
			return nil, 0
		}
		d.key = binary.AppendUvarint(d.key, next)
		d.placed = append(d.placed, Placed{int(next), size})
		size += d.schema.Fragments[next].Type.PackedSize
		next++
	}
	shape = d.shapes[string(d.key)]
	if shape == nil {
		shape = NewShape(d.schema, d.placed, nil, exact)
		d.shapes[string(d.key)] = shape
	}
	return shape, size
}

func (d *Decoder) update(e *Entity, wake bool) error {
	t := &e.track
	span := t.spanTo(d.tick)
	if t.shape.smooth {
		d.glide(e, span, wake)
	} else if err := d.parts(e, span, wake); err != nil {
		return err
	}
	t.tick, t.span = d.tick, span
	d.changes.Updated = append(d.changes.Updated, e)
	return nil
}

// glide updates a smooth shape, and leaves its floats to be worked out when they are read.
func (d *Decoder) glide(e *Entity, span int64, wake bool) {
	states := e.track.lanes()
	for i := range states {
		if state := &states[i]; state.live || wake {
			state.move(d.r.signed() + state.expected(span, e.track.span))
		}
	}
	e.glided, e.unstored = true, true
}

func (d *Decoder) parts(e *Entity, span int64, wake bool) error {
	t := &e.track
	e.changed, e.removed = e.changed[:0], e.removed[:0]
	for i := range t.shape.parts {
		p := &t.shape.parts[i]
		if p.first == p.end || !t.shape.lone && !d.r.flag() {
			continue
		}
		e.changed = append(e.changed, p.Fragment)
		if onlyFloats := d.lanes(e, p, span, wake); !onlyFloats {
			if err := d.check(e, p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Decoder) lanes(e *Entity, p *part, span int64, wake bool) (onlyFloats bool) {
	onlyFloats = true
	states := e.track.lanes()
	for i := p.first; i < p.end; i++ {
		l, state := &e.track.shape.lanes[i], &states[i]
		if !state.live && !wake {
			continue
		}
		onlyFloats = onlyFloats && l.kind == stepped
		if l.kind >= inline {
			if d.r.flag() {
				d.raw(l, e.data)
				state.live = true
			}
			continue
		}
		change := d.r.signed()
		if l.kind == stepped {
			change += state.expected(span, e.track.span)
		}
		state.move(change)
		l.store(e.data, state.value)
	}
	return onlyFloats
}

func (d *Decoder) check(e *Entity, p *part) error {
	f := &d.schema.Fragments[p.Fragment]
	if err := f.Type.CheckBounds(e.data[p.Offset : p.Offset+p.size]); err != nil {
		return fmt.Errorf("fragment %q: %w", f.Name, err)
	}
	return nil
}

func (d *Decoder) raw(l *lane, data []byte) {
	p := data[l.offset : l.offset+l.size]
	if l.kind == run {
		n := d.r.unsigned()
		if n > uint64(len(p)) {
			d.r.failed = true
			return
		}
		clear(p[n:])
		p = p[:n]
	}
	d.r.bytes(p)
}

func (l *lane) store(data []byte, v int64) {
	p := data[l.offset : l.offset+l.size]
	if l.kind == stepped {
		storeFloat(p, float64(v)*l.step)
	} else {
		storeUint(p, uint64(v))
	}
}
