package shard_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

func at(x, y float64) *space.Position { return &space.Position{X: x, Y: y} }

// randomShape returns settings that are likely to have shards split and merge all the time.
func randomShape(r *rand.Rand) (set []string) {
	if r.IntN(4) > 0 {
		set = append(set, fmt.Sprintf("world.split={above: %d, every: 2, max_shards: %d}", 2+r.IntN(4), 28+r.IntN(12)))
	}
	if r.IntN(2) == 0 {
		set = append(set, "world.rooms=true")
	}
	return set
}

func TestExchangeAgreesWithOneWorld(t *testing.T) {
	total := map[string]int{}
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			m := newModel(t, 1+r.IntN(2), 1+r.IntN(1+13*r.IntN(2)), r.IntN(2) == 0, randomShape(r)...)
			for range 12 {
				m.place(float64(r.IntN(firstSide)), float64(r.IntN(firstSide)))
			}
			for range 36 {
				before := territories(m.world)
				m.tick(randomActions(r, m)...)
				total["splits"] += max(0, territories(m.world)-before)
				total["merges"] += max(0, before-territories(m.world))
				disturb(t, r, m)
			}
			m.finish()
			for name, n := range m.delivered {
				total[name] += n
			}
		})
	}
	for _, name := range []string{"note", "returned", "taken", "dead", "sent", "destroyed", "splits", "merges"} {
		if total[name] < 60 {
			t.Errorf("the scripts are too tame: %v", total)
		}
	}
}

var seeds = flag.Uint64("seeds", 40, "how many worlds to compare with the model")

func territories(w *throngtest.World) (n int) {
	for _, box := range w.Territories() {
		if box != (space.Box{}) {
			n++
		}
	}
	return n
}

// disturb now and then restarts the world, or gives it another shape, also twice at one boundary.
func disturb(t *testing.T, r *rand.Rand, m *model) {
	for again := true; again; again = r.IntN(3) == 0 {
		switch r.IntN(30) {
		case 0:
			if err := m.world.Restart(m.sim); err != nil {
				t.Fatal(err)
			}
		case 1:
			m.reshape(m.side, randomShape(r)...)
		case 2:
			m.reshape(float64(40+8*r.IntN(6)), append(randomShape(r), fmt.Sprintf("world.shards=[%d, %d]", 1+r.IntN(5), 1+r.IntN(5)))...)
		default:
			return
		}
	}
}

func randomActions(r *rand.Rand, m *model) (actions []action) {
	anywhere := func() *space.Position {
		return at(float64(r.IntN(6*firstSide)-firstSide)/4, float64(r.IntN(6*firstSide)-firstSide)/4)
	}
	alive := m.alive()
	for i, e := range alive {
		if m.hasRooms {
			// Each has one target, since the order of two orders depends on the grid.
			switch target := alive[(i+1)%len(alive)]; r.IntN(30) {
			case 0, 1:
				actions = append(actions, action{actor: e, enter: 1 + r.Uint64N(3)})
			case 2, 3:
				actions = append(actions, action{actor: e, sendTo: 1 + r.Uint64N(3), target: target})
			case 4:
				actions = append(actions, action{actor: e, destroy: 2 + r.Uint64N(8)})
			}
		}
		for range r.IntN(5) {
			a := action{actor: e}
			switch n := r.IntN(20); {
			case n < 3:
				a.jump = anywhere()
			case n < 4: // Crowds gather and part.
				other := m.at[alive[0]]
				a.jump = at(other.X+float64(r.IntN(5)), other.Y+float64(r.IntN(5)))
			case n < 6:
				a.jump = at(m.at[e].X+float64(r.IntN(9)-4), m.at[e].Y+float64(r.IntN(9)-4))
			case n < 7:
				a.die = true
			case n < 9 && len(alive) < 30:
				a.spawn, a.key = anywhere(), r.Uint64N(6)*r.Uint64N(2)
			case n < 12 && len(m.pending) > 0:
				a.cancel = m.pending[max(0, len(m.pending)-1-r.IntN(30))]
				if a.cancel.name != "note" {
					continue
				}
			case n < 15:
				a.send = &letter{key: 1 + r.Uint64N(6), delay: r.IntN(5), back: r.IntN(2) == 0}
			case n < 16:
				a.send = &letter{to: m.ever[r.IntN(len(m.ever))], delay: r.IntN(5), back: true}
			default:
				a.send = &letter{to: alive[r.IntN(len(alive))], delay: r.IntN(5), back: r.IntN(2) == 0}
			}
			actions = append(actions, a)
		}
	}
	return actions
}

