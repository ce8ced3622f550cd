package crowd

import (
	"fmt"
	"log/slog"
	"slices"
)

// maxWarnings bounds what is logged about one world's lanes.
const maxWarnings = 20

// warning is about lanes that can be walked, but perhaps not as their author thinks.
type warning struct {
	message    string
	attributes []any
}

func (n *network) warn(message string, attributes ...any) {
	if len(n.warnings) < maxWarnings {
		n.warnings = append(n.warnings, warning{message, attributes})
	}
}

func (n *network) logWarnings(log *slog.Logger) {
	for _, w := range n.warnings {
		log.Warn(w.message, w.attributes...)
	}
}

func (n *network) place(node int32) string {
	return fmt.Sprintf("[%.1f, %.1f]", n.nodes[node].at.X, n.nodes[node].at.Y)
}

// checkReach reports lanes that are in several pieces, and finds the exits from which there is a way back.
func (n *network) checkReach() {
	pieces, circuits := newUnionFind(len(n.nodes)), n.circuits()
	for i := range n.arcs {
		pieces.unite(n.arcs[i].from, n.arcs[i].to)
	}
	// A piece and a circuit each go by one of their nodes.
	pieceLengths, circuitLengths, total := make([]float64, len(n.nodes)), make([]float64, len(n.nodes)), 0.0
	for i := 0; i < len(n.arcs); i += 2 {
		a := &n.arcs[i]
		pieceLengths[pieces.find(a.from)] += a.length
		total += a.length
		if circuits[a.from] == circuits[a.to] {
			circuitLengths[circuits[a.from]] += a.length
		}
	}
	n.reportPieces(pieceLengths, total)

	longest := newUnionFind(len(n.nodes)) // the longest circuit of each piece
	for node, length := range circuitLengths {
		if best := &longest[pieces.find(int32(node))]; length > circuitLengths[*best] {
			*best = int32(node)
		}
	}
	leadsBack := make([]bool, len(n.nodes))
	for _, node := range longest {
		if node == longest[pieces.find(node)] {
			n.visitUpstream(node, leadsBack, func(int32) {})
		}
	}
	var entrances []int32
	for i := range n.arcs {
		a := &n.arcs[i]
		// Lanes that only ever lead one way, as to an exit, have nothing to come back to.
		if a.allowed && leadsBack[a.from] && !leadsBack[a.to] && circuitLengths[longest[pieces.find(a.from)]] > 0 {
			a.noReturn = true
			entrances = append(entrances, a.from)
		} else if a.allowed {
			n.nodes[a.from].roams = append(n.nodes[a.from].roams, int32(i))
		}
	}
	if len(entrances) > 0 {
		n.warn("one-way lanes lead to places with no way back, which those who roam keep out of", "lanes", len(entrances), "first", n.place(entrances[0]))
	}
}

func (n *network) reportPieces(lengths []float64, total float64) {
	largest, count, other := slices.Index(lengths, slices.Max(lengths)), 0, -1
	for node, length := range lengths {
		if length > 0 {
			count++
		}
		if length > 0 && node != largest && (other < 0 || length > lengths[other]) {
			other = node
		}
	}
	if count > 1 {
		n.warn(fmt.Sprintf("the lanes are in %d pieces, with no route between them: lanes.join joins ends within so many metres", count),
			"largest", fmt.Sprintf("%.0f of %.0f m", lengths[largest], total), "second_at", n.place(int32(other)))
	}
}

// circuits returns each node's strongly connected component, within which there is a route from anywhere to anywhere. This is Kosaraju's algorithm.
func (n *network) circuits() []int32 {
	type frame struct{ node, exit int32 }
	seen, finished := make([]bool, len(n.nodes)), make([]int32, 0, len(n.nodes))
	var path []frame
	for start := range n.nodes {
		if !seen[start] {
			seen[start], path = true, append(path, frame{node: int32(start)})
		}
		for len(path) > 0 {
			top := &path[len(path)-1]
			exits := n.nodes[top.node].exits
			if int(top.exit) == len(exits) {
				finished, path = append(finished, top.node), path[:len(path)-1]
				continue
			}
			next := n.arcs[exits[top.exit]].to
			top.exit++
			if !seen[next] {
				seen[next], path = true, append(path, frame{node: next})
			}
		}
	}
	clear(seen)
	circuits := make([]int32, len(n.nodes))
	for _, first := range slices.Backward(finished) {
		n.visitUpstream(first, seen, func(node int32) { circuits[node] = first })
	}
	return circuits
}

// visitUpstream visits the nodes that have a route to one, and have not been seen.
func (n *network) visitUpstream(start int32, seen []bool, visit func(int32)) {
	if seen[start] {
		return
	}
	seen[start] = true
	for open := []int32{start}; len(open) > 0; {
		node := open[len(open)-1]
		open = open[:len(open)-1]
		visit(node)
		for _, out := range n.nodes[node].arcs {
			if in := &n.arcs[out^1]; in.allowed && !seen[in.from] {
				seen[in.from], open = true, append(open, in.from)
			}
		}
	}
}
