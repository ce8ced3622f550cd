package mesh

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/throng-sim/throng/gameplay/internal/vec"
)

var seeds = flag.Int("seeds", 40, "how many random grounds to try")

func box(x0, y0, x1, y1 float64) Polygon {
	return Polygon{{At(vec.V{X: x0, Y: y0}), At(vec.V{X: x1, Y: y0}), At(vec.V{X: x1, Y: y1}), At(vec.V{X: x0, Y: y1})}}
}

func at(x, y float64) Point { return At(vec.V{X: x, Y: y}) }

func floorOf(t testing.TB, size Point, walkable, obstacles []Polygon, radius float64, doors ...Door) (*Plan, *Floor) {
	t.Helper()
	plan, err := NewPlan(size, walkable, obstacles)
	if err != nil {
		t.Fatal(err)
	}
	plan.Doors = doors
	m, err := plan.Mesh(radius)
	if err != nil {
		t.Fatal(err)
	}
	for h := range int32(len(m.halves)) {
		from, to := m.ends(h)
		if side(from, to, m.halves[previous(h)].from) <= 0 {
			t.Fatalf("triangle %d has no area", h/3)
		}
		if twin := m.halves[h].twin; twin != none && (m.halves[twin].twin != h || m.halves[twin].from != to) {
			t.Fatalf("half-edge %d does not match its twin", h)
		}
	}
	return plan, &Floor{m, new(Doors)}
}

// scatter makes polygons that overlap each other and the world's edge. Some cross themselves, and some share edges.
func scatter(r *rand.Rand, count int) (all []Polygon) {
	for range count {
		x, y := r.Float64()*100, r.Float64()*100
		if r.IntN(3) == 0 {
			x, y = 5*math.Round(x/5), 5*math.Round(y/5)
			all = append(all, box(x, y, x+5*float64(1+r.IntN(5)), y+5*float64(1+r.IntN(2))))
			continue
		}
		var ring []Point
		for range 3 + r.IntN(4) {
			ring = append(ring, at(x+r.Float64()*30-15, y+r.Float64()*30-15))
		}
		all = append(all, Polygon{ring})
	}
	return all
}

// contains is the plain even-odd test.
func contains(all []Polygon, p vec.V) bool {
	for _, polygon := range all {
		in := false
		for _, e := range polygons([]Polygon{polygon}, 0) {
			a, b := e.from.Metres(), e.to.Metres()
			in = in != (a.Y > p.Y != (b.Y > p.Y) && p.X < a.X+(p.Y-a.Y)/(b.Y-a.Y)*(b.X-a.X))
		}
		if in {
			return true
		}
	}
	return false
}

func distanceTo(edges []edge, p vec.V) float64 {
	least := math.Inf(1)
	for _, e := range edges {
		least = min(least, p.OnSegment(e.from.Metres(), e.to.Metres()).Sub(p).Len())
	}
	return least
}

func TestAMeshHasThePlacesThatABodyFits(t *testing.T) {
	for seed := range *seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		obstacles, radius := scatter(r, 25), float64(seed%4)*0.4
		plan, f := floorOf(t, at(100, 100), nil, obstacles, radius)
		walls := polygons([]Polygon{plan.Walls}, 0)
		for range 300 {
			p := at(r.Float64()*100, r.Float64()*100)
			gap, solid := distanceTo(walls, p.Metres()), contains(obstacles, p.Metres())
			_, free := f.Find(p, none)
			if free && (solid && gap > 0.003 || gap < radius-0.003) || !free && !solid && gap > 1.1*radius+0.003 {
				t.Fatalf("seed %d: %v is free: %v, though in an obstacle: %v, and %.3f m from a wall", seed, p, free, solid, gap)
			}
			near, _ := f.Nearest(p, nil)
			if _, ok := f.Find(near.Point, none); !ok || free && near.Point != p {
				t.Fatalf("seed %d: the nearest place to %v is %v", seed, p, near)
			}
			rims := polygons([]Polygon{f.rims(f.open)}, 0)
			if got, want := near.Metres().Sub(p.Metres()).Len(), distanceTo(rims, p.Metres()); !free && got > want+0.1 {
				t.Fatalf("seed %d: the nearest place to %v is %.3f m away, want %.3f", seed, p, got, want)
			}
			if r.IntN(20) == 0 {
				break
			}
		}
	}
}

// visibility is a plain visibility graph. Its corners stand 2 mm clear of the walls, so that no line only touches one.
type visibility struct {
	walls   []edge
	corners []Point
	sees    [][]bool
}

func (g *visibility) clear(p, q Point) bool {
	for _, w := range g.walls {
		if cross(p, q, w.from, w.to) {
			return false
		}
	}
	return true
}

