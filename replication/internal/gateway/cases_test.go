package gateway_test

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

// These are faults that other engines have shipped.

func start(t *testing.T, setUp func(*fake.World)) *rig {
	r := newRig(t, fake.NewWorld(false), 2)
	if setUp != nil {
		setUp(r.World)
	}
	r.tick()
	return r
}

// backend subscribes, and waits for the first frame.
func (r *rig) backend(selection *throngv1.Selection) *watcher {
	w := r.watch(selection, gateway.Options{})
	r.settle()
	return w
}

func (r *rig) ticks(n int) {
	for range n {
		r.tick()
	}
}

func TestEntityThatComesAndGoesBetweenFramesIsNeverMentioned(t *testing.T) {
	r := start(t, nil)
	w := r.backend(&throngv1.Selection{Every: 5})
	r.Place(1, 10, 10)
	r.ticks(2)
	delete(r.Entities, 1)
	r.ticks(3)
	if f := w.last(); f.GetTick() != 5 || len(f.GetEntities()) > 0 {
		t.Errorf("the frame is {%v}, want an empty one of tick 5", f)
	}
}

func TestEntityOfTickZeroReachesALateSubscriber(t *testing.T) {
	r := start(t, func(w *fake.World) { w.Place(1, 10, 10) })
	r.backend(nil).wantView(1)
	r.ticks(20)
	r.backend(nil).wantValue(1, "position", `{"x":10,"y":10,"z":0}`)
}

func TestSpawnBetweenFramesIsInTheNext(t *testing.T) {
	r := start(t, nil)
	w := r.backend(&throngv1.Selection{Every: 5})
	r.tick()
	r.Place(1, 10, 10)
	r.ticks(3)
	w.wantView()
	r.tick()
	w.wantView(1)
	if len(w.frames) != 2 || w.last().GetTick() != 5 {
		t.Errorf("got %d frames, the last of tick %d", len(w.frames), w.last().GetTick())
	}
}

func TestTicksDoNotWrap(t *testing.T) {
	for _, first := range []uint64{1<<16 - 2, 1<<32 - 2} {
		r := start(t, func(w *fake.World) { w.Tick = first; w.Place(1, 10, 10) })
		w := r.backend(nil)
		for i := range 5 {
			r.Place(1, 11+float64(i), 10)
			r.Change(1, func(e *fake.Entity) { e.Purse = &fake.Purse{Gold: uint32(i)} })
			r.tick()
		}
		w.wantValue(1, "purse", `{"gold":4}`)
		w.wantValue(1, "position", `{"x":15,"y":10,"z":0}`)
		if len(w.frames) != 6 || w.last().GetTick() != first+5 {
			t.Errorf("from tick %d: got %d frames, the last of tick %d", first, len(w.frames), w.last().GetTick())
		}
	}
}

func TestLateFirstFrameDecodesAlone(t *testing.T) {
	setMode := func(w *fake.World, mode uint8) { w.Change(1, func(e *fake.Entity) { e.Mode = &fake.Mode{Mode: mode} }) }
	r := start(t, func(w *fake.World) { w.Place(1, 10, 10); setMode(w, 1) })
	filtered := r.backend(&throngv1.Selection{Fragments: []string{"position"}})
	setMode(r.World, 2)
	r.tick()
	late := r.backend(nil)
	late.wantValue(1, "mode", `{"mode":2}`)
	if len(late.frames) != 1 {
		t.Errorf("it took %d frames", len(late.frames))
	}
	filtered.wantValue(1, "mode", "")
}

func TestRevealedListIsNotDoubled(t *testing.T) {
	r := start(t, func(w *fake.World) { w.Place(1, 90, 90) })
	r.backend(nil) // keeps the entity in the gateway
	w := r.backend(inBox(0, 0, 20, 20))
	r.Change(1, func(e *fake.Entity) { e.Bag = &fake.Bag{Items: fake.List{Len: 1, Items: [6]int32{5}}} })
	r.tick()
	r.Place(1, 10, 10)
	r.ticks(2)
	w.wantValue(1, "bag", `{"items":[5]}`)
}

func TestInterestSwapInOneTick(t *testing.T) {
	r := start(t, func(w *fake.World) { w.Place(1, 10, 10); w.Place(2, 90, 90) })
	w := r.backend(&throngv1.Selection{Entities: []uint64{2}})
	w.reselect(&throngv1.Selection{Entities: []uint64{1, 2}})
	w.reselect(&throngv1.Selection{Entities: []uint64{1}})
	r.tick()
	w.wantView(1)
}

