package kit

import (
	"errors"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/ground"
	"github.com/throng-sim/throng/gameplay/navigator"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// installGround adds ground and navigators if the scenario uses them. So they are in no other world's schema.
func (v *vocabulary) installGround() error {
	statetree.RegisterTask(v.Config, "navigate", v.navigate)
	statetree.RegisterTask(v.Config, "leave", func(n shard.Node) (statetree.Task, error) {
		return v.ordering(navigator.Leave()), n.Decode(&struct{}{})
	})
	statetree.RegisterTask(v.Config, "door", v.door)
	statetree.OnAbandon(v.Config, "navigate", stopNavigating)
	statetree.OnAbandon(v.Config, "leave", stopNavigating)
	if !v.Section("ground").Present() && !v.hasTrait("navigator", "solid") {
		return nil
	}
	err := navigator.Install(v.Config)
	listenToNavigators(v.Config)
	return err
}

// hasTrait reports whether a template of the scenario has one of some traits.
func (v *vocabulary) hasTrait(names ...string) bool {
	for _, template := range v.Section("templates").Fields() {
		for _, trait := range template.Value.Get("traits").Fields() {
			if slices.Contains(names, trait.Key) {
				return true
			}
		}
	}
	return false
}

// listenToNavigators does nothing in a world without them.
func listenToNavigators(c *shard.Config) {
	if _, installed := ecs.TypeOf[navigator.Agent](c.Registry); installed {
		statetree.Listen[navigator.Arrived](c, "navigator.arrived")
		statetree.Listen[navigator.NoRoute](c, "navigator.no_route")
	}
}

func (v *vocabulary) navigate(n shard.Node) (statetree.Task, error) {
	var p struct {
		To           space.Position
		Exit         string
		Within, Near float64
	}
	if err := n.Decode(&p); err != nil {
		return statetree.Task{}, err
	}
	key, err := oneOf(n, "to", "exit", "within")
	order := navigator.To(p.To)
	switch {
	case p.Near < 0:
		err = n.Get("near").Errorf("cannot be negative")
	case key == "exit":
		if order, err = navigator.ToExit(v.Config, p.Exit); err != nil {
			err = n.Get(key).Errorf("%w", err)
		}
	case key == "within":
		if order = navigator.Roam(p.Within); p.Within <= 0 {
			err = n.Get(key).Errorf("must be above 0")
		}
	}
	return v.ordering(order.Within(p.Near)), err
}

// ordering returns the task that gives a navigator an order.
func (v *vocabulary) ordering(order navigator.Order) statetree.Task {
	task := statetree.Task{Needs: requireNavigator}
	if _, installed := ecs.TypeOf[navigator.Agent](v.Registry); !installed {
		return task // No template can have this tree.
	}
	listenToNavigators(v.Config)
	task.SucceedOn, task.FailOn, task.Asks, task.Stop = "navigator.arrived", "navigator.no_route", statetree.BySignal, stopNavigating
	task.Start = func(a *statetree.Agent) statetree.Status {
		if !ecs.Has[navigator.Agent](a.View()) {
			return statetree.Failed
		}
		signalAgent(a, order)
		return statetree.Running
	}
	return task
}

func requireNavigator(b *traits.Builder) {
	b.Check(func(bundle *ecs.Bundle) error {
		if info, installed := ecs.TypeOf[navigator.Agent](b.Config.Registry); !installed || !bundle.Has(info.ID) {
			return errors.New(`a task of its tree needs the trait "navigator"`)
		}
		return nil
	})
}

// stopNavigating may run in a migration to a world without navigators.
func stopNavigating(a *statetree.Agent) {
	if _, installed := ecs.TypeOf[navigator.Agent](a.Context.World().Registry()); installed {
		signalAgent(a, navigator.Order{})
	}
}

func (v *vocabulary) door(n shard.Node) (statetree.Task, error) {
	if err := n.Decode(&struct{ Open, Close string }{}); err != nil {
		return statetree.Task{}, err
	}
	key, err := oneOf(n, "open", "close")
	if err != nil {
		return statetree.Task{}, err
	}
	door, err := ground.FindDoor(v.Config, n.Get(key).Scalar())
	if err != nil {
		return statetree.Task{}, n.Get(key).Errorf("%w", err)
	}
	return statetree.Task{Start: func(a *statetree.Agent) statetree.Status {
		to := signals.Envelope{From: a.Entity, EveryShard: true}
		if room, _ := ecs.TryGet[space.Room](a.View()); v.World.Rooms && !room.Key.IsZero() {
			to = signals.Envelope{From: a.Entity, To: a.Entity}
		}
		signals.Of[ground.Switch](a.Context).Send(a.Context, to, ground.Switch{Door: door, Closed: key == "close"})
		return statetree.Running
	}}, nil
}
