package throngtest

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/throng-sim/throng/internal/history/probe"
)

// The likely causes of a difference.
const (
	hintIdentity = "Without world.identity, ctx.Rand(entity), ties among neighbours and the order of signals depend on the grid. Set it to true in the scenario."
	hintNewborn  = "If the entity should be on both grids, its identity differs. Make it with CreateBy or CreateFor, and do not let a shard's number, bounds or resources decide what is born."
	hintValue    = "The usual causes are a handle that is used as a number, a resource, the order of chunks or of conflicting commands, and a signal whose From is not the entity that sends it."
	hintGlobal   = "Parts of a global are merged shard by shard. So its rule must give the same in any order, which a sum of floats does not."
	hintStat     = "The entities agree, so the metric may come from a resource, of which each shard has its own."
)

// statTolerance allows for sums of floats, which are taken shard by shard and feed nothing back.
const statTolerance = 1e-9

// compare describes the first difference from the same tick on another grid, or returns "".
func (s *snapshot) compare(other *snapshot) string {
	if ours, theirs := unmatched(s.entities, other.entities); len(ours)+len(theirs) > 0 {
		how, hint := describeUnmatched(ours, theirs)
		if !s.identified {
			hint = hintIdentity + " " + hintValue
		}
		return how + "\n" + hint
	}
	for d := range probe.Differences(s.globals, other.globals) {
		return "global " + describeField(d) + "\n" + hintGlobal
	}
	for _, name := range slices.Sorted(maps.Keys(s.stats)) {
		if a, b := s.stats[name], other.stats[name]; !sameStat(a, b) {
			return fmt.Sprintf("stat %s: %v against %v\n%s", name, a, b, hintStat)
		}
	}
	return ""
}

func sameStat(a, b any) bool {
	x, xIsFloat := a.(float64)
	y, yIsFloat := b.(float64)
	if a == b || !xIsFloat || !yIsFloat {
		return a == b
	}
	return math.IsNaN(x) && math.IsNaN(y) || math.Abs(x-y) <= statTolerance*max(min(math.Abs(x), math.Abs(y)), 1)
}

// unmatched returns the entities of each sorted list that have no equal in the other.
func unmatched(a, b []portrait) (onlyA, onlyB []portrait) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0].key < b[0].key:
			onlyA, a = append(onlyA, a[0]), a[1:]
		case a[0].key > b[0].key:
			onlyB, b = append(onlyB, b[0]), b[1:]
		default:
			a, b = a[1:], b[1:]
		}
	}
	return append(onlyA, a...), append(onlyB, b...)
}

// describeUnmatched picks one entity to report. Those that only one grid has come first, since fields that name them differ too.
func describeUnmatched(ours, theirs []portrait) (how, hint string) {
	onlyOurs, onlyTheirs := strangers(ours, theirs), strangers(theirs, ours)
	switch {
	case len(onlyOurs)+len(onlyTheirs) == 0: // Both lists are in the order of their identities.
		return describePair(ours[0], theirs[0]), hintValue
	case len(onlyTheirs) == 0:
		return fmt.Sprintf("%s exists only on the first", onlyOurs[0]), hintNewborn
	case len(onlyOurs) == 0:
		return fmt.Sprintf("%s exists only on the second", onlyTheirs[0]), hintNewborn
	}
	closest, fewest := onlyTheirs[0], math.MaxInt
	for _, candidate := range onlyTheirs {
		if n := len(probe.Diff(onlyOurs[0].values, candidate.values)); n < fewest {
			closest, fewest = candidate, n
		}
	}
	return describePair(onlyOurs[0], closest), hintNewborn
}

// strangers returns the entities of a list whose identity none of the others has.
func strangers(list, others []portrait) []portrait {
	known := map[uint64]bool{}
	for _, p := range others {
		known[p.identity] = p.identity != 0
	}
	return slices.DeleteFunc(slices.Clone(list), func(p portrait) bool { return known[p.identity] })
}

func describePair(a, b portrait) string {
	for d := range probe.Differences(a.values, b.values) {
		return fmt.Sprintf("%s against %s, field %s", a, b, describeField(d))
	}
	return fmt.Sprintf("%s against %s, which has the same values", a, b)
}

func describeField(d probe.Difference) string {
	show := func(value []byte) string {
		if value == nil {
			return "none"
		}
		return string(value)
	}
	return fmt.Sprintf("%s: %s against %s", d.Field, show(d.Before), show(d.After))
}

func (p portrait) String() string {
	if p.identity == 0 {
		return fmt.Sprint("entity ", p.handle)
	}
	return fmt.Sprintf("entity %s (identity %d)", p.handle, p.identity)
}