func TestEventsKeepTheirOrderAcrossShards(t *testing.T) {
	for _, every := range []uint32{1, 4} {
		r := start(t, func(w *fake.World) { w.Place(1, 90, 10) })
		w := r.backend(&throngv1.Selection{Every: every})
		r.Emit(1, 1)
		r.Emit(1, 2)
		r.tick()
		r.Place(1, 10, 10)
		r.Emit(1, 3)
		r.tick()
		r.Place(1, 90, 10)
		r.tick()
		r.Emit(1, 4)
		r.tick()
		if got := w.serials(); !slices.Equal(got, []uint32{1, 2, 3, 4}) {
			t.Errorf("with a frame every %d ticks, the events are %v", every, got)
		}
	}
}

func TestHandoffAndMoveAreInvisible(t *testing.T) {
	r := start(t, func(w *fake.World) { w.Place(1, 49, 10) })
	w := r.backend(nil)
	w.onFrame = func(f *throngv1.CompactFrame) {
		if f.GetFull() || f.GetEventsMissed() || len(w.changes.Entered)+len(w.changes.Left) > 0 {
			t.Errorf("frame {%v} shows a seam", f)
		}
	}
	r.Place(1, 51, 10)
	r.tick()
	r.move(1, 0)
	r.settle()
	r.ticks(2)
	w.wantView(1)
	if len(w.frames) != 4 {
		t.Errorf("got %d frames of 4 ticks", len(w.frames))
	}
}

func TestLeaveSaysWhetherTheEntityWasDestroyed(t *testing.T) {
	r := start(t, func(w *fake.World) { w.Place(1, 10, 10); w.Place(2, 10, 10) })
	selection := inBox(0, 0, 20, 20)
	selection.Every = 3
	w := r.backend(selection)
	r.Place(1, 30, 30)
	delete(r.Entities, 2)
	r.ticks(3)
	if left := w.changes.Left; len(left) != 2 || left[0].Destroyed || !left[1].Destroyed {
		t.Errorf("left: %+v", left)
	}
}

func TestShardsSendOnlyWhatIsWantedAndChanged(t *testing.T) {
	r := start(t, func(w *fake.World) { w.Place(1, 10, 10); w.Place(2, 40, 40) })
	selection := inBox(0, 0, 20, 20)
	selection.Fragments = []string{"position"}
	r.backend(selection)
	r.recordBytes = 0
	r.Place(2, 41, 41)
	r.Change(1, func(e *fake.Entity) { e.Purse = &fake.Purse{Gold: 1} })
	r.ticks(3)
	if r.recordBytes != 0 {
		t.Errorf("the shards sent %d bytes that nobody wants", r.recordBytes)
	}
}

func TestLostLastTickIsFetchedWhileThePauseLasts(t *testing.T) {
	r := start(t, nil)
	w := r.backend(nil)
	r.loss = 1
	r.Place(1, 10, 10)
	r.Emit(1, 1)
	r.tick()
	r.loss = 0
	r.pulse()
	r.pulse()
	w.wantView(1)
	if !w.last().GetEventsMissed() {
		t.Error("the frame does not say that events were missed")
	}
}

func TestFollowingOutrunsAnEntityThatLeapsEveryTick(t *testing.T) {
	r := start(t, func(w *fake.World) { w.Place(1, 10, 10) })
	w := r.backend(&throngv1.Selection{Area: &throngv1.Selection_Follow{Follow: &throngv1.Follow{Entity: 1, Radius: 1}}})
	for range 40 {
		r.Place(1, r.random.Float64()*100, r.random.Float64()*100)
		r.Commit()
		for node, n := range r.nodes {
			// An interest takes effect only with the next tick, as in a running world.
			for _, in := range n.interests {
				n.publisher.SetInterest(in)
			}
			r.publish(node)
			for _, batch := range n.batches {
				r.gateway.Receive(batch)
			}
			n.interests, n.batches = nil, nil
		}
		r.gateway.Advance()
		r.gateway.Flush()
		r.broadcast(r.gateway.Interest())
	}
	if len(w.frames) < 30 {
		t.Errorf("got %d frames of 40 ticks", len(w.frames))
	}
}

func TestReconnectionNeverGoesBack(t *testing.T) {
	r := start(t, nil)
	w := r.watch(nil, gateway.Options{SeenTick: 3})
	r.ticks(3)
	if len(w.frames) != 1 || w.last().GetTick() != 3 || !w.last().GetFull() {
		t.Errorf("frames: %v", w.frames)
	}
}

func crowd(w *fake.World) {
	for id := range uint64(40) {
		w.Place(id+1, 10+float64(id), 10)
	}
	w.Players["ann"] = contract.Player{Key: "ann", Entity: 1, Session: 1, Connection: 1, Policy: fake.Anywhere, Follow: 1}
}

