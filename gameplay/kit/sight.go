package kit

import (
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/perception"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// sightWords builds the condition and the tasks that go by what an entity sees.
type sightWords struct{ vocabulary }

func joinPerception(c *shard.Config) error {
	statetree.Listen[perception.Seen](c, "perception.seen")
	statetree.Listen[perception.Lost](c, "perception.lost")
	w := &sightWords{vocabulary{Config: c}}
	statetree.RegisterTask(c, "chase", w.chase)
	statetree.RegisterTask(c, "flee", w.flee)
	statetree.OnAbandon(c, "chase", stopNavigating)
	statetree.OnAbandon(c, "flee", stopNavigating)
	statetree.RegisterCondition(c, "sees", w.sees)
	return perception.Offer(c)
}

func (w *sightWords) sees(n shard.Node) (statetree.Condition, error) {
	p := struct {
		Kind   shard.Node
		Within float64
	}{Within: math.Inf(1)}
	err := n.Decode(&p)
	if err == nil && p.Within < 0 {
		err = n.Get("within").Errorf("cannot be negative")
	}
	if err == nil {
		err = perception.Install(w.Config)
	}
	kind := ""
	if err == nil && p.Kind.Present() {
		kind, err = perception.ReadKind(w.Config, p.Kind)
	}
	return statetree.Condition{Needs: traits.Require[perception.Sight], Holds: func(a *statetree.Agent) bool {
		sight, _ := ecs.TryGet[perception.Sight](a.View())
		return sight.Visible && (kind == "" || sight.Kind.Is(kind)) && w.wayTo(a, sight.At).Len() <= p.Within
	}}, err
}

// wayTo returns the straight way from an agent to a place.
func (w *sightWords) wayTo(a *statetree.Agent, place space.Position) (way vec.V) {
	at, _ := ecs.TryGet[space.Position](a.View())
	way.X, way.Y = w.World.Offset(at, place)
	return way
}
