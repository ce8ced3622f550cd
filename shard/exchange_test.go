package shard_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
)

func at(x, y float64) *space.Position { return &space.Position{X: x, Y: y} }

func TestExchangeAgreesWithOneWorld(t *testing.T) {
	total := map[string]int{}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			m := newModel(t, 1+r.IntN(4), 1+r.IntN(14), r.IntN(2) == 0)
			for range 12 {
				m.place(float64(r.IntN(side)), float64(r.IntN(side)))
			}
			for range 30 {
				m.tick(randomActions(r, m)...)
				if r.IntN(40) == 0 {
					if err := m.world.Restart(m.sim); err != nil {
						t.Fatal(err)
					}
				}
			}
			m.finish()
			for name, n := range m.delivered {
				total[name] += n
			}
		})
	}
	for _, name := range []string{"note", "returned", "taken", "dead"} {
		if total[name] < 100 {
			t.Errorf("the scripts are too tame: %v", total)
		}
	}
}

func randomActions(r *rand.Rand, m *model) (actions []action) {
	anywhere := func() *space.Position { return at(float64(r.IntN(6*side)-side)/4, float64(r.IntN(6*side)-side)/4) }
	alive := m.alive()
	for _, e := range alive {
		for range r.IntN(5) {
			a := action{actor: e}
			switch n := r.IntN(20); {
			case n < 3:
				a.jump = anywhere()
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
