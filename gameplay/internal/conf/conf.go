// Package conf holds what the gameplay packages share in reading a scenario.
package conf

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/signals"
)

// Unknown returns the error for a name that is not among the known ones.
func Unknown[V any](noun, name string, known map[string]V) error {
	const listed = 20
	names := slices.Sorted(maps.Keys(known))
	if len(names) == 0 {
		return fmt.Errorf("unknown %s %q; there are none", noun, name)
	}
	if len(names) > listed {
		names = append(names[:listed], "...")
	}
	return fmt.Errorf("unknown %s %q; valid names: %s", noun, name, strings.Join(names, ", "))
}

// Entry is an entry of a mapping.
type Entry struct {
	Key   string
	Value shard.Node
}

// Entries returns the entries of a mapping in order, or an error if something else is written there.
func Entries(n shard.Node) (entries []Entry, err error) {
	if err := n.Decode(new(map[string]shard.Node)); err != nil {
		return nil, err
	}
	for _, f := range n.Fields() {
		entries = append(entries, Entry(f))
	}
	return entries, nil
}

// Chosen returns the name in "name" or "{name: parameters}", or "".
func Chosen(n shard.Node) string {
	if fields := n.Fields(); len(fields) == 1 {
		return fields[0].Key
	}
	return n.Scalar()
}

// Choice reads "name" or "{name: parameters}", where the name is one of the known ones.
func Choice[V any](n shard.Node, noun string, known map[string]V) (chosen V, parameters shard.Node, err error) {
	name := Chosen(n)
	if name == "" {
		return chosen, n, n.Errorf("must name one %s, as in {name: {parameters}}", noun)
	}
	chosen, ok := known[name]
	if !ok {
		return chosen, n, n.Errorf("%w", Unknown(noun, name, known))
	}
	return chosen, n.Get(name), nil
}

// Ticks rounds a duration up to ticks. It fails for one that no signal can be delayed by.
func Ticks(d time.Duration, tickRate float64) (int, error) {
	// A duration of exactly n ticks must not become n+1 through rounding.
	ticks := math.Ceil(float64(d.Seconds()*tickRate) * (1 - 1e-12))
	if d < 0 || ticks > signals.MaxDelay {
		return 0, fmt.Errorf("%v is not between 0 and %d ticks", d, signals.MaxDelay)
	}
	return int(ticks), nil
}

// Once makes an Install function idempotent.
type Once struct {
	started bool
	err     error
}

// Do calls fn the first time, and returns its error every time.
func (o *Once) Do(fn func() error) error {
	if !o.started {
		o.started = true
		o.err = fn()
	}
	return o.err
}

// Set keeps a value under a name that must be new.
func Set[V any](in *map[string]V, noun, name string, v V) {
	if _, taken := (*in)[name]; taken {
		panic(fmt.Sprintf("%s %q is registered twice: choose another name", noun, name))
	}
	if *in == nil {
		*in = map[string]V{}
	}
	(*in)[name] = v
}
