package gateway_test

import (
	"slices"
	"testing"

	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

// startGroup has 7 nodes, of which node 0 collects. Entity 1 is on shard 1, which node 2 holds.
func startGroup(t *testing.T) (*rig, *watcher) {
	w := fake.NewWorld(false)
	w.Entities[1] = fake.Entity{Position: &fake.Position{X: 70, Y: 10}, Purse: &fake.Purse{}}
	r := newRig(t, w, 7)
	r.tick()
	watcher := r.watch(nil, gateway.Options{})
	r.settle()
	r.tick()
	watcher.frames = nil
	return r, watcher
}

// publishAll commits a tick, and delivers nothing.
func (r *rig) publishAll() {
	r.Commit()
	for node := range r.nodes {
		r.publish(node)
	}
}

func (r *rig) pay(gold uint32) {
	r.Change(1, func(e *fake.Entity) { e.Purse = &fake.Purse{Gold: gold} })
}

func (w *watcher) wantSmooth(frames int) {
	w.rig.t.Helper()
	if restarts := w.rig.gateway.Stats().Restarts; len(w.frames) != frames || restarts > 0 {
		w.rig.t.Fatalf("%d frames and %d restarts, want %d and none", len(w.frames), restarts, frames)
	}
	for _, f := range w.frames {
		if f.GetEventsMissed() {
			w.rig.t.Errorf("tick %d has missed events", f.GetTick())
		}
	}
}

func TestAnUpdateOvertakesNotices(t *testing.T) {
	r, w := startGroup(t)
	r.publishAll()
	r.publishAll()
	r.pay(5)
	r.publishAll()
	r.settle()
	w.wantSmooth(3)
	w.wantValue(1, "purse", `{"gold":5}`)
}

func TestNoticesOvertakeAnUpdate(t *testing.T) {
	r, w := startGroup(t)
	r.pay(5)
	r.publishAll()
	slow := r.nodes[2].batches
	r.nodes[2].batches = nil
	r.tick()
	r.tick()
	w.wantSmooth(0)
	r.nodes[2].batches = slow
	r.settle()
	w.wantSmooth(3)
}

func TestALostReportCostsNoFrame(t *testing.T) {
	r, w := startGroup(t)
	r.publishAll()
	r.nodes[0].mail = slices.Delete(r.nodes[0].mail, 2, 3)
	r.tick()
	w.wantSmooth(2)
}

func TestAMoveOvertakesANotice(t *testing.T) {
	r, w := startGroup(t)
	r.publishAll()
	r.move(1, 3)
	r.settle()
	r.tick()
	w.wantSmooth(2)
}

func TestALostUpdateIsFoundThoughOnlyNoticesFollow(t *testing.T) {
	r, w := startGroup(t)
	r.pay(5)
	r.publishAll()
	r.nodes[2].batches = nil
	for range 5 {
		r.tick()
	}
	w.wantValue(1, "purse", `{"gold":5}`)
}

func TestARecoveryNeedsNoRestartThoughTheLostNodeWasAhead(t *testing.T) {
	r, w := startGroup(t)
	ahead := r.Boundary(1)
	ahead.Tick++
	r.nodes[2].relay.Publish(r.nodes[2].publisher, ahead)
	r.nodes[0].relay.SetNodes(nil) // It lets go of the notice.
	r.settle()

	r.epoch, r.owners[1] = 1, 3
	for node, n := range r.nodes {
		n.reloaded = true
		r.publish(node)
	}
	r.tick()
	w.wantSmooth(1)
}
