package shard

import (
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/signals"
)

// GlobalRule says how the contributions to a global become its value.
type GlobalRule[T any] struct {
	// Merge folds a part into a total. Parts come in a fixed order, and are merged in groups
	// first, by chunk and then by shard.
	Merge func(total *T, part T)
	// Keep starts each tick's total from the last one, as for a score. Without it the total
	// is of one tick's parts alone, or zero if there were none.
	Keep bool
	// Until, if set, ends the run at the first tick after set-up whose total satisfies it.
	Until func(total T) bool
}

// Global registers T as a value that every shard can contribute to, and read in the next tick.
func Global[T any](s *Simulation, name string, rule GlobalRule[T], options ...Option) {
	// SAFETY: the rule's functions only get pointers from allocate.
	erased := globalRule{
		keep:     rule.Keep,
		allocate: func() unsafe.Pointer { return unsafe.Pointer(new(T)) },
		assign:   func(total, part unsafe.Pointer) { *(*T)(total) = *(*T)(part) },
		merge:    func(total, part unsafe.Pointer) { rule.Merge((*T)(total), *(*T)(part)) },
	}
	if rule.Until != nil {
		erased.until = func(total unsafe.Pointer) bool { return rule.Until(*(*T)(total)) }
	}
	s.register(func(p *program) error {
		if rule.Merge == nil {
			return fmt.Errorf("global %q needs a Merge function", name)
		}
		if err := addMessage[T](&p.globals, name, options, "Replicated"); err != nil {
			return err
		}
		bound := erased
		bound.layout = p.globals.Kinds[len(p.globalRules)].Layout
		bound.zero = make([]byte, bound.layout.PackedSize)
		bound.typedMerge = rule.Merge
		p.globalRules = append(p.globalRules, bound)
		return nil
	})
}

type globalRule struct {
	layout        *packed.Type
	zero          []byte
	keep          bool
	allocate      func() unsafe.Pointer
	assign, merge func(total, part unsafe.Pointer)
	typedMerge    any
	until         func(total unsafe.Pointer) bool
}

// partial is a total under way.
type partial struct {
	value unsafe.Pointer
	set   bool
}

func (r *globalRule) add(total *partial, part unsafe.Pointer) {
	if total.value == nil {
		total.value = r.allocate()
	}
	if total.set {
		r.merge(total.value, part)
	} else {
		r.assign(total.value, part)
	}
	total.set = true
}

// Total is a processor's handle on a global.
type Total[T any] struct {
	globals *globals
	outputs *outputs
	index   int
	merge   func(*T, T)
}

// TotalOf returns the handle of the global of type T.
func TotalOf[T any](scope signals.Scope) Total[T] {
	s := stateOf(scope)
	index := s.program.globals.Find(reflect.TypeFor[T](), "")
	return Total[T]{&s.globals, &s.outputs, index, s.program.globalRules[index].typedMerge.(func(*T, T))}
}

// Value returns the total of the previous tick, which is the same on every shard.
func (t Total[T]) Value() T { return *(*T)(t.globals.totals[t.index]) }

// Add contributes to this tick's total.
func (t Total[T]) Add(ctx *ecs.Context, part T) {
	out := t.outputs.tasks.Of(ctx)
	if out.globals == nil {
		out.globals = make([]partial, len(t.globals.totals))
	}
	total := &out.globals[t.index]
	if total.value == nil {
		total.value = unsafe.Pointer(new(T))
	}
	// SAFETY: the value of this index is a T.
	if total.set {
		t.merge((*T)(total.value), part)
	} else {
		*(*T)(total.value), total.set = part, true
	}
}

// globals is one shard's side of the globals: it reads the totals of the last tick, and collects its
// parts of the next. [program.Tally] merges the parts of all shards.
type globals struct {
	rules  []globalRule
	totals []unsafe.Pointer
	parts  []partial
	// first is set on shard 0, which contributes the totals that are kept.
	first bool
}

func newGlobals(rules []globalRule, shard int) globals {
	g := globals{rules: rules, parts: make([]partial, len(rules)), first: shard == 0}
	for _, rule := range rules {
		g.totals = append(g.totals, rule.allocate())
	}
	return g
}

