package strips

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestWindowsHoldTheirItemsInAnOrderThatIgnoresTheRest(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	var ix Index
	for round := range 400 {
		cut := NewCut(100, 0.001+30*r.Float64())
		coordinate := func() float64 {
			switch round % 4 {
			case 0:
				return float64(r.IntN(4)) // many ties
			case 1:
				return r.NormFloat64() * math.Pow(10, float64(r.IntN(6))) // a clump with far outliers
			}
			return 120*r.Float64() - 10
		}
		items := make([]Item, r.IntN(300))
		for i := range items {
			items[i] = Item{X: coordinate(), Y: coordinate(), Entity: r.Uint64()}
		}
		sorted := make([]Item, len(items))
		ix.Build(cut, items, sorted, 0)
		slices.SortFunc(items, func(a, b Item) int { return cmp.Or(cut.strip(a.Y)-cut.strip(b.Y), compare(a, b)) })
		if !slices.Equal(items, sorted) {
			t.Fatalf("round %d: the items are not in (strip, x, y, entity) order", round)
		}
		for range 20 {
			x, y, d := coordinate(), coordinate(), 20*r.Float64()
			outside := func(it Item) bool { return it.X < x-d || it.X > x+d || it.Y < y-d || it.Y > y+d }
			var got []Item
			w := ix.Window(x-d, y-d, x+d, y+d)
			for i := 0; i+w.Width < len(w.Starts); i += w.Step {
				got = append(got, sorted[w.Starts[i]:w.Starts[i+w.Width]]...)
			}
			if want := slices.DeleteFunc(slices.Clone(items), outside); !slices.Equal(slices.DeleteFunc(got, outside), want) {
				t.Fatalf("round %d: the window around (%v, %v) misses some of %d items", round, x, y, len(want))
			}
		}
	}
}

func TestKernelAgreesWithItsPortableTwin(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	var ix Index
	var coordinates Coordinates
	for range 2000 {
		items := make([]Item, 1+r.IntN(600))
		for i := range items {
			items[i] = Item{X: r.NormFloat64(), Y: r.NormFloat64()}
		}
		sorted, x, y := make([]Item, len(items)), r.Float64(), r.Float64()
		ix.Build(NewCut(4, 0.05+r.Float64()), items, sorted, 0)
		coordinates.Set(sorted)
		// One item is exactly on the rim, or a step beyond it.
		distance2 := func(it Item) float64 { return float64((it.X-x)*(it.X-x)) + float64((it.Y-y)*(it.Y-y)) }
		limit := distance2(items[r.IntN(len(items))])
		limit = math.Nextafter(limit, limit*float64(r.IntN(2)))
		var want []int32
		for at, item := range sorted {
			if distance2(item) <= limit {
				want = append(want, int32(at))
			}
		}
		reach := math.Sqrt(limit) * 1.01
		for name, collect := range map[string]func(*Circle, *Hits) int{"kernel": (*Circle).Collect, "twin": (*Circle).collectPortable} {
			var got []int32
			var hits Hits
			search := Circle{Coordinates: &coordinates, Window: ix.Window(x-reach, y-reach, x+reach, y+reach), X: x, Y: y, Limit: limit}
			for !search.Done() {
				got = append(got, hits[:collect(&search, &hits)]...)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("the %s finds %v, not %v", name, got, want)
			}
		}
	}
}
