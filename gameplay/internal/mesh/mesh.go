package mesh

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/throng-sim/throng/gameplay/internal/vec"
)

// Polygon is closed rings of any direction. A place is inside if an odd number of them go round it.
type Polygon [][]Point

// Flat reports whether all the points of the first ring lie on one line.
func (p Polygon) Flat() bool {
	ring := p[0]
	other := slices.IndexFunc(ring, func(q Point) bool { return q != ring[0] })
	return other < 0 || !slices.ContainsFunc(ring, func(q Point) bool { return side(ring[0], ring[other], q) != 0 })
}

// Door is a line that can become a wall.
type Door [2]Point

// MaxDoors is the number of doors that a ground can have.
const MaxDoors = 1024

// Doors is a set of doors, by their numbers.
type Doors [MaxDoors / 64]uint64

// Has reports whether a door is in the set.
func (d *Doors) Has(door int) bool { return d[door/64]>>(door%64)&1 != 0 }

// Set puts a door in the set, or takes it out.
func (d *Doors) Set(door int, in bool) {
	d[door/64] &^= 1 << (door % 64)
	if in {
		d[door/64] |= 1 << (door % 64)
	}
}

// Digest is a number that differs between sets, all but surely.
func (d *Doors) Digest() (digest uint64) {
	for _, word := range d {
		digest = bits.RotateLeft64((digest^word)*0x9e3779b97f4a7c15, 29)
	}
	return digest
}

// Half the thickness of a door, and of the widest gap between walkable polygons that is closed, in metres.
const halfDoor, halfSeam = 0.025, 0.01

// Plan is the ground without its overlaps. Meshes are made from it.
type Plan struct {
	// Walls are rings with the open ground on their left.
	Walls [][]Point
	Doors []Door
}

// NewPlan returns what is in a rectangle from the origin, in any walkable polygon if there are some, and in no obstacle.
func NewPlan(size Point, walkable, obstacles []Polygon) (*Plan, error) {
	const world, floor, firstObstacle = 0, 1, 2
	box := []Point{{}, {size.X, 0}, size, {0, size.Y}}
	floors, err := [][]Point{box}, error(nil)
	if len(walkable) > 0 {
		if floors, err = weld(walkable); err != nil {
			return nil, err
		}
	}
	edges := outline(polygons(obstacles, firstObstacle), box, world)
	for _, ring := range floors {
		edges = outline(edges, ring, floor)
	}
	walls, err := union(edges, func(around []winding) bool {
		return len(around) >= 2 && around[0].shape == world && around[1].shape == floor && around[1].count > 0 && !inAny(around[2:])
	})
	return &Plan{Walls: walls}, err
}

func polygons(all []Polygon, firstShape int32) (edges []edge) {
	for i, polygon := range all {
		for _, ring := range polygon {
			edges = outline(edges, ring, firstShape+int32(i))
		}
	}
	return edges
}

func inAny(around []winding) bool {
	return slices.ContainsFunc(around, func(w winding) bool { return w.count%2 != 0 })
}

// weld joins polygons. Where they were meant to meet, a hairline would become a wall, so all grow a little and shrink again.
func weld(all []Polygon) ([][]Point, error) {
	rings, err := union(polygons(all, 0), inAny)
	if err != nil || len(all) == 1 {
		return rings, err
	}
	var grown []edge
	for _, ring := range rings {
		slices.Reverse(ring)
		grown = outline(grown, shift(ring, halfSeam), 0)
	}
	rings, err = union(grown, func(around []winding) bool { return len(around) > 0 && around[0].count < 0 })
	for i, ring := range rings {
		rings[i] = shift(ring, halfSeam)
	}
	return rings, err
}

// Mesh has the places where the centre of a body of one radius can be. It never changes, and any number of goroutines may use it.
type Mesh struct {
	triangles
	// Radius is in metres.
	Radius float64
	cells  []cell
	// doorways has the doors that a triangle lies in. The first entry has none.
	doorways [][]int32
	// grid has the triangle at the lower left corner of each of its squares.
	grid          []int32
	pitch, across int32
	// areas has twice the area of the largest piece, up to and with each triangle.
	areas    []int64
	searches sync.Pool
}

// cell is what a triangle is.
type cell struct {
	// piece numbers the parts of the ground that hang together while all doors are open. It is zero in a wall.
	piece   int32
	doorway int32
}

