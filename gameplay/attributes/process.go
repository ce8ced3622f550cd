package attributes

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/signals"
)

// alarm is the delayed signal by which modifiers expire. An entity has one under way at most, so
// the shards' timer queues are the deadline queue, and it follows handoffs and survives crashes.
type alarm struct{}

// start begins a new entity's regeneration at its birth.
func start(p *ecs.Processor) {
	q := ecs.OnAdd[ledger](p)
	ledgers := ecs.Write[ledger](q)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			born := ledgers.Of(c)
			for i := range born {
				born[i].Settled = ctx.Tick
			}
		}
	})
}

// reporter holds changes back until the loop that made them is over.
type reporter struct {
	signal  signals.Signal[Changed]
	event   shard.Emitter[Changed]
	reports []report
}

type report struct {
	entity ecs.Entity
	Changed
}

func newReporter(p signals.Scope) *reporter {
	return &reporter{signal: signals.Of[Changed](p), event: shard.EmitterOf[Changed](p)}
}

// compare notes the values that have passed a mark since before, and those with notify that differ from settled.
func (r *reporter) compare(e ecs.Entity, s *sheet, before, settled *[Slots]float64) {
	for _, slot := range s.domain.watched {
		a, old, now := &s.domain.attributes[slot], before[slot], s.values.Slots[slot]
		worthy := a.notify && now != settled[slot]
		for _, mark := range a.marks {
			// Reaching a mark counts from either side, so that one on a bound works.
			worthy = worthy || old < mark && now >= mark || old > mark && now <= mark || old == mark && now != mark
		}
		if worthy {
			//hotloop:allow the slice keeps its capacity from tick to tick
			r.reports = append(r.reports, report{e, Changed{ID{s.domain.id, slot}, old, now}})
		}
	}
}

func (r *reporter) send(ctx *ecs.Context) {
	for _, report := range r.reports {
		r.signal.Send(ctx, signals.Envelope{From: report.entity, To: report.entity}, report.Changed)
		r.event.Emit(ctx, shard.Notice{Entity: report.entity, Player: report.entity}, report.Changed)
	}
	r.reports = r.reports[:0]
}

// apply visits only the entities that have a change or an alarm.
func (m *model) apply(p *ecs.Processor) {
	q := p.Query()
	values, ledgers := ecs.Write[Values](q), ecs.Write[ledger](q)
	diagnostics, out := ecs.WriteResource[Diagnostics](p), newReporter(p)
	inbox, ring := signals.NewInbox(p, q), signals.Of[alarm](p)
	changes, alarms := signals.Receive(inbox, signals.Of[Change](p)), signals.Receive(inbox, ring)
	p.Run(func(ctx *ecs.Context) {
		out.reports = out.reports[:0] // A tick that failed may have left some.
		counts := diagnostics.Get(ctx)
		for mail := range inbox.Entities(ctx) {
			s := sheet{values: values.Get(mail.Row), ledger: ledgers.Get(mail.Row), counts: counts}
			s.domain = m.domains[s.values.Domain]
			if s.domain == nil {
				continue
			}
			before, expired := s.values.Slots, counts.Expired
			s.settle(ctx.Tick, m.tick)
			settled := s.values.Slots
			s.expire(ctx.Tick)
			if alarms.Count(mail) > 0 {
				counts.Alarms++
				if counts.Expired == expired {
					counts.StaleAlarms++
				}
			}
			for d := range mail.Deliveries() {
				if change, ok := changes.Payload(d); ok {
					s.change(change, ctx.Tick)
				}
			}
			rearm(ctx, ring, mail.Row.Entity(), s.ledger)
			out.compare(mail.Row.Entity(), &s, &before, &settled)
		}
		out.send(ctx)
	})
}

// rearm sees to it that an alarm comes no later than the first deadline.
func rearm(ctx *ecs.Context, ring signals.Signal[alarm], e ecs.Entity, l *ledger) {
	deadline, pending := l.deadline(), l.Alarm.Due() > ctx.Tick
	if pending && l.Alarm.Due() <= deadline {
		return
	}
	if pending {
		ring.Cancel(ctx, l.Alarm)
	}
	l.Alarm = signals.Timer{}
	if deadline != 0 {
		l.Alarm = ring.Send(ctx, signals.Envelope{To: e, Delay: int(min(deadline-ctx.Tick, signals.MaxDelay))}, alarm{})
	}
}

func (m *model) regenerate(p *ecs.Processor) {
	q := p.Query()
	ecs.With[regenerating](q)
	values, ledgers := ecs.Write[Values](q), ecs.Write[ledger](q)
	diagnostics, out := ecs.WriteResource[Diagnostics](p), newReporter(p)
	lod.Throttle(p, q)
	p.Run(func(ctx *ecs.Context) {
		out.reports = out.reports[:0]
		s := sheet{counts: diagnostics.Get(ctx)}
		var before [Slots]float64
		for c := range q.Chunks(ctx) {
			value, book := values.Of(c), ledgers.Of(c)
			for i, e := range c.Entities() {
				s.domain, s.values, s.ledger = m.domains[value[i].Domain], &value[i], &book[i]
				for _, slot := range s.domain.watched {
					before[slot] = value[i].Slots[slot]
				}
				s.settle(ctx.Tick, m.tick)
				out.compare(e, &s, &before, &value[i].Slots)
			}
		}
		out.send(ctx)
	})
}

// regenerating is the tag of the entities whose domain has a regen rule. Others are never scanned.
type regenerating struct{}
