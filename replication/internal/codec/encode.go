package codec

import (
	"bytes"
	"math/bits"

	"github.com/throng-sim/throng/internal/packed"
)

// Values is the current state of an entity: its packed fragments, and their samples.
type Values struct {
	Data    []byte
	Samples []int64
}

// Encoder writes the entities of one frame. The caller walks the client's list of entities
// in order and, for each, calls one of Skip, Update, Rewrite and Leave; then it calls Enter
// for those to be added to the end of the list.
type Encoder struct {
	w       bitWriter
	tick    uint64
	skipped uint64
}

// Begin starts a frame.
func (e *Encoder) Begin(tick uint64) {
	*e = Encoder{w: bitWriter{out: e.w.out[:0]}, tick: tick}
}

// Finish returns the frame's bytes, which are valid until the next Begin.
func (e *Encoder) Finish() []byte { return e.w.finish() }

// Take is Finish for a caller that keeps the bytes. A large buffer is handed over rather than copied.
func (e *Encoder) Take() []byte {
	out := e.w.finish()
	if len(out) < 1<<18 {
		return bytes.Clone(out)
	}
	e.w.out = nil
	return out
}

// Reserve makes room for so many more bytes.
func (e *Encoder) Reserve(size int) { e.w.out = Grow(e.w.out, size) }

// Bits returns the size of the frame so far.
func (e *Encoder) Bits() int { return e.w.len() }

// Skip leaves some entities as the client has them.
func (e *Encoder) Skip(entities int) { e.skipped += uint64(entities) }

func (e *Encoder) operation(op uint64) {
	e.w.unsigned(e.skipped<<1 | 1)
	e.w.unsigned(op)
	e.skipped = 0
}

// Leave takes an entity off the list.
func (e *Encoder) Leave(destroyed bool) {
	if destroyed {
		e.operation(opDestroy)
	} else {
		e.operation(opLeave)
	}
}

// EnterBytes is about what Enter writes besides the values.
const EnterBytes = 10

// RoundedSize is about what Enter writes for a fragment that is not exact. A lane of a million steps takes five bytes.
func RoundedSize(f *Fragment) (size int) {
	for _, l := range f.Lanes {
		if l.Kind == Stepped {
			size += 5
		} else {
			size += l.Size
		}
	}
	return size
}

// Enter adds an entity, and starts its track.
func (e *Encoder) Enter(t *Track, entity uint64, template uint16, s *Shape, v Values) {
	e.skipped = 0
	e.operation(opEnter)
	e.w.wide(entity, 64)
	e.define(t, template, s, v)
}

// Rewrite sends an entity anew, because its template or shape has changed.
func (e *Encoder) Rewrite(t *Track, template uint16, s *Shape, v Values) {
	e.operation(opRewrite)
	e.define(t, template, s, v)
}

func (e *Encoder) define(t *Track, template uint16, s *Shape, v Values) {
	t.reset(s, e.tick)
	e.w.flag(s.exact)
	e.w.unsigned(uint64(template))
	e.w.unsigned(uint64(len(s.parts)))
	next := 0
	for _, p := range s.parts {
		e.w.unsigned(uint64(p.Fragment - next))
		next = p.Fragment + 1
	}
	states := t.lanes()
	for i := range s.lanes {
		l := &s.lanes[i]
		states[i].value = v.Samples[l.sample]
		if l.kind < inline {
			e.w.unsigned(zigzag(states[i].value))
		} else {
			e.raw(l, v.Data)
		}
	}
}

func (e *Encoder) raw(l *lane, data []byte) {
	p := data[l.offset : l.offset+l.size]
	if l.kind == run {
		p = packed.Trim(p)
		e.w.unsigned(uint64(len(p)))
	}
	e.w.bytes(p)
}

// compare reports whether any of these lanes differs from its sample, and whether one that is not live does.
func (t *Track) compare(first, end int, samples []int64) (changed, wakes bool) {
	lanes := t.shape.lanes[first:end]
	states := t.lanes()[first:end]
	// Whether a lane has changed is a coin toss, so nothing here branches on it.
	var all, asleep int64
	for i := range lanes {
		difference := states[i].value ^ samples[lanes[i].sample]
		all |= difference
		if !states[i].live {
			asleep |= difference
		}
	}
	return all != 0, asleep != 0
}

// Stale reports whether Update would send anything.
func (t *Track) Stale(samples []int64) bool {
	changed, _ := t.compare(0, len(t.shape.lanes), samples)
	return changed
}

