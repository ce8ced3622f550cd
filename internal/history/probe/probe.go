// Package probe looks inside a tick: it watches a [host.Local] stage by stage, captures states by name,
// and compares them down to the field.
//
//	before := probe.CaptureWorld(local, entity)
//	probe.Watch(local, func(stage probe.Stage, shard probe.Shard) {
//		after := probe.Capture(shard, entity)
//		...
//	})
//
// [Trace] does that for one entity. Watching changes no result.
package probe

import (
	"sync"

	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/host"
)

// These types are documented in package stages.
type (
	// Stage is a stretch of one shard's tick that has one author.
	Stage = stages.Stage
	// Shard is a shard that can be read at the end of a stage.
	Shard = stages.Shard
)

// Watch has fn called at the end of each stage of every tick that the world runs from here on, through
// moves and revisions. Calls do not overlap, and those of one shard are in order. Nil ends the watch.
func Watch(world *host.Local, fn func(Stage, Shard)) {
	world.Watcher = nil
	if fn == nil {
		return
	}
	var mu sync.Mutex
	world.Watcher = func(stage Stage, shard Shard) {
		mu.Lock()
		defer mu.Unlock()
		fn(stage, shard)
	}
}

// Trace watches a world, and calls fn for each stage that changes one entity. [stages.Stage.Author] names
// who did. A handoff is a change of the field "entity.shard". What a revision changes goes to the stage after it.
func Trace(world *host.Local, entity uint64, fn func(Stage, []Difference)) {
	last := CaptureWorld(world, entity)
	Watch(world, func(stage Stage, shard Shard) {
		now := Capture(shard, entity)
		heldHere := len(last) > 0 && last[0].Shard == stage.Shard
		if len(now) == 0 && (!heldHere || stage.Name == stages.Handoff || stage.Name == stages.Exchange) {
			if heldHere {
				last[0].Shard = inTransit
			}
			return
		}
		if differences := Diff(last, now); len(differences) > 0 {
			fn(stage, differences)
		}
		last = now
	})
}

// inTransit stands for the shard of an entity that one has sent, and the next has yet to take in.
const inTransit = -1
