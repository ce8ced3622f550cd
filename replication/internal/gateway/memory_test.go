package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

const many = 30_000

// large is a world with entities all over it. The first is the player ann.
func large(t *testing.T) *rig {
	return start(t, func(w *fake.World) {
		w.ChunkRows = 512
		for id := range uint64(many) {
			w.Place(id+1, float64(id%200)/2, float64(id/200)/1.5)
		}
		w.Players["ann"] = contract.Player{Key: "ann", Entity: 1, Follow: 1, Session: 1, Connection: 1, Policy: fake.Near}
	})
}

// rest lets ticks pass without a change.
func (r *rig) rest(ticks int) {
	for range ticks {
		r.Rest()
		for node := range r.nodes {
			r.publish(node)
		}
		r.settle()
	}
}

func (r *rig) limit(bytes int64) { r.memory.Limit = func(int64) int64 { return bytes } }

func positions() *throngv1.Selection { return &throngv1.Selection{Fragments: []string{"position"}} }

func (w *watcher) wantCut(text string) {
	w.rig.t.Helper()
	if !strings.Contains(w.ended, text) {
		w.rig.t.Fatalf("the subscription ended with %q, want %q", w.ended, text)
	}
}

func (w *watcher) wantServed() {
	w.rig.t.Helper()
	if w.ended != "" || len(w.frames) == 0 || w.last().GetTick() != w.rig.Now.Tick {
		w.rig.t.Fatalf("a subscriber has %d frames, and not the latest; it ended with %q", len(w.frames), w.ended)
	}
}

func TestAViewThatCannotFitIsRefusedBeforeTheShardsHearOfIt(t *testing.T) {
	r := large(t)
	r.limit(2 << 20)
	w := r.watch(positions(), gateway.Options{WorldEntities: many})
	r.rest(1)
	w.wantCut("memory for subscribers")
	if r.recordBytes > 0 || r.memory.Used() > 0 {
		t.Errorf("it cost %d bytes of feed, and %d stay counted", r.recordBytes, r.memory.Used())
	}
}

func TestTheWidestViewIsCutWhereverMemoryRunsOutAndPlayersStay(t *testing.T) {
	for name, squeeze := range map[string]func(*rig){
		"for the replica": func(r *rig) { r.limit(1 << 20) },
		"for the frame":   func(r *rig) { r.limit(4 << 20) },
		"on another node": func(r *rig) { r.nodes[1].memory.Limit = func(int64) int64 { return 1 << 20 } },
	} {
		t.Run(name, func(t *testing.T) {
			r := large(t)
			ann := r.play("ann", positions())
			r.rest(1)
			squeeze(r)
			wide := r.watch(positions(), gateway.Options{})
			r.rest(3)
			wide.wantCut("memory")
			ann.wantServed()
			if used := r.memory.Used(); used > 1<<20 {
				t.Errorf("%d bytes stay in use for one player", used)
			}
		})
	}
}

func TestSubscribersThatDoNotReadGoFirst(t *testing.T) {
	r := large(t)
	stalled, reading := r.watch(positions(), gateway.Options{Plain: true}), r.watch(positions(), gateway.Options{Plain: true})
	r.rest(1)
	stalled.stalled = true
	r.pulse()
	r.pulse()
	r.limit(r.memory.Used() + 20<<20)
	newcomer := r.watch(positions(), gateway.Options{Plain: true})
	r.rest(1)
	stalled.wantCut("memory for subscribers")
	reading.wantServed()
	newcomer.wantServed()

	late := r.watch(positions(), gateway.Options{Plain: true})
	r.rest(1)
	late.wantCut("memory for subscribers")
	reading.wantServed()

	reading.stalled = true
	for range 120 {
		r.pulse()
	}
	reading.wantCut("has stopped reading")
}

func TestMemoryFollowsTheCapAndTheNearestStillComeFirst(t *testing.T) {
	for name, area := range map[string]*throngv1.Selection{
		"everywhere": {}, "a box": inBox(0, 0, 100, 100), "a small box": inBox(45, 45, 55, 55), "an empty box": inBox(200, 200, 300, 300),
	} {
		t.Run(name, func(t *testing.T) {
			r := large(t)
			area.MaxEntities = 3
			w := r.watch(area, gateway.Options{WorldEntities: many})
			r.settle()
			w.wantServed()
			want := 3
			if name == "an empty box" {
				want = 0
			}
			if len(w.Entities()) != want || w.last().GetTruncated() != (want > 0) || r.gateway.Stats().Entities > many/2 {
				t.Fatalf("it sees %d entities, and the gateway holds %d", len(w.Entities()), r.gateway.Stats().Entities)
			}
			for _, e := range w.Entities() {
				p, _ := e.Value(0)
				if dx, dy := codec.Float(p[:8])-50, codec.Float(p[8:16])-50; name != "everywhere" && dx*dx+dy*dy > 0.3 {
					t.Errorf("entity %d is not among the nearest", e.ID)
				}
			}
			seen := ids(w.Entities())
			r.rest(2)
			w.wantView(seen...)
		})
	}
}

func TestACapNarrowsWhenTheWorldHasGrown(t *testing.T) {
	r := large(t)
	w := r.watch(&throngv1.Selection{MaxEntities: 1}, gateway.Options{WorldEntities: 10})
	r.rest(4)
	w.wantServed()
	if held := r.gateway.Stats().Entities; len(w.Entities()) != 1 || held > many/6 {
		t.Errorf("it sees %d entities, and the gateway holds %d", len(w.Entities()), held)
	}
}

func TestTicksAreSkippedForAGatewayThatCostsTooMuchAndPlayersAreSpared(t *testing.T) {
	r := large(t)
	wide := r.watch(positions(), gateway.Options{WorldEntities: many})
	r.nodes[0].cost, r.nodes[1].cost = 10*time.Millisecond, 30*time.Millisecond
	r.rest(8)
	wide.frames = nil
	r.rest(8)
	var ticks []uint64
	for _, f := range wide.frames {
		ticks = append(ticks, f.GetTick())
	}
	if !slices.Equal(ticks, []uint64{12, 16}) || !wide.last().GetEventsMissed() || r.gateway.Stats().SkippedTicks == 0 {
		t.Fatalf("it got the ticks %v", ticks)
	}

	ann := r.play("ann", positions())
	for range 12 {
		r.rest(1)
		r.pulse()
	}
	wide.wantCut("players miss frames")
	r.watch(positions(), gateway.Options{WorldEntities: many}).wantCut("players miss frames")
	r.nodes[0].cost, r.nodes[1].cost = 0, 0
	r.rest(5)
	ann.wantServed()
}

func TestKeysAreLookedUpAtTheirHomesAndSentWhenTheyChange(t *testing.T) {
	selection := new(throngv1.Selection)
	r := start(t, func(w *fake.World) {
		for id := range uint64(16) {
			key := fmt.Sprint("key", strings.Repeat("s", int(id)))
			w.Place(id+1, 10, 10)
			w.Keys[key], selection.Keys = id+1, append(selection.Keys, key)
		}
	})
	w := r.backend(selection)
	r.Resolved.Store(0)
	r.keysSent = 0
	r.ticks(10)
	if r.Resolved.Load() != 10*16 || r.keysSent != 0 {
		t.Errorf("16 keys took %d look-ups and %d entries in 10 ticks", r.Resolved.Load(), r.keysSent)
	}
	delete(r.Keys, "key")
	r.ticks(2)
	if len(w.Entities()) != 15 {
		t.Errorf("%d entities are in view after a key has gone", len(w.Entities()))
	}
}
