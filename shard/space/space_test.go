package space_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

type (
	Name   struct{ Letter byte }
	Hidden struct{}
)

// scene has entities around the corner of a wrapping world of 2 x 2 shards, and one in its middle.
var scene = map[byte]space.Position{'a': {X: 1, Y: 1, Z: 9}, 'b': {X: 98, Y: 1}, 'c': {X: 1, Y: 96}, 'd': {X: 97, Y: 97}, 'e': {X: 50, Y: 50}}

// ask runs a query on one shard, after all entities have been moved away in the same tick.
func ask(t *testing.T, on int, query func(near *space.Neighbourhood, name func(space.Neighbour) string) string) (answer string, err error) {
	sim := shard.NewSimulation("scene")
	shard.Fragment[Name](sim, "name", shard.Visible())
	shard.Tag[Hidden](sim, "hidden", shard.Visible())
	sim.Setup(func(s *shard.Setup) error {
		for _, letter := range []byte("abcde") {
			s.World.Create(ecs.NewBundle(s.World.Registry(), scene[letter], Name{letter}))
		}
		s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{X: 99}, Name{'h'}, Hidden{}))
		return nil
	})
	sim.Processor("ask", func(p *ecs.Processor) {
		q := p.Query()
		positions, near := ecs.Write[space.Position](q), space.NewNeighbourhood(p, 10)
		names, places := space.Read[Name](near), space.Read[space.Position](near)
		space.Without[Hidden](near)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				clear(positions.Of(chunk))
			}
			if shard.ID(ctx) == on {
				answer = query(near, func(n space.Neighbour) string {
					if *places.Get(n) != scene[names.Get(n).Letter] {
						return "misplaced"
					}
					return string(names.Get(n).Letter)
				})
			}
		})
	})
	err = throngtest.New(t, sim, throngtest.Options{Scenario: "world: {size: [100, 100], shards: [2, 2], wrap: true}"}).TryStep(1)
	return answer, err
}

func TestQueriesGiveOneAnswerOnEverySideOfABorder(t *testing.T) {
	corner := space.Position{}
	list := func(found []space.Neighbour, name func(space.Neighbour) string) (s string) {
		for _, n := range found {
			s += fmt.Sprintf("%s(%v,%v) ", name(n), n.DX, n.DY)
		}
		return s
	}
	for want, query := range map[string]func(*space.Neighbourhood, func(space.Neighbour) string) string{
		"c(1,-4) b(-2,1) a(1,1) ": func(near *space.Neighbourhood, name func(space.Neighbour) string) string {
			return list(slices.Collect(near.Circle(corner, 4.2)), name)
		},
		"d(-3,-3) b(-2,1) a(1,1) ": func(near *space.Neighbourhood, name func(space.Neighbour) string) string {
			return list(slices.Collect(near.Box(corner, 3, 3)), name)
		},
		"b(-2,1) c(1,-4) ": func(near *space.Neighbourhood, name func(space.Neighbour) string) string {
			var buffer [2]space.Neighbour
			a := near.Entity(near.Nearest(buffer[:1], corner, 9, 0)[0])
			return list(near.Nearest(buffer[:], corner, 9, a), name) + list(near.Nearest(nil, corner, 9, 0), name)
		},
		"c 0.72 a 0.00 ": func(near *space.Neighbourhood, name func(space.Neighbour) string) (s string) {
			for n, fraction := range near.Sweep(corner, 0, -4, 1.5) {
				s += fmt.Sprintf("%s %.2f ", name(n), fraction)
			}
			return s
		},
	} {
		for on := range 4 {
			if got, err := ask(t, on, query); got != want || err != nil {
				t.Errorf("shard %d: got %q, %v; want %q", on, got, err, want)
			}
		}
	}
}

func TestWithFindsOnlyThoseThatHaveTheTag(t *testing.T) {
	sim := shard.NewSimulation("tagged")
	shard.Tag[Hidden](sim, "hidden", shard.Visible())
	sim.Setup(func(s *shard.Setup) error {
		for _, x := range []float64{47, 52} {
			s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{X: x}))
			s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{X: x + 1}, Hidden{}))
		}
		return nil
	})
	var found [2][]float64
	sim.Processor("look", func(p *ecs.Processor) {
		near := space.NewNeighbourhood(p, 5)
		space.With[Hidden](near)
		p.Run(func(ctx *ecs.Context) {
			for n := range near.Circle(space.Position{X: 50}, 5) {
				found[shard.ID(ctx)] = append(found[shard.ID(ctx)], n.DX)
			}
		})
	})
	throngtest.New(t, sim, throngtest.Options{Scenario: "world: {size: [100, 100], shards: [2, 1]}"}).Step(1)
	if fmt.Sprint(found) != "[[-2 3] [-2 3]]" {
		t.Errorf("the shards found %v", found)
	}
}

func TestAQueryPastTheMarginFailsLoudly(t *testing.T) {
	for _, c := range []struct {
		centre space.Position
		radius float64
		want   string
	}{
		{space.Position{X: 25, Y: 25}, 11, "declared with a radius of 10"},
		{space.Position{X: 25, Y: 25}, math.NaN(), "declared with a radius of 10"},
		{space.Position{X: 51, Y: 25}, 10, "past this shard's margin of 10"},
		{space.Position{X: math.NaN()}, 1, "past this shard's margin"},
	} {
		_, err := ask(t, 0, func(near *space.Neighbourhood, _ func(space.Neighbour) string) string {
			return fmt.Sprint(slices.Collect(near.Circle(c.centre, c.radius)))
		})
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "processor ask") {
			t.Errorf("%v: got %v, want %s", c, err, c.want)
		}
	}
}

func TestEveryShardMustDeclareTheSameNeighbourhoods(t *testing.T) {
	sim := shard.NewSimulation("uneven")
	sim.Processor("look", func(p *ecs.Processor) {
		space.NewNeighbourhood(p, float64(5-shard.ID(p)))
		p.Run(func(*ecs.Context) {})
	})
	if _, err := throngtest.Try(t, sim, throngtest.Options{Set: []string{"world.shards=[2, 1]"}}); err == nil || !strings.Contains(err.Error(), "the same on every shard") {
		t.Errorf("got %v", err)
	}
}
