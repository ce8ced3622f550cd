package main

import (
	"fmt"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/throngtest"
)

func TestGoldIsMadeOnlyByThePlantedBug(t *testing.T) {
	for bug, minted := range map[bool]uint32{false: 0, true: 40} {
		w := throngtest.New(t, newArena(addGold), throngtest.Options{Set: []string{fmt.Sprint("gold.bug=", bug)}})
		ann, bob := enter(w, "ann", "red", 180), enter(w, "bob", "blue", 220)
		pay := func(to string, gold uint32) {
			w.Step(3)
			ann.Send("pay", Pay{ecs.NewText[[24]byte](to), gold})
		}
		pay("bob", 30)
		pay("bob", 71)
		pay("nobody", 10)
		pay("ann", 40)
		w.Step(3)
		if a, b := throngtest.Get[Purse](w, ann.Entity), throngtest.Get[Purse](w, bob.Entity); a.Gold != 70+minted || b.Gold != 130 {
			t.Errorf("with bug=%t, ann has %v and bob %v", bug, a, b)
		}

		ann.Leave()
		bob.Leave()
		w.Step(3)
		var purses []Purse
		for _, purse := range throngtest.All[Purse](w) {
			purses = append(purses, purse)
		}
		if len(purses) != 1 || purses[0].Gold != supply+minted {
			t.Errorf("with bug=%t, the purses that are left hold %v", bug, purses)
		}
		w.AssertDeterministic()
	}
}
