package mesh

// builder makes a constrained Delaunay triangulation.
type builder struct {
	triangles
	// out has a half-edge that starts at each point.
	out []int32
	// fixed has the edges that must stay, with the shapes whose outlines they are.
	fixed map[pair][]winding
	// doubtful has the half-edges that may have to be flipped.
	doubtful []int32
}

// pair is an edge by the numbers of its ends, the lower first.
type pair [2]int32

func pairOf(a, b int32) pair { return pair{min(a, b), max(a, b)} }

func (b *builder) pairAt(h int32) pair { return pairOf(b.halves[h].corner, b.halves[next(h)].corner) }

// winding counts how often a shape's outline goes round a place. On an edge it is the rise from
// the right to the left, looking from the lower point to the higher.
type winding struct{ shape, count int32 }

// triangulate returns a triangulation that has the edges of some outlines, which may cross and overlap.
func triangulate(edges []edge) (*builder, error) {
	points, pieces, err := snap(edges)
	if err != nil {
		return nil, err
	}
	var low, high Point
	for _, p := range points {
		low, high = Point{min(low.X, p.X), min(low.Y, p.Y)}, Point{max(high.X, p.X), max(high.Y, p.Y)}
	}
	low, high = Point{low.X - perMetre, low.Y - perMetre}, Point{high.X + perMetre, high.Y + perMetre}
	b := &builder{out: make([]int32, len(points)+4)}
	b.points = append([]Point{low, {high.X, low.Y}, high, {low.X, high.Y}}, points...)
	b.halves = make([]half, 0, 6*len(points)+6)
	b.set(b.add(), 0, 1, 2, none, none, none)
	b.set(b.add(), 0, 2, 3, 2, none, none)

	// Coarse samples of the curve come first, which keeps the flips for each point few.
	number, last := make(map[Point]int32, len(points)), int32(0)
	for stride := 1 << 24; stride > 0; stride /= 8 {
		for i := 0; i < len(points); i += stride {
			if _, done := number[points[i]]; !done {
				number[points[i]] = int32(i + 4)
				b.insert(int32(i+4), last)
				last = int32(i + 4)
			}
		}
	}
	b.fixed = make(map[pair][]winding, len(pieces))
	for _, piece := range pieces {
		for from, to := number[piece.from], number[piece.to]; from != to; {
			from = b.fix(from, to, piece.shape)
		}
	}
	return b, nil
}

// add makes room for a triangle, and returns its first half-edge.
func (b *builder) add() int32 {
	b.halves = append(b.halves, half{}, half{}, half{})
	return int32(len(b.halves) - 3)
}

// set writes the triangle of half-edge h: its corners, and the twins of its half-edges, each from h on.
func (b *builder) set(h, p, q, r, pq, qr, rp int32) {
	for _, s := range [3][2]int32{{p, pq}, {q, qr}, {r, rp}} {
		b.halves[h], b.out[s[0]] = half{b.points[s[0]], s[0], s[1]}, h
		if s[1] != none {
			b.halves[s[1]].twin = h
		}
		h = next(h)
	}
}

// insert adds a point, which it looks for from another.
func (b *builder) insert(p, near int32) {
	t, _ := b.trace(b.out[near]/3, b.points[near], b.points[p], nil)
	// The point is joined to the rim of its triangle, or of both if it is on an edge.
	rim := append(make([]int32, 0, 4), 3*t, 3*t+1, 3*t+2)
	for h := 3 * t; h < 3*t+3; h++ {
		if from, to := b.ends(h); side(from, to, b.points[p]) == 0 {
			twin := b.halves[h].twin
			rim = append(rim[:0], next(h), previous(h), next(twin), previous(twin))
		}
	}
	var old [4]half
	for i, h := range rim {
		old[i] = b.halves[h]
	}
	fan := append(make([]int32, 0, 4), 3*t, b.add(), b.add())
	if len(rim) == 4 {
		fan = append(fan, rim[2]/3*3)
	}
	for i, h := range fan {
		after, before := (i+1)%len(fan), (i+len(fan)-1)%len(fan)
		b.set(h, old[i].corner, old[after].corner, p, old[i].twin, fan[after]+2, fan[before]+1)
	}
	b.doubtful = append(b.doubtful, fan...)
	b.settle()
}

