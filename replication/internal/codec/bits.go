package codec

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// maxCodeZeros bounds an Exp-Golomb code, so that every number fits a JavaScript double.
const maxCodeZeros = 48

// bitWriter appends bits, the most significant first.
type bitWriter struct {
	out     []byte
	pending uint64
	count   uint // of pending bits, below 8 between calls
}

// write appends the low n bits of v, which has no others. n is at most 56.
// It stores a whole word each time, since a branch on whether one is full could not be predicted.
func (w *bitWriter) write(v uint64, n uint) {
	end := len(w.out)
	if cap(w.out)-end < 8 {
		w.out = slices.Grow(w.out, 8)
	}
	pending, count := w.pending<<(n&63)|v, w.count+n
	binary.BigEndian.PutUint64(w.out[end:end+8], pending<<(-count&63))
	w.out, w.pending, w.count = w.out[:end+int(count>>3)], pending, count&7
}

func (w *bitWriter) flag(set bool) {
	var bit uint64
	if set {
		bit = 1
	}
	w.write(bit, 1)
}

// unsigned appends an Exp-Golomb code: as many zeros as v+1 has bits after its first, then v+1.
func (w *bitWriter) unsigned(v uint64) {
	n := uint(bits.Len64(v + 1))
	if n <= 28 {
		w.write(v+1, 2*n-1)
		return
	}
	w.wide(0, n-1)
	w.wide(v+1, n)
}

func (w *bitWriter) wide(v uint64, n uint) {
	if n > 32 {
		w.write(v>>32, n-32)
		v, n = uint64(uint32(v)), 32
	}
	w.write(v, n)
}

func (w *bitWriter) bytes(p []byte) {
	for _, b := range p {
		w.write(uint64(b), 8)
	}
}

func (w *bitWriter) len() int { return len(w.out)*8 + int(w.count) }

// finish pads with zeros to a whole byte.
func (w *bitWriter) finish() []byte {
	w.write(0, -w.count&7)
	return w.out
}

func zigzag(v int64) uint64 { return uint64(v<<1 ^ v>>63) }

// bitReader undoes bitWriter. After an error it sets failed and returns zeros.
type bitReader struct {
	in     []byte
	at     int // in bits
	failed bool
}

// peek returns at least the next 57 bits, at the top of the word, with zeros past the end.
func (r *bitReader) peek() uint64 {
	i := r.at >> 3
	if i+8 <= len(r.in) {
		return binary.BigEndian.Uint64(r.in[i:]) << (r.at & 7)
	}
	var tail [8]byte
	copy(tail[:], r.in[i:])
	return binary.BigEndian.Uint64(tail[:]) << (r.at & 7)
}

// read takes n bits, from 1 to 57.
func (r *bitReader) read(n int) uint64 {
	if r.failed || r.at+n > len(r.in)*8 {
		r.failed = true
		return 0
	}
	v := r.peek() >> (64 - n)
	r.at += n
	return v
}

func (r *bitReader) flag() bool { return r.read(1) == 1 }

func (r *bitReader) unsigned() uint64 {
	next := r.peek()
	zeros := bits.LeadingZeros64(next)
	n := 2*zeros + 1
	if r.failed || zeros > maxCodeZeros || r.at+n > len(r.in)*8 {
		r.failed = true
		return 0
	}
	if n > 57 {
		r.at += zeros
		return r.read(zeros+1) - 1
	}
	r.at += n
	return next>>(64-n) - 1
}

func (r *bitReader) signed() int64 {
	v := r.unsigned()
	return int64(v>>1) ^ -int64(v&1)
}

func (r *bitReader) bytes(p []byte) {
	for i := range p {
		p[i] = byte(r.read(8))
	}
}

// done reports whether only padding is left.
func (r *bitReader) done() bool { return len(r.in)*8-r.at < 8 && r.peek() == 0 }
