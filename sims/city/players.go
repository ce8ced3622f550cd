package city

import (
	"errors"
	"math"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/attributes"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

const (
	playerSpeed = 4.0 // metres a second
	shoveReach  = 1.8 // metres
	shoveSpeed  = 4.0
	// A shove halves the victim's pace for three seconds, and can be repeated after half a second.
	dazedPace, dazedFor, shoveEvery = 0.5, 3.0, 0.5
	shoveSource                     = 1
)

type (
	// Name is a player's name.
	Name struct{ Text ecs.Text[[32]byte] }
	// Walk is the input that sets a player's direction, of length 1 at most.
	Walk struct{ X, Y float64 }
	// Shove is the input that pushes away everybody near the player.
	Shove struct{}
	// Shoved is the event that tells who has been pushed.
	Shoved struct{ By, Victim ecs.Entity }

	// shover holds the first tick in which a player can shove again.
	shover struct{ Ready uint64 }
	// push is the signal from a player to a victim, who may be on another shard.
	push struct{ X, Y float64 }
)

// game is what the players' code knows of the world.
type game struct {
	world    space.World
	tickRate float64
	player   *traits.Template
	pace     attributes.ID
}

func admitPlayers(c *throng.Config) (err error) {
	g := &game{world: c.World, tickRate: c.TickRate}
	if g.player, err = traits.Use(c, "player"); err != nil {
		return err
	}
	if g.pace, err = attributes.Find(c, "person.pace"); err != nil {
		return err
	}
	throng.Fragment[Name](c.Simulation, "name", throng.Replicated())
	throng.Fragment[shover](c.Simulation, "shover")
	throng.Signal[Shove](c.Simulation, "shove")
	throng.Signal[push](c.Simulation, "push")
	throng.Event[Shoved](c.Simulation, "shoved")
	throng.PlayerInput(c.Simulation, "walk", g.walk)
	throng.PlayerInput(c.Simulation, "shove", func(call *throng.Call[Shove]) error {
		signals.Of[Shove](call.Context).Send(call.Context, signals.Envelope{To: call.Entity}, Shove{})
		return nil
	})
	c.Policy("street", throng.Policy{Radius: 60, Fragments: []string{"position", "orientation", "name", "state"}})
	c.Sessions(throng.Sessions{Join: g.join})
	c.Processor("shove", g.shove)
	c.Processor("stagger", g.stagger)
	return nil
}

// join puts a new player on a pavement near the middle of the town.
func (g *game) join(j *throng.Join) error {
	j.Player.Policy.Set("street")
	if j.Resumed {
		return nil
	}
	r, later := j.Context.Rand(j.Entity), j.Context.Defer()
	x, y := float64(block*math.Floor(g.world.Width/2/block)), float64(block*(math.Floor(g.world.Height/2/block)-0.5))+kerb
	later.Change(j.Entity, g.player.Bundle(), nil)
	ecs.Set(later, j.Entity, space.Position{X: x + r.Range(-block/3, block/3), Y: y + r.Range(-1, 1)})
	ecs.Set(later, j.Entity, motion.Target{Mode: motion.Head})
	ecs.Set(later, j.Entity, Name{ecs.NewText[[32]byte](j.Key)})
	return nil
}

func (g *game) walk(call *throng.Call[Walk]) error {
	way := call.Value
	if float64(way.X*way.X)+float64(way.Y*way.Y) > 1.01 {
		return errors.New("the direction is longer than 1")
	}
	values := ecs.Get[attributes.Values](call.Context.View(call.Entity))
	speed := playerSpeed * values.Get(g.pace)
	ecs.Set(call.Context.Defer(), call.Entity, motion.Target{Mode: motion.Head, X: way.X * speed, Y: way.Y * speed})
	return nil
}

// shove finds the victims, on either side of any border, and signals them.
func (g *game) shove(p *ecs.Processor) {
	q := p.Query()
	positions, rooms, shovers := ecs.Read[space.Position](q), ecs.Read[space.Room](q, ecs.Optional), ecs.Write[shover](q)
	shoves := signals.Receive(signals.NewInbox(p, q), signals.Of[Shove](p))
	pushes, near := signals.Of[push](p), space.NewNeighbourhood(p, shoveReach)
	space.Without[lod.Dormant](near) // Nobody near a player is dormant, so those need no place in the index.
	p.Run(func(ctx *ecs.Context) {
		for d := range shoves.All(ctx) {
			s := shovers.Get(d.Row)
			if ctx.Tick < s.Ready {
				continue
			}
			s.Ready = ctx.Tick + uint64(shoveEvery*g.tickRate)
			area := near.Area
			if room := rooms.Get(d.Row); room != nil && g.world.Rooms {
				area = near.In(*room)
			}
			for n := range area.Circle(*positions.Get(d.Row), shoveReach) {
				if distance := math.Sqrt(n.Distance2); distance > 0 {
					pushes.Send(ctx, signals.Envelope{From: d.Entity(), To: area.Entity(n)}, push{n.DX / distance, n.DY / distance})
				}
			}
		}
	})
}

// stagger knocks the victims back, and slows them for a while.
func (g *game) stagger(p *ecs.Processor) {
	q := p.Query()
	velocities := ecs.Write[motion.Velocity](q)
	pushes := signals.Receive(signals.NewInbox(p, q), signals.Of[push](p))
	changes, shoved := signals.Of[attributes.Change](p), throng.EmitterOf[Shoved](p)
	dazed := attributes.Change{
		Attribute: g.pace, Op: attributes.Multiply, Amount: dazedPace,
		Ticks: uint32(math.Ceil(dazedFor * g.tickRate)), Source: shoveSource,
	}
	p.Run(func(ctx *ecs.Context) {
		for d, away := range pushes.All(ctx) {
			*velocities.Get(d.Row) = motion.Velocity{X: away.X * shoveSpeed, Y: away.Y * shoveSpeed}
			changes.Send(ctx, signals.Envelope{From: d.From(), To: d.Entity()}, dazed)
			shoved.Emit(ctx, throng.Notice{Entity: d.Entity()}, Shoved{By: d.From(), Victim: d.Entity()})
		}
	})
}
