package gateway_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

var seeds = flag.Uint64("seeds", 28, "how many worlds the mirror test tries")

// TestMirrorEqualsTheStateCutToItsView compares every frame of every subscriber with the model.
// Worlds with an odd seed also lose and delay messages, skip ticks, move shards, crash and start new histories.
// Those of 7 and 20 nodes have collectors. All get more shards as they run, and some are keyed or have rooms beside the open world.
func TestMirrorEqualsTheStateCutToItsView(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			newTrial(t, seed).run()
		})
	}
}

type moment struct{ history, tick uint64 }

type trial struct {
	*rig
	churn    *fake.Churn
	faulty   bool
	states   map[moment]*fake.State
	watchers []*audited
	// settled is set once the world has stood still for long enough that no band or budget is an excuse.
	settled bool
}

type audited struct {
	*watcher
	previous *throngv1.CompactFrame
	history  uint64
	heard    map[uint32]bool
	score    uint32
	// changedAt is the last tick at which the selection was changed.
	changedAt uint64
}

func newTrial(t *testing.T, seed uint64) *trial {
	w := fake.NewWorld(seed%4 < 2)
	if seed%7 >= 5 {
		w.UseRooms()
	} else if seed%7 >= 2 {
		w.UseOpenWorld()
	}
	tr := &trial{rig: newRig(t, w, []int{1, 2, 3, 7, 20}[seed%5]), churn: fake.NewChurn(w, seed, 50), faulty: seed%2 == 1, states: map[moment]*fake.State{}}
	tr.random = rand.New(rand.NewPCG(seed, 2))
	return tr
}

func (tr *trial) chance(p float64) bool { return tr.random.Float64() < p }

func (tr *trial) step() {
	tr.states[moment{tr.History, tr.Tick}] = tr.Clone()
	tr.tick()
}

func (tr *trial) run() {
	tr.step()
	for range 1 + tr.random.IntN(8) {
		tr.subscribe()
	}
	for range 150 {
		if tr.chance(0.02) {
			tr.grow(1+tr.random.IntN(3), tr.chance(0.8))
		}
		tr.churn.Step()
		if tr.faulty {
			tr.fault()
		}
		tr.step()
		tr.fidget()
	}

	tr.loss, tr.lag = 0, 0
	for _, n := range tr.nodes {
		n.cost = 0
	}
	tr.watchers = slices.DeleteFunc(tr.watchers, func(w *audited) bool { return w.ended != "" })
	for _, w := range tr.watchers {
		w.stalled = false
	}
	for i := range 100 {
		tr.settled = i >= 90
		tr.pulse()
		tr.pulse()
		tr.step()
	}
	for _, w := range tr.watchers {
		if w.ended == gateway.NewHistory {
			continue // The gateway heard of the last crash only once the messages flowed again.
		}
		if w.previous == nil || w.history != tr.History || w.previous.GetTick()+5 < tr.Now.Tick {
			tr.t.Errorf("a subscriber is stuck at tick %d of %d: %v", w.previous.GetTick(), tr.Now.Tick, w.selections[len(w.selections)-1])
		}
	}
}

func (tr *trial) fault() {
	if tr.chance(0.1) {
		tr.loss, tr.lag = []float64{0, 0, 0.1}[tr.random.IntN(3)], []float64{0, 0.3, 0.7}[tr.random.IntN(3)]
	}
	if tr.chance(0.05) {
		tr.nodes[tr.random.IntN(len(tr.nodes))].cost = []time.Duration{0, 10 * time.Millisecond, 50 * time.Millisecond}[tr.random.IntN(3)]
	}
	if tr.chance(0.05) {
		tr.move(tr.random.IntN(len(tr.owners)), tr.random.IntN(len(tr.nodes)))
	}
	if tr.chance(0.02) {
		tr.crash(tr.random.IntN(len(tr.nodes)))
		if tr.chance(0.3) {
			tr.History, tr.Tick = tr.History+1, tr.Tick/2
		} else if tr.chance(0.5) {
			// The nodes replay a tick in silence.
			tr.states[moment{tr.History, tr.Tick}] = tr.Clone()
			tr.Commit()
			tr.churn.Step()
		}
	}
	if tr.chance(0.3) {
		tr.pulse()
	}
}

// fidget has subscribers come, go, stall and change their minds.
func (tr *trial) fidget() {
	if tr.chance(0.03) {
		tr.subscribe()
	}
	for _, w := range tr.watchers {
		switch {
		case tr.chance(0.03):
			w.reselect(tr.randomSelection(w.options.Player != nil))
			w.changedAt = tr.Tick
		case tr.chance(0.005):
			tr.gateway.Remove(w.subscriber)
			w.ended = "removed"
		default:
			w.stalled = tr.chance(0.02) || w.stalled && tr.chance(0.9)
		}
	}
}

