package ecs

import (
	"encoding/binary"
	"fmt"
)

// reader takes apart bytes that may be damaged. After the first failure every read gives zero,
// so callers check err only where they are about to act.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
	r.data = nil
}

// check records a failure to read a value of t, and reports whether all is well.
func (r *reader) check(t *elementType, err error) bool {
	if err != nil {
		r.fail("%s: %w", t, err)
	}
	return r.err == nil
}

func (r *reader) bytes(n int) []byte {
	if n < 0 || n > len(r.data) {
		r.fail("the data is cut short")
		return nil
	}
	b := r.data[:n:n]
	r.data = r.data[n:]
	return b
}

// since returns what was read after r.data was start.
func (r *reader) since(start []byte) []byte { return start[:len(start)-len(r.data)] }

func (r *reader) uint32() uint32 {
	if b := r.bytes(4); len(b) == 4 {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

func (r *reader) entity() Entity {
	if b := r.bytes(8); len(b) == 8 {
		return Entity(binary.LittleEndian.Uint64(b))
	}
	return 0
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.fail("the data is cut short")
		return 0
	}
	r.data = r.data[size:]
	return n
}

// below reads a number that must be less than limit.
func (r *reader) below(limit int, what string) int {
	n := r.number()
	if n >= uint64(limit) {
		r.fail("%s %d is out of range", what, n)
		return 0
	}
	return int(n)
}

// count reads how many items follow, of at least size bytes each. This is what keeps a damaged
// count from causing a huge allocation.
func (r *reader) count(size int) int { return r.below(len(r.data)/size+1, "count") }

func (r *reader) block() []byte { return r.bytes(r.count(1)) }

func (r *reader) flag() bool { return r.below(2, "flag") == 1 }

// version reads the number that starts each format.
func (r *reader) version(want uint64) {
	if got := r.number(); got != want {
		r.fail("its format is version %d, and this build reads version %d", got, want)
	}
}

func appendNumber[N ~int | ~uint8 | ~uint32 | ~uint64](dst []byte, n N) []byte {
	return binary.AppendUvarint(dst, uint64(n))
}

func appendEntity(dst []byte, e Entity) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(e))
}

func appendBlock[B []byte | string](dst []byte, b B) []byte {
	return append(appendNumber(dst, len(b)), b...)
}

func appendFlag(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}
