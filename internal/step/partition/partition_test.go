package partition

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEveryPositionHasOneOwnerAndTheRightWatchers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		size := [2]float64{1 + 999*r.Float64(), 1 + 999*r.Float64()}
		shards := [2]int{1 + r.IntN(7), 1 + r.IntN(7)}
		g := NewGrid(size, shards, r.IntN(2) == 0, r.Float64()*min(size[0], size[1])/2)
		for range 100 {
			x, y := (3*r.Float64()-1)*size[0], (3*r.Float64()-1)*size[1]
			if r.IntN(3) == 0 { // on a border, or one step before it
				x = g.edges[0][r.IntN(shards[0]+1)]
				x = math.Nextafter(x, x-float64(r.IntN(2)))
			}
			x, y = g.Normalize(x, y)
			watchers := g.AppendWatchers(nil, x, y)
			for shard := range shards[0] * shards[1] {
				territory, interior := g.Territory(shard), g.Interior(shard)
				if territory.Contains(x, y) != (g.Locate(x, y) == shard) {
					t.Fatalf("%+v: (%v, %v) is located in %d; territory of %d is %v", g, x, y, g.Locate(x, y), shard, territory)
				}
				if sees(g, shard, x, y) != slices.Contains(watchers, shard) {
					t.Fatalf("%+v: watchers of (%v, %v) are %v; shard %d disagrees", g, x, y, watchers, shard)
				}
				if interior.Contains(x, y) && len(watchers) != 1 {
					t.Fatalf("%+v: (%v, %v) is in the interior, yet %v watch it", g, x, y, watchers)
				}
			}
			slices.Sort(watchers)
			if len(slices.Compact(slices.Clone(watchers))) != len(watchers) {
				t.Fatalf("a watcher is listed twice: %v", watchers)
			}
		}
	}
}

func sees(g *Grid, shard int, x, y float64) bool {
	sight := g.Sight(shard)
	for dx := -1.0; dx <= 1; dx++ {
		for dy := -1.0; dy <= 1; dy++ {
			if (g.Wrap || dx == 0 && dy == 0) && sight.Contains(x+dx*g.Size[0], y+dy*g.Size[1]) {
				return true
			}
		}
	}
	return false
}

func TestWrap(t *testing.T) {
	for in, want := range map[float64]float64{-1e-300: 0, -1: 9, -10: 0, -20: 0, 10: 0, 25: 5, -1e15 - 1: 9} {
		if got := wrap(in, 10); got != want || math.Signbit(got) {
			t.Errorf("wrap(%v) = %v, want %v", in, got, want)
		}
	}
}

func TestKernelAgreesWithItsPortableTwin(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	box := &Box{1, 2, 3, 4}
	odd := []float64{1, 2, 3, 4, 0, math.NaN(), math.Inf(1), math.Inf(-1), math.Nextafter(1, 0), math.Nextafter(4, 0)}
	for range 20_000 {
		points := make([]Point, r.IntN(40))
		for i := range points {
			points[i] = Point{1 + 2*r.Float64(), 2 + 2*r.Float64(), 0}
			if r.IntN(12) == 0 {
				points[i][r.IntN(3)] = odd[r.IntN(len(odd))]
			}
		}
		if got, want := FirstOutside(points, box), firstOutsidePortable(points, box); got != want {
			t.Fatalf("%v: got %d, want %d", points, got, want)
		}
	}
}
