package codec

import (
	"math/rand/v2"
	"testing"
)

func TestAStoredTrackComesBackTheSame(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var store Store
	tracks, places := make([]Track, 50), make([]uint32, 50)
	now := uint64(1<<32 - 500)
	for i := range tracks {
		tracks[i].reset(&Shape{lanes: make([]lane, i%7)}, now)
		places[i] = store.Add(&tracks[i], uint32(MaxLabel-i))
	}
	for range 2000 {
		now++
		i := r.IntN(len(tracks))
		track, loaded := &tracks[i], Track{}
		store.Load(&loaded, places[i], track.shape, now)
		if !loaded.Equal(track) || store.Label(places[i]) != uint32(MaxLabel-i) {
			t.Fatalf("saved %+v, and loaded %+v", track, loaded)
		}
		track.tick, track.span = now, 1+r.Int64N(maxSpan)
		for lane := range track.lanes() {
			track.lanes()[lane].move(int64(r.Uint64()) >> (r.IntN(8) * r.IntN(10)) >> (i % 2 * 40))
		}
		places[i] = store.Save(track, places[i])
	}
}
