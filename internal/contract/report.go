package contract

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"unsafe"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Aggregate says how the samples of a metric become one number. The values are those of package shard.
type Aggregate uint8

// The aggregates.
const (
	Sum Aggregate = iota
	Mean
	Min
	Max
)

// Number is the type of a metric's samples.
type Number interface{ int64 | uint64 | float64 }

// MetricRule is a metric's aggregate in its low byte, and above that its type of number.
type MetricRule uint32

const (
	signedRule MetricRule = (iota + 1) << 8
	unsignedRule
	floatRule
)

// RuleOf returns the rule of a metric whose samples are of type N.
func RuleOf[N Number](how Aggregate) MetricRule {
	switch any(N(0)).(type) {
	case int64:
		return signedRule | MetricRule(how)
	case uint64:
		return unsignedRule | MetricRule(how)
	}
	return floatRule | MetricRule(how)
}

func numberIn[N Number](part *throngv1.MetricPart) *N {
	return (*N)(unsafe.Pointer(&part.Value)) // SAFETY: every Number has eight bytes.
}

// AddSamples adds to a part the sum or the extreme of so many samples.
func AddSamples[N Number](part *throngv1.MetricPart, how Aggregate, v N, count uint64) {
	switch total := numberIn[N](part); {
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

// TakeAway subtracts the value of another part from a sum.
func TakeAway(part *throngv1.MetricPart, value uint64) {
	if MetricRule(part.Rule) == floatRule|MetricRule(Sum) {
		*numberIn[float64](part) -= math.Float64frombits(value)
	} else {
		part.Value -= value
	}
}

// JoinReport is [Program.Report] for a world with these metrics. Rule gives that of each.
func JoinReport(tick uint64, shards int, metrics []string, parts []*throngv1.ShardSummary, rule func(metric int) MetricRule) (Report, error) {
	parts = slices.SortedFunc(slices.Values(parts), func(a, b *throngv1.ShardSummary) int { return cmp.Compare(a.Shard, b.Shard) })
	if len(parts) != shards {
		return Report{}, fmt.Errorf("a report needs all %d shards, and has %d", shards, len(parts))
	}
	report := Report{Tick: tick, Stats: map[string]any{}}
	hash := sha256.New()
	for i, part := range parts {
		if int(part.Shard) != i || len(part.Metrics) != len(metrics) {
			return Report{}, fmt.Errorf("the report of shard %d is missing, or is of another build", i)
		}
		report.Entities += part.Entities
		hash.Write(part.Hash)
	}
	if len(parts[0].Hash) > 0 {
		report.Hash = hex.EncodeToString(hash.Sum(nil)[:16])
	}
	for i, name := range metrics {
		switch how := Aggregate(rule(i)); rule(i) - MetricRule(how) {
		case signedRule:
			report.Stats[name] = joinMetric[int64](parts, i, how)
		case unsignedRule:
			report.Stats[name] = joinMetric[uint64](parts, i, how)
		default:
			report.Stats[name] = joinMetric[float64](parts, i, how)
		}
	}
	return report, nil
}

func joinMetric[N Number](summaries []*throngv1.ShardSummary, metric int, how Aggregate) any {
	var all throngv1.MetricPart
	for _, summary := range summaries {
		if part := summary.Metrics[metric]; part.Count > 0 {
			AddSamples(&all, how, *numberIn[N](part), part.Count)
		}
	}
	total := *numberIn[N](&all)
	switch {
	case all.Count == 0 && how != Sum, math.IsNaN(float64(total)), math.IsInf(float64(total), 0):
		return nil
	case how == Mean:
		return float64(total) / float64(all.Count)
	}
	return total
}
