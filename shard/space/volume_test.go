package space_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// survey is what an entity has found around it: how many each query yields, and the distance to the second nearest.
type survey struct {
	Sphere, Box, Sweep int
	Second             float64
}

func surveyed(v space.Volume, e ecs.Entity, at space.Position) (s survey) {
	for range v.Sphere(at, 8) {
		s.Sphere++
	}
	for range v.Box(at, 6, 4, 12) {
		s.Box++
	}
	for range v.Sweep(at, 4, -3, 15, 3) {
		s.Sweep++
	}
	if two := v.Nearest(make([]space.Neighbour3D, 2), at, 8, e); len(two) == 2 {
		s.Second = two[1].Distance2
	}
	return s
}

// surveyedPlainly looks at every entity.
func surveyedPlainly(all []space.Position, at space.Position) (s survey) {
	var distances []float64
	for _, p := range all {
		x, y, z := p.X-at.X, p.Y-at.Y, p.Z-at.Z
		if d := x*x + y*y + z*z; d <= 64 {
			s.Sphere, distances = s.Sphere+1, append(distances, d)
		}
		if math.Abs(x) <= 6 && math.Abs(y) <= 4 && math.Abs(z) <= 12 {
			s.Box++
		}
		if part := min(max((4*x-3*y+15*z)/250, 0), 1); math.Hypot(math.Hypot(x-4*part, y+3*part), z-15*part) <= 3 {
			s.Sweep++
		}
	}
	if slices.Sort(distances); len(distances) > 2 {
		s.Second = distances[2]
	}
	return s
}

func tower() *shard.Simulation {
	sim := shard.NewSimulation("tower")
	sim.Defaults("world: {size: [40, 40], shards: [2, 2], rooms: true}")
	shard.Fragment[survey](sim, "survey", shard.Visible())
	sim.Configure(func(c *shard.Config) error {
		c.Template("bat", ecs.NewBundle(c.Registry, space.Position{}, space.Room{}, survey{}))
		c.Template("moth", ecs.NewBundle(c.Registry, space.Position{}))
		return nil
	})
	sim.Processor("survey", func(p *ecs.Processor) {
		q, volume := p.Query(), space.NewVolume(space.NewNeighbourhood(p, 8))
		surveys, positions, rooms := ecs.Write[survey](q), ecs.Read[space.Position](q), ecs.Read[space.Room](q)
		p.Run(func(ctx *ecs.Context) {
			for c := range q.Chunks(ctx) {
				for i, e := range c.Entities() {
					surveys.Of(c)[i] = surveyed(volume.In(rooms.Of(c)[i]), e, positions.Of(c)[i])
				}
			}
		})
	})
	return sim
}

func TestAVolumeFindsWhatAPlainSearchDoes(t *testing.T) {
	w, r := throngtest.New(t, tower(), throngtest.Options{}), rand.New(rand.NewPCG(1, 1))
	places := map[space.Room][]space.Position{}
	for i := range 400 {
		room, at := []space.Room{{}, {}, {Key: signals.NameKey("cave")}}[i%3], space.Position{X: 40 * r.Float64(), Y: 40 * r.Float64(), Z: 40*r.Float64() - 20}
		places[room] = append(places[room], at)
		w.Spawn("bat", room, at)
	}
	w.Step(3)
	for e, got := range throngtest.All[survey](w) {
		want := surveyedPlainly(places[throngtest.Get[space.Room](w, e)], throngtest.Get[space.Position](w, e))
		if math.Abs(got.Second-want.Second) < 1e-9 {
			want.Second = got.Second
		}
		if got != want {
			t.Errorf("%v has found %+v, want %+v", e, got, want)
		}
	}
}

func TestAHeightThatIsNotFiniteHaltsTheWorld(t *testing.T) {
	for _, template := range []string{"moth", "bat"} {
		sim := tower()
		sim.Processor("fall", func(p *ecs.Processor) {
			q := p.Query()
			positions := ecs.Write[space.Position](q)
			p.Run(func(ctx *ecs.Context) {
				for c := range q.Chunks(ctx) {
					if c.Len() == 20 {
						positions.Of(c)[5].Z = math.NaN()
					}
				}
			})
		})
		w := throngtest.New(t, sim, throngtest.Options{})
		for range 19 {
			w.Spawn(template, space.Position{X: 5, Y: 5})
		}
		w.Step(2)
		w.Spawn(template, space.Position{X: 5, Y: 5})
		if err := w.TryStep(2); err == nil || !strings.Contains(err.Error(), "at the height NaN") {
			t.Errorf("%s: the error is %v", template, err)
		}
	}
}
