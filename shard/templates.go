package shard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

// This file has entities follow their templates from one program to the next.

const templatesName = "throng.templates"

// storedTemplate is a template of the program that saved a shard.
type storedTemplate struct {
	Name string `json:"name"`
	// Opaque names the types that are not plain data. Their values are not kept.
	Opaque []string `json:"opaque,omitempty"`
	// plain has the other values, in this program's types.
	plain *ecs.Bundle
}

// describeTemplates returns a saved world with the templates' plain values, and the rest as JSON.
func (p *program) describeTemplates() (snapshot, outlines []byte, err error) {
	all, bundles := make([]storedTemplate, len(p.templates)), make([]*ecs.Bundle, len(p.templates))
	for i, b := range p.templates {
		all[i].Name = p.schema.Templates[i].Name
		leftOut := []ecs.TypeID{templateID}
		for _, t := range b.Types() {
			if p.schema.Elements[t.ID].Type == nil {
				all[i].Opaque, leftOut = append(all[i].Opaque, t.Name), append(leftOut, t.ID)
			}
		}
		bundles[i] = b.Without(leftOut...)
	}
	store, err := p.worldOf(0, bundles)
	if err != nil {
		return nil, nil, err
	}
	outlines, err = json.Marshal(all)
	return store.Save(nil), outlines, err
}

func (p *program) readTemplates(snapshot, outlines []byte) (map[string]storedTemplate, error) {
	var all []storedTemplate
	if err := json.Unmarshal(outlines, &all); err != nil {
		return nil, err
	}
	store := ecsaccess.New(ecs.Config{Registry: p.registry}, 0)
	if err := p.loadWorld(store, snapshot); err != nil {
		return nil, err
	}
	entities, named := inOrderOfBirth(store), map[string]storedTemplate{}
	if len(entities) != len(all) {
		return nil, errDamagedLegend
	}
	for i, t := range all {
		t.plain = p.bundleFrom(store, entities[i])
		named[t.Name] = t
	}
	return named, nil
}

// templateIn returns the number in a row of a chunk's template column, which may be nil, or 0 unless it is below the limit.
func templateIn(numbers []uint16, row, limit int) int {
	if numbers != nil && int(numbers[row]) < limit {
		return int(numbers[row])
	}
	return 0
}

// template returns both versions of a template, and false if either is unknown.
func (m *Migration) template(number int) (was storedTemplate, now *ecs.Bundle, ok bool) {
	if number == 0 {
		return was, nil, false
	}
	p := m.state.program
	was, ok = m.old.templates[p.schema.Templates[number-1].Name]
	return was, p.templates[number-1], ok
}

func (m *Migration) renumberTemplates(types *conversion) {
	lost := make([]int, len(types.templates))
	for _, c := range m.state.store.AppendChunks(nil) {
		numbers := columnOf[uint16](c, templateID)
		for row, old := range numbers {
			numbers[row] = 0
			if int(old) < len(types.templates) {
				numbers[row] = types.templates[old]
				if numbers[row] == 0 {
					lost[old]++
				}
			}
		}
	}
	for i, name := range types.templateNames {
		m.Count(fmt.Sprintf("lose the template %q, and keep what they have", name), lost[i+1])
	}
}

// followTemplates gives entities what their templates have gained, and changes or removes what they share with them.
func (m *Migration) followTemplates() error {
	p, store := m.state.program, m.state.store
	members := make([][]ecs.Entity, len(p.templates)+1)
	for _, c := range store.AppendChunks(nil) {
		if c.Dying() || !c.Has(templateID) {
			continue
		}
		numbers := columnOf[uint16](c, templateID)
		for row, e := range c.Entities() {
			number := templateIn(numbers, row, len(members))
			members[number] = append(members[number], e)
		}
	}
	for number, entities := range members {
		if was, now, ok := m.template(number); ok && len(entities) > 0 {
			m.follow(entities, was, now)
		}
	}
	return nil
}

func (m *Migration) follow(entities []ecs.Entity, was storedTemplate, now *ecs.Bundle) {
	p, store := m.state.program, m.state.store
	// All changes are deferred to one flush, so that observers see an entity with all that it gains.
	change := func(what string, t ecs.TypeInfo, add, remove *ecs.Bundle, applies func(value unsafe.Pointer) bool) {
		count := 0
		for _, e := range entities {
			if applies(store.Value(e, t.ID)) {
				m.Context.Defer().Change(e, add, remove)
				count++
			}
		}
		m.Count(fmt.Sprintf(what, t.Name, was.Name), count)
	}
	for _, t := range now.Types() {
		layout, only := p.schema.Elements[t.ID].Type, p.empty.With(now.Value(t.ID))
		had := was.plain.Has(t.ID) || slices.Contains(was.Opaque, t.Name) || slices.Contains(was.Opaque, p.elements[t.ID].was)
		switch {
		case t.ID == templateID:
		case !had:
			change("gain %q from the template %q", t, only, nil, func(value unsafe.Pointer) bool { return value == nil })
		case t.Kind == ecs.KindConstShared && layout != nil && was.plain.Has(t.ID) && !m.edited[t.ID]:
			old := layout.Pack(nil, addressOfCopy(was.plain.Value(t.ID)))
			if bytes.Equal(old, layout.Pack(nil, addressOfCopy(now.Value(t.ID)))) {
				continue
			}
			var own []byte
			change("take the new %q of the template %q", t, only, nil, func(value unsafe.Pointer) bool {
				if value == nil {
					return false
				}
				own = layout.Pack(own[:0], value)
				return bytes.Equal(own, old)
			})
		}
	}
	for _, t := range was.plain.Types() {
		// Any other kind may hold what an entity has earned, which only a hook may throw away.
		if !now.Has(t.ID) && (t.Kind == ecs.KindTag || t.Kind == ecs.KindSparseTag || t.Kind == ecs.KindConstShared) {
			only := p.empty.With(was.plain.Value(t.ID))
			change("lose %q with the template %q", t, nil, only, func(value unsafe.Pointer) bool { return value != nil })
		}
	}
}

func addressOfCopy(value any) unsafe.Pointer {
	copied := reflect.New(reflect.TypeOf(value))
	copied.Elem().Set(reflect.ValueOf(value))
	return copied.UnsafePointer()
}
