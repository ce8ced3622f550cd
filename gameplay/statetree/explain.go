package statetree

import (
	"strings"

	"github.com/throng-sim/throng/shard"
)

// explain names an entity's active states, and says when they end.
func (f *catalog) explain(x *shard.Explanation, m mind) {
	t := f.trees[m.Tree]
	if !m.Started {
		x.Text("state", "none yet, in the tree %s", t.name)
		return
	}
	leaf := t.states[m.Leaf]
	var names []string
	for _, s := range leaf.path[1:] {
		names = append(names, s.label.Name.String())
	}
	if len(names) == 0 {
		x.Text("state", "none can be selected in the tree %s", t.name)
		return
	}
	x.Text("state", "%s, since tick %d, in the tree %s", strings.Join(names, " > "), m.Path[leaf.depth()].entered(), t.name)
	for i, name := range names {
		if l := m.Path[i+1]; l.Due != 0 && l.Fails {
			x.Text("timer", "%s fails at tick %d", name, l.Due)
		} else if l.Due != 0 {
			x.Text("timer", "%s succeeds at tick %d", name, l.Due)
		}
	}
}
