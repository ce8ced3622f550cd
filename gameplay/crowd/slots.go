package crowd

import (
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/slots"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/signals"
)

// A queue may lie across a border, and its walkers on any shard. So each queue has a keeper: one
// entity, under a key, that alone hands out its slots, in the way of package slots.

const maxSlots, defaultSlots = slots.Max, 12

// keeper is the fragment of a queue's keeper.
type keeper struct {
	Slots   int32
	Holders [maxSlots]slots.Holder
}

// The signals between walkers and keepers. A claim's Along is how far the walker has come on its arc.
type (
	claim   slots.Claim
	grant   slots.Grant
	release slots.Release
)

func (c claim) compare(other claim) int { return slots.Claim(c).Compare(slots.Claim(other)) }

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

func assignSlots(p *ecs.Processor) {
	q := p.Query()
	keepers, inbox, answer := ecs.Write[keeper](q), signals.NewInbox(p, q), signals.Of[grant](p)
	claims, releases := signals.Receive(inbox, signals.Of[claim](p)), signals.Receive(inbox, signals.Of[release](p))
	var requests slots.Requests
	p.Run(func(ctx *ecs.Context) {
		for d, c := range claims.All(ctx) {
			k := keepers.Get(d.Row)
			requests.Add(slots.Request{Claim: slots.Claim(c), From: d.From(), Holders: k.Holders[:k.Slots]})
		}
		for _, r := range requests.Answer() {
			answer.Send(ctx, signals.Envelope{To: r.From}, grant(r.Grant))
		}
		for d, r := range releases.All(ctx) {
			slots.Release(r).Free(keepers.Get(d.Row).Holders[:], d.From())
		}
	})
}

// releaseSlot ends a walker's claim, if it has one.
func (n *network) releaseSlot(ctx *ecs.Context, signal signals.Signal[release], e ecs.Entity, w *Walker) {
	if w.wait.claimed {
		signal.Send(ctx, signals.Envelope{From: e, Key: n.arcs[n.queueOf(w)].queue.keeper}, release{w.wait.ticket})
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
