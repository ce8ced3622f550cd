package codec

import (
	"encoding/binary"
	"slices"
)

// Step is one entity's update, encoded once for all clients whose tracks of it are equal.
// The zero Step changes nothing.
type Step struct {
	// code holds the bits of a short step, and for a long one where they are in Steps.long.
	code   uint32
	length uint8
}

const longStep = 0xFF

// The bits with which an update starts if no entity was skipped: 1, or 010 1 for a wake.
const updateBits, wakeBits = 1, 4

// Steps makes and holds the steps of one tick.
type Steps struct {
	encoder Encoder
	// long holds steps of 32 bits and more, each after its length in bits.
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
	e.w, e.skipped = bitWriter{out: e.w.out[:0]}, 0
	e.Update(t, v)
	if len(e.w.out) == 0 {
		return Step{uint32(e.w.pending), uint8(e.w.count)}
	}
	at := len(s.long)
	s.long = binary.LittleEndian.AppendUint32(s.long, uint32(e.Bits()))
	s.long = append(s.long, e.Finish()...)
	return Step{uint32(at), longStep}
}

// Repeat writes a step, in place of Update.
func (e *Encoder) Repeat(step Step, from *Steps) {
	if e.skipped == 0 && step.length-1 < 31 {
		e.w.write(uint64(step.code), uint(step.length))
	} else {
		e.splice(step, from)
	}
}

// splice is Repeat for a step that is empty or long, or that follows skipped entities.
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

// Equal reports whether two tracks of one entity would give the same bits for any update.
func (t *Track) Equal(other *Track) bool {
	return t.tick == other.tick && t.span == other.span && t.shape.Same(other.shape) && slices.Equal(t.lanes(), other.lanes())
}

// Copy makes t equal to another track, with which it then shares no memory.
func (t *Track) Copy(from *Track) {
	t.reset(from.shape, from.tick)
	t.span = from.span
	copy(t.lanes(), from.lanes())
}