// TestExchangeRules has a script for each rule without which the exchange goes wrong. The world
// is four columns, 16 wide. Entities a and b are born on shard 0, and start across the border at 32.
func TestExchangeRules(t *testing.T) {
	for name, c := range map[string]struct {
		script func(m *model, a, b ecs.Entity)
		want   map[string]int
	}{
		"a hint's shard forwards to where it has just handed the target": {func(m *model, a, b ecs.Entity) {
			m.tick(action{actor: a, send: &letter{to: b}}, action{actor: b, jump: at(60, 5)})
		}, map[string]int{"note": 1}},
		"an old ghost is no hint": {func(m *model, a, b ecs.Entity) {
			m.tick(action{actor: a, send: &letter{to: b, delay: 3}}, action{actor: b, jump: at(60, 5)})
			m.tick(action{actor: b, jump: at(40, 40)})
			m.tick(action{actor: b, jump: at(60, 5)})
		}, map[string]int{"note": 1}},
		"an old handoff is no hint": {func(m *model, a, b ecs.Entity) {
			m.tick(action{actor: b, jump: at(20, 5)})
			m.tick(action{actor: b, jump: at(40, 40)}, action{actor: a, send: &letter{to: b}})
			m.tick(action{actor: b, jump: at(60, 40)})
			m.tick(action{actor: b, jump: at(5, 40)}, action{actor: a, send: &letter{to: b}})
		}, map[string]int{"note": 2}},
		"a migrant's ghosts name its new owner": {func(m *model, a, b ecs.Entity) {
			m.tick(action{actor: b, jump: at(60, 5)})
			m.tick(action{actor: b, jump: at(33, 5)})
			m.tick(action{actor: a, send: &letter{to: b}}, action{actor: b, jump: at(5, 50)})
		}, map[string]int{"note": 1}},
		"a due timer alone needs round two": {func(m *model, a, b ecs.Entity) {
			m.tick(action{actor: b, jump: at(60, 5)}, action{actor: a, send: &letter{to: b, delay: 5}})
		}, map[string]int{"note": 1}},
		"forwarding keeps the order": {func(m *model, a, b ecs.Entity) {
			m.tick(action{actor: a, spawn: at(60, 5), key: 7})
			to := m.keys[7]
			m.tick(action{actor: a, send: &letter{key: 7, delay: 2}}, action{actor: a, send: &letter{to: to, delay: 2}}, action{actor: a, jump: at(60, 6)})
			m.tick(action{actor: a, send: &letter{key: 7}}, action{actor: a, send: &letter{to: to}}, action{actor: b, send: &letter{to: to}})
		}, map[string]int{"note": 5}},
		"a cancel counts until two ticks before, from any shard": {func(m *model, a, b ecs.Entity) {
			letters := [4]letter{{to: b, delay: 3}, {to: b, delay: 3}, {to: b, delay: 3}, {to: b, delay: 3}}
			m.tick(action{actor: a, send: &letters[0]}, action{actor: a, send: &letters[1]}, action{actor: a, send: &letters[2]}, action{actor: a, send: &letters[3]})
			m.tick(action{actor: a, cancel: &letters[0]}, action{actor: b, cancel: &letters[1]})
			m.tick(action{actor: a, cancel: &letters[2]}, action{actor: b, cancel: &letters[3]})
		}, map[string]int{"note": 2}},
		"a timer outlives its sender": {func(m *model, a, b ecs.Entity) {
			m.tick(action{actor: a, send: &letter{to: b, delay: 4}}, action{actor: a, jump: at(60, 60)})
			m.tick(action{actor: a, die: true})
		}, map[string]int{"note": 1}},
		"a home applies deaths, then spawns, then resolves keys": {func(m *model, a, b ecs.Entity) {
			m.tick(action{actor: a, spawn: at(60, 5), key: 7}, action{actor: b, send: &letter{key: 7}})
			m.tick(action{actor: a, send: &letter{key: 7}}, action{actor: b, spawn: at(32, 5), key: 7}, action{actor: b, spawn: at(1, 1), key: 7},
				action{actor: m.keys[7], die: true})
		}, map[string]int{"note": 2, "taken": 1}},
		"a signal for the dead comes back": {func(m *model, a, b ecs.Entity) {
			m.tick(action{actor: a, send: &letter{to: b, back: true}}, action{actor: a, send: &letter{key: 9, back: true}}, action{actor: b, die: true})
			m.tick(action{actor: a, jump: at(60, 60)})
		}, map[string]int{"dead": 2, "returned": 2}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 4, 1, false)
			c.script(m, m.place(31, 5), m.place(33, 5))
			m.finish()
			if !maps.Equal(m.delivered, c.want) {
				t.Errorf("got %v, want %v", m.delivered, c.want)
			}
		})
	}
}
