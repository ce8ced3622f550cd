package attributes

import (
	"fmt"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/shard"
)

const domainsName, slotsName, rulesName = "attributes.domains", "attributes.slots", "attributes.rules"

// rules is what a later program must know of this one's.
type rules struct {
	Digest string `json:"digest"`
	// Derived has the full names of the attributes without a base.
	Derived []string `json:"derived"`
}

func (id ID) number() int { return int(id.Domain)*Slots + int(id.Slot) }

func (m *model) declare(c *shard.Config) {
	domains, slots := make([]string, len(m.domains)), make([]string, len(m.domains)*Slots)
	described := rules{Digest: conf.Digest(c.Section("attributes"))}
	for _, d := range m.domains[1:] {
		domains[d.id] = d.name
		for slot, a := range d.attributes {
			slots[ID{d.id, uint8(slot)}.number()] = d.name + "." + a.name
			if a.formula != nil {
				described.Derived = append(described.Derived, d.name+"."+a.name)
			}
		}
	}
	c.Numbering(domainsName, domains)
	c.Numbering(slotsName, slots)
	c.Remember(rulesName, described)
	c.OnMigrate(m.migrate)
}

// Renumber returns what an ID that an earlier program has stored is in this one, or the zero ID and false if the attribute is gone.
func Renumber(m *shard.Migration, old ID) (ID, bool) {
	if old.Slot >= Slots {
		return ID{}, false
	}
	number, ok := m.Renumbering(slotsName).New(old.number())
	return ID{uint8(number / Slots), uint8(number % Slots)}, ok
}

// migration takes one shard's attributes to this program.
type migration struct {
	*shard.Migration
	model            *model
	domains, sources shard.Renumbering
	old              rules
	// changed is set unless only templates can differ.
	changed bool
	plans   map[uint8]*slotPlan // by old domain
	equal   [2]*Values
	out     *reporter
}

// slotPlan says what becomes of the slots of an old domain.
type slotPlan struct {
	// to gives each old slot's new one, and from each new slot's old one if that has a base. Both have -1 for none.
	to, from [Slots]int
	// lost has a phrase for each attribute that is gone, and rebased one for each new slot.
	lost    []string
	rebased [Slots]string
}

func (m *model) migrate(in *shard.Migration) error {
	g := &migration{
		Migration: in, model: m, domains: in.Renumbering(domainsName), sources: in.Renumbering(conf.TaskSources),
		plans: map[uint8]*slotPlan{}, out: newReporter(in.Context),
	}
	renumbered := g.domains.Changed() || in.Renumbering(slotsName).Changed() || g.sources.Changed()
	g.changed = in.Recall(rulesName, &g.old) || renumbered
	if renumbered {
		shard.EditSignals(in, g.keepChange)
		shard.EditSignals(in, func(c *Changed) (ok bool) {
			c.Attribute, ok = Renumber(in, c.Attribute)
			return ok
		})
	}
	shard.EditEntities(in, g.migrateEntity)
	g.out.send(in.Context)
	return nil
}

func (g *migration) keepChange(c *Change) bool {
	id, stillThere := Renumber(g.Migration, c.Attribute)
	source, wanted := g.source(c.Source, c.Ticks > 0 && c.Op != Remove)
	c.Attribute, c.Source = id, source
	return stillThere && (wanted || c.Op <= Set)
}

// source renumbers that of a modifier. If its task is gone, nothing would remove it, so it stays only if it ends by itself.
func (g *migration) source(old uint32, expires bool) (source uint32, wanted bool) {
	if old < conf.FirstTaskSource || !g.sources.Changed() {
		return old, true
	}
	if number, ok := g.sources.New(int(old - conf.FirstTaskSource)); ok {
		return conf.FirstTaskSource + uint32(number), true
	}
	return 0, expires
}

// sameTemplate remembers the last pair that was equal, since entities come in runs of one template.
func (g *migration) sameTemplate(was, now *Values) bool {
	same := was == now || g.equal == [2]*Values{was, now} || was != nil && now != nil && *was == *now
	if same {
		g.equal = [2]*Values{was, now}
	}
	return same
}

