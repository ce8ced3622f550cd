package objects

import (
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/shard"
)

func explainObject(x *shard.Explanation, o Object) {
	x.Text("object", "%s, with %d of %d slots free", o.Kind.String(), o.Free(), o.Slots)
}

func explainUser(x *shard.Explanation, u User) {
	switch u.Stage {
	case Idle:
		return
	case Claiming:
		x.Text("slot", "asks entity %d for one", uint64(u.Object))
		return
	case Holding:
		x.Text("slot", "holds number %d of entity %d", u.Slot, uint64(u.Object))
	case Using:
		x.Text("slot", "uses number %d of entity %d", u.Slot, uint64(u.Object))
	}
	x.Draw("slot", conf.GoalColor, u.Place)
}
