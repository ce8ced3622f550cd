package traits_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/gameplay/traits"
)

// Half of the entities are carts at speed 1, and half are racers at speed 9.
func Example() {
	sim := throng.NewSimulation("sandbox")
	sim.Configure(traits.Install)
	sim.Configure(motion.Install)
	sim.Configure(spawn.Install)
	report, err := throng.Run(context.Background(), sim, throng.RunOptions{File: "example.yaml", Ticks: 30})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Stats["motion.speed"])
	// Output: 5
}

// Shield is a fragment.
type Shield struct{ Strength float64 }

// Shielded is a trait.
type Shielded struct{ Layers int }

func (s Shielded) Apply(b *traits.Builder) error {
	if s.Layers < 1 {
		return errors.New("needs at least one layer")
	}
	b.Add(Shield{Strength: 10 * float64(s.Layers)})
	traits.Require[motion.Radius](b)
	return nil
}

func ExampleDefine() {
	sim := throng.NewSimulation("arena")
	sim.Configure(motion.Install)
	sim.Configure(func(c *throng.Config) error {
		throng.Fragment[Shield](c.Simulation, "shield")
		traits.Register(c, "shielded", Shielded{Layers: 1})
		tank := traits.Define(c, "tank", traits.Definition{
			Traits: []traits.Trait{Shielded{Layers: 3}, motion.Trait{Radius: 2, MaxSpeed: 5, MaxAcceleration: 1}},
		})
		c.Setup(func(s *throng.Setup) error {
			e := s.World.Create(tank.Bundle())
			fmt.Println(ecs.Get[Shield](s.World.View(e)))
			return nil
		})
		return nil
	})
	if _, err := throng.Run(context.Background(), sim, throng.RunOptions{}); err != nil {
		log.Fatal(err)
	}
	// Output: {30}
}
