package partition

import (
	"math"
	"math/rand/v2"
	"testing"
)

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
		points = points[:min(64, len(points))]
		for i, outside := 0, Outside(points, box); i < len(points); i++ {
			if (outside>>i&1 == 0) != box.Holds(&points[i]) {
				t.Fatalf("%v: the mask %b is wrong about point %d", points, outside, i)
			}
		}
	}
}
