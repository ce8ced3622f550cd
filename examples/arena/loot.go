package main

import (
	"math"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// reach is how far away a player can grab loot.
const reach = 5

// Item is always in one place: in a Loot, in a Give that is under way, or in a Bag.
type Item struct{ ID uint32 }

// Loot is an item on the ground. While a Give is under way it holds none.
type Loot struct{ Item Item }

// Bag is a player's inventory, which no other player sees.
type Bag struct{ Items ecs.List[Item, [8]Item] }

// Grab is the input that reaches for the nearest loot, and the signal that asks that loot for its item.
type Grab struct{}

// Heal is the input that spends an item for full health.
type Heal struct{}

// Give carries an item from loot to a player.
type Give struct{ Item Item }

// Vanish is the timer by which empty loot goes, once its item can no longer come back.
type Vanish struct{}

// addLoot needs addCombat.
func addLoot(g *game, c *throng.Config) {
	sim := c.Simulation
	throng.Fragment[Loot](sim, "loot", throng.Replicated(), throng.Visible())
	throng.Fragment[Bag](sim, "bag", throng.Only(throng.Controller))
	g.avatar = g.avatar.With(Bag{})
	g.shown = append(g.shown, "loot", "bag")
	loot := c.Template("loot", ecs.NewBundle(c.Registry, space.Position{}, Loot{}))
	throng.Signal[Grab](sim, "grab")
	throng.Signal[Give](sim, "give")
	throng.Signal[Vanish](sim, "vanish")

	sim.Setup(func(s *throng.Setup) error {
		for i := range g.params.Loot {
			s.World.Create(loot.With(Loot{Item{uint32(i + 1)}}, g.anywhere(s.Context.RandFor(uint64(i)))))
		}
		return nil
	})
	throng.PlayerInput[Grab](sim, "grab", nil)
	throng.PlayerInput(sim, "heal", stower{g, loot}.heal)
	sim.Processor("grab", grab)
	sim.Processor("give", give)
	sim.Processor("stow", stower{g, loot}.stow)
}

// grab asks the nearest loot for its item.
func grab(p *ecs.Processor) {
	p.Before("take_hits") // which may put a player far outside this shard
	q := p.Query()
	positions := ecs.Read[space.Position](q)
	rooms := ecs.Read[space.Room](q, ecs.Optional)
	grabs := throng.ReceiveInput[Grab](p, q)
	near := space.NewNeighbourhood(p, reach)
	loot := space.Read[Loot](near)
	ask := signals.Of[Grab](p)

	p.Run(func(ctx *ecs.Context) {
		for in := range grabs.All(ctx) {
			nearest, least := ecs.Entity(0), math.Inf(1)
			area := near.In(roomOf(rooms.Get(in.Row)))
			for n := range area.Circle(*positions.Get(in.Row), reach) {
				if n.Distance2 < least && loot.Get(n).Item != (Item{}) {
					nearest, least = area.Entity(n), n.Distance2
				}
			}
			if !nearest.IsZero() {
				ask.Send(ctx, signals.Envelope{From: in.Entity, To: nearest}, Grab{})
			}
		}
	})
}

// give runs where the loot is, so of two players who grab at once only the first gets the item.
func give(p *ecs.Processor) {
	q := p.Query()
	loot := ecs.Write[Loot](q)
	send, vanish := signals.Of[Give](p), signals.Of[Vanish](p)
	inbox := signals.NewInbox(p, q)
	grabs := signals.Receive(inbox, signals.Of[Grab](p))
	returned := signals.Returned(inbox, send)
	timers := signals.Receive(inbox, vanish)

	p.Run(func(ctx *ecs.Context) {
		for d, gift := range returned.All(ctx) {
			loot.Get(d.Row).Item = gift.Item // the player has left meanwhile
		}
		for d := range timers.All(ctx) {
			if loot.Get(d.Row).Item == (Item{}) {
				ctx.Defer().Destroy(d.Entity())
			}
		}
		for d := range grabs.All(ctx) {
			if held := loot.Get(d.Row); held.Item != (Item{}) {
				send.Send(ctx, signals.Envelope{From: d.Entity(), To: d.From(), Return: true}, Give{held.Item})
				vanish.Send(ctx, signals.Envelope{To: d.Entity(), Delay: 2}, Vanish{})
				held.Item = Item{}
			}
		}
	})
}

// stower holds what a dropped item is made of.
type stower struct {
	game *game
	loot *ecs.Bundle
}

// stow puts a given item in the bag, or at the player's feet if that is full.
func (s stower) stow(p *ecs.Processor) {
	q := p.Query()
	bags := ecs.Write[Bag](q)
	positions := ecs.Read[space.Position](q)
	rooms := ecs.Read[space.Room](q, ecs.Optional)
	gifts := signals.Receive(signals.NewInbox(p, q), signals.Of[Give](p))

	p.Run(func(ctx *ecs.Context) {
		for d, gift := range gifts.All(ctx) {
			if !bags.Get(d.Row).Items.Append(gift.Item) {
				dropped := ctx.Defer().Create(s.loot)
				ecs.Set(ctx.Defer(), dropped, Loot(gift))
				ecs.Set(ctx.Defer(), dropped, *positions.Get(d.Row))
				if room := rooms.Get(d.Row); room != nil {
					ecs.Set(ctx.Defer(), dropped, *room)
				}
			}
		}
	})
}

// heal uses an item up, which then lies somewhere on the field again.
func (s stower) heal(call *throng.Call[Heal]) error {
	ctx, me := call.Context, call.Context.View(call.Entity)
	bag := ecs.Get[Bag](me)
	if bag.Items.Len() == 0 {
		return throng.Refuse("You have no gem")
	}
	if ecs.Get[Health](me).Points == fullHealth {
		return throng.Refuse("You are not hurt")
	}
	ctx.Defer().Create(s.loot.With(Loot{bag.Items.Items()[0]}, s.game.anywhere(ctx.Rand(call.Entity))))
	bag.Items.Delete(0)
	ecs.Set(ctx.Defer(), call.Entity, bag)
	ecs.Set(ctx.Defer(), call.Entity, Health{fullHealth})
	return nil
}