func (g *migration) migrateEntity(e ecs.Entity, v, was, now *Values) {
	if v.Domain == 0 || !g.changed && g.sameTemplate(was, now) {
		return
	}
	view := g.Context.View(e)
	if !ecs.Has[ledger](view) {
		return
	}
	l, name := ecs.Edit[ledger](view), g.domains.Name(int(v.Domain))
	id, stillThere := g.domains.New(int(v.Domain))
	follows := was != nil && was.Domain == v.Domain
	switch {
	case stillThere && !follows:
		g.carry(e, g.model.domains[id], v, l, nil, nil)
	case now == nil || now.Domain == 0:
		g.Count(fmt.Sprintf("lose the attributes of the domain %q", name), 1)
		*v = Values{}
		ecs.Remove[Values](g.Context.Defer(), e)
		ecs.Remove[ledger](g.Context.Defer(), e)
	case stillThere && int(now.Domain) == id:
		g.carry(e, g.model.domains[id], v, l, was, now)
	default:
		d := g.model.domains[now.Domain]
		g.Count(fmt.Sprintf("leave the domain %q, and start the domain %q afresh", name, d.name), 1)
		*v, *l = *now, ledger{Settled: g.Context.Tick - 1, Alarm: l.Alarm}
		for slot := range d.attributes {
			l.Base[slot] = d.startingBase(slot, now)
		}
	}
	d := g.model.domains[v.Domain]
	switch wanted := d != nil && len(d.regenerating) > 0; {
	case wanted && !ecs.Has[regenerating](view):
		l.Settled = g.Context.Tick - 1 // The time before counts for nothing.
		ecs.Add(g.Context.Defer(), e, regenerating{})
	case !wanted && ecs.Has[regenerating](view):
		ecs.Remove[regenerating](g.Context.Defer(), e)
	}
}

// startingBase returns a slot's base for a new entity of a template, which may be nil.
func (d *domain) startingBase(slot int, template *Values) float64 {
	if a := &d.attributes[slot]; template == nil || a.formula != nil {
		return a.base
	}
	return template.Slots[slot]
}

func (g *migration) planFor(old uint8, d *domain) *slotPlan {
	if p := g.plans[old]; p != nil {
		return p
	}
	p := &slotPlan{}
	for slot := range Slots {
		p.to[slot], p.from[slot] = -1, -1
	}
	for slot := range Slots {
		id := ID{old, uint8(slot)}
		name := g.Renumbering(slotsName).Name(id.number())
		next, ok := Renumber(g.Migration, id)
		switch {
		case ok:
			p.to[slot], p.rebased[next.Slot] = int(next.Slot), fmt.Sprintf("take the new base of the attribute %q", name)
			if !slices.Contains(g.old.Derived, name) && d.attributes[next.Slot].formula == nil {
				p.from[next.Slot] = slot
			}
		case name != "":
			p.lost = append(p.lost, fmt.Sprintf("lose the attribute %q", name))
		}
	}
	g.plans[old] = p
	return p
}

// carry moves an entity's bases and modifiers to their new slots, and works out its values by the new rules.
func (g *migration) carry(e ecs.Entity, d *domain, v *Values, l *ledger, was, now *Values) {
	p, oldValues, old := g.planFor(v.Domain, d), *v, *l
	*v, *l = Values{Domain: d.id}, ledger{Settled: old.Settled, Alarm: old.Alarm}
	for slot := range d.attributes {
		l.Base[slot] = d.startingBase(slot, now)
		switch from := p.from[slot]; {
		case from < 0:
		case was == nil || old.Base[from] != was.Slots[from]:
			l.Base[slot] = old.Base[from]
		case l.Base[slot] != old.Base[from]:
			g.Count(p.rebased[slot], 1)
		}
	}
	for _, what := range p.lost {
		g.Count(what, 1)
	}
	for _, m := range old.Modifiers[:old.Count] {
		source, wanted := g.source(m.Source, m.Deadline != 0)
		if slot := p.to[m.Slot]; wanted && slot >= 0 {
			m.Slot, m.Source = uint8(slot), source
			l.push(m)
		}
	}
	if l.Count < old.Count {
		g.Count("lose a modifier whose attribute or task is gone", 1)
	}
	s := sheet{domain: d, values: v, ledger: l, counts: &Diagnostics{}}
	s.evaluate(d.order)
	before := v.Slots
	for from, slot := range p.to {
		if slot >= 0 {
			before[slot] = oldValues.Slots[from]
		}
	}
	g.out.compare(e, &s, &before, &before) // A tree may be waiting for a mark that the change has jumped.
}
