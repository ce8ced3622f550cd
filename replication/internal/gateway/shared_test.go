package gateway_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

// Each subscriber has a twin with a cap that it never reaches, which keeps the twin off the common tracks.
func TestCommonTracksChangeNoBit(t *testing.T) {
	for seed := range uint64(8) {
		w := fake.NewWorld(seed%2 == 0)
		r, churn, random := newRig(t, w, 2), fake.NewChurn(w, seed, 50), rand.New(rand.NewPCG(seed, 3))
		var pairs [][2]*watcher
		for tick := range 200 {
			churn.Step()
			if tick%25 == 0 {
				selection := new(throngv1.Selection)
				if random.IntN(3) == 0 {
					selection.Fragments = []string{"position"}
				}
				capped := proto.CloneOf(selection)
				capped.MaxEntities = 1 << 20
				pairs = append(pairs, [2]*watcher{r.watch(selection, gateway.Options{}), r.watch(capped, gateway.Options{})})
			}
			for _, pair := range pairs {
				stalled := random.IntN(20) == 0
				pair[0].stalled, pair[1].stalled = stalled, stalled
			}
			r.tick()
		}
		for _, pair := range pairs {
			if len(pair[0].frames) != len(pair[1].frames) || len(pair[0].frames) < 10 {
				t.Fatalf("seed %d: twins got %d and %d frames", seed, len(pair[0].frames), len(pair[1].frames))
			}
			for i, f := range pair[0].frames {
				if !bytes.Equal(f.GetEntities(), pair[1].frames[i].GetEntities()) {
					t.Fatalf("seed %d: twins differ at tick %d", seed, f.GetTick())
				}
			}
		}
	}
}
