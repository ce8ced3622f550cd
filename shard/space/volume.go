package space

import (
	"iter"
	"math"

	"github.com/throng-sim/throng/ecs"
)

// Volume answers the queries of a neighbourhood in three dimensions. In X and Y it has the limits of an [Area].
type Volume struct {
	area      Area
	positions Column[Position]
}

// Neighbour3D is an entity that a Volume has found. Its Distance2 includes DZ*DZ.
type Neighbour3D struct {
	Neighbour
	DZ float64
}

// NewVolume returns the open world of a neighbourhood. Call it while the processor is built.
func NewVolume(n *Neighbourhood) Volume { return Volume{n.Area, Read[Position](n)} }

// In is [Neighbourhood.In] for a volume.
func (v Volume) In(room Room) Volume { return Volume{v.area.of.In(room), v.positions} }

// Entity returns who a neighbour is.
func (v Volume) Entity(n Neighbour3D) ecs.Entity { return v.area.Entity(n.Neighbour) }

func (v Volume) lift(n Neighbour, centre Position) Neighbour3D {
	dz := v.positions.Get(n).Z - float64(centre.Z)
	n.Distance2 += float64(dz * dz)
	return Neighbour3D{n, dz}
}

// Sphere yields the entities within a radius of a centre, the surface included.
func (v Volume) Sphere(centre Position, radius float64) iter.Seq[Neighbour3D] {
	return func(yield func(Neighbour3D) bool) {
		for flat := range v.area.Circle(centre, radius) {
			if n := v.lift(flat, centre); n.Distance2 <= radius*radius && !yield(n) {
				return
			}
		}
	}
}

// Box yields the entities in the box that reaches this far from a centre along each axis, the surface included.
func (v Volume) Box(centre Position, reachX, reachY, reachZ float64) iter.Seq[Neighbour3D] {
	return func(yield func(Neighbour3D) bool) {
		for flat := range v.area.Box(centre, reachX, reachY) {
			if n := v.lift(flat, centre); math.Abs(n.DZ) <= reachZ && !yield(n) {
				return
			}
		}
	}
}

// Nearest is [Area.Nearest] within a sphere.
func (v Volume) Nearest(into []Neighbour3D, centre Position, radius float64, except ecs.Entity) []Neighbour3D {
	found := 0
	for n := range v.Sphere(centre, radius) {
		if full := found == len(into); full && (found == 0 || n.Distance2 >= into[found-1].Distance2) || v.Entity(n) == except {
			continue
		}
		found = min(found+1, len(into))
		i := found - 1
		for ; i > 0 && into[i-1].Distance2 > n.Distance2; i-- {
			into[i] = into[i-1]
		}
		into[i] = n
	}
	return into[:found]
}

// Sweep is [Area.Sweep] for a sphere that moves by (dx, dy, dz).
func (v Volume) Sweep(start Position, dx, dy, dz, radius float64) iter.Seq2[Neighbour3D, float64] {
	return func(yield func(Neighbour3D, float64) bool) {
		length2 := float64(dx*dx) + float64(dy*dy) + float64(dz*dz)
		for n := range v.Box(start, math.Abs(dx)+radius, math.Abs(dy)+radius, math.Abs(dz)+radius) {
			along := float64(n.DX*dx) + float64(n.DY*dy) + float64(n.DZ*dz)
			if fraction, ok := firstTouch(along, n.Distance2, length2, radius); ok && !yield(n, fraction) {
				return
			}
		}
	}
}
