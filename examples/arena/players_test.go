package main

import (
	"testing"

	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

func TestAPlayerWalksAcrossABorder(t *testing.T) {
	w := throngtest.New(t, newArena(), throngtest.Options{})
	ann, bob := w.Join("ann", []byte("red")), w.Join("bob", []byte("blue"))
	w.Set(ann.Entity, space.Position{X: 190, Y: 50})
	w.Set(bob.Entity, space.Position{X: 290, Y: 50})
	if bob.Sees().Entity(uint64(ann.Entity)) != nil {
		t.Error("bob sees further than the policy allows")
	}

	for range 30 {
		ann.Send("walk", Walk{X: 1000})
		w.Step(1)
	}

	at := throngtest.Get[space.Position](w, ann.Entity)
	if at.X != 220 || w.ShardOf(ann.Entity) != w.ShardOf(bob.Entity) {
		t.Errorf("after a second ann is at %v, on shard %d", at, w.ShardOf(ann.Entity))
	}
	if bob.Sees().Entity(uint64(ann.Entity)) == nil {
		t.Error("bob does not see ann")
	}
	w.AssertDeterministic()
}