func newVisibility(rings [][]Point) *visibility {
	g := &visibility{walls: polygons([]Polygon{rings}, 0)}
	for _, ring := range rings {
		for i, p := range ring {
			before, after := ring[(i+len(ring)-1)%len(ring)], ring[(i+1)%len(ring)]
			out := p.float().Sub(before.float()).Unit().Add(p.float().Sub(after.float()).Unit()).Unit()
			if corner := At(p.Metres().Add(out.Scale(0.0023))); side(before, p, after) < 0 && distanceTo(g.walls, corner.Metres()) > 0.0005 && contains([]Polygon{rings}, corner.Metres()) {
				g.corners = append(g.corners, corner)
			}
		}
	}
	for _, p := range g.corners {
		row := make([]bool, len(g.corners))
		for j, q := range g.corners {
			row[j] = g.clear(p, q) && !g.grazes(p, q)
		}
		g.sees = append(g.sees, row)
	}
	return g
}

// grazes reports whether a line goes exactly through a corner, where it might pass a wall without crossing an edge.
func (g *visibility) grazes(p, q Point) bool {
	for _, w := range g.walls {
		if side(p, q, w.from) == 0 && along(w.from, p, q) < 0 {
			return true
		}
	}
	return false
}

func (g *visibility) shortest(from, to Point) float64 {
	length := func(p, q Point) float64 { return p.Metres().Sub(q.Metres()).Len() }
	if g.clear(from, to) {
		return length(from, to)
	}
	best, far, done := math.Inf(1), make([]float64, len(g.corners)), make([]bool, len(g.corners))
	for i, p := range g.corners {
		if far[i] = math.Inf(1); g.clear(from, p) {
			far[i] = length(from, p)
		}
	}
	for {
		at, least := -1, best
		for i := range far {
			if !done[i] && far[i] < least {
				at, least = i, far[i]
			}
		}
		if at < 0 {
			return best
		}
		if done[at] = true; g.clear(g.corners[at], to) {
			best = min(best, least+length(g.corners[at], to))
		}
		for i, p := range g.corners {
			if g.sees[at][i] {
				far[i] = min(far[i], least+length(g.corners[at], p))
			}
		}
	}
}

func TestPathsMatchAVisibilityGraph(t *testing.T) {
	var sum, worst, bent, blocked float64
	for seed := range *seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 2))
		obstacles, radius := scatter(r, 10+seed%25), float64(seed%2)*0.3
		plan, f := floorOf(t, at(100, 100), nil, obstacles, radius)
		g, walls := newVisibility(f.rims(f.open)), polygons([]Polygon{plan.Walls}, 0)
		for range 30 {
			from, ok := f.Find(at(r.Float64()*100, r.Float64()*100), none)
			to, too := f.Find(at(r.Float64()*100, r.Float64()*100), none)
			if !ok || !too {
				continue
			}
			var corners [200]Point
			path, want := f.Path(from, to, math.MaxInt, func(i int, p Point) { corners[i] = p }), g.shortest(from.Point, to.Point)
			if path.Outcome != Found {
				if blocked++; !math.IsInf(want, 1) {
					t.Fatalf("seed %d: no path from %v to %v, where there is one of %.1f m", seed, from, to, want)
				}
				continue
			}
			last := from.Point
			for _, corner := range corners[:path.Corners] {
				middle := last.Metres().Add(corner.Metres()).Scale(0.5)
				gap := distanceTo(walls, middle)
				if !g.clear(last, corner) || gap < radius-0.003 || contains(obstacles, middle) && gap > 0.003 {
					t.Fatalf("seed %d: the leg from %v to %v crosses a wall", seed, last, corner)
				}
				last = corner
			}
			if last != to.Point {
				t.Fatalf("seed %d: the path to %v ends at %v", seed, to, last)
			}
			if path.Corners > 1 && !math.IsInf(want, 1) {
				sum, worst, bent = sum+path.Length/want, max(worst, path.Length/want), bent+1
			}
		}
	}
	t.Logf("%v paths with corners are %.4f of the shortest on average, and %.3f at worst; %v goals had none", bent, sum/bent, worst, blocked)
	if bent < 100 || blocked == 0 || sum/bent > 1.05 {
		t.Error("want many paths, some goals without one, and at most 1.05")
	}
}

func TestADoorBarsTheWayOnlyWhileClosed(t *testing.T) {
	_, f := floorOf(t, at(20, 10), nil, []Polygon{box(10, 0, 11, 7), box(10, 8, 11, 10)}, 0.2, Door{at(10.5, 7), at(10.5, 8)})
	from, _ := f.Find(at(2, 2), none)
	to, _ := f.Find(at(18, 2), none)
	if path := f.Path(from, to, 1000, nil); path.Outcome != Found || path.Length < 19 || path.Length > 19.5 {
		t.Errorf("the open door gives %+v", path)
	}
	if path := f.Path(from, to, 1, nil); path.Outcome != Partial || path.Corners == 0 {
		t.Errorf("one step gives %+v", path)
	}
	f.Closed.Set(0, true)
	if _, in := f.Find(at(10.4, 7.5), none); in || f.Path(from, to, 1000, nil).Outcome != NoWay {
		t.Error("the closed door can be entered or passed")
	}
}

