package attributes

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/shard"
)

// domain is a set of attributes with their rules compiled. All its entities share it.
type domain struct {
	id         uint8
	name       string
	attributes []attribute
	slots      map[string]uint8
	// order has every slot after those that it reads. Of those, timeDependent has the ones that
	// change with time: the regenerating ones, and all that depend on them.
	order, timeDependent, regenerating []uint8
	// watched holds the slots that have marks or notify.
	watched []uint8
}

// attribute is the compiled rules of one slot of a domain. at is its place in the scenario, for errors.
type attribute struct {
	name                     string
	at                       shard.Node
	base                     float64
	formula, min, max, regen formula
	marks                    []float64
	notify, metric           bool
}

func (a *attribute) reads() uint16 { return a.formula.reads() | a.min.reads() | a.max.reads() }

var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,30}$`)

const nameRule = "a name is a letter and up to 30 more letters, digits or _"

func (m *model) read(section shard.Node) error {
	m.domains = []*domain{nil}
	entries, err := conf.Entries(section)
	if len(entries) > math.MaxUint8 {
		return section.Errorf("has %d domains, but at most %d fit", len(entries), math.MaxUint8)
	}
	for _, e := range entries {
		if !validName.MatchString(e.Key) {
			return e.Value.Errorf(nameRule)
		}
		d := &domain{id: uint8(len(m.domains)), name: e.Key, slots: map[string]uint8{}}
		if err := d.read(e.Value); err != nil {
			return err
		}
		m.domains = append(m.domains, d)
		conf.Set(&m.named, "domain", e.Key, d)
	}
	return err
}

func (d *domain) read(n shard.Node) error {
	entries, err := conf.Entries(n)
	if err != nil {
		return err
	}
	if len(entries) > Slots {
		return n.Errorf("has %d attributes, but a domain has %d slots", len(entries), Slots)
	}
	for slot, e := range entries {
		if !validName.MatchString(e.Key) {
			return e.Value.Errorf(nameRule)
		}
		d.slots[e.Key] = uint8(slot)
		d.attributes = append(d.attributes, attribute{name: e.Key, at: e.Value})
	}
	for slot := range d.attributes {
		if err := d.attributes[slot].read(d.slots); err != nil {
			return err
		}
	}
	for slot := range d.attributes {
		if err := d.sort(uint8(slot), nil); err != nil {
			return err
		}
	}
	return d.classifySlots()
}

func (a *attribute) read(slots map[string]uint8) (err error) {
	if a.at.Scalar() != "" {
		return a.at.Decode(&a.base)
	}
	var written struct {
		Base                     float64
		Formula, Min, Max, Regen string
		Marks                    []float64
		Notify, Metric           bool
	}
	if err := a.at.Decode(&written); err != nil {
		return err
	}
	a.base, a.marks, a.notify, a.metric = written.Base, written.Marks, written.Notify, written.Metric
	for _, rule := range []struct {
		key  string
		into *formula
	}{{"formula", &a.formula}, {"min", &a.min}, {"max", &a.max}, {"regen", &a.regen}} {
		if n := a.at.Get(rule.key); n.Present() {
			if *rule.into, err = parseFormula(n.Scalar(), slots); err != nil {
				return n.Errorf("%w", err)
			}
		}
	}
	switch none := new([Slots]float64); {
	case a.formula != nil && (a.regen != nil || a.at.Get("base").Present()):
		return a.at.Errorf("is derived by a formula, so it can have neither base nor regen")
	case a.min != nil && a.max != nil && a.min.reads()|a.max.reads() == 0 && a.min.value(none) > a.max.value(none):
		return a.at.Errorf("min is above max")
	}
	return nil
}

// sort puts a slot in the order, after all that it reads.
func (d *domain) sort(slot uint8, path []string) error {
	a := &d.attributes[slot]
	if slices.Contains(d.order, slot) {
		return nil
	}
	if i := slices.Index(path, a.name); i >= 0 {
		return a.at.Errorf("rules depend on each other in a cycle: %s -> %s", strings.Join(path[i:], " -> "), a.name)
	}
	for other := range uint8(Slots) {
		if a.reads()>>other&1 == 1 {
			if err := d.sort(other, append(path, a.name)); err != nil {
				return err
			}
		}
	}
	d.order = append(d.order, slot)
	return nil
}

func (d *domain) classifySlots() error {
	var flowing uint16
	for _, slot := range d.order {
		a := &d.attributes[slot]
		if a.regen != nil {
			d.regenerating = append(d.regenerating, slot)
		}
		if a.regen != nil || a.reads()&flowing != 0 {
			flowing |= 1 << slot
			d.timeDependent = append(d.timeDependent, slot)
		}
		if a.notify || len(a.marks) > 0 {
			d.watched = append(d.watched, slot)
		}
	}
	// With rate and bounds constant between two changes, one long step equals many short ones.
	for i := range d.attributes {
		if a := &d.attributes[i]; a.formula == nil && (a.reads()|a.regen.reads())&flowing != 0 {
			return a.at.Errorf("its regen, min or max depends on a regenerating attribute, so its total would depend on the level of detail")
		}
	}
	return nil
}
