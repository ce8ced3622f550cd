package signalqueue

import (
	"maps"
	"slices"
)

// timers holds the letters that are not due yet, in one bucket for each tick that has any.
// A waiting letter is touched when it is added and when it is due, and never in between.
type timers struct {
	buckets map[uint64]*Bucket
	// recent spares most letters the map look-up.
	recent       [64]*Bucket
	spare        []*Bucket
	count, bytes int
}

// Bucket holds the letters that are due in one tick, in the order sent.
type Bucket struct {
	Due     uint64
	Letters []byte
	// Cancelled lists timer IDs. They are removed in bulk, which makes a cancel cost O(1) on average.
	Cancelled []uint64
	count     int
}

// Live yields the letters that have not been cancelled.
func (b *Bucket) Live(yield func(Letter) bool) {
	cancelled := slices.Sorted(slices.Values(b.Cancelled))
	for l := range Letters(b.Letters) {
		if _, found := slices.BinarySearch(cancelled, l.timer()); !found && !yield(l) {
			return
		}
	}
}

const maxSpareBuckets = 8

func (t *timers) bucket(due uint64) *Bucket {
	b := t.recent[due%uint64(len(t.recent))]
	if b == nil || b.Due != due {
		b = t.open(due)
	}
	return b
}

func (t *timers) add(b *Bucket, l Letter) {
	b.Letters = Append(b.Letters, l)
	b.count++
	t.count++
	t.bytes += len(l)
}

// replace gives a bucket other letters. Without any, it is released.
func (t *timers) replace(b *Bucket, letters []byte) {
	count := 0
	for range Letters(letters) {
		count++
	}
	t.count += count - b.count
	t.bytes += len(letters) - len(b.Letters)
	b.Letters, b.count = letters, count
	if count == 0 {
		b.Cancelled = nil
		t.release(b)
	}
}

func (t *timers) open(due uint64) *Bucket {
	b := t.buckets[due]
	if b == nil {
		if n := len(t.spare); n > 0 {
			b, t.spare = t.spare[n-1], t.spare[:n-1]
		} else {
			b = new(Bucket)
		}
		if t.buckets == nil {
			t.buckets = map[uint64]*Bucket{}
		}
		b.Due, t.buckets[due] = due, b
	}
	t.recent[due%uint64(len(t.recent))] = b
	return b
}

func (t *timers) cancel(due, id uint64) {
	b := t.buckets[due]
	if b == nil {
		return
	}
	b.Cancelled = append(b.Cancelled, id)
	if 2*len(b.Cancelled) >= b.count {
		t.purge(b)
		if b.count == 0 {
			t.release(b)
		}
	}
}

// purge removes the cancelled letters of a bucket.
func (t *timers) purge(b *Bucket) {
	slices.Sort(b.Cancelled)
	kept := b.Letters[:0]
	for l := range Letters(b.Letters) {
		if _, cancelled := slices.BinarySearch(b.Cancelled, l.timer()); cancelled {
			b.count--
			t.count--
			t.bytes -= len(l)
		} else {
			kept = append(kept, l...)
		}
	}
	b.Letters, b.Cancelled = kept, b.Cancelled[:0]
}

// release forgets a bucket. Its letters stay readable until the next add.
func (t *timers) release(b *Bucket) {
	delete(t.buckets, b.Due)
	if slot := &t.recent[b.Due%uint64(len(t.recent))]; *slot == b {
		*slot = nil
	}
	t.count -= b.count
	t.bytes -= len(b.Letters)
	if len(t.spare) < maxSpareBuckets {
		b.Letters, b.count = Recycle(b.Letters), 0
		t.spare = append(t.spare, b)
	}
}

// take removes the letters that are due in a tick. They stay readable until the next add.
func (t *timers) take(due uint64) []byte {
	b := t.buckets[due]
	if b == nil {
		return nil
	}
	if len(b.Cancelled) > 0 {
		t.purge(b)
	}
	letters := b.Letters
	t.release(b)
	return letters
}

func (t *timers) sorted() []*Bucket {
	buckets := make([]*Bucket, 0, len(t.buckets))
	for _, due := range slices.Sorted(maps.Keys(t.buckets)) {
		buckets = append(buckets, t.buckets[due])
	}
	return buckets
}
