package kit

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/navigator"
	"github.com/throng-sim/throng/gameplay/objects"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// defaultReach is how far entities look for an object, unless a task or condition says.
const defaultReach = 20

// objectWords builds the task and the condition for smart objects.
type objectWords struct {
	*shard.Config
	// around serves all uses of the condition, and reach is the furthest of them. It is zero until there is one.
	around statetree.Declared[objectsAround]
	reach  float64
}

type objectsAround struct {
	near    *space.Neighbourhood
	objects space.Column[objects.Object]
}

func joinObjects(c *shard.Config) error {
	statetree.Listen[objects.Claimed](c, "objects.claimed")
	statetree.Listen[objects.NoneFree](c, "objects.none_free")
	statetree.Listen[objects.InUse](c, "objects.using")
	statetree.Listen[objects.Lost](c, "objects.lost")
	statetree.Listen[objects.Entered](c, "objects.entered")
	statetree.Listen[objects.Left](c, "objects.left")
	w := &objectWords{Config: c}
	statetree.RegisterTask(c, "use", w.use)
	statetree.OnAbandon(c, "use", stopUsing)
	statetree.RegisterCondition(c, "free", w.free)
	return objects.Offer(c)
}

// readSearch reads the keys "kind" and "within".
func (w *objectWords) readSearch(n shard.Node) (kind string, within float64, err error) {
	within = defaultReach
	if err := n.Get("within").Decode(&within); err != nil {
		return "", 0, err
	}
	if within <= 0 {
		return "", 0, n.Get("within").Errorf("must be above 0")
	}
	kind, err = objects.ReadKind(w.Config, n.Get("kind"))
	return kind, within, err
}

func (w *objectWords) free(n shard.Node) (statetree.Condition, error) {
	if err := n.Decode(&struct{ Kind, Within shard.Node }{}); err != nil {
		return statetree.Condition{}, err
	}
	kind, within, err := w.readSearch(n)
	if err != nil {
		return statetree.Condition{}, err
	}
	if w.reach == 0 {
		w.around = statetree.Declare(w.Config, func(p *ecs.Processor) objectsAround {
			near := space.NewNeighbourhood(p, w.reach)
			return objectsAround{near, space.Read[objects.Object](near)}
		})
	}
	w.reach = max(w.reach, within)
	return statetree.Condition{Needs: traits.Require[space.Position], Holds: func(a *statetree.Agent) bool {
		around := w.around.Get(a)
		for n := range a.Around(around.near, within) {
			if o := around.objects.Get(n); o.Free() > 0 && o.Kind.Is(kind) {
				return true
			}
		}
		return false
	}}, nil
}

// visit is one use of the task "use". An entity's progress is in its objects.User.
type visit struct {
	find objects.Order
	// stay is how long the slot is used, if timed is set.
	stay  conf.Span
	timed bool
}

func (w *objectWords) use(n shard.Node) (statetree.Task, error) {
	var p struct{ Kind, Within, For shard.Node }
	if err := n.Decode(&p); err != nil {
		return statetree.Task{}, err
	}
	kind, within, err := w.readSearch(n)
	if err != nil {
		return statetree.Task{}, err
	}
	listenToNavigators(w.Config)
	v := &visit{find: objects.Find(kind, within), timed: p.For.Present()}
	v.stay, err = conf.ReadSpan(p.For, w.TickRate)
	return statetree.Task{
		Asks: statetree.BySignal, Start: v.start, Update: v.update, Stop: stopUsing,
		Needs: func(b *traits.Builder) {
			err := objects.UserTrait{Reach: within}.Apply(b)
			b.Check(func(*ecs.Bundle) error { return err })
			traits.Require[motion.Target](b)
		},
	}, err
}

func (v *visit) start(a *statetree.Agent) statetree.Status {
	if view := a.View(); !ecs.Has[objects.User](view) || !ecs.Has[motion.Target](view) {
		return statetree.Failed
	}
	signalAgent(a, v.find)
	return statetree.Running
}

func (v *visit) update(a *statetree.Agent, signal string) statetree.Status {
	user, _ := ecs.TryGet[objects.User](a.View())
	switch {
	case signal == "objects.none_free" || signal == "objects.lost":
		return statetree.Failed
	case signal == "objects.using" && v.timed:
		a.SucceedAfter(v.stay.Draw(&a.Rand))
	case user.Stage != objects.Holding:
	case signal == "objects.claimed":
		goTo(a, user.Place)
	case signal == "crowd.arrived": // The lanes lead no nearer.
		seek(a, user.Place)
	case signal == "motion.arrived" || signal == "navigator.arrived":
		signalAgent(a, objects.Use())
	case signal == "crowd.no_route" || signal == "navigator.no_route":
		return statetree.Failed
	}
	return statetree.Running
}

// goTo sets an agent off by the best means that it has.
func goTo(a *statetree.Agent, place space.Position) {
	switch {
	case has[navigator.Agent](a):
		signalAgent(a, navigator.To(place))
	case ecs.Has[crowd.Walker](a.View()):
		signalAgent(a, crowd.To(place))
	default:
		seek(a, place)
	}
}

func seek(a *statetree.Agent, place space.Position) {
	if ecs.Has[motion.Target](a.View()) {
		*ecs.Edit[motion.Target](a.View()) = motion.Target{Mode: motion.Seek, X: place.X, Y: place.Y}
	}
}

func stopUsing(a *statetree.Agent) {
	if has[objects.User](a) {
		signalAgent(a, objects.Order{})
	}
	switch {
	case has[navigator.Agent](a):
		stopNavigating(a)
	case ecs.Has[crowd.Walker](a.View()):
		stopWalking(a)
		stopMoving(a)
	default:
		stopMoving(a)
	}
}

// has is ecs.Has for a type that the world may lack, as after a revision that has ended all use of its package.
func has[T any](a *statetree.Agent) bool {
	_, registered := ecs.TypeOf[T](a.Context.World().Registry())
	return registered && ecs.Has[T](a.View())
}
