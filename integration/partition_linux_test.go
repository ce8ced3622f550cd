package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func startInNamespaces(t *testing.T) (*world, harness.Namespaces) {
	w := newWorld(t)
	ns := w.Separate()
	w.Start()
	w.AwaitHealth()
	w.feed()
	return w, ns
}

func TestAMinorityAcknowledgesNothingAndRejoinsWhenHealed(t *testing.T) {
	w, ns := startInNamespaces(t)
	leader, followers := w.Leader()
	ns.Cut(leader, followers[0])
	ns.Cut(leader, followers[1])
	stuck := leader.AwaitState("no-quorum").Tick
	if _, err := inject(t.Context(), leader, 12345); err == nil || !strings.Contains(err.Error(), "no quorum") || leader.Ready() {
		t.Errorf("an input to the minority gave %v", err)
	}
	w.goesOn()
	followers[0].AwaitTicks(60)
	if tick := leader.Status().GetTick(); tick > stuck {
		t.Errorf("the minority ran from tick %d to %d", stuck, tick)
	}
	ns.Heal(w.Nodes)
	w.verify()
}

func TestOneCutLinkCostsOneNodeUntilItHeals(t *testing.T) {
	w, ns := startInNamespaces(t)
	leader, followers := w.Leader()
	ns.Cut(followers[0], followers[1])
	leader.Await("the eviction", func(s *throngv1.Status) bool { return s.Recoveries > 0 })
	w.goesOn()
	status := leader.AwaitTicks(30)
	if idle := slices.DeleteFunc(status.Nodes, func(n *throngv1.NodeStatus) bool { return n.Shards > 0 }); len(idle) != 1 || !idle[0].Alive {
		t.Errorf("the nodes without shards are %v", idle)
	}
	ns.Heal(w.Nodes)
	w.verify()
}