// jostle moves the crowd unpredictably, and counts each entity's updates.
func (r *rig) jostle(w *watcher, ticks int) (updates map[uint64]int) {
	updates = map[uint64]int{}
	for range ticks {
		for id := range uint64(40) {
			r.Place(id+1, 10+float64(id), 9+r.random.Float64()/2)
		}
		r.tick()
		for _, e := range w.changes.Updated {
			updates[e.ID]++
		}
	}
	return updates
}

func following(radius float64) *throngv1.Selection {
	return &throngv1.Selection{Area: &throngv1.Selection_Follow{Follow: &throngv1.Follow{Radius: radius}}}
}

func TestBandsLowerTheRate(t *testing.T) {
	r := start(t, crowd)
	selection := following(50)
	selection.Bands = []*throngv1.Band{{Beyond: 10, Every: 3}, {Beyond: 30, Every: 10}}
	w := r.play("ann", selection)
	r.settle()
	updates := r.jostle(w, 60)
	if updates[5] < 55 || updates[20] < 18 || updates[20] > 20 || updates[40] < 5 || updates[40] > 6 {
		t.Errorf("in 60 ticks: %d updates near, %d halfway, %d far", updates[5], updates[20], updates[40])
	}
}

func TestBudgetFavoursTheNearAndStarvesNobody(t *testing.T) {
	const budget, ticks, ownBytes = 12, 300, 11
	r := start(t, crowd)
	selection := following(40)
	selection.Budget = budget
	w := r.play("ann", selection)
	r.settle()
	updates, size := r.jostle(w, ticks), 0
	for _, f := range w.frames[1:] {
		size += len(f.GetEntities())
	}
	if size > ticks*(budget+ownBytes) || size < ticks*budget {
		t.Errorf("%d bytes in %d ticks", size, ticks)
	}
	if updates[1] != ticks || updates[2] < 2*updates[40] || updates[40] < 10 {
		t.Errorf("updates: %d of its own entity, %d near, %d far", updates[1], updates[2], updates[40])
	}
}

func TestBudgetDoesNotStarveAValueThatCannotBeRounded(t *testing.T) {
	r := start(t, func(w *fake.World) { w.Place(1, 10, 10) })
	w := r.backend(&throngv1.Selection{Budget: 100})
	r.Change(1, func(e *fake.Entity) { e.Position = &fake.Position{X: 10, Y: 10, Z: 1e30} })
	r.tick()
	w.wantValue(1, "position", `{"x":10,"y":10,"z":1e+30}`)
}

func TestSlowSubscriberGetsMergedFramesThenAFullOne(t *testing.T) {
	r := start(t, crowd)
	w := r.backend(nil)
	w.stalled = true
	r.Emit(1, 1)
	r.jostle(w, 10)
	w.stalled = false
	r.tick()
	if f := w.last(); len(w.frames) != 2 || f.GetFull() || f.GetEventsMissed() || len(f.GetEvents()) != 1 {
		t.Fatalf("after a short stall: %d frames, the last {%v}", len(w.frames), f)
	}

	w.stalled = true
	for range gateway.StallPulses {
		r.pulse()
	}
	r.tick()
	r.recordBytes = 0
	r.jostle(w, 10)
	if r.recordBytes > 0 || r.gateway.Stats().Entities > 0 {
		t.Errorf("a stalled subscriber still costs %d bytes of feed and %d entities", r.recordBytes, r.gateway.Stats().Entities)
	}
	w.stalled = false
	r.tick()
	if f := w.last(); !f.GetFull() || !f.GetEventsMissed() || len(w.Entities()) != 40 {
		t.Errorf("after a long stall: full is %v, missed is %v, with %d entities", f.GetFull(), f.GetEventsMissed(), len(w.Entities()))
	}
}

func TestEventsOfAStalledSubscriberAreBounded(t *testing.T) {
	r := start(t, crowd)
	w := r.backend(nil)
	w.stalled = true
	for range 8 {
		for serial := range uint32(10_000) {
			r.Emit(0, serial)
		}
		r.tick()
	}
	w.stalled = false
	r.tick()
	if f := w.last(); !f.GetFull() || !f.GetEventsMissed() || len(f.GetEvents()) > gateway.MaxEventBytes/64 {
		t.Errorf("full is %v, missed is %v, with %d events", f.GetFull(), f.GetEventsMissed(), len(f.GetEvents()))
	}
}

