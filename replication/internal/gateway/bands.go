package gateway

import "slices"

// An entity in a band is updated at most once in each window of the band's ticks. The windows start at ticks that
// depend on the entity alone. So all who see it at one rate get the same updates, and those of a crowd are spread evenly.

type band struct {
	beyond float64
	every  uint64
}

// bands are nearest first. They are numbered from 1, and 0 stands for what is nearer than all.
type bands []band

// at returns the band at a squared distance.
func (all bands) at(distanceSquared float64) (n uint8) {
	for int(n) < len(all) && distanceSquared > all[n].beyond*all[n].beyond {
		n++
	}
	return n
}

func (all bands) every(band uint8) uint64 {
	if band == 0 {
		return 1
	}
	return all[band-1].every
}

func (all bands) have(every uint64) bool {
	return slices.ContainsFunc(all, func(b band) bool { return b.every == every })
}

// sentInWindow reports whether an entity that was last sent so many ticks ago has had its update in the present window.
func sentInWindow(entity, tick, rest, every uint64) bool {
	return every > 1 && rest <= (tick+entity*0x9E3779B97F4A7C15>>40)%every
}

func (g *Gateway) bandOf(s *Subscriber, at int32) uint8 {
	if len(s.Selection.bands) == 0 {
		return 0
	}
	return s.Selection.bands.at(g.distanceSquared(at))
}

// markBands moves the visible slots inwards from the last of some bands to their own.
func (g *Gateway) markBands(inner bands) {
	f, circle := &g.frames, g.frames.focus
	marks, inView := f.marks, f.inView
	for band, b := range slices.Backward(inner) {
		circle.Radius = b.beyond
		f.found = g.replica.index.Within(f.found[:0], &g.space, circle)
		for _, id := range f.found {
			if id >= 0 { // The others have been given their bands one by one.
				marks[id].view = inView + uint16(band)
			}
		}
	}
}

// waits reports whether an entity's band keeps it from being updated at this tick.
func (g *Gateway) waits(s *Subscriber, k entry) bool {
	band := g.frames.band(k.slot)
	return band > 0 && k.entity != s.view.self && sentInWindow(k.entity, g.tick, s.tracks.Rest(k.track, g.tick), s.Selection.bands.every(band))
}
