package bench

import (
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/drift"
)

// flatDrift is drift with turn 0 on one thread, over flat slices of the same two types.
type flatDrift struct {
	at       []space.Position
	velocity []drift.Velocity
	entities []ecs.Entity
}

func flatDriftOf(w *world) *flatDrift {
	f := &flatDrift{}
	w.each(func(v ecs.View) {
		f.at, f.velocity = append(f.at, ecs.Get[space.Position](v)), append(f.velocity, ecs.Get[drift.Velocity](v))
		f.entities = append(f.entities, v.Entity())
	})
	return f
}

func (f *flatDrift) step() {
	const size = 1000
	at, velocity := f.at, f.velocity[:len(f.at)]
	for i := range at {
		p, v := &at[i], &velocity[i]
		x, y := p.X+float64(v.X*delta), p.Y+float64(v.Y*delta)
		if x < 0 {
			x, v.X = -x, -v.X
		} else if x > size {
			x, v.X = 2*size-x, -v.X
		}
		if y < 0 {
			y, v.Y = -y, -v.Y
		} else if y > size {
			y, v.Y = 2*size-y, -v.Y
		}
		p.X, p.Y = x, y
	}
}

func (f *flatDrift) check(w *world) {
	want := make(map[ecs.Entity]space.Position, len(f.at))
	for i, e := range f.entities {
		want[e] = f.at[i]
	}
	w.each(func(v ecs.View) {
		if got := ecs.Get[space.Position](v); got != want[v.Entity()] {
			w.tb.Fatalf("%s is at %v, and in the baseline at %v", v.Entity(), got, want[v.Entity()])
		}
		delete(want, v.Entity())
	})
	if len(want) > 0 {
		w.tb.Fatalf("%d entities are missing", len(want))
	}
}

var million = []string{"params.entities=1000000", "params.turn=0"}

func BenchmarkDrift1M_VsFlatSlices(b *testing.B) {
	before := heap()
	w := newWorld(b, drift.New(), 1, million...)
	timed(300, w.step)()
	bytes := (heap() - before) / 1e6
	flat := flatDriftOf(w)
	race(b, 41, timed(10, w.step), timed(10, flat.step))
	b.ReportMetric(bytes, "heap-B/entity")
	b.StopTimer()
	flat.check(w)
}

func BenchmarkDrift1M_TwoWorkersVsOne(b *testing.B) { twoWorkers(b, drift.New(), 41, 10, million...) }

func BenchmarkDrift10M_Vs1M(b *testing.B) {
	before := heap()
	large := newWorld(b, drift.New(), 1, "params.entities=10000000", "params.turn=0")
	timed(30, large.step)()
	bytes := (heap() - before) / 1e7
	race(b, 21, timed(3, large.step), timed(30, newWorld(b, drift.New(), 1, million...).step))
	b.ReportMetric(bytes, "heap-B/entity")
}

func BenchmarkIdleShards1024_Vs16(b *testing.B) {
	few := []string{"params.entities=16", "params.turn=0"}
	many := timed(50, newWorld(b, drift.New(), 1, append(few, "world.shards=[32, 32]")...).step)
	base := timed(50, newWorld(b, drift.New(), 1, few...).step)
	var extra []float64
	for range 21 {
		extra = append(extra, (many()-base())*1000/(1024-16))
	}
	race(b, 21, many, base)
	b.ReportMetric(median(extra), "us/idle-shard")
}
