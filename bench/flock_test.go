package bench

import (
	"math"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/flock"
)

// The default scenario's world.
const (
	flockSize, vision = 1024.0, 10.0
	flockCells        = 102 // each at least a vision wide
)

type bird struct{ x, y, vx, vy float64 }

// gridFlock is flock on one thread. Each tick it sorts the birds into a uniform grid by counting,
// so that the three cells of a row around a bird are one run of memory. It collects the birds in sight,
// and then those that are too close, without a branch.
type gridFlock struct {
	birds, sorted []bird
	ids, sortedID []ecs.Entity
	starts        [flockCells*flockCells + 2]int32
	hits          []hit
}

func gridFlockOf(w *world) *gridFlock {
	g := &gridFlock{}
	w.each(func(v ecs.View) {
		at, velocity := ecs.Get[space.Position](v), ecs.Get[flock.Velocity](v)
		g.birds, g.ids = append(g.birds, bird{at.X, at.Y, velocity.X, velocity.Y}), append(g.ids, v.Entity())
	})
	g.sorted, g.sortedID = append(g.sorted, g.birds...), append(g.sortedID, g.ids...)
	g.hits = make([]hit, len(g.birds)+1)
	return g
}

func cellOf(v float64) int { return min(int(v*(flockCells/flockSize)), flockCells-1) }

func (g *gridFlock) step() {
	clear(g.starts[:])
	for _, b := range g.birds {
		g.starts[cellOf(b.y)*flockCells+cellOf(b.x)+2]++
	}
	for i := 1; i < len(g.starts); i++ {
		g.starts[i] += g.starts[i-1]
	}
	for i, b := range g.birds {
		next := &g.starts[cellOf(b.y)*flockCells+cellOf(b.x)+1]
		g.sorted[*next], g.sortedID[*next] = b, g.ids[i]
		*next++
	}
	g.ids, g.sortedID = g.sortedID, g.ids
	for i, b := range g.sorted {
		g.birds[i] = g.fly(b)
	}
}

type hit struct {
	dx, dy, d2 float64
	at         int
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// collect adds the birds of a run that are in sight to the first n hits, and returns how many there are then.
func (g *gridFlock) collect(n int, from, to int32, x, y float64) int {
	hits, others := g.hits, g.sorted[:to]
	for i := int(from); i < len(others); i++ {
		dx, dy := others[i].x-x, others[i].y-y
		d2 := dx*dx + dy*dy
		hits[n] = hit{dx, dy, d2, i}
		n += oneIf(d2 <= vision*vision) & oneIf(d2 > 0)
	}
	return n
}

func (g *gridFlock) fly(b bird) bird {
	n, column, row := 0, cellOf(b.x), cellOf(b.y)
	for r := row - 1; r <= row+1; r++ {
		starts, y := g.starts[(r+flockCells)%flockCells*flockCells:], b.y
		if r < 0 {
			y += flockSize
		} else if r == flockCells {
			y -= flockSize
		}
		n = g.collect(n, starts[max(column-1, 0)], starts[min(column+2, flockCells)], b.x, y)
		switch column {
		case 0:
			n = g.collect(n, starts[flockCells-1], starts[flockCells], b.x+flockSize, y)
		case flockCells - 1:
			n = g.collect(n, starts[0], starts[1], b.x-flockSize, y)
		}
	}
	var centreX, centreY, headingX, headingY, awayX, awayY float64
	hits, tooClose := g.hits[:n], 0
	for _, h := range hits {
		other := &g.sorted[h.at]
		centreX, centreY, headingX, headingY = centreX+h.dx, centreY+h.dy, headingX+other.vx, headingY+other.vy
		hits[tooClose] = h
		tooClose += oneIf(h.d2 < vision*vision/4)
	}
	for _, h := range hits[:tooClose] {
		awayX, awayY = awayX-h.dx/h.d2, awayY-h.dy/h.d2
	}
	if count := float64(n); n > 0 {
		b.vx += delta * (centreX/count + 2*(headingX/count-b.vx) + 0.6*vision*vision*awayX)
		b.vy += delta * (centreY/count + 2*(headingY/count-b.vy) + 0.6*vision*vision*awayY)
	}
	speed := math.Sqrt(b.vx*b.vx + b.vy*b.vy)
	scale := min(max(speed, vision), 2*vision) / speed
	b.vx, b.vy = b.vx*scale, b.vy*scale
	b.x, b.y = around(b.x+b.vx*delta), around(b.y+b.vy*delta)
	return b
}

func around(v float64) float64 {
	if v < 0 {
		return v + flockSize
	}
	if v >= flockSize {
		return v - flockSize
	}
	return v
}

// check allows for rounding, since the baseline adds neighbours up in another order.
func (g *gridFlock) check(w *world) {
	want := make(map[ecs.Entity]bird, len(g.birds))
	for i, e := range g.ids {
		want[e] = g.birds[i]
	}
	w.each(func(v ecs.View) {
		at, b := ecs.Get[space.Position](v), want[v.Entity()]
		if !(math.Hypot(at.X-b.x, at.Y-b.y) < 1e-6) { // NaN must fail too.
			w.tb.Fatalf("%s is at %v, and in the baseline at %v", v.Entity(), at, b)
		}
	})
}

const birds = "params.entities=100000"

func BenchmarkFlock100k_VsBranchFreeGrid(b *testing.B) {
	w := newWorld(b, flock.New(), 1, birds)
	var grid *gridFlock
	race(b, 21, func() float64 {
		// A flock is chaotic, so rounding would part the two. Each round starts the baseline from the world.
		grid = gridFlockOf(w)
		return timed(3, w.step)()
	}, func() float64 {
		defer grid.check(w)
		return timed(3, grid.step)()
	})
}

func BenchmarkFlock100k_TwoWorkersVsOne(b *testing.B) { twoWorkers(b, flock.New(), 21, 3, birds) }

func BenchmarkFlock100kInOneShard_TwoWorkersVsOne(b *testing.B) {
	twoWorkers(b, flock.New(), 21, 3, birds, "world.shards=[1, 1]")
}
