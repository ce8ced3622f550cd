package gateway

import "github.com/throng-sim/throng/replication/internal/codec"

// clientCopy is what the gateway knows of a client's list of entities.
type clientCopy struct {
	known  []known
	tracks codec.Store
	// A track's label is a place in these lists.
	presentations []presentation
	labels        map[presentation]uint32
	// shared is set if any known entity may share a common track.
	shared bool
}

// known is an entity that the client has.
type known struct {
	entity uint64
	slot   int32
	track  uint32
	// sent is the header's changed when the client's copy was last current.
	sent uint32
	// waited counts the frames in which the budget had no room for it, and chosen is set if it has in this one.
	waited uint16
	chosen bool
	// layer counts from 1 if it relies on a common track.
	layer uint8
}

const knownBytes = 24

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
	next.known = append(next.known, c.known...)
	for i := range next.known {
		k := &next.known[i]
		p := *c.presentationOf(k)
		p.form = 0
		c.load(scratch, k, tick)
		k.track = next.tracks.Add(scratch, next.label(p))
	}
	*c = next
}
