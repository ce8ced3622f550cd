package throngtest_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// The colony uses all that an identity is for. Each ant folds what it sees and hears into its
// memory in order, so that any difference stays in the state.
type (
	ant struct {
		Memory uint64
		Age    int
		Friend ecs.Entity
		Alarm  signals.Timer
	}
	// egg is sparse, and has an observer hatch it.
	egg   struct{}
	queen struct{ Memory uint64 }
	word  struct {
		N     uint64
		About ecs.Entity
	}
	order struct{ N uint64 }
)

const colonySide = 15

var queenKey = signals.NameKey("queen")

func remember(memory *uint64, values ...uint64) {
	for _, v := range values {
		r := ecs.NewRand(*memory + 1)
		*memory = r.Uint64() ^ v
	}
}

// crossing returns one of a few places, some of them on borders, so that many ants share each.
func crossing(r *ecs.Rand) space.Position {
	return space.Position{X: float64(r.IntN(colonySide)), Y: float64(4 + r.IntN(3))}
}

func newAnt(scope signals.Scope) *ecs.Bundle {
	return ecs.NewBundle(scope.World().Registry(), ant{}, space.Position{})
}

func newColony() *shard.Simulation {
	sim := shard.NewSimulation("colony")
	sim.Defaults(fmt.Sprintf("world: {size: [%d, %[1]d], wrap: true, shards: [3, 3], identity: true}", colonySide))
	shard.Fragment[ant](sim, "ant", shard.Visible())
	shard.Fragment[queen](sim, "queen")
	shard.Tag[egg](sim, "egg", shard.Stored(ecs.KindSparseTag))
	shard.Signal[word](sim, "word")
	shard.Metric(sim, "ants", shard.Sum, func(*ant) int64 { return 1 })
	populate(sim)
	sim.Processor("listen", listen)
	sim.Processor("live", live)
	sim.Processor("hatch", hatch)
	takeOrders(sim)
	return sim
}

func populate(sim *shard.Simulation) {
	sim.Setup(func(s *shard.Setup) error {
		shard.SpawnUnder(s.Context, queenKey, ecs.NewBundle(s.World.Registry(), queen{}), 0)
		for range 8 {
			e := s.World.Create(newAnt(s.Context))
			r := s.Context.Rand(e)
			ecs.Set(s.World, e, crossing(&r))
		}
		return nil
	})
	sim.SetupShards(func(s *shard.Setup) error {
		first, count := s.Share(16)
		for n := uint64(first); n < uint64(first+count); n++ {
			r := s.Context.RandFor(n)
			ecs.Set(s.Context.Defer(), s.Context.Defer().CreateFor(n, newAnt(s.Context)), crossing(&r))
			// These are twins from all over the world, on a border.
			ecs.Set(s.World, s.World.Create(newAnt(s.Context)), space.Position{X: 5, Y: 5})
		}
		return nil
	})
}

func listen(p *ecs.Processor) {
	q := p.Query()
	ants, queens := ecs.Write[ant](q, ecs.Any), ecs.Write[queen](q, ecs.Any)
	inbox, say := signals.NewInbox(p, q), signals.Of[word](p)
	words, returned := signals.Receive(inbox, say), signals.Returned(inbox, say)
	taken := signals.Receive(inbox, signals.Of[shard.KeyTaken](p))
	p.Run(func(ctx *ecs.Context) {
		memory := func(d signals.Delivery) *uint64 {
			if a := ants.Get(d.Row); a != nil {
				return &a.Memory
			}
			return &queens.Get(d.Row).Memory
		}
		for d, w := range words.All(ctx) {
			remember(memory(d), w.N)
		}
		for d, w := range returned.All(ctx) {
			remember(memory(d), w.N)
		}
		for d := range taken.All(ctx) {
			ctx.Defer().Destroy(d.Entity()) // Its neighbours still see it in this tick.
		}
	})
}

