//go:build !race

// The race detector makes code allocate that otherwise does not.

package gameplay

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/throng-sim/throng/sims/city"
)

func TestASteadyTickAllocatesNothingPerEntity(t *testing.T) {
	allocations := func(entities int) float64 {
		const ticks = 150
		w := newWorld(t, city.New(), fmt.Sprintf("{tick_rate: 10, world: {size: [200, 200], shards: [2, 1]}, params: {entities: %d}}", entities), 350)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		w.step(ticks)
		runtime.ReadMemStats(&after)
		return float64(after.Mallocs-before.Mallocs) / ticks
	}
	few, many := allocations(200), allocations(2000)
	t.Logf("%.1f and %.1f allocations a tick", few, many)
	if many > few+5 {
		t.Errorf("a tick makes %.1f allocations with 200 pedestrians, and %.1f with 2,000", few, many)
	}
}
