package kit

import (
	"math"
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/attributes"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// vocabulary builds the tasks and conditions of one world.
type vocabulary struct {
	*shard.Config
	// sources has the place of each use of the task "modify".
	sources []string
}

// signalAgent sends an agent a signal.
func signalAgent[T any](a *statetree.Agent, payload T) {
	signals.Of[T](a.Context).Send(a.Context, signals.Envelope{From: a.Entity, To: a.Entity}, payload)
}

// oneOf returns which of some keys is written, or an error unless it is exactly one.
func oneOf(n shard.Node, keys ...string) (found string, err error) {
	count := 0
	for _, key := range keys {
		if n.Get(key).Present() {
			found, count = key, count+1
		}
	}
	if count != 1 {
		return "", n.Errorf("needs exactly one of %q", keys)
	}
	return found, nil
}

func (v *vocabulary) attribute(n shard.Node) (attributes.ID, func(*traits.Builder), error) {
	id, err := attributes.Find(v.Config, n.Scalar())
	if err != nil {
		return id, nil, n.Errorf("%w", err)
	}
	return id, func(b *traits.Builder) { attributes.Require(b, id) }, nil
}

func (v *vocabulary) compare(n shard.Node) (statetree.Condition, error) {
	p := struct {
		Name            shard.Node
		AtLeast, AtMost float64
	}{AtLeast: math.Inf(-1), AtMost: math.Inf(1)}
	if err := n.Decode(&p); err != nil {
		return statetree.Condition{}, err
	}
	if p.AtLeast > p.AtMost || math.IsInf(p.AtLeast, 0) && math.IsInf(p.AtMost, 0) {
		return statetree.Condition{}, n.Errorf("needs at_least, at_most, or both with room between them")
	}
	id, needs, err := v.attribute(p.Name)
	return statetree.Condition{Needs: needs, Holds: func(a *statetree.Agent) bool {
		values, _ := ecs.TryGet[attributes.Values](a.View()) // An entity may have outlived its template, and lack what that needs.
		return values.Get(id) >= p.AtLeast && values.Get(id) <= p.AtMost
	}}, err
}

// readChange reads the attribute, and the one amount among those of some ops.
func (v *vocabulary) readChange(n shard.Node, ops map[string]attributes.Op, keys ...string) (change attributes.Change, task statetree.Task, err error) {
	key, err := oneOf(n, keys...)
	if err != nil {
		return change, task, err
	}
	if change.Attribute, task.Needs, err = v.attribute(n.Get("attribute")); err != nil {
		return change, task, err
	}
	change.Op = ops[key]
	return change, task, n.Get(key).Decode(&change.Amount)
}

func (v *vocabulary) change(n shard.Node) (statetree.Task, error) {
	if err := n.Decode(&struct{ Attribute, By, To string }{}); err != nil {
		return statetree.Task{}, err
	}
	change, task, err := v.readChange(n, map[string]attributes.Op{"by": attributes.Adjust, "to": attributes.Set}, "by", "to")
	task.Start = func(a *statetree.Agent) statetree.Status { signalAgent(a, change); return statetree.Running }
	return task, err
}

func (v *vocabulary) modify(n shard.Node) (statetree.Task, error) {
	var p struct {
		Attribute, Add, Multiply, Override string
		For                                time.Duration
	}
	if err := n.Decode(&p); err != nil {
		return statetree.Task{}, err
	}
	ticks, err := conf.Ticks(p.For, v.TickRate)
	if err != nil {
		return statetree.Task{}, n.Get("for").Errorf("%w", err)
	}
	ops := map[string]attributes.Op{"add": attributes.Add, "multiply": attributes.Multiply, "override": attributes.Override}
	change, task, err := v.readChange(n, ops, "add", "multiply", "override")
	change.Ticks, change.Source = uint32(ticks), conf.FirstTaskSource+uint32(len(v.sources))
	v.sources = append(v.sources, shard.Extension[conf.TaskPlace](v.Config).Name)
	task.Start = func(a *statetree.Agent) statetree.Status { signalAgent(a, change); return statetree.Running }
	if ticks == 0 {
		task.Stop = func(a *statetree.Agent) {
			signalAgent(a, attributes.Change{Attribute: change.Attribute, Op: attributes.Remove, Source: change.Source})
		}
	}
	return task, err
}

func (v *vocabulary) move(n shard.Node) (statetree.Task, error) {
	var p struct {
		To            vec.V
		Within, Speed float64
	}
	if err := n.Decode(&p); err != nil {
		return statetree.Task{}, err
	}
	key, err := oneOf(n, "to", "within")
	if err == nil && (p.Within < 0 || p.Speed < 0) {
		err = n.Errorf("within and speed cannot be negative")
	}
	return statetree.Task{
		SucceedOn: "motion.arrived",
		Asks:      statetree.ByFragment,
		Needs:     traits.Require[motion.Target],
		Start: func(a *statetree.Agent) statetree.Status {
			if !ecs.Has[motion.Target](a.View()) {
				return statetree.Failed
			}
			at, to := ecs.Get[space.Position](a.View()), space.Position{X: p.To.X, Y: p.To.Y}
			if key == "within" {
				to = spawn.Circle(at, p.Within)(0, ecs.NewRand(a.Rand.Uint64()))
			}
			to = v.fitToWorld(to)
			if dx, dy := v.World.Offset(at, to); (vec.V{X: dx, Y: dy}).Len() <= motion.CloseEnough {
				return statetree.Succeeded
			}
			*ecs.Edit[motion.Target](a.View()) = motion.Target{Mode: motion.Seek, X: to.X, Y: to.Y, Speed: p.Speed}
			return statetree.Running
		},
		Stop: stopMoving,
	}, err
}

func stopMoving(a *statetree.Agent) {
	if ecs.Has[motion.Target](a.View()) {
		*ecs.Edit[motion.Target](a.View()) = motion.Target{Mode: motion.Head}
	}
}

func stopWalking(a *statetree.Agent) { signalAgent(a, crowd.Order{}) }

// fitToWorld returns the place in the world that stands for any place.
func (v *vocabulary) fitToWorld(p space.Position) space.Position {
	fit := func(at, size float64) float64 {
		if v.World.Wrap {
			return math.Mod(math.Mod(at, size)+size, size)
		}
		return min(max(at, 0), size)
	}
	return space.Position{X: fit(p.X, v.World.Width), Y: fit(p.Y, v.World.Height)}
}

func (v *vocabulary) walk(n shard.Node) (statetree.Task, error) {
	var p struct {
		To     space.Position
		Lane   string
		Within float64
	}
	if err := n.Decode(&p); err != nil {
		return statetree.Task{}, err
	}
	key, err := oneOf(n, "to", "lane", "within")
	order := crowd.To(p.To)
	switch key {
	case "lane":
		lane, err := crowd.Find(v.Config, p.Lane)
		if err != nil {
			return statetree.Task{}, n.Get(key).Errorf("%w", err)
		}
		order = crowd.ToLane(lane)
	case "within":
		order = crowd.Roam(p.Within)
		if p.Within <= 0 {
			err = n.Get(key).Errorf("must be above 0")
		}
	}
	return statetree.Task{
		SucceedOn: "crowd.arrived", FailOn: "crowd.no_route", Asks: statetree.BySignal,
		Needs: traits.Require[crowd.Walker],
		Start: func(a *statetree.Agent) statetree.Status {
			if !ecs.Has[crowd.Walker](a.View()) {
				return statetree.Failed
			}
			signalAgent(a, order)
			return statetree.Running
		},
		Stop: stopWalking,
	}, err
}
