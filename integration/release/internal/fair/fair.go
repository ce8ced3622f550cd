// Package fair is the game of the release samples. It keeps some of everything that a world can
// hold, and lets each of those things decide later results, so that the loss of any shows.
//
// It uses only the public API of the first release, so it builds at every release. The samples
// depend on what it does: cover a new feature with a new simulation, and leave these two alone.
package fair

import (
	"fmt"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/sims/drift"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/sims/life"
	"github.com/throng-sim/throng/sims/phold"
	"github.com/throng-sim/throng/sims/sandbox"
)

// Main runs a node with the built-in simulations, with others, and with two more: "fair", which is
// the game with the gameplay kit, and "rooms", which is the game in a keyed world.
func Main(others ...*throng.Simulation) {
	rooms := throng.NewSimulation("rooms")
	rooms.Configure(game{keyed: true}.configure)
	throng.Main(New("fair"), append([]*throng.Simulation{rooms, city.New(), drift.New(), flock.New(), life.New(), phold.New(), sandbox.New()}, others...)...)
}

// New returns the game with the gameplay kit.
func New(name string) *throng.Simulation {
	sim := throng.NewSimulation(name)
	sim.Configure(kit.Install)
	sim.Configure(game{}.configure)
	return sim
}

const (
	motes = 24
	sight = 20
)

// A mote in a keyed world goes to another room whenever its alarm rings.
var roomNames = [...]string{"hall", "yard", "attic", "cellar", "barn"}

type (
	// mote moves, watches its neighbours and keeps an alarm.
	mote struct {
		DX, DY float64
		// Seen sums up all its neighbours of all ticks, and Near is the last of them.
		Seen uint64
		Near ecs.Entity
	}
	alarm struct {
		Timer    signals.Timer
		Set, Due uint64
	}
	charge struct{ Amount uint32 }
	// herd is shared, breed is shared and constant, pen belongs to a chunk, and burn and marked are sparse.
	herd   struct{ ID, Ticks uint32 }
	breed  struct{ Weight uint32 }
	pen    struct{ Ticks uint32 }
	burn   struct{ Ticks uint32 }
	marked struct{}
	// part is on an entity that another owns.
	part struct{ Owner ecs.Entity }
	// banner holds the text of a file that the scenario names.
	banner struct{ Text ecs.Text[[32]byte] }
	// rings is a global, and shardTicks a resource.
	rings      struct{ Count uint64 }
	shardTicks struct{ Count uint64 }

	// ring is the alarm's signal. snooze is an input, and the signal by which it cancels an alarm.
	ring   struct{}
	snooze struct{ Key ecs.Text[[16]byte] }
	// rang is a record.
	rang struct {
		Mote  ecs.Entity
		Rings uint64
	}
)

type game struct {
	keyed  bool
	world  space.World
	params struct {
		// Banner names a text file.
		Banner string
		// Fuses are the ticks in which the processors fuse0, fuse1 and so on panic.
		Fuses []uint64
	}
}

// configure works on a copy, since each revision has its own.
func (g game) configure(c *throng.Config) error {
	g.world = c.World
	if err := c.Section("params").Decode(&g.params); err != nil {
		return err
	}
	text, err := c.ReadFile(g.params.Banner)
	if err != nil {
		return err
	}
	sim := c.Simulation
	throng.Fragment[mote](sim, "mote")
	throng.Fragment[alarm](sim, "alarm")
	throng.Fragment[charge](sim, "charge", throng.Visible(), throng.Replicated())
	throng.Fragment[herd](sim, "herd", throng.Stored(ecs.KindShared))
	throng.Fragment[breed](sim, "breed", throng.Stored(ecs.KindConstShared))
	throng.Fragment[pen](sim, "pen", throng.Stored(ecs.KindChunk))
	throng.Fragment[burn](sim, "burn", throng.Stored(ecs.KindSparse))
	throng.Tag[marked](sim, "marked", throng.Stored(ecs.KindSparseTag))
	throng.Fragment[part](sim, "part")
	throng.Fragment[banner](sim, "banner")
	throng.Resource[shardTicks](sim, "shard_ticks")
	throng.Global(sim, "rings", throng.GlobalRule[rings]{Merge: func(total *rings, part rings) { total.Count += part.Count }, Keep: true}, throng.Replicated())
	throng.Signal[ring](sim, "ring")
	throng.Signal[snooze](sim, "snooze")
	throng.Record[rang](sim, "rang")
	throng.Metric(sim, "rings", throng.Sum, func(r *rings) uint64 { return r.Count })
	throng.Metric(sim, "shard_ticks", throng.Sum, func(s *shardTicks) uint64 { return s.Count })
	throng.Metric(sim, "seen", throng.Sum, func(m *mote) uint64 { return m.Seen })
	throng.Input(sim, "snooze", func(call *throng.Call[snooze]) error {
		signals.Of[snooze](call.Context).Send(call.Context, signals.Envelope{Key: signals.NameKey(call.Value.Key.String())}, call.Value)
		return nil
	})

	c.Processor("watch", g.watch)
	c.Processor("move", g.move)
	c.Processor("ring", g.ring)
	c.Processor("adopt", g.adopt)
	for i, tick := range g.params.Fuses {
		c.Processor(fmt.Sprint("fuse", i), fuse(tick).build)
	}
	g.admitPlayers(c)

	template := c.Template("mote", g.placed(c, mote{}, alarm{}, charge{}, pen{}))
	c.Setup(func(s *throng.Setup) error {
		for i := range uint32(motes) {
			r := s.Context.RandFor(uint64(i))
			bundle := template.With(
				space.Position{X: r.Range(0, g.world.Width), Y: r.Range(0, g.world.Height)},
				mote{DX: r.Range(-1, 1), DY: r.Range(-1, 1)}, charge{i + 1}, herd{ID: i % 2}, breed{1 + i%3})
			if g.keyed {
				bundle = bundle.With(room(uint64(i)))
			}
			if i%3 == 0 {
				bundle = bundle.With(burn{}, marked{})
			}
			if i > 0 {
				s.World.Create(bundle)
				continue
			}
			throng.SpawnUnder(s.Context, signals.NameKey("boss"), bundle.With(banner{ecs.NewText[[32]byte](string(text))}), 0)
		}
		return nil
	})
	return nil
}

// placed returns a bundle of some values and a place in the world.
func (g *game) placed(c *throng.Config, values ...any) *ecs.Bundle {
	bundle := ecs.NewBundle(c.Registry, values...).With(space.Position{})
	if g.keyed {
		bundle = bundle.With(room(0))
	}
	return bundle
}

func room(n uint64) space.Room {
	return space.Room{Key: signals.NameKey(roomNames[n%uint64(len(roomNames))])}
}

type fuse uint64

func (f fuse) build(p *ecs.Processor) {
	p.Run(func(ctx *ecs.Context) {
		if ctx.Tick == uint64(f) {
			panic("the fuse blew")
		}
	})
}
