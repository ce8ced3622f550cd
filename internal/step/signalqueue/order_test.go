package signalqueue

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

// rankedRun returns letters of a few senders, some of them from before the world had identities.
func rankedRun(r *rand.Rand, letters, senders int, ticks uint64) (run []byte) {
	var with ranks
	for i := range letters {
		size := r.IntN(5)
		l := Letter(append(AppendHeader(nil, &Header{}, size), make([]byte, size)...))
		if sender := r.IntN(senders); sender > 0 {
			l = with.attach(l, Mix(uint64(sender/3))>>1+uint64(sender%3)+1)
		}
		l.stamp(r.Uint64N(ticks), uint32(letters-i), uint16(r.IntN(4)))
		run = append(run, l...)
	}
	return run
}

func TestLettersAreSortedByTickRankAndTheSendersOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var s sorter
	for _, letters := range []int{1, 2, 100, 3000} {
		for _, ticks := range []uint64{1, 5, 1 << 31} {
			run := rankedRun(r, letters, 1+letters/4, ticks)
			got, want := s.sortByRank(nil, run), s.sort(nil, run)
			slices.SortStableFunc(want, func(a, b uint32) int {
				x, y := First(run[a:]), First(run[b:])
				return cmp.Or(cmp.Compare(x.Sent(), y.Sent()), cmp.Compare(x.rank(), y.rank()))
			})
			if len(got) != letters || !slices.Equal(got, want) {
				t.Errorf("%d letters of %d ticks are out of order", letters, ticks)
			}
		}
	}
}

func TestARankSurvivesAnotherPayload(t *testing.T) {
	var with ranks
	l := with.attach(append(AppendHeader(nil, &Header{}, 1), 7), 21)
	run, err := Rewrite(l, func(_ int, payload []byte) (int, []byte, error) { return 0, []byte{payload[0], 8}, nil })
	if got := First(run); err != nil || got.rank() != l.rank() || !slices.Equal(got.Payload(), []byte{7, 8}) {
		t.Errorf("got %v and %v", got, err)
	}
	if _, err := Rewrite(l[:len(l)-1], nil); err == nil {
		t.Error("a letter whose rank is cut short was read")
	}
}
