package main

import (
	"maps"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

var portal = space.Position{X: 200, Y: 200}

func fieldWithPortal(t *testing.T) *throngtest.World {
	return throngtest.New(t, newArena(addCombat, addLoot, addDungeon), throngtest.Options{Set: []string{"params.loot=0", "tick_rate=10"}})
}

func roomOfEntity(w *throngtest.World, e ecs.Entity) space.Room {
	room, _ := throngtest.TryGet[space.Room](w, e)
	return room
}

// descend takes new players of one team through the portal, from both sides of a border.
func descend(t *testing.T, w *throngtest.World, team string, names ...string) (party []*throngtest.Player) {
	for i, name := range names {
		party = append(party, w.Join(name, []byte(team)))
		w.Set(party[i].Entity, space.Position{X: 198 + 4*float64(i), Y: 200})
	}
	w.StepUntil(30, func() bool { return !roomOfEntity(w, party[0].Entity).Key.IsZero() })
	for _, p := range party {
		if roomOfEntity(w, p.Entity) != roomOfEntity(w, party[0].Entity) {
			t.Fatal("the party was parted")
		}
	}
	return party
}

func dungeonsByRoom(w *throngtest.World) map[space.Room]Dungeon {
	all := map[space.Room]Dungeon{}
	for e, dungeon := range throngtest.All[Dungeon](w) {
		all[roomOfEntity(w, e)] = dungeon
	}
	return all
}

func TestTwoPartiesSeeAndFeelOnlyTheirOwnDungeons(t *testing.T) {
	w := fieldWithPortal(t)
	reds, bob := descend(t, w, "red", "ann", "amy"), descend(t, w, "blue", "bob")[0]
	ann, eve := reds[0], w.Join("eve", []byte("blue"))
	red, blue := roomOfEntity(w, ann.Entity), roomOfEntity(w, bob.Entity)

	// Bob and eve stand in ann's line of fire, and loot lies at her feet, but each on another plane.
	w.Set(bob.Entity, space.Position{X: 200, Y: 215})
	w.Set(eve.Entity, space.Position{X: 200, Y: 215})
	loot := w.Spawn("loot", portal, Loot{Item{7}})
	ann.Send("shoot", Shoot{X: 200, Y: 230})
	ann.Send("grab", Grab{})
	eve.Send("shoot", Shoot{X: 200, Y: 200})
	w.Step(10)

	for _, p := range []*throngtest.Player{ann, reds[1], bob, eve} {
		if health := throngtest.Get[Health](w, p.Entity); health.Points != fullHealth {
			t.Errorf("%s has %v", p.Entity, health)
		}
		for e := range throngtest.All[space.Position](w) {
			if seen, together := p.Sees().Entity(uint64(e)) != nil, roomOfEntity(w, e) == roomOfEntity(w, p.Entity); seen != together {
				t.Errorf("%s sees %s: %t; they are in one room: %t", p.Entity, e, seen, together)
			}
		}
	}
	left := map[space.Room]int32{}
	for room, dungeon := range dungeonsByRoom(w) {
		left[room] = dungeon.Monsters
	}
	if want := map[space.Room]int32{red: monsterCount - 1, blue: monsterCount}; len(want) != 2 || !maps.Equal(left, want) {
		t.Errorf("the monsters left are %v, want %v", left, want)
	}
	if !w.Alive(loot) {
		t.Error("ann has grabbed loot on the field")
	}
	w.AssertDeterministic()
}

func TestADungeonEndsWithAllThatIsInIt(t *testing.T) {
	for name, end := range map[string]func(w *throngtest.World, party []*throngtest.Player) (stay int){
		"cleared": func(w *throngtest.World, party []*throngtest.Player) int {
			for x := -20.0; x <= 20; x += 10 {
				for _, p := range party { // Both hit the same monster at once.
					p.Send("shoot", Shoot{X: 200 + x, Y: 230})
				}
				w.Step(5)
			}
			return 2
		},
		"timed out": func(w *throngtest.World, _ []*throngtest.Player) int {
			w.Step(10*dungeonTime - 5)
			if len(dungeonsByRoom(w)) != 1 {
				t.Error("the dungeon has closed early")
			}
			return 2
		},
		"empty": func(_ *throngtest.World, party []*throngtest.Player) int {
			party[0].Leave()
			party[1].Leave()
			return 0
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := fieldWithPortal(t)
			party := descend(t, w, "red", "ann", "amy")
			stay := end(w, party)
			w.StepUntil(8, func() bool { return len(dungeonsByRoom(w)) == 0 })
			w.Step(30) // Nobody has come out into the portal.
			if w.Len() != 1+stay {
				t.Errorf("%d entities are left, want the portal and %d players", w.Len(), stay)
			}
			for _, p := range party[:stay] {
				if at := throngtest.Get[space.Position](w, p.Entity); !roomOfEntity(w, p.Entity).Key.IsZero() || at != (space.Position{X: 200, Y: 188}) {
					t.Errorf("%s is at %v in %v", p.Entity, at, roomOfEntity(w, p.Entity))
				}
			}
			w.AssertDeterministic()
		})
	}
}
