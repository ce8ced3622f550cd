package codec

import (
	"math"
	"unsafe"

	"github.com/throng-sim/throng/internal/base/prefetch"
)

// Store holds the tracks of one subscriber in a third of the memory that Track takes, since a
// view can have millions. A track is loaded, used, and saved again.
//
// All tracks lie in one array of words, and are named by where they start. The first word has the low
// half of the tick, the span, the owner's label, and a bit that says whether the track is wide. Then
// each lane has a word, with its speed, its live bit and the low half of its value. A wide track has
// the high halves after those, two to a word. Freed tracks wait in lists by their size.
type Store struct {
	words     []uint64
	free      map[int][]uint32
	freeWords int
}

// MaxLabel is the highest label of a stored track. MaxRest is the most ticks for which one may go without being saved.
const (
	MaxLabel = 1<<20 - 1
	MaxRest  = math.MaxUint32
)

const (
	spanShift, labelShift = 32, 43
	wideBit               = 1 << 63
)

func wordsFor(lanes int, wide bool) int {
	if wide {
		return 1 + lanes + (lanes+1)/2
	}
	return 1 + lanes
}

// StoredBytes is the size of a stored track of so many lanes.
func StoredBytes(lanes int, exact bool) int { return 8 * wordsFor(lanes, exact) }

// Bytes is the memory that the store takes.
func (s *Store) Bytes() int { return 8*cap(s.words) + s.freeWords }

// Used is how much of that holds tracks.
func (s *Store) Used() int { return 8 * (len(s.words) - s.freeWords) }

// Wasteful reports whether most of a large store is unused.
func (s *Store) Wasteful() bool { return s.Bytes() > 4*s.Used()+1<<17 }

// Reserve makes room for so many more bytes of tracks.
func (s *Store) Reserve(bytes int) { s.words = Grow(s.words, max(bytes/8-s.freeWords, 0)) }

// Grow is slices.Grow with little to spare once the slice is large.
func Grow[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	spare := max(min(len(s), 1024), len(s)/16, n/128)
	return append(make([]T, 0, len(s)+n+spare), s...)
}

// Label returns the label that a track was saved with.
func (s *Store) Label(at uint32) uint32 { return uint32(s.words[at]>>labelShift) & MaxLabel }

// Prefetch asks for the memory of a short track.
func (s *Store) Prefetch(at uint32) { prefetch.Ends(uintptr(unsafe.Pointer(&s.words[at])), 64) }

// SetLabel changes the label of a track.
func (s *Store) SetLabel(at, label uint32) {
	s.words[at] = s.words[at]&^(MaxLabel<<labelShift) | uint64(label)<<labelShift
}

// Rest returns how many ticks ago a track was last sent.
func (s *Store) Rest(at uint32, now uint64) uint64 { return uint64(uint32(now) - uint32(s.words[at])) }

// Load makes t the stored track, which must have this shape or one that is the Same.
func (s *Store) Load(t *Track, at uint32, shape *Shape, now uint64) {
	head := s.words[at]
	t.shape, t.tick, t.span = shape, now-s.Rest(at, now), int64(head>>spanShift)&(2*maxSpan-1)
	if n := len(shape.lanes); n > len(t.few) {
		t.many = Grow(t.many[:0], n)[:n]
	}
	states := t.lanes()
	for i, word := range s.words[at+1:][:len(states)] {
		states[i] = laneState{int64(word) >> 32, int32(word) >> 1, word&1 == 1}
	}
	if head&wideBit != 0 {
		high := s.words[int(at)+1+len(states):]
		for i := range states {
			states[i].value = int64(high[i/2]>>(i%2*32)<<32) | int64(uint32(states[i].value))
		}
	}
}

// Add stores a track, and returns where it is.
func (s *Store) Add(t *Track, label uint32) uint32 {
	states, wide := t.lanes(), uint64(0)
	for i := range states {
		if states[i].value != int64(int32(states[i].value)) {
			wide = wideBit
		}
	}
	at := s.allocate(wordsFor(len(states), wide != 0))
	s.words[at] = wide | uint64(label)<<labelShift
	return s.Save(t, at)
}

// Save replaces a stored track by one with as many lanes, and returns where it is now.
func (s *Store) Save(t *Track, at uint32) uint32 {
	states, head := t.lanes(), s.words[at]
	s.words[at] = head>>labelShift<<labelShift | uint64(t.span)<<spanShift | uint64(uint32(t.tick))
	words := s.words[at+1:][:len(states)]
	var lost int64
	for i := range states {
		state := &states[i]
		words[i] = uint64(state.value)<<32 | uint64(uint32(state.speed<<1))
		if state.live {
			words[i] |= 1
		}
		lost |= state.value ^ int64(int32(state.value))
	}
	if head&wideBit != 0 {
		high := s.words[int(at)+1+len(states):][:(len(states)+1)/2]
		clear(high)
		for i := range states {
			high[i/2] |= uint64(states[i].value) >> 32 << (i % 2 * 32)
		}
	} else if lost != 0 {
		label := s.Label(at)
		s.Remove(at, t.shape)
		return s.Add(t, label)
	}
	return at
}

// Remove frees a stored track, which has this shape.
func (s *Store) Remove(at uint32, shape *Shape) {
	size := wordsFor(len(shape.lanes), s.words[at]&wideBit != 0)
	if s.free == nil {
		s.free = map[int][]uint32{}
	}
	s.free[size], s.freeWords = append(s.free[size], at), s.freeWords+size
}

func (s *Store) allocate(size int) uint32 {
	if list := s.free[size]; len(list) > 0 {
		s.free[size], s.freeWords = list[:len(list)-1], s.freeWords-size
		return list[len(list)-1]
	}
	at := len(s.words)
	s.words = Grow(s.words, size)[:at+size]
	return uint32(at)
}
