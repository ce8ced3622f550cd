package neighbours

import (
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The past belongs to places, not to entities: a shard keeps all that was in its sight in each of its last ticks, as ghosts.
// So what has since died or gone elsewhere is still where it was. When the map changes, the owner of each ghost shares it out again.

const roomBytes = 16

type past struct {
	// ticks is in order, and lacks those in which nothing was seen. Latest is the last that was remembered.
	ticks  []*pastTick
	latest uint64
	// spare is the last that was dropped, for its memory.
	spare *pastTick
	ghost []byte
}

type pastTick struct {
	tick uint64
	// rooms has a key for each ghost, in a world with rooms.
	ghosts, rooms []byte

	mu      sync.Mutex
	indexes map[*Selection]*Moment
}

func (t *pastTick) each(yield func(Ghost, signalqueue.Key) bool) {
	for run, rooms := t.ghosts, t.rooms; len(run) > 0; {
		var room signalqueue.Key
		if len(rooms) > 0 {
			room, rooms = signalqueue.Key{High: le.Uint64(rooms), Low: le.Uint64(rooms[8:])}, rooms[roomBytes:]
		}
		g := FirstGhost(run)
		if run = run[len(g):]; !yield(g, room) {
			return
		}
	}
}

func (s *Sight) appendRoom(rooms []byte, room signalqueue.Key) []byte {
	if !s.Roomed {
		return rooms
	}
	return le.AppendUint64(le.AppendUint64(rooms, room.High), room.Low)
}

// keeps is the most ticks that a selection goes back.
func (s *Sight) keeps() (ticks int) {
	for _, selection := range s.selections {
		ticks = max(ticks, selection.Keeps)
	}
	return ticks
}

func (s *Sight) kept(has func(visible int) bool) bool {
	return slices.ContainsFunc(s.selections, func(selection *Selection) bool { return selection.Keeps > 0 && selection.accepts(has) })
}

// Remember adds the tick that Capture has just copied, and drops the oldest. It does nothing unless a selection keeps a past.
func (s *Sight) Remember(tick uint64, shard int, chunks []Chunk, ghosts []byte) {
	p, keeps := &s.past, uint64(s.keeps())
	if keeps == 0 {
		return
	}
	for p.latest = tick; len(p.ticks) > 0 && p.ticks[0].tick+keeps < tick; {
		p.spare = p.ticks[0]
		p.ticks = slices.Delete(p.ticks, 0, 1)
	}
	if p.spare == nil {
		p.spare = &pastTick{}
	}
	t := p.spare
	t.tick, t.ghosts, t.rooms = tick, t.ghosts[:0], t.rooms[:0]
	clear(t.indexes)
	add := func(g Ghost, room signalqueue.Key) {
		if size := len(t.ghosts) + len(g); size > cap(t.ghosts) && s.Need != nil {
			s.Need(3 * size)
		}
		t.ghosts, t.rooms = append(t.ghosts, g...), s.appendRoom(t.rooms, room)
	}
	for i := range chunks {
		c := &chunks[i]
		if !s.kept(func(visible int) bool { return c.Visible[visible].Base != nil }) {
			continue
		}
		for row := range c.Entities {
			var room signalqueue.Key
			if c.Rooms != nil {
				room = c.Rooms[row]
			}
			p.ghost = s.Format.Encode(p.ghost, c, row, shard)
			add(p.ghost, room)
		}
	}
	for len(ghosts) > 0 {
		g := FirstGhost(ghosts)
		if ghosts = ghosts[len(g):]; s.kept(g.has) {
			add(g, signalqueue.Key{})
		}
	}
	if len(t.ghosts) > 0 {
		p.ticks, p.spare = append(p.ticks, t), nil
	}
	if before := p.at(tick - 1); before != nil {
		clear(before.indexes) // They did not know where its entities went.
	}
}

func (p *past) find(tick uint64) (int, bool) {
	return slices.BinarySearchFunc(p.ticks, tick, func(t *pastTick, tick uint64) int { return int(t.tick - tick) })
}

func (p *past) at(tick uint64) *pastTick {
	if i, ok := p.find(tick); ok {
		return p.ticks[i]
	}
	return nil
}

// ShareOut calls send with the ghosts that a shard owns, for each shard that sees them by the present map.
func (s *Sight) ShareOut(shard int, keyed bool, send func(to int, part *throngv1.PastTick)) {
	var watchers []int
	for _, t := range s.past.ticks {
		parts := map[int]*throngv1.PastTick{}
		for g, room := range t.each {
			if g.Owner() != shard {
				continue
			}
			x, y := s.Map.Normalize(g.coordinate(0), g.coordinate(1))
			owner := shard
			switch {
			case room != signalqueue.Key{}:
				owner = s.Map.RoomShard(room)
				fallthrough
			case keyed:
				watchers = append(watchers[:0], owner)
			default:
				owner, watchers = s.Map.Locate(x, y), s.Map.AppendWatchers(watchers[:0], x, y)
			}
			g = append(s.past.ghost[:0], g...)
			le.PutUint16(g[12:], uint16(owner))
			le.PutUint64(g[14:], math.Float64bits(x))
			le.PutUint64(g[22:], math.Float64bits(y))
			for _, to := range watchers {
				if parts[to] == nil {
					parts[to] = &throngv1.PastTick{Tick: t.tick}
					send(to, parts[to])
				}
				parts[to].Ghosts, parts[to].Rooms = append(parts[to].Ghosts, g...), s.appendRoom(parts[to].Rooms, room)
			}
			s.past.ghost = g
		}
	}
}

// Forget drops the part of the past that some shards own.
func (s *Sight) Forget(owned func(shard int) bool) {
	for _, t := range s.past.ticks {
		var ghosts, rooms []byte
		for g, room := range t.each {
			if !owned(g.Owner()) {
				ghosts, rooms = append(ghosts, g...), s.appendRoom(rooms, room)
			}
		}
		t.ghosts, t.rooms, t.indexes = ghosts, rooms, nil
	}
	s.past.ticks = slices.DeleteFunc(s.past.ticks, func(t *pastTick) bool { return len(t.ghosts) == 0 })
}

// Learn takes what another shard has shared out. It must follow Forget.
func (s *Sight) Learn(parts []*throngv1.PastTick) {
	for _, part := range parts {
		i, known := s.past.find(part.Tick)
		if !known {
			s.past.ticks = slices.Insert(s.past.ticks, i, &pastTick{tick: part.Tick})
		}
		if s.Need != nil {
			s.Need(2 * len(part.Ghosts))
		}
		t := s.past.ticks[i]
		t.ghosts, t.rooms = append(t.ghosts, part.Ghosts...), append(t.rooms, part.Rooms...)
	}
}

// Past returns what is to be saved. It shares its bytes with the sight.
func (s *Sight) Past() (ticks []*throngv1.PastTick) {
	for _, t := range s.past.ticks {
		ticks = append(ticks, &throngv1.PastTick{Tick: t.tick, Ghosts: t.ghosts, Rooms: t.rooms})
	}
	return ticks
}

// PastBytes is the size of that.
func (s *Sight) PastBytes() (bytes int) {
	for _, t := range s.past.ticks {
		bytes += len(t.ghosts) + len(t.rooms)
	}
	return bytes
}

// LoadPast undoes Past. Rewrite checks a run of ghosts, and converts it to this program's format.
func (s *Sight) LoadPast(ticks []*throngv1.PastTick, rewrite func([]byte) ([]byte, error)) error {
	for i := 0; i < len(ticks) && s.keeps() > 0; i++ {
		ghosts, err := rewrite(ticks[i].Ghosts)
		if err != nil {
			return err
		}
		t, count := &pastTick{tick: ticks[i].Tick, ghosts: ghosts}, 0
		for range t.each {
			count++
		}
		if t.rooms = ticks[i].Rooms; s.Roomed && len(t.rooms) == 0 {
			t.rooms = make([]byte, count*roomBytes) // The world has just got rooms.
		}
		if len(t.rooms) != 0 && len(t.rooms) != count*roomBytes || i > 0 && t.tick <= ticks[i-1].Tick {
			return errors.New("its past is damaged")
		}
		s.past.ticks = append(s.past.ticks, t)
	}
	return nil
}
