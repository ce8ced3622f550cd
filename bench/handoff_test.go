package bench

import (
	"fmt"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/drift"
)

// leaping is a drift world whose entities cross up to all of it in a tick.
func leaping(entities int, shards string) []string {
	return []string{fmt.Sprint("params.entities=", entities), "params.turn=0", "params.speed=30000", "world.wrap=true", "world.shards=" + shards}
}

func driftArgs(set ...string) []string {
	args := []string{"--scenario", "drift"}
	for _, s := range set {
		args = append(args, "--set", s)
	}
	return args
}

// handStore has the entities of one shard, with generational handles, a free list and swap-remove.
type handStore struct {
	slots    []struct{ generation, row uint32 }
	free     []uint32
	handles  []uint32
	at       []space.Position
	velocity []drift.Velocity
	// moved counts the leading rows that have had this tick's move.
	moved int
}

func (s *handStore) create(at space.Position, velocity drift.Velocity) {
	slot := uint32(len(s.slots))
	if n := len(s.free) - 1; n >= 0 {
		slot, s.free = s.free[n], s.free[:n]
	} else {
		s.slots = append(s.slots, struct{ generation, row uint32 }{})
	}
	s.slots[slot].row = uint32(len(s.handles))
	s.handles, s.at, s.velocity = append(s.handles, slot), append(s.at, at), append(s.velocity, velocity)
}

func (s *handStore) destroy(row int) {
	slot, last := s.handles[row], len(s.handles)-1
	s.slots[s.handles[last]].row = uint32(row)
	s.slots[slot].generation++
	s.free = append(s.free, slot)
	s.handles[row], s.at[row], s.velocity[row] = s.handles[last], s.at[last], s.velocity[last]
	s.handles, s.at, s.velocity = s.handles[:last], s.at[:last], s.velocity[:last]
}

// handShards is a wrapping drift on 4 x 4 stores. An entity that leaves one is destroyed there and created
// in another, so it gets a new handle, and nothing keeps track of where it has gone.
type handShards struct {
	stores   [16]handStore
	handoffs int
}

func shardAt(p space.Position) int { return int(p.Y/250)&3*4 + int(p.X/250)&3 }

func handShardsOf(w *world) *handShards {
	h := &handShards{}
	w.each(func(v ecs.View) {
		at := ecs.Get[space.Position](v)
		h.stores[shardAt(at)].create(at, ecs.Get[drift.Velocity](v))
	})
	return h
}

func (h *handShards) step() {
	const size = 1000
	for i := range h.stores {
		s := &h.stores[i]
		for row, v := range s.velocity {
			p := &s.at[row]
			x, y := p.X+float64(v.X*delta), p.Y+float64(v.Y*delta)
			p.X, p.Y = x-size*(float64(int(x/size+1))-1), y-size*(float64(int(y/size+1))-1)
		}
		s.moved = len(s.at)
	}
	for i := range h.stores {
		s := &h.stores[i]
		for row := s.moved - 1; row >= 0; row-- {
			if to := shardAt(s.at[row]); to != i {
				h.stores[to].create(s.at[row], s.velocity[row])
				s.destroy(row)
				h.handoffs++
			}
		}
	}
}

func (w *world) handoffs() (n uint64) {
	for _, load := range w.Hosts[0].Loads() {
		n += load.Handoffs
	}
	return n
}

// check compares the counts of handoffs. The world's must be from the same tick on.
func (h *handShards) check(w *world, before uint64) {
	if got := w.handoffs() - before; got != uint64(h.handoffs) {
		w.tb.Fatalf("the world has made %d handoffs, and the baseline %d", got, h.handoffs)
	}
}

func BenchmarkHandoffsWithinANode_VsDestroyAndCreate(b *testing.B) {
	w := newWorld(b, drift.New(), 1, leaping(100_000, "[4, 4]")...)
	timed(30, w.step)()
	hand, before := handShardsOf(w), w.handoffs()
	race(b, 21, timed(5, w.step), timed(5, hand.step))
	hand.check(w, before)
	b.ReportMetric(float64(hand.handoffs)/(21*5), "handoffs/tick")
}

// The baseline is the 33 ms that a tick has at 30 Hz. With two shards, every handoff goes to the other process.
func BenchmarkHandoffsBetweenTwoProcesses_Vs30Hz(b *testing.B) {
	set := leaping(225_000, "[2, 1]")
	counted := newWorld(b, drift.New(), 1, set...)
	before := counted.handoffs()
	timed(20, counted.step)()
	race(b, 7, stepping(paused(b, 2, 1, driftArgs(set...)...)[0], 100), func() float64 { return 1000 * delta })
	b.ReportMetric(float64(counted.handoffs()-before)/20, "handoffs/tick")
}
