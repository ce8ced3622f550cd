// Package attributes gives entities named numbers, such as health or speed, with rules.
//
// The scenario's "attributes" section defines domains. A domain has up to [Slots] attributes, and
// an entity has one domain. An attribute has a base that is stored or derived by a formula, and may
// have bounds and a rate of regeneration. Its value is
//
//	(base + all Add modifiers) * all Multiply modifiers
//
// unless there is an Override, of which the latest wins, and is then clamped to the bounds.
//
// Read values from the [Values] fragment. Change them by sending a [Change], from any shard.
package attributes

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
)

const (
	// Slots is the most attributes that a domain can have.
	Slots = 16
	// MaxModifiers is the most modifiers that an entity can have at a time.
	MaxModifiers = 8
)

// ID is an attribute's name, resolved by [Find]. Domains count from 1.
type ID struct{ Domain, Slot uint8 }

// Values is the fragment "attributes", which holds an entity's current values. It is only to be read.
// Under LOD, regeneration shows in it when the entity is due.
type Values struct {
	Domain uint8
	Slots  [Slots]float64
}

// Get returns an attribute's value, or zero if it is of another domain.
func (v *Values) Get(id ID) float64 {
	if id.Domain != v.Domain || id.Slot >= Slots {
		return 0
	}
	return v.Slots[id.Slot]
}

// Op says what a Change does.
type Op uint8

const (
	// Adjust adds the amount to the base, for good.
	Adjust Op = iota
	// Set replaces the base.
	Set
	// Add is a modifier that adds the amount.
	Add
	// Multiply is a modifier that multiplies by the amount.
	Multiply
	// Override is a modifier that replaces the value.
	Override
	// Remove ends the attribute's modifiers from the Source.
	Remove
)

// Change is the signal "attributes.change". It takes effect in the tick in which it arrives.
type Change struct {
	Attribute ID
	Op        Op
	Amount    float64
	// Ticks is how long a modifier lasts: one that arrives in tick T is gone in tick T+Ticks. Zero is until it is removed.
	Ticks uint32
	// Source, unless zero, makes a modifier replace the one with the same source, attribute and Op instead of stacking.
	Source uint32
}

// Changed is the signal, and the event, "attributes.changed". An entity gets it when an attribute
// passes one of its marks, or when one with "notify" is changed other than by regeneration.
type Changed struct {
	Attribute ID
	Old, New  float64
}

// Diagnostics is the resource that counts what has happened on a shard. Each count is also a metric.
type Diagnostics struct {
	// Applied and Expired count modifiers.
	Applied, Expired uint64
	// Alarms counts the deadlines that came due, and StaleAlarms those at which nothing was left to expire.
	Alarms, StaleAlarms uint64
	// Overflowed counts the modifiers that were refused because the entity had MaxModifiers.
	Overflowed uint64
	// NotFinite counts the amounts and results that were skipped for being NaN or infinite.
	NotFinite uint64
	// Invalid counts the changes to an attribute that the entity lacks or to the base of a derived one, and unknown Ops.
	Invalid uint64
}

// Trait ("attributes" in a scenario) gives a template the attributes of a domain.
type Trait struct {
	Domain string
	// Base replaces the starting bases of some attributes.
	Base map[string]float64
}

// Apply implements traits.Trait.
func (t Trait) Apply(b *traits.Builder) error {
	m := shard.Extension[model](b.Config)
	d := m.named[t.Domain]
	if d == nil {
		return conf.Unknown("domain", t.Domain, m.named)
	}
	s := sheet{domain: d, values: &Values{Domain: d.id}, ledger: &ledger{}, counts: &Diagnostics{}}
	for slot := range d.attributes {
		s.ledger.Base[slot] = d.attributes[slot].base
	}
	for _, name := range slices.Sorted(maps.Keys(t.Base)) {
		slot, ok := d.slots[name]
		if !ok {
			return conf.Unknown("attribute", name, d.slots)
		}
		if d.attributes[slot].formula != nil {
			return fmt.Errorf("%q is derived, so it has no base to set", name)
		}
		s.ledger.Base[slot] = t.Base[name]
	}
	s.evaluate(d.order)
	if s.counts.NotFinite > 0 {
		return fmt.Errorf("a rule of %q gives NaN or infinity for the starting values", t.Domain)
	}
	b.Add(*s.values, *s.ledger)
	b.Check(func(bundle *ecs.Bundle) error {
		if values, _ := ecs.ValueIn[Values](bundle); values != *s.values {
			return errors.New(`the fragment "attributes" cannot be set directly: use this trait's base`)
		}
		return nil
	})
	if len(d.regenerating) > 0 {
		b.Add(regenerating{})
	}
	return nil
}

