package spawn

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// spawnersName is that of the remembered outlines, and of the note that holds the timetable.
const spawnersName = "spawn.spawners"

// outline is what a later program must know of a spawner: enough to recognize it, and to tell how far it has come.
type outline struct {
	Templates map[string]float64 `json:"templates"`
	Count     int                `json:"count"`
	Rate      float64            `json:"rate"`
	// At is in ticks, and In is a digest of the distribution if the scenario gives it, with the room.
	At uint64 `json:"at"`
	In string `json:"in"`
}

// timetable has a schedule for each spawner. It follows from the scenario until the spawners are first changed, and is a note from then on.
type timetable struct {
	Schedules []schedule `json:"schedules"`
	// Numbered counts all the spawners that the world has had.
	Numbered uint64 `json:"numbered"`
}

// schedule says when a spawner works.
type schedule struct {
	// Number is the high part of its serials, and Added the tick from which its At counts.
	Number uint64 `json:"number"`
	Added  uint64 `json:"added"`
	// Start is the tick from which it makes the entities after the first Made, unless it is Finished.
	Start    uint64 `json:"start"`
	Made     uint64 `json:"made"`
	Finished bool   `json:"finished"`
}

// timetableOf returns that of a shard, which was made for these spawners.
func timetableOf(ctx *ecs.Context, spawners []outline) *timetable {
	t := &timetable{}
	if note := shard.Note(ctx, spawnersName); note != nil {
		if err := json.Unmarshal(note, t); err != nil || len(t.Schedules) != len(spawners) {
			panic("spawn: the stored timetable does not fit the spawners")
		}
		return t
	}
	for _, s := range spawners {
		t.Numbered++
		t.Schedules = append(t.Schedules, schedule{Number: t.Numbered, Start: s.At})
	}
	return t
}

// before returns how many entities come before a tick.
func (o *outline) before(s *schedule, tick uint64, tickRate float64) uint64 {
	if tick <= s.Start || s.Finished {
		return s.Made
	}
	if o.Rate == 0 {
		return max(uint64(o.Count), s.Made)
	}
	n := s.Made + uint64(float64(tick-1-s.Start)*o.Rate/tickRate)
	if o.Count > 0 {
		return max(min(n, uint64(o.Count)), s.Made)
	}
	return n
}

func (o *outline) equal(other *outline) bool {
	return maps.Equal(o.Templates, other.Templates) && o.Count == other.Count && o.Rate == other.Rate && o.At == other.At && o.In == other.In
}

func (o *outline) sharesATemplate(other *outline) bool {
	return slices.ContainsFunc(slices.Sorted(maps.Keys(o.Templates)), func(name string) bool {
		_, shared := other.Templates[name]
		return shared
	})
}

// match returns for each spawner which old one it is, or -1. Spawners have no names, so the closest likeness decides, and then the order.
func match(old, now []outline) []int {
	matches, taken := slices.Repeat([]int{-1}, len(now)), make([]bool, len(old))
	samePlace := func(a, b *outline) bool { return a.In == b.In && a.sharesATemplate(b) }
	for _, alike := range []func(a, b *outline) bool{(*outline).equal, samePlace, (*outline).sharesATemplate} {
		for i := range now {
			for j := 0; j < len(old) && matches[i] < 0; j++ {
				if !taken[j] && alike(&now[i], &old[j]) {
					matches[i], taken[j] = j, true
				}
			}
		}
	}
	return matches
}

func (p *catalog) declare(c *shard.Config) {
	// All shards must change their timetables at the same tick, so builds with other spawners cannot run side by side.
	c.Numbering("spawn.terms", []string{fmt.Sprint(p.outlines)})
	c.Remember(spawnersName, p.outlines)
	c.OnMigrate(p.migrate)
}

func (p *catalog) migrate(m *shard.Migration) error {
	var old []outline
	if !m.Recall(spawnersName, &old) {
		return nil
	}
	last, was := m.Context.Tick-1, timetableOf(m.Context, old)
	next := timetable{Numbered: was.Numbered}
	for i, j := range match(old, p.outlines) {
		o := &p.outlines[i]
		if j >= 0 && o.equal(&old[j]) {
			next.Schedules = append(next.Schedules, was.Schedules[j])
			continue
		}
		s := schedule{Added: last, Start: last + o.At}
		if j >= 0 {
			s = p.reschedule(was.Schedules[j], &old[j], o, last)
		} else {
			next.Numbered++
			s.Number = next.Numbered
		}
		// A hook cannot tell which shard holds a room, so the processor fills it at the end of the next tick.
		if p.spawners[i].Room != "" && o.Rate == 0 && s.Start == last {
			s.Start++
		}
		next.Schedules = append(next.Schedules, s)
		p.catchUp(m, i, &s)
	}
	if next.Numbered >= 1<<(64-numberBits) {
		return errors.New("a world can have 65,535 spawners in its life, and this one would have more")
	}
	note, err := json.Marshal(next)
	m.SetNote(spawnersName, note)
	return err
}

// reschedule has a spawner go on under new terms after a tick.
func (p *catalog) reschedule(s schedule, was, now *outline, last uint64) schedule {
	if s.Start > last {
		s.Start = max(s.Added+now.At, last)
		return s
	}
	s.Made, s.Start = was.before(&s, last+1, p.tickRate), last
	s.Finished = s.Finished || was.Rate == 0 || was.Count > 0 && s.Made >= uint64(was.Count)
	return s
}

// catchUp creates the entities that are due at once. No exchange comes before the next tick, so each shard takes those that are placed on it.
func (p *catalog) catchUp(m *shard.Migration, i int, when *schedule) {
	s, born := &p.spawners[i], 0
	// A shard that this revision adds runs no hook, so in a keyed world those of the starting grid share its turns.
	first, turns := m.Share(p.world.Shards)
	for n, to := when.Made, p.outlines[i].before(when, m.Context.Tick, p.tickRate); n < to; n++ {
		serial := when.Number<<numberBits + n
		at := s.In(n, m.Context.RandFor(serial))
		if p.world.Wrap {
			at.X, at.Y = wrap(at.X, p.world.Width), wrap(at.Y, p.world.Height)
		}
		turn := int(n % uint64(p.world.Shards))
		if p.world.Keyed && turn >= first && turn < first+turns || !p.world.Keyed && p.covers(m.Bounds, at) {
			s.create(m.Context, n, serial, at)
			born++
		}
	}
	m.Count(fmt.Sprintf("are born at once, from the spawner of %q", slices.Sorted(maps.Keys(s.Templates))), born)
}

func wrap(at, size float64) float64 {
	if at >= 0 && at < size {
		return at
	}
	return math.Mod(math.Mod(at, size)+size, size)
}

// covers reports whether a place belongs to the shard with these bounds. What lies past an edge of the world belongs to the shard there.
func (p *catalog) covers(b space.Box, at space.Position) bool {
	within := func(v, low, high, size float64) bool { return (v >= low || low == 0) && (v < high || high == size) }
	return within(at.X, b.MinX, b.MaxX, p.world.Width) && within(at.Y, b.MinY, b.MaxY, p.world.Height)
}