// add merges one task's parts.
func (g *globals) add(parts []partial) {
	for i, part := range parts {
		if part.set {
			g.rules[i].add(&g.parts[i], part.value)
		}
	}
}

// packParts returns the parts that this shard has collected.
func (g *globals) packParts() (parts []*throngv1.GlobalPart) {
	for i, part := range g.parts {
		if part.set {
			parts = append(parts, &throngv1.GlobalPart{Global: uint32(i), Value: g.rules[i].layout.Pack(nil, part.value)})
		}
	}
	return parts
}

// take ends the tick's reading of the totals, and returns this shard's parts of the next ones.
func (g *globals) take() (parts []*throngv1.GlobalPart) {
	for i := range g.rules {
		switch rule := &g.rules[i]; {
		case !rule.keep:
			rule.layout.Unpack(g.totals[i], rule.zero)
		case g.first: // The last total is the first part of the next.
			parts = append(parts, &throngv1.GlobalPart{Global: uint32(i), Value: rule.layout.Pack(nil, g.totals[i])})
		}
	}
	parts = append(parts, g.packParts()...)
	for i := range g.parts {
		g.parts[i].set = false
	}
	return parts
}

// receive takes the new totals, packed. One that nobody contributed to is nil.
func (g *globals) receive(totals [][]byte) {
	for i, total := range totals {
		if total != nil {
			g.rules[i].layout.Unpack(g.totals[i], total)
		}
	}
}

func (g *globals) appendTotal(dst []byte, i int) []byte {
	return g.rules[i].layout.Pack(dst, g.totals[i])
}

func (g *globals) save(saved *throngv1.ShardState) {
	saved.PendingGlobals = g.packParts()
	for i := range g.totals {
		saved.Globals = append(saved.Globals, &throngv1.GlobalPart{Global: uint32(i), Value: g.appendTotal(nil, i)})
	}
}

func (g *globals) load(saved *throngv1.ShardState, m *conversion) error {
	for i, part := range slices.Concat(saved.Globals, saved.PendingGlobals) {
		index, raw, err := m.globals.convert(int(part.Global), part.Value)
		if err != nil {
			return err
		}
		if index < 0 {
			continue
		}
		rule, into := &g.rules[index], g.totals[index]
		if i >= len(saved.Globals) {
			into = rule.allocate()
			g.parts[index] = partial{into, true}
		}
		rule.layout.Unpack(into, raw)
	}
	return nil
}

func (p *program) Tally(tick uint64, broadcasts []*throngv1.Broadcast, entities, signalBytes uint64) (_ *contract.Tally, err error) {
	for _, b := range broadcasts { // Each shard gets a copy of a signal to all.
		signalBytes += uint64(len(b.Signals) * (p.Shards() - 1))
	}
	if err := p.limits.check(entities, signalBytes); err != nil {
		return nil, &contract.Halt{Tick: tick, Processor: "(limits)", Message: err.Error()}
	}
	if len(broadcasts) == 0 && !slices.ContainsFunc(p.globalRules, func(r globalRule) bool { return r.until != nil }) {
		return nil, nil
	}
	defer func() {
		if r := recover(); r != nil {
			err = &contract.Halt{Tick: tick, Processor: "(globals)", Message: fmt.Sprint(r), Stack: string(debug.Stack())}
		}
	}()
	tally := &contract.Tally{Globals: make([][]byte, len(p.globalRules))}
	for _, b := range broadcasts {
		tally.Signals = append(tally.Signals, b.Signals...)
	}
	if err := p.maps.decide(tally, tick, broadcasts); err != nil {
		return nil, &contract.Halt{Tick: tick, Processor: "(engine)", Message: err.Error()}
	}
	for i := range p.globalRules {
		rule := &p.globalRules[i]
		total, scratch := partial{value: rule.allocate()}, rule.allocate()
		for _, b := range broadcasts {
			for _, part := range b.Globals {
				if int(part.Global) == i {
					rule.layout.Unpack(scratch, part.Value)
					rule.add(&total, scratch)
				}
			}
		}
		if total.set {
			tally.Globals[i] = rule.layout.Pack(nil, total.value)
		}
		tally.Ended = tally.Ended || tick > 0 && rule.until != nil && rule.until(total.value)
	}
	return tally, nil
}
