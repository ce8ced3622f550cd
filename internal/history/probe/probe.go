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
	tracer := Tracer{entity, CaptureWorld(world, entity)}
	Watch(world, func(stage Stage, shard Shard) {
		if differences := tracer.See(stage, shard); len(differences) > 0 {
			fn(stage, differences)
		}
	})
}

// Tracer follows one entity from stage to stage, for a watcher.
type Tracer struct {
	Entity uint64
	// Last is the entity as it was last seen. It is empty while there is none.
	Last State
}

// See returns what a stage has changed in the entity.
func (t *Tracer) See(stage Stage, shard Shard) []Difference {
	last, now := t.Last, Capture(shard, t.Entity)
	heldHere := len(last) > 0 && last[0].Shard == stage.Shard
	if len(now) == 0 && (!heldHere || stage.Name == stages.Handoff || stage.Name == stages.Exchange) {
		if heldHere {
			last[0].Shard = inTransit
		}
		return nil
	}
	t.Last = now
	return Diff(last, now)
}

// inTransit stands for the shard of an entity that one has sent, and the next has yet to take in.
const inTransit = -1
