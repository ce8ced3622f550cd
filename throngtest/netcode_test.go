package throngtest_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

type (
	aim     struct{ X, Y float64 }
	greet   struct{ Whom ecs.Entity }
	running struct{}
	tally   struct{ Hits, Greetings int32 }
	secret  struct{ Word int32 }
)

// newRange has players who shoot along a line, and one target that runs across a border at two units a tick.
func newRange() *shard.Simulation {
	sim := shard.NewSimulation("range")
	sim.Defaults(`world: {size: [200, 100], shards: [2, 1]}`)
	sim.Position(shard.Visible())
	shard.Tag[running](sim, "running", shard.Visible())
	shard.Fragment[tally](sim, "tally")
	shard.Fragment[shard.Groups](sim, "groups")
	shard.Fragment[secret](sim, "secret", shard.Only(shard.Group))
	shard.PlayerInput[aim](sim, "shoot", nil)
	shard.PlayerInput(sim, "greet", func(call *shard.Call[greet]) error {
		switch call.Value.Whom {
		case call.Entity:
			return fmt.Errorf("in private: %w", shard.Refuse("you cannot greet yourself"))
		case 0:
			return errors.New("nobody")
		}
		return nil
	})
	sim.Configure(func(c *shard.Config) error {
		c.Policy("p", shard.Policy{Everywhere: true, Fragments: []string{"position", "secret"}})
		c.Sessions(shard.Sessions{Join: func(j *shard.Join) error {
			j.Player.Policy.Set("p")
			j.Context.Defer().Change(j.Entity, ecs.NewBundle(c.Registry, space.Position{X: 92, Y: 30}, tally{}), nil)
			return nil
		}})
		c.Setup(func(s *shard.Setup) error {
			s.World.Create(ecs.NewBundle(c.Registry, space.Position{X: 80, Y: 50}, running{}))
			return nil
		})
		return nil
	})
	sim.Processor("act", act)
	sim.Processor("run", func(p *ecs.Processor) {
		q := p.Query()
		at := ecs.Write[space.Position](q)
		ecs.With[running](q)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				at.Of(chunk)[0].X += 2
			}
		})
	})
	return sim
}

func act(p *ecs.Processor) {
	q, near := p.Query(), space.NewNeighbourhood(p, 30)
	at, tallies := ecs.Read[space.Position](q), ecs.Write[tally](q)
	shots, greetings := shard.ReceiveInput[aim](p, q), shard.ReceiveInput[greet](p, q)
	near.KeepPast(8, 2)
	p.Run(func(ctx *ecs.Context) {
		for in, shot := range shots.All(ctx) {
			for hit := range near.Rewind(in.Seen).Sweep(*at.Get(in.Row), shot.X, shot.Y, 0.25) {
				if hit.Entity != in.Entity {
					tallies.Get(in.Row).Hits++
				}
			}
		}
		for in, greeting := range greetings.All(ctx) {
			if _, ok := near.Find(greeting.Whom, *at.Get(in.Row), 30); ok {
				tallies.Get(in.Row).Greetings++
			} else {
				in.Refuse("too far away")
			}
		}
	})
}

func TestAShotHitsWhereTheTargetWasDrawnWithinTheKeptPast(t *testing.T) {
	// The target is at X = 93 half way through tick 7, and over the border from tick 10 on.
	for _, c := range []struct {
		now  int
		seen float64
		hits int32
	}{{12, 6.5, 1}, {12, 6, 0}, {12, 7, 0}, {12, 12, 0}, {12, 1e9, 0}, {14, 6.5, 1}, {15, 6.5, 0}} {
		w := throngtest.New(t, newRange(), throngtest.Options{})
		ann := w.Join("ann", nil)
		w.Step(c.now - 1)
		ann.SendSeen("shoot", aim{X: 1.25, Y: 25}, c.seen)
		w.Step(1)
		if got := throngtest.Get[tally](w, ann.Entity); got.Hits != c.hits {
			t.Errorf("after tick %d, a shot as of %v has %d hits", c.now, c.seen, got.Hits)
		}
	}
}

func TestAProcessorGetsWhatTheHandlerAcceptsAndMayRefuseIt(t *testing.T) {
	w := throngtest.New(t, newRange(), throngtest.Options{})
	ann, bob, cy := w.Join("ann", nil), w.Join("bob", nil), w.Join("cy", nil)
	w.Set(bob.Entity, space.Position{X: 110, Y: 30})
	w.Set(cy.Entity, space.Position{X: 130, Y: 30})
	for _, whom := range []ecs.Entity{bob.Entity, cy.Entity, ann.Entity, 0} {
		ann.Send("greet", greet{whom})
	}
	w.Step(2)
	var reasons []string
	for _, err := range ann.Rejected() {
		reasons = append(reasons, err.Error())
	}
	want := []string{"greet: too far away", "greet: in private: you cannot greet yourself", "greet: nobody"}
	if got := throngtest.Get[tally](w, ann.Entity); got.Greetings != 1 || !slices.Equal(reasons, want) {
		t.Errorf("ann has %+v, and the rejections are %q", got, reasons)
	}
	w.AssertDeterministic()
}

func TestAnInputThatNothingTakesIsAMistake(t *testing.T) {
	sim := shard.NewSimulation("deaf")
	shard.PlayerInput[aim](sim, "shoot", nil)
	if _, err := throngtest.Try(t, sim, throngtest.Options{}); err == nil || !strings.Contains(err.Error(), `"shoot" needs a handler, or a processor`) {
		t.Errorf("got %v", err)
	}
}

func TestAPlayerSeesWhatEachOfItsGroupsMay(t *testing.T) {
	const party, guild, others = 7, 8, 9
	w := throngtest.New(t, newRange(), throngtest.Options{})
	ann := w.Join("ann", nil)
	banks := map[uint32]ecs.Entity{}
	for _, group := range []uint32{party, guild, others} {
		banks[group] = w.Spawn("", secret{1}, shard.Access{Group: group, Audience: shard.Group})
	}
	var groups shard.Groups
	expect := func(want ...uint32) {
		t.Helper()
		w.Set(ann.Entity, groups)
		w.Step(1)
		for group, bank := range banks {
			if seen := ann.Sees().Entity(uint64(bank)) != nil; seen != slices.Contains(want, group) {
				t.Errorf("in the groups %v, ann sees the bank of %d: %v", groups, group, seen)
			}
		}
	}
	expect()
	if !groups.Join(party) || !groups.Join(guild) || !groups.Join(guild) || groups.Join(0) {
		t.Errorf("the groups are %v", groups)
	}
	expect(party, guild)
	groups.Leave(party)
	expect(guild)
}