func TestFloorsThatNearlyMeetAreJoined(t *testing.T) {
	for gap, want := range map[float64]Outcome{0: Found, 0.015: Found, 0.05: NoWay} {
		floors := []Polygon{{{at(0, 0), at(10, 0), at(13, 10), at(0, 10)}}, {{at(11+gap, 10./3), at(20, 3), at(20, 7), at(12+gap, 20./3)}}}
		_, f := floorOf(t, at(20, 10), floors, nil, 0.2)
		from, _ := f.Find(at(2, 2), none)
		to, _ := f.Find(at(18, 5), none)
		if got := f.Path(from, to, 1000, nil).Outcome; got != want {
			t.Errorf("a gap of %v m gives the outcome %d, want %d", gap, got, want)
		}
	}
}

// FuzzMesh packs polygons into a few millimetres, or spreads them to the limit, where all is slivers and ties.
func FuzzMesh(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 3))
	for i := range 5 * *seeds {
		data := make([]byte, r.IntN(120))
		for j := range data {
			data[j] = byte(r.IntN(4 << (i % 7)))
		}
		f.Add(data, uint8(r.IntN(256)), uint8(i%5))
	}
	f.Fuzz(func(t *testing.T, data []byte, shape, radius uint8) {
		scale := []int32{1, 1, 7, 900_000}[shape%4]
		var all []Polygon
		var points []Point
		for size := 2 * (3 + int(shape/4%4)); len(data) >= size && len(all) < 30; data = data[size:] {
			var ring []Point
			for i := 0; i < size; i += 2 {
				ring = append(ring, Point{int32(data[i]) * scale, int32(data[i+1]) * scale})
			}
			all, points = append(all, Polygon{ring}), append(points, ring...)
		}
		walkable := min(int(shape/16%4), len(all))
		_, floor := floorOf(t, Point{250 * scale, 250 * scale}, all[:walkable], all[walkable:], float64(radius)/1000)
		for i := 1; i < len(points); i++ {
			from, found := floor.Nearest(points[i-1], nil)
			if !found {
				return
			}
			if end, _ := floor.Slide(from, from.Metres(), points[i].Metres()); !floor.holds(end.Triangle, end.Point) || !floor.open(end.Triangle) {
				t.Fatalf("a slide from %v ends in a wall, at %v", from, end)
			}
			to, _ := floor.Nearest(points[i], &from)
			corners := make([]Point, 500)
			path := floor.Path(from, to, math.MaxInt, func(i int, p Point) { corners[i] = p })
			if path.Outcome != Found || corners[path.Corners-1] != to.Point {
				t.Fatalf("from %v to %v on one piece: %+v", from, to, path)
			}
			for _, corner := range corners[:path.Corners] {
				end, ok := floor.Reach(from, corner)
				if !ok {
					t.Fatalf("the leg from %v to %v crosses a wall", from, corner)
				}
				from = end
			}
		}
	})
}

// town has turned buildings of 8 to 16 m, one in each square of 25 m.
func town(buildings int) (size Point, all []Polygon) {
	r, across := rand.New(rand.NewPCG(1, 1)), int(math.Ceil(math.Sqrt(float64(buildings))))
	for i := range buildings {
		centre := vec.V{X: float64(i%across)*25 + 10 + r.Float64()*5, Y: float64(i/across)*25 + 10 + r.Float64()*5}
		long := vec.V{X: r.Float64() - 0.5, Y: r.Float64() - 0.5}.Unit()
		wide := long.Right().Scale(4 + 4*r.Float64())
		long = long.Scale(4 + 4*r.Float64())
		all = append(all, Polygon{{At(centre.Add(long).Add(wide)), At(centre.Add(long).Sub(wide)), At(centre.Sub(long).Sub(wide)), At(centre.Sub(long).Add(wide))}})
	}
	return at(float64(across)*25, float64(across)*25), all
}

func BenchmarkBuild(b *testing.B) {
	for _, buildings := range []int{2000, 20_000} {
		b.Run(fmt.Sprint(buildings), func(b *testing.B) {
			size, all := town(buildings)
			for b.Loop() {
				floorOf(b, size, nil, all, 0.2)
			}
		})
	}
}

func BenchmarkPath(b *testing.B) {
	size, all := town(2000)
	_, f := floorOf(b, size, nil, all, 0.2)
	r, sample, steps := rand.New(rand.NewPCG(1, 1)), f.Sample, 0
	for b.Loop() {
		from, _ := f.Nearest(At(sample(r.Float64(), r.Float64(), r.Float64())), nil)
		to, _ := f.Nearest(At(sample(r.Float64(), r.Float64(), r.Float64())), nil)
		steps += f.Path(from, to, math.MaxInt, nil).Steps
	}
	b.ReportMetric(float64(steps)/float64(b.N), "steps")
}
