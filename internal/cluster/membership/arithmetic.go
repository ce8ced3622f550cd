package membership

import (
	"maps"
	"slices"
	"strings"
)

// MixedArithmetic says in a sentence which live nodes have which arithmetic, if they differ. Nodes that wait to
// join count too. Gateways do not.
func (r *Roster) MixedArithmetic() string {
	names := map[string][]string{}
	for _, node := range r.all {
		if kind := node.Peer.Arithmetic; kind != "" && !node.Gateway && r.Live(node) && (node.ClusterId == "" || node == r.own || r.Ours(node)) {
			names[kind] = append(names[kind], node.Peer.Name)
		}
	}
	if len(names) < 2 {
		return ""
	}
	var groups []string
	for _, kind := range slices.Sorted(maps.Keys(names)) {
		groups = append(groups, kind+" on "+strings.Join(names[kind], ", "))
	}
	return "the nodes' arithmetic differs (" + strings.Join(groups, "; ") +
		"), so results depend on placement unless the simulation is portable, which hotloop checks"
}
