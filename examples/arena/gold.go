package main

import (
	"errors"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/signals"
)

// All gold starts in the bank. A player gets an allowance from it, and gives back what is left on leaving.
// So the metric "gold" never rises above the supply. It dips while coins are under way.
const (
	supply    = 10_000
	allowance = 100
)

var bankKey = signals.NameKey("bank")

// Purse holds the gold of a player, or of the bank.
type Purse struct{ Gold uint32 }

// Pay is the input that gives gold to a player or to the bank, by name.
type Pay struct {
	To   ecs.Text[[24]byte]
	Gold uint32
}

// Payment is a Pay that waits for the processor.
type Payment Pay

// Claim is the signal by which a new player asks the bank for the allowance.
type Claim struct{}

// Coins carries gold from one purse to another.
type Coins struct{ Gold uint32 }

func addGold(g *game, c *throng.Config) {
	sim := c.Simulation
	throng.Fragment[Purse](sim, "purse", throng.Only(throng.Controller))
	throng.Fragment[Payment](sim, "payment", throng.Stored(ecs.KindSparse))
	g.avatar = g.avatar.With(Purse{})
	g.shown = append(g.shown, "purse")
	bank := c.Template("bank", ecs.NewBundle(c.Registry, Purse{supply}))
	throng.Signal[Claim](sim, "claim")
	throng.Signal[Coins](sim, "coins")
	throng.Metric(sim, "gold", throng.Sum, func(p *Purse) int { return int(p.Gold) })

	sim.Setup(func(s *throng.Setup) error {
		throng.SpawnUnder(s.Context, bankKey, bank, 0)
		return nil
	})
	throng.PlayerInput(sim, "pay", func(call *throng.Call[Pay]) error {
		if ecs.Has[Payment](call.Context.View(call.Entity)) {
			return errors.New("one payment a tick")
		}
		ecs.Add(call.Context.Defer(), call.Entity, Payment(call.Value))
		return nil
	})
	sim.Processor("open_purse", openPurse)
	sim.Processor("close_purse", closePurse)
	sim.Processor("collect", collect)
	sim.Configure(func(c *throng.Config) error {
		var t teller
		err := c.Section("gold").Decode(&t)
		c.Processor("settle", t.settle)
		return err
	})
}

// openPurse claims a new player's allowance.
func openPurse(p *ecs.Processor) {
	q := ecs.OnAdd[Purse](p)
	ecs.With[Profile](q)
	claim := signals.Of[Claim](p)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for _, me := range chunk.Entities() {
				claim.Send(ctx, signals.Envelope{From: me, Key: bankKey}, Claim{})
			}
		}
	})
}

// closePurse sends the gold of a player who leaves to the bank.
func closePurse(p *ecs.Processor) {
	q := ecs.OnRemove[Purse](p)
	purses := ecs.Read[Purse](q)
	send := signals.Of[Coins](p)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for _, purse := range purses.Of(chunk) {
				send.Send(ctx, signals.Envelope{Key: bankKey}, Coins(purse))
			}
		}
	})
}

// collect takes in coins, also those that have found nobody, and grants the claims that the bank gets.
func collect(p *ecs.Processor) {
	q := p.Query()
	purses := ecs.Write[Purse](q)
	send, inbox := signals.Of[Coins](p), signals.NewInbox(p, q)
	paid, returned := signals.Receive(inbox, send), signals.Returned(inbox, send)
	claims := signals.Receive(inbox, signals.Of[Claim](p))

	p.Run(func(ctx *ecs.Context) {
		for d, coins := range paid.All(ctx) {
			purses.Get(d.Row).Gold += coins.Gold
		}
		for d, coins := range returned.All(ctx) {
			purses.Get(d.Row).Gold += coins.Gold
		}
		for d := range claims.All(ctx) {
			bank := purses.Get(d.Row)
			granted := min(allowance, bank.Gold)
			bank.Gold -= granted
			send.Send(ctx, signals.Envelope{From: d.Entity(), To: d.From(), Return: true}, Coins{granted})
		}
	})
}

// teller is the scenario's section "gold".
type teller struct {
	// Bug plants the mistake that docs/history.md tracks down.
	Bug bool
}

// settle makes each payment that its purse covers.
func (t teller) settle(p *ecs.Processor) {
	q := p.Query()
	purses := ecs.Write[Purse](q)
	payments := ecs.Read[Payment](q)
	profiles := ecs.Read[Profile](q)
	send := signals.Of[Coins](p)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for i, me := range chunk.Entities() {
				ecs.Remove[Payment](ctx.Defer(), me)
				pay, purse := payments.At(chunk, i), &purses.Of(chunk)[i]
				if pay.Gold > purse.Gold {
					continue
				}
				if t.Bug && pay.To == profiles.Of(chunk)[i].Name {
					purse.Gold += pay.Gold // a shortcut for paying oneself, which forgets the debit
					continue
				}
				purse.Gold -= pay.Gold
				//hotloop:allow only the few players who pay in a tick get here
				send.Send(ctx, signals.Envelope{From: me, Key: signals.NameKey(pay.To.String()), Return: true}, Coins{pay.Gold})
			}
		}
	})
}
