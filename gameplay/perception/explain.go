package perception

import (
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/shard"
)

func explain(x *shard.Explanation, s Sight) {
	switch {
	case s.Entity == 0:
		x.Text("sees", "nothing so far")
		return
	case s.Visible:
		x.Text("sees", "%s, entity %d", s.Kind.String(), uint64(s.Entity))
	default:
		x.Text("sees", "nothing; the last was %s, entity %d, at tick %d", s.Kind.String(), uint64(s.Entity), s.Tick)
	}
	x.Draw("last seen", conf.GoalColor, s.At)
}