// Mesh returns the mesh for a radius.
func (p *Plan) Mesh(radius float64) (*Mesh, error) {
	const ground, firstDoor = 0, 1
	var edges []edge
	for _, ring := range p.Walls {
		edges = outline(edges, shift(ring, radius), ground)
	}
	for i, d := range p.Doors {
		edges = outline(edges, shift(d.leaf(), radius), firstDoor+int32(i))
	}
	b, err := triangulate(edges)
	if err != nil {
		return nil, err
	}
	m := &Mesh{triangles: b.triangles, Radius: radius, cells: make([]cell, len(b.halves)/3), doorways: [][]int32{nil}}
	b.paint(func(triangles []int32, around []winding) {
		if len(around) == 0 || around[0].shape != ground || around[0].count < 0 {
			return
		}
		open := cell{piece: none}
		if len(around) > 1 {
			var doors []int32
			for _, w := range around[1:] {
				doors = append(doors, w.shape-firstDoor)
			}
			open.doorway, m.doorways = int32(len(m.doorways)), append(m.doorways, doors)
		}
		for _, t := range triangles {
			m.cells[t] = open
		}
	})
	m.numberPieces()
	m.fillGrid()
	m.sumAreas()
	m.searches.New = func() any { return &search{index: make([]int32, len(m.halves))} }
	return m, nil
}

// leaf returns the clockwise outline of a closed door. It reaches a little into the walls at its ends.
func (d Door) leaf() []Point {
	a, b := d[0].Metres(), d[1].Metres()
	ahead := b.Sub(a).Unit().Scale(halfDoor)
	a, b = a.Sub(ahead), b.Add(ahead)
	return []Point{At(a.Add(ahead.Right())), At(a.Sub(ahead.Right())), At(b.Sub(ahead.Right())), At(b.Add(ahead.Right()))}
}

func (m *Mesh) numberPieces() {
	var piece int32
	for first := range m.cells {
		if m.cells[first].piece != none {
			continue
		}
		piece++
		m.cells[first].piece = piece
		for todo := []int32{int32(first)}; len(todo) > 0; todo = todo[1:] {
			for _, h := range m.halves[3*todo[0]:][:3] {
				if t := h.twin / 3; m.cells[t].piece == none {
					m.cells[t].piece, todo = piece, append(todo, t)
				}
			}
		}
	}
}

func (m *Mesh) fillGrid() {
	width, height := m.points[0].to(m.points[2])
	m.pitch = int32(max(math.Sqrt(float64(width*height)/float64(len(m.points))), float64(max(width, height))/float64(len(m.points)))) + 1
	m.across = int32(width)/m.pitch + 1
	m.grid = make([]int32, m.across*(int32(height)/m.pitch+1))
	t, at := int32(0), m.halves[0].from
	for i := range int32(len(m.grid)) {
		if i%m.across == 0 && i > 0 {
			t, at = m.grid[i-m.across], m.gridPoint(i-m.across)
		}
		t, _ = m.trace(t, at, m.gridPoint(i), nil)
		m.grid[i], at = t, m.gridPoint(i)
	}
}

func (m *Mesh) gridPoint(i int32) Point {
	return Point{m.points[0].X + i%m.across*m.pitch, m.points[0].Y + i/m.across*m.pitch}
}

// locate returns a triangle that has a point, or else the place of the mesh's rectangle that is nearest to it.
func (m *Mesh) locate(p Point) int32 {
	low, high := m.points[0], m.points[2]
	p = Point{min(max(p.X, low.X), high.X), min(max(p.Y, low.Y), high.Y)}
	i := (p.Y-low.Y)/m.pitch*m.across + (p.X-low.X)/m.pitch
	t, _ := m.trace(m.grid[i], m.gridPoint(i), p, nil)
	return t
}

// sumAreas prepares Sample.
func (m *Mesh) sumAreas() {
	area := func(t int) int64 { return side(m.halves[3*t].from, m.halves[3*t+1].from, m.halves[3*t+2].from) }
	pieces := make([]int64, len(m.cells)+1)
	for t, c := range m.cells {
		if c.piece != 0 {
			pieces[c.piece] += area(t)
		}
	}
	largest, sum := int32(slices.Index(pieces, slices.Max(pieces))), int64(0)
	m.areas = make([]int64, len(m.cells))
	for t, c := range m.cells {
		if c.piece == largest && largest != 0 {
			sum += area(t)
		}
		m.areas[t] = sum
	}
}

// Size is the number of triangles, those in walls too.
func (m *Mesh) Size() int { return len(m.cells) }

// Connected reports whether a way leads from one spot to another while all doors are open.
func (m *Mesh) Connected(a, b Spot) bool {
	return m.cells[a.Triangle].piece == m.cells[b.Triangle].piece
}

// Empty reports whether a body fits nowhere.
func (m *Mesh) Empty() bool { return m.areas[len(m.areas)-1] == 0 }

// Sample maps three numbers in [0, 1) to a place on the largest piece of the ground, evenly by area.
func (m *Mesh) Sample(a, b, c float64) vec.V {
	total := m.areas[len(m.areas)-1]
	t, _ := slices.BinarySearch(m.areas, min(int64(a*float64(total))+1, total))
	if b+c > 1 {
		b, c = 1-b, 1-c
	}
	p, q, r := m.halves[3*t].from.Metres(), m.halves[3*t+1].from.Metres(), m.halves[3*t+2].from.Metres()
	return p.Add(q.Sub(p).Scale(b)).Add(r.Sub(p).Scale(c))
}
