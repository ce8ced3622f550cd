package replication_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/replication"
	"github.com/throng-sim/throng/replication/client"
	"github.com/throng-sim/throng/shard/space"
)

func TestAPlayerWalksOnThroughRevisions(t *testing.T) {
	for set, connections := range map[string]int{"params.entities=7": 0, "params.radius=300": 1} {
		t.Run(set, func(t *testing.T) {
			g := startGame(t)
			ann := g.join("ann", testgame.JoinData{X: 10, Y: 10})
			ann.next()
			entity, seen, fullFrames := ann.Entity(), ann.Mirror().Len(), 0
			ann.walk(120, testgame.Move{DX: 1}, func(f *client.Frame) {
				if f.Full {
					fullFrames++
				}
				if revision, _ := g.node.Revision(); revision == 1 && f.Applied > 0 {
					if _, stderr, code := g.coordinator("--token", g.token(auth.Operator), "scenario", "apply", "--set", set); code != 0 {
						t.Fatal(stderr)
					}
				}
			})
			if fullFrames != connections || ann.Entity() != entity {
				t.Errorf("she has connected %d more times, and her entity %d is %d", fullFrames, entity, ann.Entity())
			}
			if now := ann.Mirror().Len(); (now == 201) != (connections > 0) {
				t.Errorf("she saw %d entities, and sees %d", seen, now)
			}
		})
	}
}

// shuffled has entities that only its migrations change, destroy, create and move to other chunks.
func shuffled() *throng.Simulation {
	type Score struct{ N int32 }
	type Marked struct{}
	type Bystander struct{}
	sim := throng.NewSimulation("shuffled")
	sim.Defaults("{world: {size: [100, 100], shards: [2, 1]}, params: {round: 0}}")
	throng.Fragment[Score](sim, "score", throng.Replicated())
	throng.Tag[Marked](sim, "marked")
	throng.Tag[Bystander](sim, "bystander")
	sim.Configure(func(c *throng.Config) error {
		var params struct{ Round int32 }
		err := c.Section("params").Decode(&params)
		c.Remember("round", params.Round)
		populate := func(s *throng.Setup) error {
			for n := range int32(30) {
				s.World.Create(ecs.NewBundle(c.Registry, space.Position{X: float64(50*s.Shard) + float64(n)}, Score{n}))
			}
			return nil
		}
		c.SetupShards(populate)
		c.SetupShards(func(s *throng.Setup) error { // A load numbers chunks anew, also this one that nothing touches.
			s.World.Create(ecs.NewBundle(c.Registry, space.Position{X: float64(50 * s.Shard)}, Bystander{}))
			return nil
		})
		c.OnMigrate(func(m *throng.Migration) error {
			throng.EditEntities(m, func(e ecs.Entity, score, _, _ *Score) {
				switch (score.N + params.Round) % 7 {
				case 0:
					m.Context.Defer().Destroy(e)
				case 1:
					ecs.Add(m.Context.Defer(), e, Marked{})
					score.N += 2
				case 2:
					ecs.Remove[Score](m.Context.Defer(), e)
				case 3:
					score.N++
				}
			})
			return populate(&m.Setup)
		})
		return err
	})
	return sim
}

func TestAFeedGoesOnThroughARevisionAndMissesNoChange(t *testing.T) {
	t.Parallel()
	sim := contract.Unwrap(shuffled())
	build := func(round uint64) contract.Program {
		options := scenario.Options{Defaults: map[string]string{sim.Name(): sim.Defaults()}, Set: []string{fmt.Sprint("params.round=", round)}}
		return must(sim.Build(must(scenario.Load(sim.Name(), options))))
	}
	world := must(host.NewLocal(build(1), 1, host.Options{}))
	defer world.Close()
	see := func(v *replication.Viewer, revision uint64) map[uint64]string {
		must(v.See(contract.Boundary{Tick: world.Tick, Revision: revision, Visit: world.Visit}))
		seen := map[uint64]string{}
		for e := range v.Mirror().Entities() {
			position, _ := e.Position()
			seen[e.ID()] = fmt.Sprint(position)
			if score, ok := e.Value("score"); ok {
				seen[e.ID()] += string(must(score.MarshalJSON()))
			}
		}
		return seen
	}
	newViewer := func() *replication.Viewer { return must(replication.NewViewer(world.World, "", client.Selection{})) }
	viewer := newViewer()
	for revision := uint64(2); revision < 10; revision++ {
		before := see(viewer, revision-1)
		must(world.Revise(build(revision)))
		if revision%2 == 0 {
			see(viewer, revision) // A node offers the boundary again. The subscriber has had its frame of that tick.
		}
		must(world.Step())
		if got, want := see(viewer, revision), see(newViewer(), revision); !maps.Equal(got, want) || maps.Equal(got, before) {
			t.Fatalf("after revision %d it sees %v, and a newcomer sees %v", revision, got, want)
		}
	}
}
