package space

import (
	"fmt"
	"iter"
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/neighbours/strips"
)

// Neighbour is an entity that a query has found. It is valid in that tick, with the neighbourhood that found it.
type Neighbour struct {
	// DX and DY lead from the query's centre to the neighbour, across the edge of a wrapping world if that is shorter.
	DX, DY float64
	// Distance2 is DX*DX + DY*DY.
	Distance2 float64

	at int
}

// Area answers the queries of a neighbourhood, or of one room in it. Queries only read, so
// parallel chunks can share it. The asking entity is among the results if it is visible.
//
// A query panics if it reaches further than the neighbourhood's radius, or, from a centre outside
// the shard, past the margin. So ask before moving an entity, or leave room in the margin for a step.
type Area struct {
	of    *Neighbourhood
	index *strips.Index
}

// Entity returns who a neighbour is.
func (a Area) Entity(n Neighbour) ecs.Entity { return ecs.Entity(a.of.selection.Items[n.at].Entity) }

// Identity returns a neighbour's [ecs.Context.Identity], without a look-up. Neighbours on one point come in the order of it.
func (a Area) Identity(n Neighbour) uint64 { return a.of.selection.Identity(n.at) }

// Circle yields the entities within a radius of a centre, the rim included.
func (a Area) Circle(centre Position, radius float64) iter.Seq[Neighbour] {
	return func(yield func(Neighbour) bool) {
		x, y, w := a.window(centre.X, centre.Y, radius, radius)
		all := &a.of.selection.Coordinates
		xs, ys := all.X, all.Y[:len(all.X)]
		var hits strips.Hits
		var search strips.Circle // A literal would be built and then copied, which stalls.
		search.Coordinates, search.Starts, search.Width, search.Step = all, w.Starts, w.Width, w.Step
		search.X, search.Y, search.Limit = x, y, radius*radius
		for !search.Done() {
			for _, at := range hits[:search.Collect(&hits)] {
				dx, dy := xs[at]-x, ys[at]-y
				if !yield(Neighbour{dx, dy, float64(dx*dx) + float64(dy*dy), int(at)}) {
					return
				}
			}
		}
	}
}

// Box yields the entities in the rectangle that reaches this far from a centre along each axis, the rim included.
func (a Area) Box(centre Position, reachX, reachY float64) iter.Seq[Neighbour] {
	return func(yield func(Neighbour) bool) {
		x, y, w := a.window(centre.X, centre.Y, reachX, reachY)
		items := a.of.selection.Items
		for i := 0; i+w.Width < len(w.Starts); i += w.Step {
			strip := items[:w.Starts[i+w.Width]]
			for at := int(uint32(w.Starts[i])); at < len(strip); at++ {
				dx, dy := strip[at].X-x, strip[at].Y-y
				if math.Abs(dx) <= reachX && math.Abs(dy) <= reachY && !yield(Neighbour{dx, dy, float64(dx*dx) + float64(dy*dy), at}) {
					return
				}
			}
		}
	}
}

// Nearest fills into with the closest entities within a radius, other than except, and returns
// the part that it has filled, closest first. Equal distances keep the order of Circle.
func (a Area) Nearest(into []Neighbour, centre Position, radius float64, except ecs.Entity) []Neighbour {
	found := 0
	for n := range a.Circle(centre, radius) {
		if full := found == len(into); full && (found == 0 || n.Distance2 >= into[found-1].Distance2) || a.Entity(n) == except {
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

// Sweep moves a circle from a start by (dx, dy), and yields each entity that it touches with the
// fraction of the way, from 0 to 1, at which it first does. The lowest fraction is the first hit.
// The neighbourhood's radius must cover the way and the circle together.
func (a Area) Sweep(start Position, dx, dy, radius float64) iter.Seq2[Neighbour, float64] {
	return func(yield func(Neighbour, float64) bool) {
		for n := range a.Box(start, math.Abs(dx)+radius, math.Abs(dy)+radius) {
			if fraction, ok := touch(n.DX, n.DY, n.Distance2, dx, dy, radius); ok && !yield(n, fraction) {
				return
			}
		}
	}
}

// touch returns how far along its way a circle from the origin first touches a point, if it does.
func touch(x, y, distance2, dx, dy, radius float64) (fraction float64, ok bool) {
	return firstTouch(float64(x*dx)+float64(y*dy), distance2, float64(dx*dx)+float64(dy*dy), radius)
}

// firstTouch is touch in any number of dimensions, given the scalar products of the point and the way d.
func firstTouch(along, distance2, length2, radius float64) (fraction float64, ok bool) {
	// It touches where |t*d - point| = radius, a quadratic in t.
	gap := distance2 - float64(radius*radius)
	if gap <= 0 {
		return 0, true
	}
	discriminant := float64(along*along) - float64(length2*gap)
	if along <= 0 || discriminant < 0 {
		return 0, false
	}
	fraction = gap / (along + math.Sqrt(discriminant))
	return fraction, fraction <= 1
}

// Find returns one entity by its handle, if it is within a radius of a centre.
func (a Area) Find(e ecs.Entity, centre Position, radius float64) (Neighbour, bool) {
	for n := range a.Circle(centre, radius) {
		if a.Entity(n) == e {
			return n, true
		}
	}
	return Neighbour{}, false
}

// window checks a query, and returns its centre as the index sees it and the places to look at.
func (a Area) window(x, y, reachX, reachY float64) (float64, float64, strips.Window) {
	// Rounding them here spares the caller that for the products that it passes.
	x, y, reachX, reachY = float64(x), float64(y), float64(reachX), float64(reachY)
	n := a.of
	n.selection.Prepare()
	radius, box := n.selection.Radius, &n.sight.Box
	if !(reachX >= 0 && reachX <= radius && reachY >= 0 && reachY <= radius) { // NaN must fail too.
		panic(tooFar(max(reachX, reachY), radius))
	}
	if !(x-reachX >= box.MinX && x+reachX <= box.MaxX && y-reachY >= box.MinY && y+reachY <= box.MaxY) { // NaN must fail too.
		x, y = n.intoSight(a.index != &n.selection.Open, x, y, reachX, reachY)
	}
	// Rounding in the caller's test of dx and dy can admit an item just outside the exact box.
	slack := float64((math.Abs(x) + math.Abs(y) + radius) * 0x1p-48)
	reachX, reachY = reachX+slack, reachY+slack
	return x, y, a.index.Window(x-reachX, y-reachY, x+reachX, y+reachY)
}

func tooFar(reach, radius float64) error {
	return fmt.Errorf("space: a query reaches %v, but its neighbourhood was declared with a radius of %v: raise that", reach, radius)
}

// intoSight returns the image of a centre that this shard can see all around, or panics.
func (n *Neighbourhood) intoSight(inRoom bool, x, y, reachX, reachY float64) (float64, float64) {
	sight := n.sight
	grid, box, advice := sight.Map, sight.Box, "ask before moving the entity, or raise world.margin"
	if inRoom {
		box = sight.Plane
	} else if sight.Roomed {
		advice += "; for an entity in a room, ask In(room)"
	}
	fit := func(v, reach, low, high, size float64) float64 {
		for _, image := range [...]float64{v, v - size, v + size} {
			if (grid.Wrap || image == v) && image-reach >= low && image+reach <= high {
				return image
			}
		}
		panic(fmt.Errorf("space: a query around (%v, %v) reaches past this shard's margin of %v: %s", x, y, grid.Margin, advice))
	}
	return fit(x, reachX, box.MinX, box.MaxX, grid.Size[0]), fit(y, reachY, box.MinY, box.MaxY, grid.Size[1])
}
