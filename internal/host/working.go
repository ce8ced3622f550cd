package host

import (
	"cmp"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/throng-sim/throng/internal/contract"
)

func (h *host) Working() (shards []contract.Working, stack string) {
	h.loadsMu.Lock()
	for _, s := range h.shards {
		if s.actor.busy.Load() {
			shards = append(shards, contract.Working{Shard: s.id, Processor: cmp.Or(s.actor.shard.Running(), "(engine)")})
		}
	}
	h.loadsMu.Unlock()
	if len(shards) == 0 {
		return nil, ""
	}
	return shards, workingStacks()
}

// workingStacks returns the stacks of the goroutines that run a shard, or help one with a loop.
func workingStacks() string {
	var all strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&all, 2) // A Builder does not fail.
	stacks := slices.DeleteFunc(strings.Split(all.String(), "\n\n"), func(stack string) bool {
		return !strings.Contains(stack, "host.(*shardActor).handle") && !strings.Contains(stack, "pool.(*loop).work")
	})
	// A goroutine that only waits for its helpers says least, and the text may be cut.
	slices.SortStableFunc(stacks, func(a, b string) int {
		return strings.Count(a, "pool.(*Pool).idle") - strings.Count(b, "pool.(*Pool).idle")
	})
	return strings.Join(stacks, "\n\n")
}