// flip turns an edge into the other diagonal of its two triangles. The half-edge and its twin keep their numbers.
func (b *builder) flip(h int32) {
	twin := b.halves[h].twin
	qr, rp, ps, sq := b.halves[next(h)], b.halves[previous(h)], b.halves[next(twin)], b.halves[previous(twin)]
	b.set(h, sq.corner, rp.corner, ps.corner, twin, rp.twin, ps.twin)
	b.set(twin, rp.corner, sq.corner, qr.corner, h, sq.twin, qr.twin)
}

// settle flips the doubtful edges, and those that this puts in doubt, until all are Delaunay or fixed.
func (b *builder) settle() {
	for len(b.doubtful) > 0 {
		h := b.doubtful[len(b.doubtful)-1]
		b.doubtful = b.doubtful[:len(b.doubtful)-1]
		twin := b.halves[h].twin
		if twin == none {
			continue
		}
		from, to := b.ends(h)
		if inCircle(from, to, b.halves[previous(h)].from, b.halves[previous(twin)].from) && b.fixed[b.pairAt(h)] == nil {
			b.flip(h)
			b.doubtful = append(b.doubtful, next(h), previous(h), next(twin), previous(twin))
		}
	}
}

// fix makes an edge from one point towards another, as far as the first point that lies on the way, and returns that one.
func (b *builder) fix(from, to, shape int32) int32 {
	crossed, reached := b.crossed(from, to)
	p, q := b.points[from], b.points[reached]
	var made []pair
	for ; len(crossed) > 0; crossed = crossed[1:] {
		h := b.find(crossed[0])
		start, end := b.ends(h)
		left, right := b.halves[previous(h)].from, b.halves[previous(b.halves[h].twin)].from
		if !cross(start, end, left, right) { // Its two triangles are not convex yet.
			crossed = append(crossed, crossed[0])
			continue
		}
		b.flip(h)
		if cross(p, q, left, right) {
			crossed = append(crossed, b.pairAt(h))
		} else {
			made = append(made, b.pairAt(h))
		}
	}
	rise := int32(1)
	if from > reached {
		rise = -1
	}
	b.fixed[pairOf(from, reached)] = append(b.fixed[pairOf(from, reached)], winding{shape, rise})
	for _, e := range made {
		b.doubtful = append(b.doubtful, b.find(e))
	}
	b.settle()
	return reached
}

// crossed returns the edges between one point and the first that lies on the way to another.
func (b *builder) crossed(from, to int32) (edges []pair, reached int32) {
	p, q, h := b.points[from], b.points[to], b.out[from]
	for side(p, b.halves[next(h)].from, q) < 0 || side(p, b.halves[previous(h)].from, q) >= 0 {
		h = b.halves[previous(h)].twin
	}
	if h = next(h); side(p, q, b.halves[h].from) == 0 {
		return nil, b.halves[h].corner
	}
	for {
		edges = append(edges, b.pairAt(h))
		twin := b.halves[h].twin
		switch apex := b.halves[previous(twin)]; {
		case side(p, q, apex.from) == 0:
			return edges, apex.corner
		case side(p, q, apex.from) > 0:
			h = next(twin)
		default:
			h = previous(twin)
		}
	}
}

// find returns a half-edge of an edge. It goes round the higher end, which is never a corner of the rectangle.
func (b *builder) find(e pair) int32 {
	h := b.out[e[1]]
	for b.halves[next(h)].corner != e[0] {
		h = b.halves[previous(h)].twin
	}
	return h
}
