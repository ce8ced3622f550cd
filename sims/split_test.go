package sims_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/throng-sim/throng/internal/testing/oracle"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/sims/life"
	"github.com/throng-sim/throng/sims/phold"
	"github.com/throng-sim/throng/throngtest"
)

// restless has shards split and merge as often as they can.
func restless(above int) string {
	return fmt.Sprintf("world.split={above: %d, below: %v, every: 2, max_shards: 40}", above, 0.75*float64(above))
}

// cuts steps a world, and counts its splits and merges.
type cuts struct{ splits, merges int }

func (c *cuts) step(w *throngtest.World) {
	before := w.Territories()
	w.Step(1)
	for shard, box := range w.Territories() {
		if had, has := before[shard] != (space.Box{}), box != (space.Box{}); has && !had {
			c.splits++
		} else if had && !has {
			c.merges++
		}
	}
}

func (c *cuts) wantHundreds(t *testing.T) {
	t.Helper()
	if min(c.splits, c.merges) < 200 {
		t.Errorf("there were only %d splits and %d merges", c.splits, c.merges)
	}
}

func TestPholdGivesTheOraclesStatsThroughSplits(t *testing.T) {
	p := oracle.Phold{Entities: 100, Events: 2, Seed: 1, Size: 1024, Speed: 40, MaxDelay: 20}
	w := throngtest.New(t, phold.New(), throngtest.Options{Unchecked: true, Set: []string{"world.shards=[2, 1]", "params.entities=100", restless(6)}})
	var c cuts
	for range 700 {
		c.step(w)
	}
	if received, checksum := p.Run(w.Tick()); w.Stats()["received"] != received || w.Stats()["checksum"] != checksum {
		t.Errorf("got %v, want %d and %d", w.Stats(), received, checksum)
	}
	c.wantHundreds(t)
}

// The R-pentomino's last population is published, and a miss at any cut on the way would change it.
func TestLifeGivesItsPopulationsThroughSplits(t *testing.T) {
	w := throngtest.New(t, life.New(), throngtest.Options{Unchecked: true, Set: []string{"world.size=[1024, 1024]", "world.shards=[1, 1]", restless(16)}})
	var c cuts
	for range 1103 {
		c.step(w)
	}
	if got := w.Stats()["population"]; got != int64(116) {
		t.Errorf("the R-pentomino ends with %v cells, want 116", got)
	}
	c.wantHundreds(t)
}

func birds(w *throngtest.World) (all []space.Position) {
	for _, at := range throngtest.All[space.Position](w) {
		all = append(all, at)
	}
	slices.SortFunc(all, func(a, b space.Position) int { return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y)) })
	return all
}

func TestFlockIsTheSameThroughSplitsAndNewGrids(t *testing.T) {
	var c cuts
	for _, wrap := range []string{"world.wrap=true", "world.wrap=false"} {
		set := []string{wrap, "tick_rate=3", "world.size=[400, 300]", "params.entities=200", "world.shards=[1, 1]"}
		whole := throngtest.New(t, flock.New(), throngtest.Options{Unchecked: true, Set: set})
		cut := throngtest.New(t, flock.New(), throngtest.Options{Unchecked: true, Set: append(set, restless(12))})
		for _, grid := range []string{"[3, 2]", "[1, 2]", "[1, 1]"} {
			for range 150 {
				whole.Step(1)
				c.step(cut)
			}
			if !slices.Equal(birds(cut), birds(whole)) {
				t.Fatalf("%s: in tick %d, the birds differ from those of one shard", wrap, cut.Tick())
			}
			if _, err := cut.Revise(throngtest.Revision{Set: []string{"world.shards=" + grid}}); err != nil {
				t.Fatal(err)
			}
		}
	}
	c.wantHundreds(t)
}
