package attributes

import (
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/signals"
)

// ledger is the fragment from which an entity's Values follow.
type ledger struct {
	// Settled is the tick up to which regeneration is in the bases.
	Settled uint64
	// Modified has a bit for each slot with a modifier.
	Modified uint16
	Count    uint8
	Base     [Slots]float64
	// Modifiers is in the order of arrival.
	Modifiers [MaxModifiers]modifier
	// Alarm comes no later than the first deadline.
	Alarm signals.Timer
}

type modifier struct {
	Amount float64
	// Deadline is the first tick without the modifier, or zero.
	Deadline uint64
	Source   uint32
	Slot     uint8
	Op       Op
}

// drop removes the modifiers with a bit in the mask.
func (l *ledger) drop(mask uint) {
	old, count := l.Modifiers, l.Count
	l.Modifiers, l.Count, l.Modified = [MaxModifiers]modifier{}, 0, 0
	for i, m := range old[:count] {
		if mask>>i&1 == 0 {
			l.push(m)
		}
	}
}

func (l *ledger) push(m modifier) {
	l.Modifiers[l.Count] = m
	l.Count++
	l.Modified |= 1 << m.Slot
}

// deadline returns the first deadline, or zero.
func (l *ledger) deadline() (first uint64) {
	for _, m := range l.Modifiers[:l.Count] {
		if m.Deadline != 0 && (first == 0 || m.Deadline < first) {
			first = m.Deadline
		}
	}
	return first
}

func (l *ledger) modify(slot uint8, base float64) float64 {
	factor, override, overridden := 1.0, 0.0, false
	for _, m := range l.Modifiers[:l.Count] {
		switch {
		case m.Slot != slot:
		case m.Op == Add:
			base += m.Amount
		case m.Op == Multiply:
			factor *= m.Amount
		default:
			override, overridden = m.Amount, true
		}
	}
	if overridden {
		return override
	}
	return float64(base * factor)
}

// sheet is one entity's attributes while they are worked on.
type sheet struct {
	domain *domain
	values *Values
	ledger *ledger
	counts *Diagnostics
}

// settle brings regeneration up to a tick. Every change settles first, which is why totals do not
// depend on how often that happens otherwise.
func (s *sheet) settle(tick uint64, tickLength float64) {
	if tick <= s.ledger.Settled {
		return
	}
	elapsed := float64(tick-s.ledger.Settled) * tickLength
	s.ledger.Settled = tick
	for _, slot := range s.domain.regenerating {
		rate := s.domain.attributes[slot].regen.value(&s.values.Slots)
		s.store(&s.ledger.Base[slot], s.ledger.Base[slot]+float64(rate*elapsed))
	}
	s.evaluate(s.domain.timeDependent)
}

func (s *sheet) store(to *float64, v float64) {
	if vec.Finite(v) {
		*to = v
	} else {
		s.counts.NotFinite++
	}
}

// evaluate works out the values of some slots, which are in dependency order.
func (s *sheet) evaluate(slots []uint8) {
	for _, slot := range slots {
		a := &s.domain.attributes[slot]
		var v float64
		if a.formula != nil {
			v = a.formula.value(&s.values.Slots)
		} else {
			s.store(&s.ledger.Base[slot], s.clamp(a, s.ledger.Base[slot]))
			v = s.ledger.Base[slot]
		}
		modified := s.ledger.Modified>>slot&1 == 1
		if modified {
			v = s.ledger.modify(slot, v)
		}
		if (modified || a.formula != nil) && vec.Finite(v) {
			v = s.clamp(a, v)
		}
		s.store(&s.values.Slots[slot], v)
	}
}

func (s *sheet) clamp(a *attribute, v float64) float64 {
	if a.min != nil {
		v = max(v, a.min.value(&s.values.Slots))
	}
	if a.max != nil {
		v = min(v, a.max.value(&s.values.Slots))
	}
	return v
}

// expire removes the modifiers whose deadline has come.
func (s *sheet) expire(tick uint64) {
	var mask uint
	for i, m := range s.ledger.Modifiers[:s.ledger.Count] {
		if m.Deadline != 0 && m.Deadline <= tick {
			mask |= 1 << i
			s.counts.Expired++
		}
	}
	if mask != 0 {
		s.ledger.drop(mask)
		s.evaluate(s.domain.order)
	}
}

func (s *sheet) change(c Change, tick uint64) {
	d, slot := s.domain, c.Attribute.Slot
	switch {
	case c.Attribute.Domain != d.id || int(slot) >= len(d.attributes) || c.Op > Remove,
		c.Op <= Set && d.attributes[slot].formula != nil:
		s.counts.Invalid++
	case !vec.Finite(c.Amount):
		s.counts.NotFinite++
	case c.Op == Adjust:
		s.store(&s.ledger.Base[slot], s.ledger.Base[slot]+c.Amount)
	case c.Op == Set:
		s.ledger.Base[slot] = c.Amount
	default:
		s.changeModifiers(c, tick)
	}
	s.evaluate(d.order)
}

func (s *sheet) changeModifiers(c Change, tick uint64) {
	l := s.ledger
	var replaced uint
	for i, m := range l.Modifiers[:l.Count] {
		if m.Slot == c.Attribute.Slot && m.Source == c.Source && (c.Op == Remove || c.Op == m.Op && c.Source != 0) {
			replaced |= 1 << i
		}
	}
	l.drop(replaced)
	if c.Op == Remove {
		return
	}
	if l.Count == MaxModifiers {
		s.counts.Overflowed++
		return
	}
	m := modifier{Amount: c.Amount, Source: c.Source, Slot: c.Attribute.Slot, Op: c.Op}
	if c.Ticks > 0 {
		m.Deadline = tick + uint64(c.Ticks)
	}
	l.push(m)
	s.counts.Applied++
}