func live(p *ecs.Processor) {
	p.Phase(ecs.DuringPhysics)
	q := p.Query()
	ants, positions := ecs.Write[ant](q), ecs.Write[space.Position](q)
	near, say, young := space.NewNeighbourhood(p, 1), signals.Of[word](p), newAnt(p)
	laid := young.With(egg{})

	look := func(ctx *ecs.Context, e ecs.Entity, a *ant, at space.Position) {
		for _, n := range near.Nearest(make([]space.Neighbour, 3), at, 1, e) {
			a.Friend = near.Entity(n)
			theirs := ctx.Rand(a.Friend)
			remember(&a.Memory, near.Identity(n), theirs.Uint64())
		}
	}
	talk := func(ctx *ecs.Context, e ecs.Entity, a *ant, r *ecs.Rand) {
		say.Send(ctx, signals.Envelope{From: e, Key: queenKey}, word{N: a.Memory})
		say.Send(ctx, signals.Envelope{Key: queenKey}, word{r.Uint64(), e})
		say.Send(ctx, signals.Envelope{From: e, To: a.Friend, Return: true}, word{N: 1})
		say.Send(ctx, signals.Envelope{From: e, To: a.Friend, Return: true}, word{N: 2})
		if r.IntN(2) == 0 {
			say.Cancel(ctx, a.Alarm)
		}
		a.Alarm = say.Send(ctx, signals.Envelope{From: e, To: a.Friend, Delay: 1 + r.IntN(4)}, word{N: a.Memory})
	}
	breed := func(ctx *ecs.Context, e ecs.Entity, a *ant, r *ecs.Rand) {
		later := ctx.Defer()
		switch r.IntN(24) {
		case 0:
			for creator, n := e, 0; n < 3; n++ {
				child := later.CreateBy(creator, young)
				own := ctx.Rand(child)
				ecs.Set(later, child, crossing(&own))
				say.Send(ctx, signals.Envelope{From: child, Key: queenKey}, word{N: own.Uint64()})
				if n == 1 {
					creator = child
				}
			}
		case 1, 2:
			child := later.Create(laid)
			ecs.Set(later, child, ant{Memory: r.Uint64(), Friend: e, Alarm: a.Alarm})
		case 3, 4:
			shard.SpawnUnder(ctx, signals.NumberKey(ctx.Tick), laid.With(ant{Memory: a.Memory}), e)
		case 5, 6, 7, 8, 9:
			later.Destroy(e)
		}
	}
	each := func(ctx *ecs.Context, c ecs.Chunk) {
		for i, e := range c.Entities() {
			a, at, r := &ants.Of(c)[i], &positions.Of(c)[i], ctx.Rand(e)
			if a.Age > 0 { // What a player's input has made is still on the player's shard.
				look(ctx, e, a, *at)
			}
			talk(ctx, e, a, &r)
			breed(ctx, e, a, &r)
			at.X += float64(r.IntN(3) - 1)
			a.Age++
		}
	}
	p.Run(func(ctx *ecs.Context) { q.Parallel(ctx, each) })
}

func hatch(p *ecs.Processor) {
	q := ecs.OnAdd[egg](p)
	positions, say := ecs.Write[space.Position](q), signals.Of[word](p)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			for i, e := range c.Entities() {
				r := ctx.Rand(e)
				positions.Of(c)[i] = crossing(&r)
				say.Send(ctx, signals.Envelope{From: e, Key: queenKey}, word{N: r.Uint64()})
			}
		}
	})
}

// obey is what every input and hook does.
func obey(ctx *ecs.Context, n uint64) {
	r := ctx.RandFor(0)
	ecs.Set(ctx.Defer(), ctx.Defer().Create(newAnt(ctx)), crossing(&r))
	signals.Of[word](ctx).Send(ctx, signals.Envelope{Key: queenKey}, word{N: n})
}

func takeOrders(sim *shard.Simulation) {
	handle := func(c *shard.Call[order]) error {
		obey(c.Context, c.Value.N)
		if c.Value.N%4 == 0 {
			return errors.New("refused")
		}
		return nil
	}
	shard.Input(sim, "decree", handle)
	shard.PlayerInput(sim, "order", handle)
	sim.Sessions(shard.Sessions{
		Join: func(j *shard.Join) error {
			r := j.Context.Rand(j.Entity)
			ecs.Set(j.Context.Defer(), j.Entity, crossing(&r))
			obey(j.Context, r.Uint64())
			return nil
		},
		Leave: func(l *shard.Leave) { obey(l.Context, 7) },
	})
}

