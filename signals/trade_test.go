package signals_test

import (
	"fmt"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// An item is always in exactly one place: in a bag, or in a signal. Only the entity that holds
// it can give it away, and every signal that carries one asks to be returned.
type (
	Bag struct{ Gold, Swords int32 }
	// Grab asks a chest for all that it has. Of two that arrive together, the first gets it.
	Grab struct{}
	// Offer carries gold, and asks for a sword.
	Offer struct{ Gold int32 }
	// Give carries items.
	Give Bag
	// Order tells a trader to grab from a chest, or to make an offer to a seller.
	Order struct{ Chest, Seller ecs.Entity }
)

func trade(p *ecs.Processor) {
	q := p.Query()
	bags, in := ecs.Write[Bag](q), signals.NewInbox(p, q)
	grab, offer, give := signals.Of[Grab](p), signals.Of[Offer](p), signals.Of[Give](p)
	orders, grabs := signals.Receive(in, signals.Of[Order](p)), signals.Receive(in, grab)
	offers, gifts := signals.Receive(in, offer), signals.Receive(in, give)
	lostOffers, lostGifts := signals.Returned(in, offer), signals.Returned(in, give)

	p.Run(func(ctx *ecs.Context) {
		reply := func(d signals.Delivery) signals.Envelope {
			return signals.Envelope{From: d.Entity(), To: d.From(), Return: true}
		}
		for d, order := range orders.All(ctx) {
			if bag := bags.Get(d.Row); order.Chest != 0 {
				grab.Send(ctx, signals.Envelope{From: d.Entity(), To: order.Chest}, Grab{})
			} else if bag.Gold >= 10 {
				bag.Gold -= 10
				offer.Send(ctx, signals.Envelope{From: d.Entity(), To: order.Seller, Return: true}, Offer{10})
			}
		}
		for d := range grabs.All(ctx) {
			give.Send(ctx, reply(d), Give(*bags.Get(d.Row)))
			*bags.Get(d.Row) = Bag{}
		}
		for d, o := range offers.All(ctx) {
			if bag := bags.Get(d.Row); bag.Swords > 0 {
				bag.Gold, bag.Swords = bag.Gold+o.Gold, bag.Swords-1
				give.Send(ctx, reply(d), Give{Swords: 1})
			} else {
				give.Send(ctx, reply(d), Give{Gold: o.Gold})
			}
		}
		for d, o := range lostOffers.All(ctx) {
			bags.Get(d.Row).Gold += o.Gold
		}
		for _, arrivals := range [...]signals.Receiver[Give]{gifts, lostGifts} {
			for d, g := range arrivals.All(ctx) {
				bag := bags.Get(d.Row)
				bag.Gold, bag.Swords = bag.Gold+g.Gold, bag.Swords+g.Swords
			}
		}
	})
}

func market() *shard.Simulation {
	type Both struct {
		Traders [2]ecs.Entity
		Order   Order
	}
	sim := shard.NewSimulation("market")
	sim.Defaults("world: {size: [90, 10], shards: [3, 1]}")
	shard.Fragment[Bag](sim, "bag")
	shard.Signal[Grab](sim, "grab")
	shard.Signal[Offer](sim, "offer")
	shard.Signal[Give](sim, "give")
	shard.Signal[Order](sim, "order")
	shard.Input(sim, "both", func(c *shard.Call[Both]) error {
		signals.Of[Order](c.Context).SendMany(c.Context, signals.Envelope{}, c.Value.Traders[:], c.Value.Order)
		return nil
	})
	sim.Processor("trade", trade)
	return sim
}

func TestLootAndTradeAcrossBordersLoseAndDoubleNothing(t *testing.T) {
	for _, c := range []struct {
		name  string
		loot  bool
		dies  int // the index of who dies before the signal reaches them, or -1
		after int // ticks until then
		want  string
	}{
		{"two grab one chest", true, -1, 0, "[{10 1} {0 0} {10 0}]"},
		{"the winner dies first", true, 0, 1, "[{0 1} {10 0}]"},
		{"two bid for one sword", false, -1, 0, "[{0 1} {10 0} {10 0}]"},
		{"the seller dies first", false, 1, 0, "[{10 0} {10 0}]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := throngtest.New(t, market(), throngtest.Options{})
			all := []ecs.Entity{
				w.Spawn("", space.Position{X: 29}, Bag{Gold: 10}),
				w.Spawn("", space.Position{X: 45}, Bag{Swords: 1}),
				w.Spawn("", space.Position{X: 61}, Bag{Gold: 10}),
			}
			order := Order{Seller: all[1]}
			if c.loot {
				order = Order{Chest: all[1]}
			}
			if err := w.Send("both", struct {
				Traders [2]ecs.Entity
				Order   Order
			}{[2]ecs.Entity{all[0], all[2]}, order}); err != nil {
				t.Fatal(err)
			}
			w.Step(c.after)
			if c.dies >= 0 {
				w.Destroy(all[c.dies])
			}
			w.Step(5)
			var bags []Bag
			for _, bag := range throngtest.All[Bag](w) {
				bags = append(bags, bag)
			}
			if got := fmt.Sprint(bags); got != c.want {
				t.Errorf("the bags hold %s, want %s", got, c.want)
			}
			w.AssertDeterministic()
		})
	}
}
