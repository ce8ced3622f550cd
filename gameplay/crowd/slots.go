package crowd

import (
	"cmp"
	"math"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/signals"
)

// A queue may lie across a border, and its walkers on any shard. So each queue has a keeper: one
// entity, under a key, that alone hands out its slots. A walker numbers its claims with tickets, and
// ends each with a release whether it was answered or not. Signals arrive in the order sent, so a
// slot is granted again only after its holder has let go of it, and a late answer is ignored.

const maxSlots, defaultSlots = 32, 12

// keeper is the fragment of a queue's keeper.
type keeper struct {
	Slots   int32
	Holders [maxSlots]holder
}

// holder is the walker in a slot, with the ticket of its claim.
type holder struct {
	Entity ecs.Entity
	Ticket uint32
}

// The signals between walkers and keepers. A grant of number zero says that the queue is full.
type (
	claim struct {
		Ticket uint32
		// Along and Serial decide between the claims of one tick, in a way that no border affects.
		Along  float64
		Serial uint64
	}
	grant struct {
		Ticket uint32
		Number int32
	}
	release struct{ Ticket uint32 }
)

// compare puts the claim first that is to be answered first.
func (c claim) compare(other claim) int {
	return cmp.Or(cmp.Compare(other.Along, c.Along), cmp.Compare(c.Serial, other.Serial))
}

// retryTicks is how long a walker that was refused a slot waits before it asks again.
func (n *network) retryTicks() uint64 { return uint64(math.Ceil(2 * n.tickRate)) }

// wait is a walker's part in queueing: the state of its claim on a slot.
type wait struct {
	// claimed is set from a claim until its release or its refusal.
	claimed bool
	// detoured is set once the walker has looked for a way around the next lane.
	detoured bool
	ticket   uint32
	// retry is the tick from which a walker that was refused asks again.
	retry uint64
}

func (n *network) installSlots(s *shard.Simulation) {
	shard.Fragment[keeper](s, "crowd.keeper")
	shard.Signal[claim](s, "crowd.claim")
	shard.Signal[grant](s, "crowd.grant")
	shard.Signal[release](s, "crowd.release")
	count := func(name string, is func(*Walker) bool) {
		shard.Metric(s, name, shard.Sum, func(w *Walker) uint64 {
			if is(w) {
				return 1
			}
			return 0
		})
	}
	count("crowd.walkers", func(*Walker) bool { return true })
	count("crowd.in_slots", func(w *Walker) bool { return w.Slot != Slot{} })
}

func (n *network) spawnKeepers(s *shard.Setup) error {
	for i := range n.arcs {
		if q := &n.arcs[i].queue; q.slots > 0 {
			shard.SpawnUnder(s.Context, q.keeper, ecs.NewBundle(s.World.Registry(), keeper{Slots: int32(q.slots)}), 0)
		}
	}
	return nil
}

// pendingClaim is a claim of this tick that its keeper has yet to answer.
type pendingClaim struct {
	claim
	from   ecs.Entity
	keeper *keeper
}

func assignSlots(p *ecs.Processor) {
	q := p.Query()
	keepers, inbox, answer := ecs.Write[keeper](q), signals.NewInbox(p, q), signals.Of[grant](p)
	claims, releases := signals.Receive(inbox, signals.Of[claim](p)), signals.Receive(inbox, signals.Of[release](p))
	var requests []pendingClaim
	p.Run(func(ctx *ecs.Context) {
		requests = requests[:0]
		for d, c := range claims.All(ctx) {
			//hotloop:allow the slice keeps its capacity from tick to tick
			requests = append(requests, pendingClaim{c, d.From(), keepers.Get(d.Row)})
		}
		slices.SortFunc(requests, func(a, b pendingClaim) int { return a.compare(b.claim) })
		for _, r := range requests {
			free := slices.Index(r.keeper.Holders[:r.keeper.Slots], holder{})
			if free >= 0 {
				r.keeper.Holders[free] = holder{r.from, r.Ticket}
			}
			answer.Send(ctx, signals.Envelope{To: r.from}, grant{r.Ticket, int32(free + 1)})
		}
		// Releases come second, because a walker can claim and die in one tick.
		for d, r := range releases.All(ctx) {
			holders := &keepers.Get(d.Row).Holders
			if i := slices.Index(holders[:], holder{d.From(), r.Ticket}); i >= 0 {
				holders[i] = holder{}
			}
		}
	})
}

// releaseSlot ends a walker's claim, if it has one.
func (n *network) releaseSlot(ctx *ecs.Context, signal signals.Signal[release], e ecs.Entity, w *Walker) {
	if w.wait.claimed {
		signal.Send(ctx, signals.Envelope{From: e, Key: n.arcs[w.arc].queue.keeper}, release{w.wait.ticket})
	}
	w.wait.claimed, w.wait.retry, w.Slot = false, 0, Slot{}
}

// releaseOnDestroy frees the slot of a walker that is destroyed.
func (n *network) releaseOnDestroy(p *ecs.Processor) {
	q := ecs.OnRemove[Walker](p)
	walkers, signal := ecs.Write[Walker](q), signals.Of[release](p)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			all := walkers.Of(c)
			for i, e := range c.Entities() {
				n.releaseSlot(ctx, signal, e, &all[i])
			}
		}
	})
}