// meddle runs a colony with inputs of each kind and restarts, which the seed chooses.
func meddle(t *testing.T, w *throngtest.World, sim *shard.Simulation, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	players := []*throngtest.Player{w.Join("ann", nil), w.Join("bob", nil), w.Join("cy", nil)}
	for w.Tick() < 24 {
		for _, p := range players {
			p.Send("order", order{r.Uint64()})
		}
		switch r.IntN(6) {
		case 0:
			_ = w.Send("decree", order{r.Uint64()}) // Some are refused.
		case 1:
			w.SpawnUnder(fmt.Sprint("guest", w.Tick()), "", ant{}, space.Position{X: 5, Y: 5})
		case 2:
			w.Signal("word", w.Find("queen"), word{N: r.Uint64()})
		case 3:
			players[0].Leave()
			players[0] = w.Join(fmt.Sprint("visitor", w.Tick()), nil)
		case 4:
			if err := w.Restart(sim); err != nil {
				t.Fatal(err)
			}
		}
		w.Step(1)
	}
	if ants := w.Stats()["ants"].(int64); ants < 20 {
		t.Fatalf("%d ants are too few to show anything", ants)
	}
}

func TestAColonyIsTheSameOnAnyGrid(t *testing.T) {
	for seed := range uint64(4) {
		sim := newColony()
		throngtest.AssertSameOnAnyGrid(t, sim, throngtest.Options{Set: []string{fmt.Sprint("seed=", seed)}}, func(w *throngtest.World) {
			meddle(t, w, sim, seed)
		})
	}
}

func TestAColonyIsTheSameThroughMoves(t *testing.T) {
	t.Setenv("THRONGTEST_PROCESS", "off")
	w := throngtest.New(t, newColony(), throngtest.Options{})
	w.Join("ann", nil).Send("order", order{1})
	w.Step(12)
	w.AssertDeterministic()
}

// Ghosts go out before the handoff has told twins from different shards apart. This world has no signal that would cause a second round.
func TestTwinsLookTheSameAcrossABorder(t *testing.T) {
	sim := shard.NewSimulation("twins")
	sim.Defaults("world: {size: [15, 15], shards: [3, 3], identity: true}")
	shard.Fragment[ant](sim, "ant", shard.Visible())
	sim.SetupShards(func(s *shard.Setup) error {
		first, count := s.Share(20)
		for n := first; n < first+count; n++ {
			ecs.Set(s.World, s.World.Create(newAnt(s.Context)), space.Position{X: float64(4 + n%2), Y: 5})
		}
		return nil
	})
	sim.Processor("look", func(p *ecs.Processor) {
		q := p.Query()
		ants, positions, near := ecs.Write[ant](q), ecs.Read[space.Position](q), space.NewNeighbourhood(p, 1)
		p.Run(func(ctx *ecs.Context) {
			for c := range q.Chunks(ctx) {
				for i, at := range positions.Of(c) {
					for n := range near.Circle(at, 1) {
						remember(&ants.Of(c)[i].Memory, near.Identity(n))
					}
				}
			}
		})
	})
	throngtest.AssertSameOnAnyGrid(t, sim, throngtest.Options{}, func(w *throngtest.World) {
		w.Step(2)
		if n := identities(w); n != 20 {
			t.Errorf("20 ants have %d identities", n)
		}
	})
}

// identities counts the different ones.
func identities(w *throngtest.World) int {
	seen := map[uint64]bool{}
	for e := range throngtest.All[ant](w) {
		seen[w.Identity(e)] = true
	}
	return len(seen)
}

func TestARevisionSwitchesIdentityOnAndOff(t *testing.T) {
	revise := func(w *throngtest.World, on bool) {
		t.Helper()
		if _, err := w.Revise(throngtest.Revision{Set: []string{fmt.Sprint("world.identity=", on)}}); err != nil {
			t.Fatal(err)
		}
	}
	sim := newColony()
	w := throngtest.New(t, sim, throngtest.Options{Set: []string{"world.identity=false"}})
	for _, on := range []bool{true, false, true} {
		w.Step(4)
		revise(w, on)
		for range 2 {
			for e := range throngtest.All[ant](w) {
				if own := w.Identity(e) != uint64(e); own != on {
					t.Fatalf("with identity %t, entity %s has %d", on, e, w.Identity(e))
				}
			}
			if ants := int(w.Stats()["ants"].(int64)); identities(w) != ants {
				t.Fatalf("%d ants have %d identities", ants, identities(w))
			}
			w.Step(1)
		}
	}
}
