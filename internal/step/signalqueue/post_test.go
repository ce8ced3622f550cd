package signalqueue

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestKeysAgreeWithAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	keys, want := &Keys{}, map[Key]uint64{}
	for entity := uint64(1); entity < 20_000; entity++ {
		key := NumberKey(r.Uint64N(300))
		if got := keys.Resolve(key); got != want[key] || keys.IsPlayer(key) != (got%2 == 1) {
			t.Fatalf("key %s has entity %d, want %d", key, got, want[key])
		}
		if keys.Bind(KeyEntry{key, entity, entity%2 == 1}) {
			want[key] = entity
		} else {
			keys.Release(want[key])
			delete(want, key)
		}
		if entity%1000 == 0 {
			saved := keys.Save()
			keys = new(Keys)
			if keys.Load(saved) != nil || !slices.Equal(saved, keys.Save()) {
				t.Fatal("the keys do not survive a save")
			}
		}
	}
}

// A key's home is stored in every data folder, so these values can never change.
func TestHomesAreFixed(t *testing.T) {
	got := []int{NumberKey(0).Home(1000), NameKey("12").Home(1000), NameKey("012").Home(1000), NameKey("ann").Home(1000)}
	if want := []int{883, 431, 382, 973}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLettersSortByTickOriginAndSequence(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var s sorter
	for _, c := range []struct{ letters, bits int }{{5, 2}, {100, 31}, {3000, 4}, {3000, 31}} {
		var run []byte
		var want []uint32
		for i := range c.letters {
			want = append(want, uint32(len(run)))
			run = append(AppendHeader(run, &Header{}, i%3), make([]byte, i%3)...)
			Letter(run[want[i]:]).stamp(1<<40+r.Uint64N(1<<c.bits), r.Uint32N(1<<c.bits)<<12|uint32(i), uint16(r.IntN(1<<min(c.bits, 14))))
		}
		slices.SortFunc(want, func(a, b uint32) int { return compare(run[a:], run[b:]) })
		if !slices.Equal(s.sort(nil, run), want) {
			t.Errorf("%d letters with numbers of %d bits are out of order", c.letters, c.bits)
		}
	}
}

func TestCancelledTimersDoNotPileUp(t *testing.T) {
	var wheel timers
	for id := range uint64(10_000) {
		wheel.add(wheel.bucket(1e6+id%3), AppendHeader(nil, &Header{Timer: id}, 0))
		if id >= 10 {
			wheel.cancel(1e6+id%3, id)
		}
	}
	if wheel.count > 25 || wheel.bytes != wheel.count*HeaderSize {
		t.Errorf("%d letters of %d bytes are kept for 10 timers", wheel.count, wheel.bytes)
	}
	if due := len(wheel.take(1e6)) + len(wheel.take(1e6+1)) + len(wheel.take(1e6+2)); due != 10*HeaderSize || wheel.count != 0 {
		t.Errorf("%d bytes fell due, and %d letters are left", due, wheel.count)
	}
}