// model is a world's domains.
type model struct {
	install conf.Once
	domains []*domain // by number; the first is nil
	named   map[string]*domain
	tick    float64 // in seconds
}

// Install reads the scenario's "attributes" section, and installs package traits. Calling it again does nothing.
func Install(c *shard.Config) error {
	m := shard.Extension[model](c)
	return m.install.Do(func() error {
		m.tick = 1 / c.TickRate
		if err := m.read(c.Section("attributes")); err != nil {
			return err
		}
		shard.Fragment[Values](c.Simulation, "attributes", shard.Precision(0.01))
		shard.Fragment[ledger](c.Simulation, "attributes.ledger")
		shard.Tag[regenerating](c.Simulation, "attributes.regenerating")
		shard.Resource[Diagnostics](c.Simulation, "attributes.diagnostics", shard.NotInherited())
		shard.Signal[Change](c.Simulation, "attributes.change")
		shard.Signal[Changed](c.Simulation, "attributes.changed")
		shard.Signal[alarm](c.Simulation, "attributes.alarm")
		shard.Event[Changed](c.Simulation, "attributes.changed")
		c.Processor("attributes.start", start)
		c.Processor("attributes.apply", m.apply)
		c.Processor("attributes.regenerate", m.regenerate)
		m.addMetrics(c.Simulation)
		m.declare(c)
		m.addExplainer(c)
		traits.Register(c, "attributes", Trait{})
		return traits.Install(c)
	})
}

// Find resolves "domain.attribute", or an attribute's name alone if only one domain has it.
func Find(c *shard.Config, name string) (ID, error) {
	if err := Install(c); err != nil {
		return ID{}, err
	}
	known := map[string]ID{}
	var found []string
	for _, d := range shard.Extension[model](c).domains[1:] {
		for slot, a := range d.attributes {
			full := d.name + "." + a.name
			known[full] = (ID{d.id, uint8(slot)})
			if name == full || name == a.name {
				found = append(found, full)
			}
		}
	}
	switch len(found) {
	case 0:
		return ID{}, conf.Unknown("attribute", name, known)
	case 1:
		return known[found[0]], nil
	}
	return ID{}, fmt.Errorf("%q could be %s", name, strings.Join(found, " or "))
}

// Require makes it an error if the finished template lacks an attribute.
func Require(b *traits.Builder, id ID) {
	b.Check(func(bundle *ecs.Bundle) error {
		if v, _ := ecs.ValueIn[Values](bundle); v.Domain != id.Domain {
			d := shard.Extension[model](b.Config).domains[id.Domain]
			return fmt.Errorf("needs the attribute %q: add the trait attributes with the domain %q", d.attributes[id.Slot].name, d.name)
		}
		return nil
	})
}

func (m *model) addMetrics(s *shard.Simulation) {
	count := func(name string, sample func(*Diagnostics) uint64) {
		shard.Metric(s, "attributes."+name, shard.Sum, sample)
	}
	count("applied", func(d *Diagnostics) uint64 { return d.Applied })
	count("expired", func(d *Diagnostics) uint64 { return d.Expired })
	count("alarms", func(d *Diagnostics) uint64 { return d.Alarms })
	count("stale_alarms", func(d *Diagnostics) uint64 { return d.StaleAlarms })
	count("overflowed", func(d *Diagnostics) uint64 { return d.Overflowed })
	count("not_finite", func(d *Diagnostics) uint64 { return d.NotFinite })
	count("invalid", func(d *Diagnostics) uint64 { return d.Invalid })
	shard.Metric(s, "attributes.modifiers", shard.Sum, func(l *ledger) uint64 { return uint64(l.Count) })
	for _, d := range m.domains[1:] {
		for slot, a := range d.attributes {
			if id := (ID{d.id, uint8(slot)}); a.metric {
				shard.Metric(s, d.name+"."+a.name, shard.Sum, func(v *Values) float64 { return v.Get(id) })
			}
		}
	}
}
