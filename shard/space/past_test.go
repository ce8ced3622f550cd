package space_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/runners"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

func TestThePastIsTrueAcrossBordersDeathsSplitsRoomsAndRevisions(t *testing.T) {
	const split = "world.split={above: 8, below: 6, every: 2, max_shards: 12}"
	for _, set := range [][]string{
		{}, {"world.shards=[3, 2]"}, {"world.shards=[2, 3]", "world.wrap=true"}, {"world.wrap=true", split},
		{split, "world.rooms=true", "world.identity=true"}, {"world.partition=keyed", "world.shards=3", "world.rooms=true"},
	} {
		t.Run(fmt.Sprint(set), func(t *testing.T) {
			w := throngtest.New(t, runners.New(3), throngtest.Options{Set: set})
			w.Step(40)
			w.AssertDeterministic()
			revisions := []string{"world.margin=14", "world.shards=[4, 1]", "world.shards=[1, 2]"}
			if strings.Contains(fmt.Sprint(set), "keyed") {
				revisions = []string{"world.shards=5", "world.shards=2"}
			}
			for _, change := range revisions {
				if _, err := w.Revise(throngtest.Revision{Set: []string{change}}); err != nil {
					t.Fatal(err)
				}
				w.Step(4)
			}
			if err := w.Restart(runners.New(3)); err != nil {
				t.Fatal(err)
			}
			w.Step(40)
			if seen := w.Stats()["sightings"].(int64); seen < 3000 {
				t.Errorf("the runners have seen each other only %d times", seen)
			}
		})
	}
}

func TestAPastMustBeDeclaredAndFitTheMargin(t *testing.T) {
	for words, c := range map[string]struct {
		ticks int
		set   []string
	}{"call KeepPast": {}, "from 1 to 1024 ticks": {ticks: 2000}, "within 7": {3, []string{"world.margin=6"}}} {
		sim := shard.NewSimulation("mistaken")
		sim.Processor("look", func(p *ecs.Processor) {
			near := space.NewNeighbourhood(p, 5)
			if c.ticks > 0 {
				near.KeepPast(c.ticks, 2)
			}
			p.Run(func(*ecs.Context) { near.Rewind(0) })
		})
		w, err := throngtest.Try(t, sim, throngtest.Options{Set: c.set})
		if err == nil {
			err = w.TryStep(1)
		}
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, not an error with %q", err, words)
		}
	}
}
