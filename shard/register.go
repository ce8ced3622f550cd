package shard

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	"github.com/throng-sim/throng/shard/space"
)

var elementOptions = []string{"Replicated", "Precision", "Only", "Visible", "Stored"}

// Fragment registers T as per-entity data. It must be plain data, unless [Stored] opts out.
func Fragment[T any](s *Simulation, name string, options ...Option) {
	s.register(func(p *program) error { return addElement[T](p, name, ecs.KindFragment, options, elementOptions...) })
}

// Tag registers T, an empty struct, as a mark on entities.
func Tag[T any](s *Simulation, name string, options ...Option) {
	s.register(func(p *program) error { return addElement[T](p, name, ecs.KindTag, options, elementOptions...) })
}

// Resource registers T as a value that each shard has one of. It starts as zero. A shard that
// a revision adds starts with a copy of shard 0's, unless the resource is [NotInherited].
func Resource[T any](s *Simulation, name string, options ...Option) {
	s.register(func(p *program) error {
		return addElement[T](p, name, ecs.KindResource, options, "Stored", "NotInherited")
	})
}

// Position sets options of the built-in fragment space.Position: [Precision] and [Visible].
// It is always replicated.
func (s *Simulation) Position(given ...Option) {
	s.register(func(p *program) error {
		return gather[space.Position](&p.elements[positionID], "fragment", "position", given, "Precision", "Visible")
	})
}

// Signal registers T, which is plain data or an empty struct, as the payload of a signal.
// Processors reach it through package signals.
func Signal[T any](s *Simulation, name string, options ...Option) {
	s.register(func(p *program) error { return addMessage[T](&p.signals, name, options) })
}

func addElement[T any](p *program, name string, kind ecs.Kind, given []Option, allowed ...string) error {
	o := options{kind: kind}
	if err := gather[T](&o, kind.String(), name, given, allowed...); err != nil {
		return err
	}
	switch {
	case (o.kind == ecs.KindResource) != (kind == ecs.KindResource):
		return fmt.Errorf("%s %q cannot be stored as a %s", kind, name, o.kind)
	case o.visible && !slices.Contains([]ecs.Kind{ecs.KindFragment, ecs.KindTag, ecs.KindConstShared}, o.kind):
		return fmt.Errorf("%s %q cannot be visible: only fragments, tags and const shared fragments can", o.kind, name)
	}
	if _, err := ecs.Register[T](p.registry, name, o.kind, o.storage...); err != nil {
		return err
	}
	types := ecsaccess.Types(p.registry)
	p.noteUnregistered(len(types) - 1)
	p.elements = append(p.elements, o)
	if (o.replicated || o.visible) && types[len(types)-1].Layout == nil {
		return fmt.Errorf("%s %q has a codec or is local, so it cannot be replicated or visible", kind, name)
	}
	return nil
}

// noteUnregistered notes as mistakes the types below an ID that a bundle registered by using them.
func (p *program) noteUnregistered(below int) {
	for _, t := range p.registry.Types()[len(p.elements):below] {
		p.mistakes = append(p.mistakes, fmt.Errorf("type %s is used before it is registered: pass it to Fragment or Tag first", t.GoType))
		p.elements = append(p.elements, options{})
	}
}

// messages is a list of named payload types, such as the signals or the events.
type messages struct {
	signalqueue.Catalog
	options []options
}

func addMessage[T any](list *messages, name string, given []Option, allowed ...string) error {
	var o options
	if err := gather[T](&o, list.Noun, name, given, allowed...); err != nil {
		return err
	}
	if err := list.Add(name, reflect.TypeFor[T]()); err != nil {
		return err
	}
	list.options = append(list.options, o)
	return nil
}

// describe lists the types from a number upwards.
func (m *messages) describe(from int) []contract.Message {
	out := []contract.Message{}
	for _, kind := range m.Kinds[from:] {
		out = append(out, contract.Message{Name: kind.Name, Type: kind.Layout})
	}
	return out
}

// schemaKind returns the schema's word for a kind of element.
func schemaKind(kind ecs.Kind) string {
	if kind == ecs.KindSparseTag {
		return "sparse_tag"
	}
	word, _, _ := strings.Cut(kind.String(), " ")
	return word
}
