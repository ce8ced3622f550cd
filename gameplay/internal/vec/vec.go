// Package vec is arithmetic in the plane. Every product is rounded before it is added, so results
// are the same on processors that fuse the two.
package vec

import (
	"math"

	"github.com/throng-sim/throng/shard/space"
)

// V is a point or a direction.
type V struct{ X, Y float64 }

// Of returns a position's place in the plane.
func Of(p space.Position) V { return V{p.X, p.Y} }

// Position returns a place in the plane as a position at height zero.
func Position(a V) space.Position { return space.Position{X: a.X, Y: a.Y} }

// Add returns a + b.
func (a V) Add(b V) V { return V{a.X + b.X, a.Y + b.Y} }

// Sub returns a - b.
func (a V) Sub(b V) V { return V{a.X - b.X, a.Y - b.Y} }

// Scale returns a times k.
func (a V) Scale(k float64) V { return V{float64(a.X * k), float64(a.Y * k)} }

// Dot returns the scalar product.
func (a V) Dot(b V) float64 { return float64(a.X*b.X) + float64(a.Y*b.Y) }

// Len returns the length.
func (a V) Len() float64 { return math.Sqrt(a.Dot(a)) }

// Unit returns a with a length of 1, or zero for zero.
func (a V) Unit() V {
	if length := a.Len(); length > 0 {
		return a.Scale(1 / length)
	}
	return V{}
}

// OnSegment returns the point between two ends that is nearest to a.
func (a V) OnSegment(from, to V) V {
	span := to.Sub(from)
	if ahead := a.Sub(from).Dot(span); ahead > 0 {
		return from.Add(span.Scale(min(ahead/span.Dot(span), 1)))
	}
	return from
}

// Right returns a, turned a quarter clockwise.
func (a V) Right() V { return V{a.Y, -a.X} }

// Limit returns a, shortened to a length if it is longer.
func (a V) Limit(length float64) V {
	if squared := a.Dot(a); squared > length*length {
		return a.Scale(length / math.Sqrt(squared))
	}
	return a
}

// Finite reports whether v is neither NaN nor infinite.
func Finite(v float64) bool { return v*0 == 0 }
