package mesh

import "github.com/throng-sim/throng/gameplay/internal/vec"

// search is the memory of a best-first search over half-edges. A mesh keeps some for reuse.
type search struct {
	// index has one more than the number of each half-edge's newest node, or zero.
	index   []int32
	nodes   []node
	heap    []ranked
	portals []portal
}

// node is a way into the triangle of a half-edge. Places and lengths are in millimetres.
type node struct {
	at           vec.V
	length       float64
	edge, parent int32
	done         bool
}

type ranked struct {
	rank float32
	node int32
}

//hotloop:allow the pool takes no lock while a search is at hand
func (m *Mesh) begin() *search { return m.searches.Get().(*search) } //nolint:forcetypeassert // The pool has nothing else.

//hotloop:allow as for begin
func (m *Mesh) end(s *search) {
	for i := range s.nodes {
		s.index[s.nodes[i].edge] = 0
	}
	s.nodes, s.heap = s.nodes[:0], s.heap[:0]
	m.searches.Put(s)
}

//hotloop:allow the slices keep their capacity from search to search
func (s *search) push(n node, rank float64) {
	entry, i := ranked{float32(rank), int32(len(s.nodes))}, len(s.heap)
	s.nodes, s.heap, s.index[n.edge] = append(s.nodes, n), append(s.heap, entry), entry.node+1
	for ; i > 0 && s.heap[(i-1)/2].rank > entry.rank; i = (i - 1) / 2 {
		s.heap[i] = s.heap[(i-1)/2]
	}
	s.heap[i] = entry
}

// pop returns the node of the lowest rank.
func (s *search) pop() int32 {
	top, last := s.heap[0].node, s.heap[len(s.heap)-1]
	heap, i := s.heap[:len(s.heap)-1], 0
	for child := 1; child < len(heap); child = 2*i + 1 {
		if child+1 < len(heap) && heap[child+1].rank < heap[child].rank {
			child++
		}
		if heap[child].rank >= last.rank {
			break
		}
		heap[i], i = heap[child], child
	}
	s.heap[i], s.heap = last, heap
	return top
}