// Update sends what has changed. If nothing has, it skips the entity and returns false.
func (e *Encoder) Update(t *Track, v Values) bool {
	if step, ok := t.glide(e.tick, v.Samples); ok {
		e.Repeat(step, nil)
		return true
	}
	return e.update(t, v)
}

// update is Update for a track that cannot glide.
func (e *Encoder) update(t *Track, v Values) bool {
	changed, wake := t.compare(0, len(t.shape.lanes), v.Samples)
	if !changed {
		e.skipped++
		return false
	}
	e.header(wake)
	span := t.spanTo(e.tick)
	if t.shape.lone {
		e.changes(t, 0, len(t.shape.lanes), v, span, wake)
	} else {
		for i := range t.shape.parts {
			p := &t.shape.parts[i]
			if p.first == p.end {
				continue
			}
			changed, _ := t.compare(p.first, p.end, v.Samples)
			e.w.flag(changed)
			if changed {
				e.changes(t, p.first, p.end, v, span, wake)
			}
		}
	}
	t.tick, t.span = e.tick, span
	return true
}

// header starts an update, and returns how many bits that takes if no entity was skipped.
func (e *Encoder) header(wake bool) int {
	if wake {
		e.operation(opWake)
		return wakeBits
	}
	e.w.unsigned(e.skipped << 1)
	e.skipped = 0
	return updateBits
}

// glide is Update for the commonest case: a smooth shape that moves on at its usual rate, in a short step.
// For any other case it does nothing and returns false.
func (t *Track) glide(tick uint64, samples []int64) (Step, bool) {
	if !t.shape.smooth || tick-t.tick != uint64(t.span) {
		return Step{}, false
	}
	states := t.lanes()
	samples = samples[t.shape.lanes[0].sample:][:len(states)]
	code, length := uint64(1), updateBits
	var moved, unusual int64
	for i := range states {
		state := &states[i]
		change := samples[i] - state.value
		if !state.live {
			unusual |= change
			continue
		}
		moved |= change
		unusual |= (change + maxSpeed/2) &^ (maxSpeed - 1)
		residual := zigzag(change-int64(state.speed)) + 1
		n := 2*bits.Len64(residual) - 1
		code, length = code<<(n&63)|residual, length+n
	}
	if moved == 0 || unusual != 0 || length > shortBits {
		return Step{}, false
	}
	for i := range states {
		state := &states[i]
		state.value, state.speed = samples[i], int32(samples[i]-state.value)
	}
	t.tick = tick
	return Step{uint32(code), uint8(length)}, true
}

func (e *Encoder) changes(t *Track, first, end int, v Values, span int64, wake bool) {
	lanes := t.shape.lanes[first:end]
	states := t.lanes()[first:end]
	for i := range lanes {
		l, state := &lanes[i], &states[i]
		if !state.live && !wake {
			continue
		}
		change := v.Samples[l.sample] - state.value
		switch l.kind {
		case stepped:
			e.w.unsigned(zigzag(change - state.expected(span, t.span)))
		case signed, unsigned:
			e.w.unsigned(zigzag(change))
		default:
			e.w.flag(change != 0)
			if change != 0 {
				e.raw(l, v.Data)
			}
		}
		state.move(change)
	}
}

// Scale weighs what sending an entity would cost, without changing its track.
type Scale struct {
	// Plain makes it estimate the size in the plain encoding.
	Plain   bool
	encoder Encoder
	track   Track
}

// plainEntityBits is what an entity costs in a plain frame before its fragments.
const plainEntityBits = 8 * 12

// plainBits estimates a whole entity in the plain encoding.
func (s *Shape) plainBits() int {
	size := plainEntityBits
	for _, p := range s.parts {
		size += p.plainBits
	}
	return size
}

// Enter returns the bits that Encoder.Enter would write.
func (s *Scale) Enter(template uint16, shape *Shape, v Values) int {
	if s.Plain {
		return shape.plainBits()
	}
	s.encoder.Begin(0)
	s.encoder.Enter(&s.track, 0, template, shape, v)
	return s.encoder.Bits()
}

// Update returns the bits that Encoder.Update would write at a tick.
func (s *Scale) Update(t *Track, tick uint64, v Values) int {
	if s.Plain {
		size := plainEntityBits
		for _, p := range t.shape.parts {
			if changed, _ := t.compare(p.first, p.end, v.Samples); changed {
				size += p.plainBits
			}
		}
		return size
	}
	s.track.Copy(t)
	s.encoder.Begin(tick)
	s.encoder.Update(&s.track, v)
	return s.encoder.Bits()
}
