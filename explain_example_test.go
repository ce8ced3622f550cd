package throng_test

import (
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

type (
	Hunter struct {
		Prey       uint8
		Seen       uint64
		LastSeenAt space.Position
	}
	Water struct{ Level float64 }
)

var species = []string{"hare", "deer"}

func explain(sim *throng.Simulation) {
	throng.Explain(sim, func(x *throng.Explanation, h Hunter) {
		at, _ := throng.Peek[space.Position](x)
		x.Text("prey", "%s, last seen %d ticks ago", species[h.Prey], x.Tick-h.Seen)
		x.Draw("chase", 0xff8800, at, h.LastSeenAt)
	})
	sim.Overlay("flood", func(x *throng.Explanation) {
		water, _ := throng.Peek[Water](x)
		x.Draw("shore", 0x3399ff, space.Position{Y: water.Level}, space.Position{X: 100, Y: water.Level})
	})
}

func TestTheExplainingSnippetChangesNoHash(t *testing.T) {
	plain, explained := orcs(), orcs()
	for _, sim := range []*throng.Simulation{plain, explained} {
		throng.Fragment[Hunter](sim, "hunter")
		throng.Resource[Water](sim, "water")
	}
	explain(explained)
	if throngtest.New(t, plain, throngtest.Options{}).Hash() != throngtest.New(t, explained, throngtest.Options{}).Hash() {
		t.Error("the hashes differ")
	}
}
