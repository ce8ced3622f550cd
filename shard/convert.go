package shard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
)

// catalog names and describes the types that a saved shard refers to by number.
// The ECS world carries its own.
type catalog struct {
	Signals []contract.Message `json:"signals"`
	Records []contract.Message `json:"records"`
	Globals []contract.Message `json:"globals"`
	Visible []contract.Message `json:"visible"`
	Inputs  []contract.Message `json:"player_inputs"`
	// Elements is a hash of all the elements' names and layouts.
	Elements  uint64   `json:"elements"`
	Templates []string `json:"templates"`
	Identity  bool     `json:"identity,omitempty"`
}

func (p *program) writeCatalog() (err error) {
	c := catalog{Signals: p.signals.describe(0), Records: p.records.describe(0), Globals: p.globals.describe(0)}
	c.Inputs = p.playerInputs.describe(0)
	c.Visible, _ = p.visible()
	c.Elements, c.Identity = p.hashElements(), p.identified()
	for _, t := range p.schema.Templates {
		c.Templates = append(c.Templates, t.Name)
	}
	p.catalog, err = json.Marshal(c)
	return err
}

func (p *program) hashElements() uint64 {
	elements := xxhash.New()
	for _, e := range p.schema.Elements {
		fmt.Fprintln(elements, e.Name, e.Kind, e.Type)
	}
	return elements.Sum64()
}

// visible lists the elements that ghosts carry.
func (p *program) visible() (types []contract.Message, opts []options) {
	for id, e := range p.schema.Elements {
		if e.Visible {
			types, opts = append(types, contract.Message{Name: e.Name, Type: e.Type}), append(opts, p.elements[id])
		}
	}
	return types, opts
}

// conversion takes a saved shard's values to this build's types. It changes nothing if the two agree.
type conversion struct {
	// from is the stored catalog.
	from                                       []byte
	signals, records, globals, visible, inputs typeMap
	// changed is set unless they agree, and elementsChanged unless the types of elements do.
	changed, elementsChanged bool
	// identified is set if the saved entities had identities.
	identified bool
	// templates gives the new number of each old one.
	templates []uint16
	// templateNames are the old ones, the first for number 1.
	templateNames []string
}

// conversionFrom keeps its last result, since all the shards of a world come with the same catalog.
func (p *program) conversionFrom(stored []byte) (*conversion, error) {
	if last := p.lastConversion.Load(); last != nil && bytes.Equal(last.from, stored) {
		return last, nil
	}
	var old catalog
	if err := json.Unmarshal(stored, &old); err != nil {
		return nil, fmt.Errorf("its list of types is damaged: %w", err)
	}
	m := &conversion{from: stored, changed: !bytes.Equal(stored, p.catalog), templates: []uint16{0}, templateNames: old.Templates}
	m.identified = old.Identity
	m.elementsChanged = m.changed && old.Elements != p.hashElements()
	visible, visibleOptions := p.visible()
	for _, part := range []struct {
		into     *typeMap
		noun     string
		old, now []contract.Message
		options  []options
	}{
		{&m.signals, "signal", old.Signals, p.signals.describe(0), p.signals.options},
		{&m.records, "record", old.Records, p.records.describe(0), p.records.options},
		{&m.globals, "global", old.Globals, p.globals.describe(0), p.globals.options},
		{&m.inputs, "player input", old.Inputs, p.playerInputs.describe(0), p.playerInputs.options},
		{&m.visible, "fragment", old.Visible, visible, visibleOptions},
	} {
		part.into.noun = part.noun
		for _, stored := range part.old {
			if stored.Type == nil {
				return nil, fmt.Errorf("its list of types is damaged: %s %q has no layout", part.noun, stored.Name)
			}
			part.into.types = append(part.into.types, matchStored(stored, part.now, part.options))
		}
	}
	for _, name := range old.Templates {
		now := slices.IndexFunc(p.schema.Templates, func(t contract.Template) bool { return t.Name == name })
		m.templates = append(m.templates, uint16(now+1))
	}
	p.lastConversion.Store(m)
	return m, nil
}

// typeMap maps one stored list of types to the current one.
type typeMap struct {
	noun  string
	types []storedType
}

// storedType is what has become of a stored type.
type storedType struct {
	contract.Message
	// index is its place now, or negative if it is gone.
	index   int
	convert func(data []byte) ([]byte, error)
}

func matchStored(stored contract.Message, now []contract.Message, opts []options) storedType {
	index := slices.IndexFunc(now, func(m contract.Message) bool { return m.Name == stored.Name })
	if index < 0 {
		index = slices.IndexFunc(opts, func(o options) bool { return o.was == stored.Name })
	}
	if index < 0 {
		return storedType{Message: stored, index: -1}
	}
	return storedType{stored, index, opts[index].converter(stored.Type, now[index].Type)}
}

// converter returns the function that turns a stored value into a current one. It fails only when
// called, so that a type of which nothing is stored can change freely.
func (h *migrationRule) converter(from, to *packed.Type) func([]byte) ([]byte, error) {
	if from.Equal(to) {
		return func(data []byte) ([]byte, error) { return data, nil }
	}
	if h.migrate != nil {
		return func(data []byte) ([]byte, error) { return h.migrate(from.AppendJSON(nil, data), to) }
	}
	byName, err := packed.Convert(from, to)
	return func(data []byte) ([]byte, error) {
		if err != nil {
			return nil, fmt.Errorf("%w; register it with a Migrate function", err)
		}
		out := make([]byte, to.PackedSize)
		byName(out, data)
		return out, nil
	}
}

// convert checks a stored value, and returns its number and bytes in this build.
// The number is negative if the type is gone.
func (r *typeMap) convert(stored int, data []byte) (int, []byte, error) {
	if stored >= len(r.types) || len(data) != r.types[stored].Type.PackedSize {
		return 0, nil, fmt.Errorf("a stored %s is damaged", r.noun)
	}
	t := &r.types[stored]
	err := t.Type.CheckBounds(data)
	if err == nil && t.index >= 0 {
		data, err = t.convert(data)
	}
	if err != nil {
		return 0, nil, fmt.Errorf("%s %q: %w", r.noun, t.Name, err)
	}
	return t.index, data, nil
}
