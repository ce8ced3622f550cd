// Package crowd walks pedestrians along a graph of lanes, in metres and seconds.
//
// Lanes come from the scenario's "lanes" section, from GeoJSON, or from [Add]. Send a walker an
// [Order], and it finds a route, keeps to the right, avoids others, queues in a waiting slot where
// a lane is closed, and gets [Arrived] at the end.
package crowd

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// Lane is a path of some width. Lanes join wherever they share a point. Those of one name count as
// one lane for gates and density.
type Lane struct {
	Name   string
	Points []space.Position
	// Width is in metres. Zero is the scenario's lanes.width.
	Width  float64
	OneWay bool
	// Gate lets the lane close.
	Gate *Gate
}

// Gate closes a lane to those who are not on it yet.
type Gate struct {
	// Open and Closed are the two parts of a cycle, of which one starts at Offset. Without them,
	// the lane changes only by a Switch.
	Open, Closed, Offset time.Duration
	// Shut starts a gate without a cycle closed.
	Shut bool
	// Slots is the number of waiting slots on each approach, up to 32. Zero is 12.
	Slots int
}

// LaneID is a lane's number, counting from 1.
type LaneID int32

// Slot names a waiting slot. The zero Slot is none.
type Slot struct{ Queue, Number int32 }

// Walker is the fragment of a pedestrian.
type Walker struct {
	// Pace multiplies the walking speed. It is the only field that other code may write.
	Pace float64
	// Lane is the one that the walker is on, and Slot the one that it holds.
	Lane LaneID
	Slot Slot

	// Until the walker has begun, speed is its template's. A shared fragment would split chunks further.
	begun         bool
	speed, spread float64
	// bias, from 0 to 1, is how far right in a lane it likes to be.
	bias    float64
	arc     int32
	journey journey
	wait    wait
}

// Walking reports whether the walker has an order, which includes waiting at a closed lane.
func (w Walker) Walking() bool { return w.journey.active }

// Order is the signal "crowd.order". It replaces any earlier one. The zero Order stops a walker.
type Order struct {
	kind     orderKind
	lane     LaneID
	to       vec.V
	distance float64
}

type orderKind uint8

const (
	stopOrder orderKind = iota
	placeOrder
	laneOrder
	roamOrder
)

// To orders a walk to the point on the lanes that is nearest to a place.
func To(place space.Position) Order { return Order{kind: placeOrder, to: vec.Of(place)} }

// ToLane orders a walk to a random point of a lane.
func ToLane(lane LaneID) Order { return Order{kind: laneOrder, lane: lane} }

// Roam orders a walk to a random destination, about so many metres away along the lanes or less.
func Roam(distance float64) Order { return Order{kind: roamOrder, distance: distance} }

type (
	// Arrived is the signal "crowd.arrived", which a walker gets at its destination.
	Arrived struct{}
	// NoRoute is the signal "crowd.no_route", which a walker gets if no lanes lead to its destination.
	NoRoute struct{}
)

// Trait ("walker" in a scenario) makes pedestrians. It needs the trait of package motion.
type Trait struct {
	// Each walker's free speed is within Spread of Speed.
	Speed, Spread float64
}

// Apply implements traits.Trait.
func (t Trait) Apply(b *traits.Builder) error {
	if !vec.Finite(t.Speed+t.Spread) || t.Spread < 0 || t.Speed <= t.Spread {
		return errors.New("speed must be above spread, which cannot be negative")
	}
	if len(shard.Extension[network](b.Config).arcs) == 0 {
		return errors.New(`walkers need lanes: add the section "lanes"`)
	}
	b.Add(Walker{Pace: 1, speed: t.Speed, spread: t.Spread})
	traits.Require[motion.Velocity](b)
	traits.Require[motion.Limits](b)
	traits.Require[motion.Radius](b)
	traits.Require[motion.Target](b)
	return nil
}

// Install reads the scenario's "lanes" section, and installs packages motion and spawn. Calling it again does nothing.
func Install(c *shard.Config) error {
	n := shard.Extension[network](c)
	return n.install.Do(func() error {
		if err := errors.Join(motion.Install(c), spawn.Install(c)); err != nil {
			return err
		}
		n.world, n.tickRate, n.lanes = c.World, c.TickRate, []lane{{}}
		shard.Fragment[Walker](c.Simulation, "crowd.walker")
		shard.Signal[Order](c.Simulation, "crowd.order")
		shard.Signal[replan](c.Simulation, "crowd.replan")
		shard.Signal[Arrived](c.Simulation, "crowd.arrived")
		shard.Signal[NoRoute](c.Simulation, "crowd.no_route")
		n.installTraffic(c.Simulation)
		n.installSlots(c.Simulation)
		if c.World.Rooms {
			installRooms(c.Simulation)
		}
		traits.Register(c, "walker", Trait{Speed: 1.34, Spread: 0.3})
		spawn.Register(c, "lanes", n.readDistribution)
		traits.Prepare(c, n.compile)
		c.OnMigrate(n.migrate)
		return n.read(c)
	})
}

// Add adds lanes to those of the scenario. Call it in a Configure hook of the simulation itself.
func Add(c *shard.Config, lanes ...Lane) error {
	if err := Install(c); err != nil {
		return err
	}
	n := shard.Extension[network](c)
	if n.compiled {
		return errors.New("crowd: lanes are added too late: add them in a Configure hook of the simulation itself")
	}
	lines := make([]*line, len(lanes))
	for i, l := range lanes {
		lines[i] = &line{Lane: l, written: true, blame: func(err error) error { return fmt.Errorf("lane %q: %w", l.Name, err) }}
	}
	return n.add(lines, 0)
}

// Find returns the lane of a name, among the scenario's and those added so far.
func Find(c *shard.Config, name string) (LaneID, error) {
	if err := Install(c); err != nil {
		return 0, err
	}
	return shard.Extension[network](c).find(name)
}

func (n *network) find(name string) (LaneID, error) {
	if id, ok := n.named[norm.NFC.String(name)]; ok {
		return id, nil
	}
	return 0, conf.Unknown("lane", name, n.named)
}
