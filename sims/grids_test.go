package sims_test

import (
	"testing"

	"github.com/throng-sim/throng/throngtest"
)

// Drift is left out, since it fills each shard's bounds.
func TestEntitiesHaveTheSameIdentitiesOnAnyGrid(t *testing.T) {
	for _, name := range []string{"life", "flock", "phold"} {
		t.Run(name, func(t *testing.T) {
			o := throngtest.Options{Set: append([]string{"world.identity=true"}, small[name].set...)}
			throngtest.AssertSameOnAnyGrid(t, small[name].sim(), o, func(w *throngtest.World) { w.Step(12) })
		})
	}
}
