package codec

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"
)

const (
	// maxSteps bounds a stepped lane. An entity with a value beyond it, or NaN, is sent exact.
	maxSteps = 1 << 40
	// maxSpeed bounds the change that a lane remembers. A larger one is a jump, and predicts nothing.
	maxSpeed = 1 << 30
	// maxSpan bounds the ticks between two updates, as prediction counts them.
	maxSpan = 1024
	// maxInline is the size up to which a run of bytes is sent without a length.
	maxInline = 8
)

// The operations of the bit stream, apart from the plain update.
const (
	opWake = iota
	opLeave
	opDestroy
	opRewrite
	opEnter
)

type laneKind uint8

const (
	stepped laneKind = iota
	signed
	unsigned
	inline
	run
)

// Placed is a fragment, and where its packed form starts in an entity's data.
type Placed struct{ Fragment, Offset int }

// Shape is a set of fragments, laid out for encoding or decoding. It never changes.
type Shape struct {
	exact bool
	parts []part
	lanes []lane
	// withLanes lists the fragments that have any. If it is a lone one, an update need not say which changed.
	withLanes []int
	lone      bool
	// smooth is set if all lanes are stepped and in one part.
	smooth bool
}

type part struct {
	Placed
	size       int
	first, end int // of its lanes
	plainBits  int
}

type lane struct {
	kind   laneKind
	sample int32 // index among the entity's samples
	offset int32 // in the entity's data
	size   int32
	step   float64
	scale  float64 // steps in a unit
}

// NewShape returns the shape of the fragments for which keep, if not nil, is true. They must
// be in rising order. All shapes made from one list share the layout of their samples.
func NewShape(s *Schema, fragments []Placed, keep func(fragment int) bool, exact bool) *Shape {
	shape := &Shape{exact: exact}
	samples := 0
	for _, placed := range fragments {
		f := &s.Fragments[placed.Fragment]
		base := samples
		samples += len(f.Lanes)
		if keep != nil && !keep(placed.Fragment) {
			continue
		}
		first := len(shape.lanes)
		for i, l := range f.Lanes {
			shape.lanes = append(shape.lanes, lane{
				kind: kindOf(l, exact), sample: int32(base + i),
				offset: int32(placed.Offset + l.Offset), size: int32(l.Size), step: l.Step, scale: 1 / l.Step,
			})
		}
		shape.parts = append(shape.parts, part{placed, f.Type.PackedSize, first, len(shape.lanes), 8 * PlainSize(f)})
		if len(f.Lanes) > 0 {
			shape.withLanes = append(shape.withLanes, placed.Fragment)
		}
	}
	shape.lone = len(shape.withLanes) == 1
	shape.smooth = shape.lone && !slices.ContainsFunc(shape.lanes, func(l lane) bool { return l.kind != stepped })
	return shape
}

func kindOf(l Lane, exact bool) laneKind {
	switch {
	case l.Kind == Stepped && !exact:
		return stepped
	case l.Kind == Signed:
		return signed
	case l.Kind == Unsigned:
		return unsigned
	case l.Size <= maxInline:
		return inline
	}
	return run
}

// Samples returns how many samples an entity needs, if this shape has all of its fragments.
func (s *Shape) Samples() int { return len(s.lanes) }

// Same reports whether a client would hold both shapes alike.
func (s *Shape) Same(other *Shape) bool {
	if s.exact != other.exact || len(s.parts) != len(other.parts) {
		return false
	}
	for i := range s.parts {
		if s.parts[i].Fragment != other.parts[i].Fragment {
			return false
		}
	}
	return true
}

var runSeed = maphash.MakeSeed()

// Sample reduces each lane of an entity to one number that changes when the client should
// hear of it. It returns false if a value cannot be
// rounded; the entity then needs an exact shape.
func (s *Shape) Sample(samples []int64, data []byte) bool {
	ok, lanes := true, s.lanes
	for i := range lanes {
		l := &lanes[i]
		p := data[l.offset : l.offset+l.size]
		if l.kind == stepped {
			// Adding this constant rounds to a whole number, which the low bits then hold.
			const rounder = 3 << 51
			steps := float64(Float(p) * l.scale)
			if !(steps < maxSteps && steps > -maxSteps) {
				ok = false
			}
			samples[l.sample] = int64(math.Float64bits(steps+rounder) - math.Float64bits(rounder))
			continue
		}
		var v int64
		switch l.kind {
		case signed:
			shift := 64 - 8*len(p)
			v = int64(loadUint(p)) << shift >> shift
		case unsigned, inline:
			v = int64(loadUint(p))
		case run:
			v = int64(maphash.Bytes(runSeed, p))
		}
		samples[l.sample] = v
	}
	return ok
}

// Float reads a packed float of four or eight bytes.
func Float(p []byte) float64 {
	if len(p) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(p)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(p))
}

func storeFloat(p []byte, v float64) {
	if len(p) == 4 {
		binary.LittleEndian.PutUint32(p, math.Float32bits(float32(v)))
	} else {
		binary.LittleEndian.PutUint64(p, math.Float64bits(v))
	}
}

func loadUint(p []byte) (v uint64) {
	if len(p) == 8 {
		return binary.LittleEndian.Uint64(p)
	}
	for i, b := range p {
		v |= uint64(b) << (8 * i)
	}
	return v
}

func storeUint(p []byte, v uint64) {
	for i := range p {
		p[i] = byte(v >> (8 * i))
	}
}

// Track is what both ends remember about one entity.
type Track struct {
	shape *Shape
	tick  uint64 // of the last update
	span  int64  // the ticks that it covered
	// The lanes are in few if they fit, as a position does, which saves a cache miss for each entity in each frame.
	few  [3]laneState
	many []laneState
}

func (t *Track) lanes() []laneState {
	if n := len(t.shape.lanes); n <= len(t.few) {
		return t.few[:n]
	}
	return t.many
}

type laneState struct {
	value int64
	speed int32 // the change in the last update
	// live lanes are part of every update of their fragment. The others have never changed.
	live bool
}

// Shape returns the shape in which the entity was last defined.
func (t *Track) Shape() *Shape { return t.shape }

func (t *Track) reset(s *Shape, tick uint64) {
	*t = Track{shape: s, tick: tick, span: 1, many: t.many}
	if len(s.lanes) > len(t.few) {
		t.many = append(t.many[:0], make([]laneState, len(s.lanes))...)
	}
}

func (t *Track) spanTo(tick uint64) int64 { return int64(min(max(tick-t.tick, 1), maxSpan)) }

// expected returns the change that a stepped lane should show after span ticks.
func (s *laneState) expected(span, lastSpan int64) int64 {
	if span == lastSpan {
		return int64(s.speed)
	}
	return int64(s.speed) * span / lastSpan
}

func (s *laneState) move(change int64) {
	s.value += change
	if !s.live {
		s.live = change != 0
	}
	if uint64(change+maxSpeed-1) >= 2*maxSpeed-1 {
		change = 0
	}
	s.speed = int32(change)
}
