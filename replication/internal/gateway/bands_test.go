package gateway_test

import (
	"math"
	"testing"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

// A crowd walks in circles, with rests, and its members keep changing bands. The viewers share most updates.
func TestEachBandKeepsItsRateInACrowd(t *testing.T) {
	const people, ticks = 60, 300
	placeAt := func(id, tick uint64) (x, y float64) {
		moved := float64(tick/40*30 + min(tick%40, 30))
		sin, cos := math.Sincos(float64(id) + moved/float64(20+id))
		return 50 + float64(id)*0.6*cos, 50 + float64(id)*0.6*sin
	}
	for _, wrap := range []bool{false, true} {
		r := newRig(t, fake.NewWorld(wrap), 2)
		var viewers []*watcher
		updates, due := 0, 0.0
		for tick := range uint64(ticks) {
			for id := uint64(1); id <= people; id++ {
				x, y := placeAt(id, r.Tick)
				r.Place(id, x, y)
			}
			if tick%5 == 0 && len(viewers) < 20 {
				followed, slowest := uint64(1+3*len(viewers)), uint32(8+len(viewers)%2)
				w := r.watch(&throngv1.Selection{
					Area:  &throngv1.Selection_Follow{Follow: &throngv1.Follow{Entity: followed, Radius: 45}},
					Bands: []*throngv1.Band{{Beyond: 25, Every: slowest}, {Beyond: 10, Every: 3}},
				}, gateway.Options{})
				w.onFrame = func(f *throngv1.CompactFrame) {
					x, y := placeAt(followed, f.GetTick())
					for _, e := range w.Entities() {
						trueX, trueY := placeAt(e.ID, f.GetTick())
						dx, dy, every := math.Abs(trueX-x), math.Abs(trueY-y), uint64(1)
						if wrap {
							dx, dy = min(dx, 100-dx), min(dy, 100-dy)
						}
						if distance := math.Hypot(dx, dy); distance > 25 {
							every = uint64(slowest)
						} else if distance > 10 {
							every = 3
						}
						position, _ := e.Value(0)
						current := false
						for age := range min(every, f.GetTick()+1) {
							thenX, thenY := placeAt(e.ID, f.GetTick()-age)
							current = current || math.Hypot(codec.Float(position[:8])-thenX, codec.Float(position[8:16])-thenY) < 0.01
						}
						if !current {
							t.Fatalf("tick %d: the follower of %d has entity %d as it was %d ticks ago or more", f.GetTick(), followed, e.ID, every)
						}
						due += 1 / float64(every)
					}
					updates += len(w.changes.Updated)
				}
				viewers = append(viewers, w)
			}
			for _, w := range viewers {
				w.stalled = r.random.IntN(100) == 0
			}
			r.tick()
		}
		if share := float64(updates) / due; share < 0.6 || share > 1 {
			t.Errorf("the viewers got %d updates, where their bands allow %.0f", updates, due)
		}
	}
}
