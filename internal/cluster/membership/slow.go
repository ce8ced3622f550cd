package membership

import (
	"slices"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The kinds of [throngv1.SlowPart].
const (
	SlowDisk      = "disk"
	SlowLink      = "link"
	SlowNode      = "node"
	SlowProcessor = "processor"
)

// IsSlow reports whether a process, which may be nil, says that it has a slow part of a kind.
func (n *Contact) IsSlow(kind string) bool {
	return n != nil && slices.ContainsFunc(n.Slow, func(part *throngv1.SlowPart) bool { return part.Kind == kind })
}

// Slow lists what the live nodes of this cluster find slow about themselves.
func (r *Roster) Slow() (parts []*throngv1.SlowPart) {
	for _, node := range r.all {
		if len(node.Slow) > 0 && r.Ours(node) && r.Live(node) {
			parts = append(parts, node.Slow...)
		}
	}
	return parts
}
