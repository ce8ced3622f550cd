package gateway_test

import (
	"fmt"
	"slices"
	"testing"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

func inARow(w *fake.World) {
	for id := range uint64(10) {
		w.Place(id+1, float64(10*id)+5, 20)
	}
}

func TestNewShardsDoNotShow(t *testing.T) {
	for _, offered := range []bool{true, false} {
		for _, lag := range []float64{0, 0.6} {
			t.Run(fmt.Sprint("offered=", offered, ",lag=", lag), func(t *testing.T) {
				r := start(t, inARow)
				w := r.backend(nil)
				w.onFrame = func(f *throngv1.CompactFrame) {
					if f.GetFull() || f.GetEventsMissed() || len(w.changes.Entered)+len(w.changes.Left) > 0 {
						t.Errorf("the frame is {%v}, with the changes %+v", f, w.changes)
					}
				}
				r.lag = lag
				var want []uint32
				for serial := range uint32(8) {
					r.grow(1, offered)
					r.Emit(uint64(serial+1), serial) // The entity has just gone to the new shard.
					want = append(want, serial)
					r.tick()
				}
				r.lag = 0
				r.settle()
				if got := w.serials(); !slices.Equal(got, want) || len(w.frames) != 9 || r.gateway.Stats().Restarts > 0 {
					t.Errorf("got the events %v in %d frames, after %d restarts", got, len(w.frames), r.gateway.Stats().Restarts)
				}
			})
		}
	}
}

func TestAnIdleGatewayLearnsOfNewShardsWithItsFirstSubscriber(t *testing.T) {
	r := start(t, inARow)
	r.grow(6, true)
	r.tick()
	r.backend(nil).wantView(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
}

func TestAMoveSendsOnlyTheMovedShardAgain(t *testing.T) {
	r := start(t, inARow)
	w := r.backend(nil)
	before := r.recordBytes
	r.move(2, 1) // It is empty, and the node has half of the entities.
	r.settle()
	r.tick()
	if r.recordBytes != before {
		t.Errorf("the move has cost %d bytes of records", r.recordBytes-before)
	}
	r.Place(10, 90, 30)
	r.tick()
	w.wantValue(10, "position", `{"x":90,"y":30,"z":0}`)
}

// BenchmarkSpares times a tick of a publisher and a gateway whose shards are empty.
func BenchmarkSpares(b *testing.B) {
	for _, shards := range []int{4, 64} {
		b.Run(fmt.Sprint("shards=", shards), func(b *testing.B) {
			w := fake.NewWorld(false)
			w.AddShards(shards - fake.Shards)
			w.Commit()
			r := newRig(b, w, 1)
			selection, err := gateway.NewSelection(r.Catalog, nil, false)
			if err != nil {
				b.Fatal(err)
			}
			r.gateway.Add(gateway.Options{Selection: selection, Sink: discard{}})
			p := r.nodes[0].publisher
			p.SetInterest(r.gateway.Interest())
			b.ReportAllocs()
			for b.Loop() {
				r.Rest()
				p.Publish(r.Boundary(), func(_ string, batch *throngv1.FeedBatch) { r.gateway.Receive(batch) })
				if !r.gateway.Advance() {
					b.Fatal("the tick is not whole")
				}
				r.gateway.Flush()
			}
		})
	}
}
