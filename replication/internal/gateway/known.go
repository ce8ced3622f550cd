package gateway

import (
	"github.com/throng-sim/throng/internal/base/prefetch"
	"github.com/throng-sim/throng/replication/internal/codec"
)

// clientCopy is what the gateway knows of a client's list of entities.
type clientCopy struct {
	// seats and known are in step. Each frame reads all seats, but little of the rest.
	seats  []seat
	known  []known
	tracks codec.Store
	// A track's label is a place in these lists.
	presentations []presentation
	labels        map[presentation]uint32
	// shared is set if any known entity may share a common track.
	shared bool
	// walked is the stamp of the round in which a frame last went through the list.
	walked uint64
	// alone has the first places that the last frame wrote by their own tracks. Most will be again, and lie far apart.
	alone      [64]int32
	aloneCount int
}

// seat is all that a frame needs of an entity whose update is shared.
type seat struct {
	slot int32
	// waited counts the frames in which the budget had no room for it.
	waited uint16
	// layer counts from 1 if it relies on a common track.
	layer uint8
	// band is the one that it was in, or behind.
	band uint8
}

// behind stands for the band of an entity that the client lacks an update of. It equals no mark's.
const behind = hasBit - 1

// known is the rest of an entity that the client has.
type known struct {
	entity uint64
	track  uint32
	// sent is the header's changed when the client's copy was last current.
	sent uint32
}

// knownBytes counts the seat too.
const knownBytes = 24

// entry is one place in the client's list.
type entry struct {
	*seat
	*known
}

func (c *clientCopy) entry(i int) entry { return entry{&c.seats[i], &c.known[i]} }

// prefetchKnown asks for what the next frame will read first.
func (c *clientCopy) prefetchKnown() {
	prefetch.All(c.seats[:min(len(c.seats), 256)])
	for _, i := range c.alone[:c.aloneCount] {
		prefetch.Line(&c.known[i])
	}
}

// prefetchTracks comes a while after prefetchKnown.
func (c *clientCopy) prefetchTracks() {
	for _, i := range c.alone[:c.aloneCount] {
		c.tracks.Prefetch(c.known[i].track)
	}
}

func (c *clientCopy) noteAlone(i int) {
	if c.aloneCount < len(c.alone) {
		c.alone[c.aloneCount] = int32(i)
		c.aloneCount++
	}
}

// without closes up a list over some places, which are in rising order.
func without[T any](list []T, places []int32) []T {
	for n, place := range places {
		end := len(list)
		if n+1 < len(places) {
			end = int(places[n+1])
		}
		copy(list[int(place)-n:], list[place+1:end])
	}
	return list[:len(list)-len(places)]
}

// presentation is how the client holds an entity.
type presentation struct {
	shape    *codec.Shape
	template uint16
	// form is that of the slots which are always presented so. It is zero if that takes a check in each frame.
	form uint32
}

func (c *clientCopy) bytes() int {
	return knownBytes*cap(c.known) + c.tracks.Bytes() + 256*len(c.presentations)
}

func (c *clientCopy) presentationOf(k *known) *presentation {
	return &c.presentations[c.tracks.Label(k.track)]
}

func (c *clientCopy) label(p presentation) uint32 {
	if n := len(c.presentations); n > 0 && c.presentations[n-1] == p {
		return uint32(n - 1)
	}
	label, ok := c.labels[p]
	if !ok {
		if c.labels == nil {
			c.labels = map[presentation]uint32{}
		}
		label = uint32(len(c.presentations))
		c.presentations, c.labels[p] = append(c.presentations, p), label
	}
	return label
}

// load makes t the track of a known entity.
func (c *clientCopy) load(t *codec.Track, k *known, tick uint64) {
	c.tracks.Load(t, k.track, c.presentationOf(k).shape, tick)
}

// rebuild moves the copy into fresh memory of the size that it needs, and has each entity's presentation checked.
func (c *clientCopy) rebuild(scratch *codec.Track, tick uint64) {
	var next clientCopy
	next.seats, next.known = append(next.seats, c.seats...), append(next.known, c.known...)
	for i := range next.known {
		k := &next.known[i]
		p := *c.presentationOf(k)
		p.form = 0
		c.load(scratch, k, tick)
		k.track = next.tracks.Add(scratch, next.label(p))
	}
	*c = next
}
