package fair

import (
	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// watch adds up each mote's neighbours, so a ghost that is missing for one tick shows for ever.
func (g *game) watch(p *ecs.Processor) {
	p.Before("move")
	q := p.Query()
	positions, motes := ecs.Read[space.Position](q), ecs.Write[mote](q)
	near := space.NewNeighbourhood(p, sight)
	charges := space.Read[charge](near)
	var rooms ecs.Column[space.Room]
	if g.keyed {
		rooms = ecs.Read[space.Room](q)
	}
	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for i, at := range positions.Of(chunk) {
				m := &motes.Of(chunk)[i]
				m.Near = 0
				area := near.Area
				if g.keyed {
					area = near.In(rooms.Of(chunk)[i])
				}
				for n := range area.Circle(at, sight) {
					m.Seen, m.Near = 31*m.Seen+uint64(charges.Get(n).Amount), near.Entity(n)
				}
			}
		}
	})
}

// move bounces motes off the edges, and counts the tick in every kind of storage.
func (g *game) move(p *ecs.Processor) {
	q, burning := p.Query(), p.Query()
	positions, motes := ecs.Write[space.Position](q), ecs.Write[mote](q)
	herds, breeds, pens := ecs.Write[herd](q), ecs.Read[breed](q), ecs.Write[pen](q)
	burns := ecs.Write[burn](burning)
	ecs.With[marked](burning)
	ticks := ecs.WriteResource[shardTicks](p)
	p.Run(func(ctx *ecs.Context) {
		ticks.Get(ctx).Count++
		for chunk := range q.Chunks(ctx) {
			herds.One(chunk).Ticks += breeds.One(chunk).Weight
			pens.One(chunk).Ticks++
			for i := range chunk.Entities() {
				at, m := &positions.Of(chunk)[i], &motes.Of(chunk)[i]
				bounce(&at.X, &m.DX, g.world.Width)
				bounce(&at.Y, &m.DY, g.world.Height)
			}
		}
		for chunk := range burning.Chunks(ctx) {
			for i := range chunk.Entities() {
				burns.At(chunk, i).Ticks++
			}
		}
	})
}

func bounce(at, step *float64, size float64) {
	if next := *at + *step; next < 0 || next >= size {
		*step = -*step
	}
	*at += *step
}

// ring keeps one timer running for each mote. One that rings adds to the global and to the outbox.
func (g *game) ring(p *ecs.Processor) {
	q := p.Query()
	alarms, charges := ecs.Write[alarm](q), ecs.Write[charge](q)
	timer, inbox := signals.Of[ring](p), signals.NewInbox(p, q)
	rung, snoozes := signals.Receive(inbox, timer), signals.Receive(inbox, signals.Of[snooze](p))
	total, outbox := throng.TotalOf[rings](p), throng.OutboxOf[rang](p)
	p.Run(func(ctx *ecs.Context) {
		for d := range snoozes.All(ctx) {
			if a := alarms.Get(d.Row); timer.Cancel(ctx, a.Timer) {
				a.Due = 0
			}
		}
		for d := range rung.All(ctx) {
			alarms.Get(d.Row).Due = 0
			charges.Get(d.Row).Amount++
			total.Add(ctx, rings{1})
			outbox.Put(ctx, rang{d.Entity(), total.Value().Count})
			if g.keyed {
				ecs.Set(ctx.Defer(), d.Entity(), room(ctx.Tick))
			}
		}
		for chunk := range q.Chunks(ctx) {
			for i, e := range chunk.Entities() {
				if a := &alarms.Of(chunk)[i]; a.Due == 0 {
					r := ctx.Rand(e)
					delay := 1 + r.IntN(20+20*int(charges.Of(chunk)[i].Amount))
					*a = alarm{timer.Send(ctx, signals.Envelope{To: e, Delay: delay}, ring{}), ctx.Tick, ctx.Tick + uint64(delay)}
				}
			}
		}
	})
}

// adopt gives the boss three parts in tick 1: one that travels with it, and two on different shards.
func (g *game) adopt(p *ecs.Processor) {
	q := p.Query()
	ecs.With[banner](q)
	p.Run(func(ctx *ecs.Context) {
		if ctx.Tick != 1 {
			return
		}
		for chunk := range q.Chunks(ctx) {
			boss, later := chunk.Entities()[0], ctx.Defer()
			for i := range 3 {
				child := later.Create(nil)
				ecs.Add(later, child, part{boss})
				if i > 0 {
					ecs.Add(later, child, space.Position{X: g.world.Width * float64(i) / 3})
				}
				if i > 0 && g.keyed {
					ecs.Add(later, child, room(uint64(i)))
				}
				later.SetOwner(child, boss)
			}
		}
	})
}
