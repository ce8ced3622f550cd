package attributes

import (
	"fmt"
	"strings"

	"github.com/throng-sim/throng/shard"
)

// addExplainer has the attributes come after what other packages say, since there may be many.
func (m *model) addExplainer(c *shard.Config) {
	c.Configure(func(c *shard.Config) error {
		shard.Explain(c.Simulation, m.explain)
		return nil
	})
}

// explain gives each attribute a line, with its modifiers.
func (m *model) explain(x *shard.Explanation, v Values) {
	if v.Domain == 0 {
		return
	}
	l, _ := shard.Peek[ledger](x)
	for slot, a := range m.domains[v.Domain].attributes {
		var parts []string
		for _, mod := range l.Modifiers[:l.Count] {
			if int(mod.Slot) == slot {
				parts = append(parts, mod.describe())
			}
		}
		switch {
		case len(parts) == 0:
			x.Text(a.name, "%.6g", v.Slots[slot])
		case a.formula != nil:
			x.Text(a.name, "%.6g (derived, %s)", v.Slots[slot], strings.Join(parts, ", "))
		default:
			x.Text(a.name, "%.6g (base %.6g, %s)", v.Slots[slot], l.Base[slot], strings.Join(parts, ", "))
		}
	}
}

func (m modifier) describe() string {
	verb := "overridden to"
	switch m.Op {
	case Add:
		verb = "plus"
	case Multiply:
		verb = "times"
	}
	if m.Deadline == 0 {
		return fmt.Sprintf("%s %.6g", verb, m.Amount)
	}
	return fmt.Sprintf("%s %.6g until tick %d", verb, m.Amount, m.Deadline)
}
