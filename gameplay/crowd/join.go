package crowd

import (
	"cmp"
	"slices"

	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard/space"
)

// maxJoin bounds lanes.join, in metres.
const maxJoin = 100

// segment is the straight piece of a line that starts at one of its nodes.
type segment struct{ line, start int32 }

// gap lies between an end of a line and the nearest point of another, which is a share of the way along a segment.
type gap struct {
	line, end     int32 // The end is an index into the line's nodes.
	to            segment
	share, length float64
	at            vec.V
}

// joiner closes the gaps between some traced lines.
type joiner struct {
	*network
	lines  []*line
	pieces unionFind
	// uses is the number of segments at each node.
	uses []int32
	// links has the places where two lines have been joined.
	links map[[2]int32][]vec.V
	// added has the nodes that each line gains.
	added [][]addedNode
}

type addedNode struct {
	gap
	node int32
}

// join gives a line a node where another ends on it, and lengthens one that ends within a tolerance of another. The gaps are taken
// from the shortest. One is closed if it is the first of a loose end, or if it lies between two pieces that nothing else has united.
// It returns the lines, and after them the links that do not lengthen one.
func (n *network) join(lines []*line, tolerance float64) []*line {
	if n.firstRelease || tolerance == 0 && !slices.ContainsFunc(lines, func(l *line) bool { return !l.written }) {
		return lines
	}
	j := joiner{
		network: n, lines: lines, pieces: newUnionFind(len(n.nodes)), uses: make([]int32, len(n.nodes)),
		links: map[[2]int32][]vec.V{}, added: make([][]addedNode, len(lines)),
	}
	for _, l := range lines {
		for i := 1; i < len(l.nodes); i++ {
			j.pieces.unite(l.nodes[i-1], l.nodes[i])
			j.uses[l.nodes[i-1]]++
			j.uses[l.nodes[i]]++
		}
	}
	var links [][2]addedNode
	for _, g := range j.gaps(tolerance) {
		from := lines[g.line].nodes[g.end]
		if to, ok := j.close(g, from, tolerance); ok && to != from {
			links = append(links, [2]addedNode{{g, from}, {g, to}})
		}
	}
	for i, l := range lines {
		l.insert(j.added[i])
	}
	for _, link := range links {
		lines = n.link(lines, link[0].gap, link[0].node, link[1].node)
	}
	return lines
}

