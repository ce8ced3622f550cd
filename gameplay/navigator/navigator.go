// Package navigator walks people over the ground of package ground, in metres and seconds.
//
// Send a navigator an [Order]. It finds a path, keeps clear of walls and other bodies, and gets [Arrived] or [NoRoute].
package navigator

import (
	"errors"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/ground"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/terrain"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// Agent is the fragment of a navigator.
type Agent struct {
	// Pace multiplies the walking speed. It is the only field that other code may write.
	Pace float64
	// temper, from -1 to 1, is where its free speed lies within its template's spread.
	temper float64
	begun  bool
	order  Order
	route  route
	// blocked is how many seconds it has hardly moved, and squeezing how long it will still make itself thin.
	blocked, squeezing float64
	// jostled is how many seconds it has spent at the crowd round its goal.
	jostled float64
	// crowded is set while somebody is closer than is comfortable.
	crowded bool
}

// Walking reports whether the navigator has an order.
func (a *Agent) Walking() bool { return a.order.kind != stopOrder }

// gait is the const shared fragment with a template's speeds.
type gait struct{ Speed, Spread float64 }

// Order is the signal "navigator.order". It replaces any earlier one. The zero Order stops a navigator.
type Order struct {
	kind orderKind
	// line is the goal. A place has two equal ends.
	line   [2]vec.V
	within float64
}

type orderKind uint8

const (
	stopOrder orderKind = iota
	lineOrder
	leaveOrder
	roamOrder
)

// closeEnough ends a walk, in metres.
const closeEnough = 0.15

// To orders a walk to a place, or as near as one can get if it is in a wall.
func To(place space.Position) Order { return ToLine(place, place) }

// ToLine orders a walk to the nearest point of the line between two places.
func ToLine(a, b space.Position) Order {
	return Order{kind: lineOrder, line: [2]vec.V{vec.Of(a), vec.Of(b)}}
}

// ToExit returns the order to walk to one of the ground's exits.
func ToExit(c *shard.Config, name string) (Order, error) {
	if err := Install(c); err != nil {
		return Order{}, err
	}
	t := shard.Extension[terrain.Terrain](c)
	i, err := terrain.Find("exit", name, t.ExitNames)
	if err != nil {
		return Order{}, err
	}
	return Order{kind: lineOrder, line: t.Exits[i]}, nil
}

// Leave orders a walk to the exit with the shortest way.
func Leave() Order { return Order{kind: leaveOrder} }

// Roam orders a walk to a random place within so many metres, as the crow flies.
func Roam(distance float64) Order { return Order{kind: roamOrder, line: [2]vec.V{{X: distance}}} }

// Within returns an order that ends once the goal is in plain view and so many metres away.
func (o Order) Within(distance float64) Order {
	o.within = distance
	return o
}

type (
	// Arrived is the signal "navigator.arrived". A navigator gets it at its goal, or at the back of a crowd that has arrived there.
	Arrived struct{}
	// NoRoute is the signal "navigator.no_route". A navigator gets it when it finds that no way leads to its goal.
	NoRoute struct{}
)

// Trait ("navigator" in a scenario) makes people who find their own way. It includes [ground.Solid], and needs the trait of package motion.
type Trait struct {
	// Each one's free speed is within Spread of Speed.
	Speed, Spread float64
}

// Apply implements traits.Trait.
func (t Trait) Apply(b *traits.Builder) error {
	if !vec.Finite(t.Speed+t.Spread) || t.Spread < 0 || t.Speed <= t.Spread {
		return errors.New("speed must be above spread, which cannot be negative")
	}
	b.Add(Agent{Pace: 1}, stance{}, gait(t))
	traits.Require[motion.Limits](b)
	traits.Require[motion.Target](b)
	return ground.Solid{}.Apply(b)
}

// guide is what the processors know of a world. All shards share it.
type guide struct {
	*terrain.Terrain
	install conf.Once
}

// Install adds navigators to a world, and installs package ground. Calling it again does nothing.
func Install(c *shard.Config) error {
	g := shard.Extension[guide](c)
	return g.install.Do(func() error {
		if err := ground.Install(c); err != nil {
			return err
		}
		g.Terrain = shard.Extension[terrain.Terrain](c)
		shard.Fragment[Agent](c.Simulation, "navigator.agent")
		shard.Fragment[stance](c.Simulation, "navigator.stance", shard.Visible())
		shard.Fragment[gait](c.Simulation, "navigator.gait", shard.Stored(ecs.KindConstShared))
		shard.Signal[Order](c.Simulation, "navigator.order")
		shard.Signal[Arrived](c.Simulation, "navigator.arrived")
		shard.Signal[NoRoute](c.Simulation, "navigator.no_route")
		shard.Metric(c.Simulation, "navigator.walking", shard.Sum, func(a *Agent) int {
			if a.Walking() {
				return 1
			}
			return 0
		})
		shard.Explain(c.Simulation, g.explain)
		traits.Register(c, "navigator", Trait{Speed: 1.34})
		c.Processor("navigator.take_orders", takeOrders)
		c.Processor("navigator.walk", g.walk)
		return nil
	})
}