func TestSubscriptionEndsWithItsSession(t *testing.T) {
	change := func(w *fake.World, session, connection uint64) {
		p := w.Players["ann"]
		p.Session, p.Connection = session, connection
		w.Players["ann"] = p
	}
	for want, end := range map[string]func(*fake.World){
		gateway.Reconnected: func(w *fake.World) { change(w, 1, 2) },
		"replaced":          func(w *fake.World) { change(w, 2, 1) },
		gateway.Over:        func(w *fake.World) { delete(w.Players, "ann") },
		gateway.NewHistory:  func(w *fake.World) { w.History++ },
		"kicked": func(w *fake.World) {
			delete(w.Players, "ann")
			w.Departures = []contract.Departure{{Key: "ann", Session: 1, Reason: "kicked"}}
		},
	} {
		r := start(t, crowd)
		w := r.play("ann", nil)
		r.settle()
		end(r.World)
		r.ticks(4)
		if w.ended != want || len(w.frames) != 1 {
			t.Errorf("it ended with %q after %d frames, want %q after 1", w.ended, len(w.frames), want)
		}
	}
}

func TestARefusalReachesOnlyItsSession(t *testing.T) {
	r := start(t, crowd)
	player, backend := r.play("ann", nil), r.watch(nil, gateway.Options{})
	r.settle()
	r.Refusals = []contract.Refusal{{Key: "ann", Session: 1, Sequence: 4}, {Key: "ann", Session: 2, Sequence: 5}, {Key: "bob", Session: 1, Sequence: 6}}
	r.ticks(2)
	if !slices.Equal(player.refused, []uint64{4}) || backend.refused != nil {
		t.Errorf("the player is told of %v, and the backend of %v", player.refused, backend.refused)
	}
}

func TestLargeUpdateComesInPartsAndSurvivesTheLossOfOne(t *testing.T) {
	const count = 25_000
	r := start(t, func(w *fake.World) {
		for id := range uint64(count) {
			w.Place(id+1, 10, 10)
		}
	})
	w := r.watch(&throngv1.Selection{Fragments: []string{"position"}}, gateway.Options{})
	r.exchange()
	batches := r.nodes[0].batches
	for _, batch := range batches {
		if size := proto.Size(batch); size > 1<<20+1<<10 || len(batches) < 3 {
			t.Fatalf("one of %d batches has %d bytes", len(batches), size)
		}
	}
	r.nodes[0].batches = slices.Delete(batches, 1, 2)
	r.settle()
	if len(w.frames) != 1 || len(w.Entities()) != count || r.gateway.Stats().Restarts != 1 {
		t.Errorf("got %d frames with %d entities, after %d restarts", len(w.frames), len(w.Entities()), r.gateway.Stats().Restarts)
	}
}

type discard struct{ gateway.Sink }

func (discard) Ready() bool                                        { return true }
func (discard) Frame(*throngv1.CompactFrame, *throngv1.FeedPlayer) {}

func TestSteadyTickAllocatesNothingForEachEntity(t *testing.T) {
	const count, ticks = 2000, 10
	r := start(t, nil)
	selection, err := gateway.NewSelection(r.Catalog, &throngv1.Selection{Fragments: []string{"position", "health"}}, false)
	if err != nil {
		t.Fatal(err)
	}
	r.gateway.Add(gateway.Options{Selection: selection, Sink: discard{}})
	r.settle()
	least := uint64(math.MaxUint64)
	for tick := range ticks {
		for id := range uint64(count) {
			r.Place(id+1, float64(id%40)+float64(tick)/7, float64(id/50))
			r.Change(id+1, func(e *fake.Entity) { e.Health = &fake.Health{Current: int16(tick)} })
		}
		r.Commit()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r.publish(0)
		r.publish(1)
		r.settle()
		runtime.ReadMemStats(&after)
		least = min(least, after.Mallocs-before.Mallocs)
	}
	if least > count/10 {
		t.Errorf("a tick of %d entities allocates %d times", count, least)
	}
}

// FuzzFeed gives a gateway any records, as a damaged or mismatched node might.
func FuzzFeed(f *testing.F) {
	seed := newRig(f, fake.NewWorld(true), 1)
	fake.NewChurn(seed.World, 1, 10)
	seed.tick()
	seed.watch(nil, gateway.Options{})
	seed.exchange()
	for _, u := range seed.nodes[0].batches[0].GetUpdates() {
		f.Add(u.GetRecords())
	}
	f.Fuzz(func(t *testing.T, records []byte) {
		r := start(t, nil)
		selection, _ := gateway.NewSelection(r.Catalog, inBox(0, 0, 50, 50), false)
		r.gateway.Add(gateway.Options{Selection: selection, Sink: discard{}})
		r.exchange()
		r.nodes[0].batches[0].GetUpdates()[0].Records = records
		r.settle()
		r.tick()
	})
}
