package shard

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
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
type Number interface{ int64 | uint64 | float64 }

// Metric adds a number to the report's stats. T is a registered fragment or tag, sampled once for
// each entity that has it; a resource, sampled once a shard; or a global, sampled once.
//
// A metric is computed from the state when somebody asks, so it costs nothing in a tick.
// Sample must only read.
func Metric[T any, N Number](s *Simulation, name string, how Aggregate, sample func(*T) N) {
	m := metric{name: name, source: reflect.TypeFor[T]()}
	if how == Mean {
		bindFold(&m, how, func(v *T) float64 { return float64(sample(v)) })
	} else {
		bindFold(&m, how, sample)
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
	fold   func(part *throngv1.MetricPart, values unsafe.Pointer, stride uintptr, n int)
	finish func(parts []*throngv1.MetricPart) any
}

func bindFold[T any, N Number](m *metric, how Aggregate, sample func(*T) N) {
	// SAFETY: every Number has eight bytes.
	number := func(part *throngv1.MetricPart) *N { return (*N)(unsafe.Pointer(&part.Value)) }
	add := func(part *throngv1.MetricPart, v N, count uint64) {
		switch total := number(part); {
		case part.Count == 0:
			*total = v
		case how == Min:
			*total = min(*total, v)
		case how == Max:
			*total = max(*total, v)
		default:
			*total += v
		}
		part.Count += count
	}
	m.fold = func(part *throngv1.MetricPart, values unsafe.Pointer, stride uintptr, n int) {
		for i := range uintptr(n) {
			// SAFETY: values points to n of the registered type T.
			add(part, sample((*T)(unsafe.Add(values, i*stride))), 1)
		}
	}
	m.finish = func(parts []*throngv1.MetricPart) any {
		var all throngv1.MetricPart
		for _, part := range parts {
			if part.Count > 0 {
				add(&all, *number(part), part.Count)
			}
		}
		total := *number(&all)
		switch {
		case all.Count == 0 && how != Sum, !finite(float64(total)):
			return nil
		case how == Mean:
			return math.Float64frombits(all.Value) / float64(all.Count)
		}
		return total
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
	parts = slices.SortedFunc(slices.Values(parts), func(a, b *throngv1.ShardSummary) int { return cmp.Compare(a.Shard, b.Shard) })
	if len(parts) != p.Shards() {
		return contract.Report{}, fmt.Errorf("a report needs all %d shards, and has %d", p.Shards(), len(parts))
	}
	report := contract.Report{Tick: tick, Stats: map[string]any{}}
	hash := sha256.New()
	for i, part := range parts {
		if int(part.Shard) != i || len(part.Metrics) != len(p.metrics) {
			return contract.Report{}, fmt.Errorf("the report of shard %d is missing, or is of another build", i)
		}
		report.Entities += part.Entities
		hash.Write(part.Hash)
	}
	if len(parts[0].Hash) > 0 {
		report.Hash = hex.EncodeToString(hash.Sum(nil)[:16])
	}
	shares := make([]*throngv1.MetricPart, len(parts))
	for i, m := range p.metrics {
		for shard, part := range parts {
			shares[shard] = part.Metrics[i]
		}
		report.Stats[m.name] = m.finish(shares)
	}
	return report, nil
}
