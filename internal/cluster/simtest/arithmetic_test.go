package simtest

import (
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/cluster"
)

func TestOtherArithmeticIsNamedAndNotRefused(t *testing.T) {
	s := newSim(t, 1, 3, &toy{shards: 6})
	kinds := map[string]string{"n1": "one", "n2": "one", "n4": "other"} // n3 is of a release without fingerprints.
	s.configure = func(m *machine, cfg *cluster.Config) { cfg.Self.Arithmetic = kinds[m.name] }
	s.startAll()
	s.awaitHealth()
	if mix := s.machines[0].status().MixedArithmetic; mix != "" {
		s.fail("before the odd node: %s", mix)
	}
	odd := s.addMachine()
	s.start(odd)
	s.awaitHealth()
	for _, m := range s.machines {
		if status := m.status(); !strings.Contains(status.MixedArithmetic, "(one on n1, n2; other on n4)") || status.Nodes[3].Arithmetic != "other" {
			s.fail("%s says %q of %v", m.name, status.MixedArithmetic, status.Nodes[3])
		}
	}
	s.kill(odd)
	s.until("the warning to end", func() bool { return s.machines[0].status().MixedArithmetic == "" })
	s.start(odd)
	s.conclude()
}
