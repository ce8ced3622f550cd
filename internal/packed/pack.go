package packed

import (
	"encoding/binary"
	"reflect"
	"slices"
	"unsafe"
)

// run is a stretch of bytes that is the same in memory and in the packed form.
type run struct{ memory, packed, size int }

func (t *Type) planRuns(rt reflect.Type) {
	switch t.Kind {
	case Struct:
		for _, f := range t.Fields {
			t.addRuns(f.Type, f.Offset, f.PackedOffset)
		}
	case Array:
		t.addElementRuns(0, 0)
	case List:
		t.addRun(run{size: LenSize})
		t.addElementRuns(int(rt.Field(1).Offset), LenSize)
	default:
		t.addRun(run{size: t.PackedSize})
	}
}

func (t *Type) addElementRuns(memory, packed int) {
	for i := range t.Len {
		t.addRuns(t.Elem, memory+i*t.Elem.Size, packed+i*t.Elem.PackedSize)
	}
}

func (t *Type) addRuns(part *Type, memory, packed int) {
	for _, r := range part.runs {
		t.addRun(run{memory + r.memory, packed + r.packed, r.size})
	}
}

func (t *Type) addRun(r run) {
	if n := len(t.runs); n > 0 && t.runs[n-1].memory+t.runs[n-1].size == r.memory {
		t.runs[n-1].size += r.size
		return
	}
	t.runs = append(t.runs, r)
}

// Dense reports whether a value's memory is already its packed form.
func (t *Type) Dense() bool { return t.Size == t.PackedSize && !t.bounded }

// Verbatim reports whether the type is Dense, and any bytes are within its bounds.
func (t *Type) Verbatim() bool { return t.Dense() && !t.checked }

// Pack appends the packed form of the value at src, which must have the Go type given to [Of].
func (t *Type) Pack(dst []byte, src unsafe.Pointer) []byte { return t.PackColumn(dst, src, 1) }

// PackColumn appends the packed forms of the n consecutive values at src.
func (t *Type) PackColumn(dst []byte, src unsafe.Pointer, n int) []byte {
	if n == 0 || t.PackedSize == 0 {
		return dst
	}
	// SAFETY: the caller vouches for n values at src, and plain data holds no pointers.
	memory := unsafe.Slice((*byte)(src), n*t.Size)
	if t.Dense() {
		return append(dst, memory...)
	}
	start := len(dst)
	dst = slices.Grow(dst, n*t.PackedSize)[:start+n*t.PackedSize]
	roomy := t.roomy(n)
	for i := range n {
		from, to := memory[i*t.Size:], dst[start+i*t.PackedSize:]
		if i < roomy {
			t.packInBlocks(unsafe.Pointer(&to[0]), unsafe.Pointer(&from[0]))
		} else {
			for _, r := range t.runs {
				copy(to[r.packed:r.packed+r.size], from[r.memory:])
			}
		}
		if t.bounded {
			t.zeroUnused(to)
		}
	}
	return dst
}

// block is what one instruction copies. Most runs are so short that a call of copy costs more than their bytes.
type block [16]byte

// roomy returns how many of n consecutive values are followed by at least a block, in both forms.
func (t *Type) roomy(n int) int {
	if n == 1 {
		return 0
	}
	return n - (len(block{})+t.PackedSize-1)/t.PackedSize
}

// copyBlocks copies size bytes, and up to a block more. SAFETY: both sides must have that room.
func copyBlocks(to, from unsafe.Pointer, size int) {
	for i := 0; i < size; i += len(block{}) {
		*(*block)(unsafe.Add(to, i)) = *(*block)(unsafe.Add(from, i))
	}
}

// packInBlocks packs a roomy value. The next run overwrites what one has written too much.
func (t *Type) packInBlocks(to, from unsafe.Pointer) {
	for _, r := range t.runs {
		copyBlocks(unsafe.Add(to, r.packed), unsafe.Add(from, r.memory), r.size)
	}
}

