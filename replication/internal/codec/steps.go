package codec

import (
	"encoding/binary"
	"math/bits"
)

// Step is one entity's update, encoded once for all clients whose tracks of it are equal.
// The zero Step changes nothing.
type Step struct {
	// code holds the bits of a short step, and for a long one where they are in Steps.long.
	code   uint32
	length uint8
}

// A short step has at most shortBits. Any other has the length longStep.
const shortBits, longStep = 32, 0xFF

// Empty reports whether the step changes nothing.
func (s Step) Empty() bool { return s.length == 0 }

// The bits with which an update starts if no entity was skipped: 1, or 010 1 for a wake.
const updateBits, wakeBits = 1, 4

// Steps makes and holds the steps of one tick.
type Steps struct {
	encoder Encoder
	// long holds the long steps, each after its length in bits.
	long []byte
}

// Begin drops the steps made so far.
func (s *Steps) Begin(tick uint64) {
	s.encoder.Begin(tick)
	s.long = s.long[:0]
}

// Take moves a track on as Encoder.Update would, and returns what that would have written.
func (s *Steps) Take(t *Track, v Values) Step {
	e := &s.encoder
	if step, ok := t.glide(e.tick, v.Samples); ok {
		return step
	}
	e.w, e.skipped = bitWriter{out: e.w.out[:0]}, 0
	e.update(t, v)
	if length := e.Bits(); length <= shortBits {
		return Step{uint32(e.w.pending), uint8(length)}
	}
	at := len(s.long)
	s.long = binary.LittleEndian.AppendUint32(s.long, uint32(e.Bits()))
	s.long = append(s.long, e.Finish()...)
	return Step{uint32(at), longStep}
}

// Repeat writes a step, in place of Update.
func (e *Encoder) Repeat(step Step, from *Steps) {
	// A plain update starts with a 1, which is also the last bit of the code for any count of skipped entities.
	rest := uint(step.length) - updateBits
	if rest >= shortBits || step.code>>(rest&31) == 0 || e.skipped >= 1<<11 {
		e.splice(step, from)
		return
	}
	e.w.write(e.skipped<<1<<(rest&31)|uint64(step.code), rest+2*uint(bits.Len64(e.skipped<<1|1))-1)
	e.skipped = 0
}

// splice is Repeat for a step that is empty, long or a wake, or that follows very many skipped entities.
func (e *Encoder) splice(step Step, from *Steps) {
	switch step.length {
	case 0:
		e.skipped++
	case longStep:
		long := from.long[step.code:]
		in, length := bitReader{in: long[4:]}, int(binary.LittleEndian.Uint32(long))
		in.at = e.header(long[4]>>7 == 0)
		for in.at < length {
			n := min(length-in.at, 32)
			e.w.write(in.read(n), uint(n))
		}
	default:
		rest := uint(step.length) - uint(e.header(step.code>>(step.length-1) == 0))
		e.w.write(uint64(step.code)&(1<<rest-1), rest)
	}
}

// Rest returns how many ticks ago the track was last sent.
func (t *Track) Rest(now uint64) uint64 { return now - t.tick }

// Equal reports whether two tracks of one entity would give the same bits for any update.
func (t *Track) Equal(other *Track) bool {
	if t.tick != other.tick || t.span != other.span || !t.shape.Same(other.shape) {
		return false
	}
	theirs := other.lanes()
	for i, ours := range t.lanes() {
		if ours.value != theirs[i].value || ours.live != theirs[i].live || ours.speed != theirs[i].speed && t.shape.lanes[i].kind == stepped {
			return false
		}
	}
	return true
}

// Copy makes t equal to another track, with which it then shares no memory.
func (t *Track) Copy(from *Track) {
	t.reset(from.shape, from.tick)
	t.span = from.span
	copy(t.lanes(), from.lanes())
}
