// Package mesh cuts the ground into triangles, and finds straight lines and paths on them.
//
// Corners lie on whole millimetres, and every decision about sides is made in integers. So a mesh is
// the same on every CPU, and no overlap or sliver can break it.
package mesh

import (
	"math"
	"math/bits"

	"github.com/throng-sim/throng/gameplay/internal/vec"
)

// Reach is how far from the origin, in metres, a corner may be. It keeps every product within its integer.
const Reach = 250_000

const perMetre = 1000

// Point is a place in millimetres.
type Point struct{ X, Y int32 }

// At returns the point nearest to a place in metres. A coordinate beyond Reach counts as Reach, and NaN as zero.
func At(p vec.V) Point { return Point{millimetres(p.X), millimetres(p.Y)} }

func millimetres(metres float64) int32 {
	if math.IsNaN(metres) {
		return 0
	}
	return int32(math.Floor(float64(min(max(metres, -Reach), Reach)*perMetre) + 0.5))
}

// Metres is the inverse of At.
func (p Point) Metres() vec.V { return vec.V{X: float64(p.X) / perMetre, Y: float64(p.Y) / perMetre} }

func (p Point) float() vec.V { return vec.V{X: float64(p.X), Y: float64(p.Y)} }

func (p Point) to(q Point) (dx, dy int64) { return int64(q.X) - int64(p.X), int64(q.Y) - int64(p.Y) }

// side is positive if c lies to the left of the line from a to b, and zero if it is on it.
func side(a, b, c Point) int64 {
	bx, by := a.to(b)
	cx, cy := a.to(c)
	return bx*cy - by*cx
}

// along is positive if c lies ahead of a, looking towards b.
func along(a, b, c Point) int64 {
	bx, by := a.to(b)
	cx, cy := a.to(c)
	return bx*cx + by*cy
}

func opposite(a, b int64) bool { return a < 0 && b > 0 || a > 0 && b < 0 }

// cross reports whether two segments meet at a point that is inside both.
func cross(a, b, c, d Point) bool {
	return opposite(side(a, b, c), side(a, b, d)) && opposite(side(c, d, a), side(c, d, b))
}

// inCircle reports whether d lies inside the circle through the anticlockwise triangle abc.
func inCircle(a, b, c, d Point) bool {
	var high, low uint64 // a signed sum of 128 bits
	for _, t := range [3][3]Point{{a, b, c}, {b, c, a}, {c, a, b}} {
		lift, area := uint64(along(d, t[0], t[0])), side(d, t[1], t[2])
		h, l := bits.Mul64(lift, uint64(area))
		if area < 0 {
			h -= lift
		}
		var carry uint64
		low, carry = bits.Add64(low, l, 0)
		high += h + carry
	}
	return int64(high) > 0 || high == 0 && low > 0
}

// meet returns the point nearest to where two segments cross. Halves round up.
func meet(a, b, c, d Point) Point {
	before, after := abs(side(c, d, a)), abs(side(c, d, b))
	between := func(from, to int32) int32 {
		part := before
		if from > to {
			from, to, part = to, from, after
		}
		high, low := bits.Mul64(uint64(to-from), uint64(part))
		whole, rest := bits.Div64(high, low, uint64(before+after))
		if 2*rest >= uint64(before+after) {
			whole++
		}
		return from + int32(whole)
	}
	return Point{between(a.X, b.X), between(a.Y, b.Y)}
}

func abs(n int64) int64 { return max(n, -n) }