// unpackInBlocks unpacks a roomy value. What a run has written too much is zeroed, since some of it is padding.
func (t *Type) unpackInBlocks(to, from unsafe.Pointer) {
	for _, r := range t.runs {
		copyBlocks(unsafe.Add(to, r.memory), unsafe.Add(from, r.packed), r.size)
		*(*block)(unsafe.Add(to, r.memory+r.size)) = block{}
	}
}

// Unpack sets the value at dst from the first PackedSize bytes of packed. Bytes from outside the
// process should pass [Type.Validate] or [Type.CheckBounds] first.
func (t *Type) Unpack(dst unsafe.Pointer, packed []byte) { t.UnpackColumn(dst, packed, 1) }

// UnpackColumn sets the n consecutive values at dst. It panics if packed is too short.
func (t *Type) UnpackColumn(dst unsafe.Pointer, packed []byte, n int) {
	if n == 0 || t.PackedSize == 0 {
		return
	}
	_ = packed[n*t.PackedSize-1]
	// SAFETY: as in PackColumn.
	memory := unsafe.Slice((*byte)(dst), n*t.Size)
	if t.Size == t.PackedSize {
		copy(memory, packed)
		return
	}
	roomy := t.roomy(n)
	for i := range n {
		from, to := packed[i*t.PackedSize:], memory[i*t.Size:]
		if i < roomy {
			t.unpackInBlocks(unsafe.Pointer(&to[0]), unsafe.Pointer(&from[0]))
			continue
		}
		for _, r := range t.runs {
			copy(to[r.memory:r.memory+r.size], from[r.packed:])
		}
	}
}

// Used returns the length of a packed text or list, capped at its capacity, or that of an array.
func (t *Type) Used(packed []byte) int {
	if t.Kind == Array {
		return t.Len
	}
	return min(int(binary.LittleEndian.Uint16(packed)), t.Len)
}

// Index returns element i of a packed array or list.
func (t *Type) Index(packed []byte, i int) []byte {
	start := i * t.Elem.PackedSize
	if t.Kind == List {
		start += LenSize
	}
	return packed[start : start+t.Elem.PackedSize]
}

// unused returns the spare capacity of a packed text or list.
func (t *Type) unused(packed []byte) []byte {
	size := 1
	if t.Kind == List {
		size = t.Elem.PackedSize
	}
	return packed[LenSize+t.Used(packed)*size : t.PackedSize]
}

func (t *Type) zeroUnused(packed []byte) {
	if !t.bounded {
		return
	}
	for i := range t.Fields {
		t.Fields[i].Type.zeroUnused(t.Fields[i].Of(packed))
	}
	if t.Kind == Text || t.Kind == List {
		clear(t.unused(packed))
	}
	if t.Elem != nil && t.Elem.bounded {
		for i := range t.Used(packed) {
			t.Elem.zeroUnused(t.Index(packed, i))
		}
	}
}

// bits reads a packed scalar, without sign extension.
func bits(packed []byte, width int) uint64 {
	var word [8]byte
	copy(word[:width], packed)
	return binary.LittleEndian.Uint64(word[:])
}

func signedBits(packed []byte, width int) int64 {
	shift := 64 - 8*width
	return int64(bits(packed, width)) << shift >> shift
}

func putBits(packed []byte, width int, v uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], v)
	copy(packed[:width], word[:])
}

// Trim leaves off a packed value's trailing zero bytes, which is how logs and frames hold it.
func Trim(data []byte) []byte {
	n := len(data)
	for n > 0 && data[n-1] == 0 {
		n--
	}
	return data[:n]
}

// Pad undoes Trim, without writing to the memory behind trimmed. A value that is too long stays so.
func (t *Type) Pad(trimmed []byte) []byte {
	return append(slices.Clip(trimmed), make([]byte, max(0, t.PackedSize-len(trimmed)))...)
}
