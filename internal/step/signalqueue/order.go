package signalqueue

import (
	"cmp"
	"math/bits"
	"slices"
)

// sorter puts letters in their order of delivery: by tick sent, origin shard and sequence.
// That order is fixed when a letter is sent, so the route that it took does not show.
type sorter struct {
	keys, spare []uint64
	offsets     []uint32
}

// sort appends the offsets of the letters in a run to order, sorted.
func (s *sorter) sort(order []uint32, run []byte) []uint32 {
	s.offsets = s.offsets[:0]
	oldest, newest := ^uint64(0), uint64(0)
	var origins uint16
	var sequences uint32
	at := 0
	for l := range Letters(run) {
		s.offsets = append(s.offsets, uint32(at))
		oldest, newest = min(oldest, l.Sent()), max(newest, l.Sent())
		origins, sequences = origins|l.origin(), sequences|l.sequence()
		at += len(l)
	}
	indexBits, sequenceBits, originBits := bits.Len(uint(len(s.offsets))), bits.Len32(sequences), bits.Len16(origins)
	keyBits := bits.Len64(newest-oldest) + originBits + sequenceBits
	if indexBits+keyBits > 64 {
		order = append(order, s.offsets...)
		slices.SortFunc(order, func(a, b uint32) int { return compare(run[a:], run[b:]) })
		return order
	}
	// Nearly always, the three numbers and the letter's index fit in one word.
	s.keys = s.keys[:0]
	for i, at := range s.offsets {
		l := Letter(run[at:])
		key := ((l.Sent()-oldest)<<originBits|uint64(l.origin()))<<sequenceBits | uint64(l.sequence())
		s.keys = append(s.keys, key<<indexBits|uint64(i))
	}
	s.sortKeys(indexBits, keyBits)
	for _, key := range s.keys {
		order = append(order, s.offsets[key&(1<<indexBits-1)])
	}
	return order
}

// sortByRank is sort for a world with identities, in which a letter's rank comes before its origin.
func (s *sorter) sortByRank(order []uint32, run []byte) []uint32 {
	s.offsets = s.offsets[:0]
	oldest, newest := ^uint64(0), uint64(0)
	for at := 0; at < len(run); at += sizeOf(run[at:]) {
		sent := Letter(run[at:]).Sent()
		s.offsets, oldest, newest = append(s.offsets, uint32(at)), min(oldest, sent), max(newest, sent)
	}
	// Ranks are hashes, so their first few bits tell most senders apart. Only what those leave tied is compared in full.
	// A delay has 32 bits and an index fewer, so the key fits in a word.
	indexBits, sentBits := bits.Len(uint(len(s.offsets))), min(bits.Len64(newest-oldest), 32)
	rankBits := min(indexBits+3, 64-indexBits-sentBits)
	s.keys = s.keys[:0]
	for i, at := range s.offsets {
		l := First(run[at:])
		key := (l.Sent()-oldest)<<rankBits | l.rank()>>(64-rankBits)
		s.keys = append(s.keys, key<<indexBits|uint64(i))
	}
	s.sortKeys(indexBits, sentBits+rankBits)
	for keys := s.keys; len(keys) > 0; {
		start, first := len(order), keys[0]>>indexBits
		for ; len(keys) > 0 && keys[0]>>indexBits == first; keys = keys[1:] {
			order = append(order, s.offsets[keys[0]&(1<<indexBits-1)])
		}
		if tied := order[start:]; len(tied) > 1 {
			slices.SortFunc(tied, func(a, b uint32) int { return compareRanks(First(run[a:]), First(run[b:])) })
		}
	}
	return order
}

func compareRanks(a, b Letter) int { return cmp.Or(cmp.Compare(a.rank(), b.rank()), compare(a, b)) }

func compare(a, b Letter) int {
	return cmp.Or(cmp.Compare(a.Sent(), b.Sent()), cmp.Compare(a.origin(), b.origin()), cmp.Compare(a.sequence(), b.sequence()))
}

// sortKeys sorts by n bits from the given one upwards, by radix if there are many keys.
func (s *sorter) sortKeys(from, n int) {
	if len(s.keys) < 128 {
		slices.Sort(s.keys)
		return
	}
	s.spare = slices.Grow(s.spare[:0], len(s.keys))[:len(s.keys)]
	for shift := from; shift < from+n; shift += 8 {
		var next [256]uint32
		for _, key := range s.keys {
			next[byte(key>>shift)]++
		}
		var sum uint32
		for digit, count := range next {
			next[digit], sum = sum, sum+count
		}
		for _, key := range s.keys {
			s.spare[next[byte(key>>shift)]] = key
			next[byte(key>>shift)]++
		}
		s.keys, s.spare = s.spare, s.keys
	}
}