func (tr *trial) subscribe() {
	o := gateway.Options{Exact: tr.chance(0.2)}
	if tr.chance(0.5) {
		o.Player = &throngv1.PlayerConnection{Key: fake.PlayerKeys[tr.random.IntN(len(fake.PlayerKeys))], Session: 7, Connection: 9}
	}
	w := &audited{watcher: tr.watch(tr.randomSelection(o.Player != nil), o), heard: map[uint32]bool{}}
	w.onFrame = func(f *throngv1.CompactFrame) { tr.audit(w, f) }
	tr.watchers = append(tr.watchers, w)
}

func (tr *trial) randomSelection(player bool) *throngv1.Selection {
	r, s := tr.random, new(throngv1.Selection)
	x, y, radius := r.Float64()*100, r.Float64()*100, 5+r.Float64()*55
	switch r.IntN(6) {
	case 0:
		s = inBox(x-radius, y-radius, x+radius/2, y+radius)
	case 1:
		s.Area = &throngv1.Selection_Circle{Circle: &throngv1.Circle{X: x, Y: y, Radius: radius}}
	case 2, 3:
		follows := []*throngv1.Follow{{Entity: tr.churn.Any()}, {Key: "boss"}, {Key: "ann"}}
		if player {
			follows = append(follows, &throngv1.Follow{}, &throngv1.Follow{})
		}
		s.Area = &throngv1.Selection_Follow{Follow: follows[r.IntN(len(follows))]}
		s.GetFollow().Radius = radius
	}
	if tr.chance(0.4) {
		for _, f := range tr.Catalog.Client.Fragments {
			if tr.chance(0.5) {
				s.Fragments = append(s.Fragments, f.Name)
			}
		}
	}
	if tr.chance(0.2) {
		s.Templates = []string{fake.Schema.Templates[r.IntN(2)].Name}
	}
	if tr.chance(0.2) {
		s.Entities, s.Keys = []uint64{tr.churn.Any(), tr.churn.Any()}, []string{"boss", "nobody"}
	}
	if tr.chance(0.2) {
		s.Every = uint32(2 + r.IntN(4))
	}
	if tr.chance(0.2) && (s.Area != nil || player) {
		s.Bands = []*throngv1.Band{{Beyond: 5, Every: 2}, {Beyond: 12, Every: 7}}
	}
	if tr.chance(0.2) {
		s.Budget = uint32(60 + r.IntN(100))
	}
	if tr.chance(0.1) {
		s.MaxEntities = uint32(1 + r.IntN(10))
	}
	if (tr.Keyed || tr.OpenWorld) && tr.chance(0.4) {
		s.Room = fmt.Sprint(1 + r.IntN(2))
	}
	return s
}

func (tr *trial) model(w *audited, selection *throngv1.Selection, tick uint64) *model {
	m := &model{state: tr.states[moment{w.history, tick}], wrap: tr.Wrap, keyed: tr.Keyed, openWorld: tr.OpenWorld, selection: selection}
	if w.options.Player != nil {
		p := m.state.Players[w.options.Player.GetKey()]
		m.player = &p
	}
	return m
}

func (tr *trial) audit(w *audited, f *throngv1.CompactFrame) {
	fail := func(format string, args ...any) {
		tr.t.Fatalf("tick %d, player %q, selection {%v}: %s", f.GetTick(), w.options.Player.GetKey(), w.selections[f.GetRevision()], fmt.Sprintf(format, args...))
	}
	if f.GetFull() && f.GetHistory() != w.history {
		if f.GetHistory() < w.history {
			fail("the history went back")
		}
		w.history, w.previous = f.GetHistory(), nil
	}
	if p := w.previous; p != nil && f.GetTick() <= p.GetTick() && f.GetRevision() == p.GetRevision() {
		fail("it comes after tick %d", p.GetTick())
	}
	m := tr.model(w, w.selections[f.GetRevision()], f.GetTick())
	if m.player != nil && f.GetApplied() != m.player.Applied {
		fail("applied is %d, want %d", f.GetApplied(), m.player.Applied)
	}
	for _, g := range f.GetGlobals() {
		w.score = serialOf(g.GetPayload())
	}
	if m.blind() && len(f.GetGlobals()) > 0 || !m.blind() && w.score != m.state.Score {
		fail("the score is %d, want %d", w.score, m.state.Score)
	}
	tr.auditMembers(w, f, m, fail)
	tr.auditValues(w, f, m, fail)
	tr.auditEvents(w, f, m, fail)
	w.previous = f
}

