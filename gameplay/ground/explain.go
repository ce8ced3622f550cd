package ground

import (
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/terrain"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard"
)

// drawDoors shows which doors are closed. It does not read terrain.State, which is empty on a shard that has just been loaded.
func (s *site) drawDoors(x *shard.Explanation) {
	var switched terrain.Switched
	if !s.World.Rooms || x.Room.Key.IsZero() {
		switched, _ = shard.Peek[terrain.Switched](x)
	} else if held := shard.PeekRoom[roomDoors](x); len(held) > 0 {
		switched = terrain.Switched(held[0])
	}
	closed := switched.Over(&s.Shut)
	for i, door := range s.Doors {
		label, color := "open door", uint32(conf.OpenColor)
		if closed.Has(i) {
			label, color = "closed door", conf.ClosedColor
		}
		x.Draw(label, color, vec.Position(door[0].Metres()), vec.Position(door[1].Metres()))
	}
}