// gaps returns, for each end, the shortest gap to each line that is within reach. The shortest of all comes first.
func (j *joiner) gaps(tolerance float64) (all []gap) {
	var segments []segment
	var spans [][2]vec.V
	for i, l := range j.lines {
		for start := range len(l.nodes) - 1 {
			segments = append(segments, segment{int32(i), int32(start)})
			spans = append(spans, [2]vec.V{j.nodes[l.nodes[start]].at, j.nodes[l.nodes[start+1]].at})
		}
	}
	if len(segments) == 0 {
		return nil
	}
	reach := max(tolerance, joinDistance)
	index := newIndex(j.nodes, len(segments), reach)
	for i, span := range spans {
		length := span[1].Sub(span[0]).Len()
		index.add(int32(i), length, func(along float64) vec.V { return span[0].Add(span[1].Sub(span[0]).Scale(along / length)) })
	}
	for i, l := range j.lines {
		if len(l.nodes) < 2 || l.written && tolerance == 0 {
			continue
		}
		for _, end := range []int{0, len(l.nodes) - 1} {
			p, first := j.nodes[l.nodes[end]].at, len(all)
			for _, s := range index.cells[index.cellOf(p)] { // They come line by line.
				from, span := spans[s][0], spans[s][1].Sub(spans[s][0])
				g := gap{line: int32(i), end: int32(end), to: segments[s], share: min(max(p.Sub(from).Dot(span)/span.Dot(span), 0), 1)}
				g.at = from.Add(span.Scale(g.share))
				g.length = g.at.Sub(p).Len()
				switch last := len(all) - 1; {
				case g.length > reach || !j.mayClose(g, reach):
				case last < first || all[last].to.line != g.to.line:
					all = append(all, g)
				case g.length < all[last].length:
					all[last] = g
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b gap) int { return cmp.Compare(a.length, b.length) })
	return all
}

// mayClose leaves out the gaps to another level, and from a line to the stretch of it that leads to this end.
func (j *joiner) mayClose(g gap, reach float64) bool {
	l, other := j.lines[g.line], j.lines[g.to.line]
	if l == other {
		between := l.nodes[:g.to.start+1]
		if g.end > 0 {
			between = l.nodes[g.to.start+1:]
		}
		length := 0.0
		for i := 1; i < len(between) && length <= 3*reach; i++ {
			length += j.nodes[between[i]].at.Sub(j.nodes[between[i-1]].at).Len()
		}
		if length <= 3*reach {
			return false
		}
	}
	here, there := l.levels[g.end], other.levels[g.to.start]
	there.altitude += float64(g.share * (other.levels[g.to.start+1].altitude - there.altitude))
	near := func(node int32) bool { return j.nodes[node].at.Sub(g.at).Len() <= joinDistance }
	loose := func(node int32) bool { return j.uses[node] == 1 }
	first, last := other.nodes[0], other.nodes[len(other.nodes)-1]
	if loose(l.nodes[g.end]) && there.layer == 0 || near(first) && loose(first) || near(last) && loose(last) {
		here.layer = there.layer // A bridge comes down where it ends.
	}
	return here.meets(there)
}

// close returns the node that an end is to be joined to, if any.
func (j *joiner) close(g gap, from int32, tolerance float64) (int32, bool) {
	ends := j.lines[g.to.line].nodes[g.to.start:][:2]
	pair := [2]int32{min(g.line, g.to.line), max(g.line, g.to.line)}
	nearby := func(p vec.V) bool { return p.Sub(g.at).Len() <= 2*max(tolerance, joinDistance) }
	if slices.Contains(ends, from) || slices.ContainsFunc(j.links[pair], nearby) {
		return 0, false
	}
	if !j.pieces.unite(from, ends[0]) && g.length > joinDistance && j.uses[from] > 1 {
		return 0, false
	}
	j.links[pair] = append(j.links[pair], g.at)
	j.uses[from]++
	candidates := slices.Clone(ends)
	for _, a := range j.added[g.to.line] {
		if a.to == g.to {
			candidates = append(candidates, a.node)
		}
	}
	for _, node := range candidates {
		if j.nodes[node].at.Sub(g.at).Len() <= joinDistance {
			return node, true
		}
	}
	to := from
	if g.length > joinDistance {
		to = int32(len(j.nodes))
		j.nodes = append(j.nodes, node{at: g.at})
	}
	j.added[g.to.line] = append(j.added[g.to.line], addedNode{g, to})
	return to, true
}

func (l *line) insert(added []addedNode) {
	slices.SortStableFunc(added, func(a, b addedNode) int {
		return cmp.Or(cmp.Compare(b.to.start, a.to.start), cmp.Compare(b.share, a.share))
	})
	for _, a := range added { // The last comes first, so that the places of the others hold.
		l.nodes = slices.Insert(l.nodes, int(a.to.start)+1, a.node)
	}
	l.nodes = slices.Compact(l.nodes)
}

// link lengthens a line from its end to a node. If that has been done already, it adds a line like it.
func (n *network) link(lines []*line, g gap, from, to int32) []*line {
	if n.nodes[from].at == n.nodes[to].at { // Two levels have a node each on this point.
		return lines
	}
	position := func(node int32) space.Position { return space.Position{X: n.nodes[node].at.X, Y: n.nodes[node].at.Y} }
	l := lines[g.line]
	if g.end == 0 && l.nodes[0] != from || g.end > 0 && l.nodes[len(l.nodes)-1] != from {
		branch := *l
		branch.nodes, branch.Points = []int32{from}, []space.Position{position(from)}
		l, lines = &branch, append(lines, &branch)
	}
	if g.end == 0 {
		l.nodes, l.Points = slices.Insert(l.nodes, 0, to), slices.Insert(l.Points, 0, position(to))
	} else {
		l.nodes, l.Points = append(l.nodes, to), append(l.Points, position(to))
	}
	return lines
}

// unionFind tells which nodes are in one piece. Each has another of its piece, and one of them itself.
type unionFind []int32

func newUnionFind(size int) unionFind {
	u := make(unionFind, size)
	for i := range u {
		u[i] = int32(i)
	}
	return u
}

func (u unionFind) find(i int32) int32 {
	for u[i] != i {
		u[i] = u[u[i]]
		i = u[i]
	}
	return i
}

// unite reports whether the two were apart.
func (u unionFind) unite(a, b int32) bool {
	a, b = u.find(a), u.find(b)
	u[max(a, b)] = min(a, b)
	return a != b
}