func (tr *trial) auditMembers(w *audited, f *throngv1.CompactFrame, m *model, fail func(string, ...any)) {
	want := slices.DeleteFunc(slices.Sorted(maps.Keys(m.state.Entities)), func(id uint64) bool { return !m.sees(id) })
	got := ids(w.Entities())
	for _, id := range got {
		if !m.sees(id) {
			fail("entity %d is in view: %+v", id, m.state.Entities[id])
		}
	}
	count, limit := len(want), int(m.selection.GetMaxEntities())
	if limit > 0 && count > limit {
		count = limit
	}
	if f.GetTruncated() != (count < len(want)) {
		fail("truncated is %v with %d entities selected", f.GetTruncated(), len(want))
	}
	if waiting := m.selection.GetBudget() > 0 && !f.GetFull() && !tr.settled; len(got) > count || len(got) < count && !waiting {
		fail("the view holds %v, want %v", got, want)
	}
	for _, e := range w.changes.Left {
		if _, alive := m.state.Entities[e.ID]; alive && e.Destroyed {
			fail("entity %d is said to be destroyed", e.ID)
		}
	}
}

func (tr *trial) auditValues(w *audited, f *throngv1.CompactFrame, m *model, fail func(string, ...any)) {
	delayed := (m.selection.GetBudget() > 0 || len(m.selection.GetBands()) > 0) && !f.GetFull() && !tr.settled
	for _, e := range w.Entities() {
		truth, own := m.state.Entities[e.ID], m.player != nil && e.ID == m.player.Entity
		if e.Template != int(truth.Template) {
			fail("entity %d has template %d, want %d", e.ID, e.Template, truth.Template)
		}
		for fragment, element := range tr.Catalog.Elements {
			described := &tr.Catalog.Client.Fragments[fragment]
			got, has := e.Value(fragment)
			if has != m.shows(e.ID, element) {
				fail("entity %d has %s: %v", e.ID, described.Name, has)
			}
			matches := func(tick uint64) bool {
				then := tr.states[moment{w.history, tick}].Entities[e.ID]
				want, had := then.Packed(element)
				return had && alike(described, got, want, own || w.options.Exact)
			}
			ok := !has || matches(f.GetTick())
			for tick := f.GetTick() - 1; !ok && delayed && !own && tr.states[moment{w.history, tick}] != nil; tick-- {
				ok = matches(tick)
			}
			if !ok {
				want, _ := truth.Packed(element)
				fail("%s of entity %d is %s, want %s", described.Name, e.ID, described.Type.AppendJSON(nil, got), described.Type.AppendJSON(nil, want))
			}
		}
	}
}

// auditEvents checks that events never come twice, out of order, or to the wrong player. Where
// frames follow each other with nothing in between, they must be just those of the model.
func (tr *trial) auditEvents(w *audited, f *throngv1.CompactFrame, m *model, fail func(string, ...any)) {
	var got []uint32
	var tick uint64
	for _, e := range f.GetEvents() {
		serial := serialOf(e.GetPayload())
		if w.heard[serial] || e.GetTick() > f.GetTick() || e.GetTick() < tick && !tr.faulty {
			fail("event %d of tick %d is out of place", serial, e.GetTick())
		}
		w.heard[serial], tick, got = true, e.GetTick(), append(got, serial)
		then := tr.model(w, m.selection, tick)
		i := slices.IndexFunc(then.state.Events, func(e fake.Event) bool { return serialOf(e.Payload) == serial })
		// After a gap in the feeds, the audience is that on both sides of the gap.
		judgedLate := tr.faulty && tick < f.GetTick()
		// A backend's room goes by its selection, which may have changed since.
		judgedLate = judgedLate || m.player == nil && w.changedAt > 0
		if i < 0 || !then.addressed(then.state.Events[i]) && !judgedLate {
			fail("event %d of tick %d is not for this subscriber", serial, tick)
		}
	}
	if f.GetEventsMissed() && !tr.faulty && !f.GetFull() {
		fail("events were missed without a fault")
	}
	p := w.previous
	if p == nil || f.GetEventsMissed() || f.GetTick() != p.GetTick()+1 || p.GetRevision() != f.GetRevision() || w.changedAt >= p.GetTick() {
		return
	}
	if tr.repeated[f.GetTick()] {
		return // the view may have leapt, and its events start with the frame that shows it
	}
	before := tr.model(w, m.selection, p.GetTick())
	for _, e := range m.state.Events {
		_, alive := m.state.Entities[e.Entity]
		_, was := before.state.Entities[e.Entity]
		if serial := serialOf(e.Payload); m.hears(e, before) != slices.Contains(got, serial) && (e.Entity == 0 || alive || was) {
			fail("event %d: heard is %v: %+v", serial, w.heard[serial], e)
		}
	}
}
