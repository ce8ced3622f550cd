package shard

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Aggregate says how the samples of a metric become one number.
type Aggregate uint8

// The aggregates. Integer sums wrap at 64 bits. Without samples, a sum is 0 and the others have no value.
const (
	Sum Aggregate = iota
	Mean
	Min
	Max
)

// Number is the type of a metric's samples.
type Number interface{ int | int64 | uint64 | float64 }

// Metric adds a number to the report's stats. T is a registered fragment or tag, sampled once for
// each entity that has it; a resource, sampled once a shard; or a global, sampled once.
//
// A metric is computed from the state when somebody asks, so it costs nothing in a tick.
// Sample must only read.
func Metric[T any, N Number](s *Simulation, name string, how Aggregate, sample func(*T) N) {
	m := metric{name: name, source: reflect.TypeFor[T]()}
	switch kind := reflect.TypeFor[N]().Kind(); {
	case how == Mean || kind == reflect.Float64:
		bindFold(&m, how, func(v *T) float64 { return float64(sample(v)) })
	case kind == reflect.Uint64:
		bindFold(&m, how, func(v *T) uint64 { return uint64(sample(v)) })
	default:
		bindFold(&m, how, func(v *T) int64 { return int64(sample(v)) })
	}
	s.register(func(p *program) error {
		if how > Max || name == "tick" || name == "entities" || slices.ContainsFunc(p.metrics, func(m metric) bool { return m.name == name }) {
			return fmt.Errorf("metric %q needs a name of its own and one of Sum, Mean, Min and Max", name)
		}
		p.metrics = append(p.metrics, m)
		return checkName("metric", name)
	})
}

type metric struct {
	name   string
	source reflect.Type
	// One of element and global is set, and the other is negative.
	element, global int

	// fold adds n values, stride bytes apart.
	fold func(part *throngv1.MetricPart, values unsafe.Pointer, stride uintptr, n int)
	rule contract.MetricRule
}

// key stays the same for as long as the metric's values can be compared.
func (m *metric) key() string { return fmt.Sprint(m.name, " ", m.rule) }

func bindFold[T any, N contract.Number](m *metric, how Aggregate, sample func(*T) N) {
	m.rule = contract.RuleOf[N](contract.Aggregate(how))
	m.fold = func(part *throngv1.MetricPart, values unsafe.Pointer, stride uintptr, n int) {
		for i := range uintptr(n) {
			// SAFETY: values points to n of the registered type T.
			contract.AddSamples(part, contract.Aggregate(how), sample((*T)(unsafe.Add(values, i*stride))), 1)
		}
	}
}

// bindMetrics finds what each metric samples.
func (p *program) bindMetrics() error {
	for i := range p.metrics {
		m := &p.metrics[i]
		m.element, m.global = -1, -1
		for _, t := range p.registry.Types() {
			if t.GoType == m.source {
				m.element = int(t.ID)
			}
		}
		if m.element >= 0 {
			continue
		}
		if !p.globals.HasType(m.source) {
			return fmt.Errorf("metric %q samples %s, which is not a registered fragment, tag, resource or global", m.name, m.source)
		}
		m.global = p.globals.Find(m.source, "")
	}
	return nil
}

func (p *program) Report(tick uint64, parts []*throngv1.ShardSummary) (contract.Report, error) {
	return contract.JoinReport(tick, p.Shards(), p.schema.Metrics, parts, func(i int) contract.MetricRule { return p.metrics[i].rule })
}
