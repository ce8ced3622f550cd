package probe

import (
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/host"
)

// State is a copy of an entity, a shard or a world, in the order of [stages.Item.Compare].
// It takes about 64 bytes for each fragment of each entity, besides the values.
type State []stages.Item

// Capture copies one entity of a shard, or for zero all of the shard.
func Capture(shard Shard, entity uint64) State { return new(buffer).capture(shard, entity) }

// CaptureWorld copies one entity, or for zero all of a world, between two ticks.
func CaptureWorld(world *host.Local, entity uint64) State {
	all := slices.Concat(CaptureShards(world, entity)...)
	all.sort()
	return all
}

// CaptureShards is [Capture] for each shard of a world, between two ticks.
func CaptureShards(world *host.Local, entity uint64) []State {
	states := make([]State, len(world.Owners))
	world.Visit(func(v contract.View) { states[v.Shard()] = Capture(v.(Shard), entity) })
	return states
}

func (s State) sort() { slices.SortFunc(s, func(a, b stages.Item) int { return a.Compare(&b) }) }

// buffer holds a state until its next capture.
type buffer struct {
	items  State
	values []byte
}

func (b *buffer) capture(shard Shard, entity uint64) State {
	b.items, b.values = b.items[:0], b.values[:0]
	sorted := 0
	shard.Items(entity, func(item stages.Item) {
		// When the values move, earlier items keep the old array alive.
		b.values = append(b.values, item.Value...)
		item.Value = slices.Clip(b.values[len(b.values)-len(item.Value):])
		b.items = append(b.items, item)
		if item.Kind <= stages.Element {
			sorted = len(b.items)
		}
	})
	b.items[sorted:].sort()
	return b.items
}

// pairs calls fn for each item of either state, in order, with its counterpart or nil, until fn returns false.
func pairs(a, b State, fn func(x, y *stages.Item) bool) {
	for more := true; more && len(a)+len(b) > 0; {
		order := len(b) - len(a)
		if len(a) > 0 && len(b) > 0 {
			order = a[0].Compare(&b[0])
		}
		var x, y *stages.Item
		if order <= 0 {
			x, a = &a[0], a[1:]
		}
		if order >= 0 {
			y, b = &b[0], b[1:]
		}
		more = fn(x, y)
	}
}
