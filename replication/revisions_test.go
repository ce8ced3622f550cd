package replication_test

import (
	"testing"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/replication/client"
)

func TestAPlayerWalksOnThroughRevisions(t *testing.T) {
	for set, connections := range map[string]int{"params.entities=7": 0, "params.radius=300": 1} {
		t.Run(set, func(t *testing.T) {
			g := startGame(t)
			ann := g.join("ann", testgame.JoinData{X: 10, Y: 10})
			ann.next()
			entity, seen, fullFrames := ann.Entity(), ann.Mirror().Len(), 0
			ann.walk(120, testgame.Move{DX: 1}, func(f *client.Frame) {
				if f.Full {
					fullFrames++
				}
				if revision, _ := g.node.Revision(); revision == 1 && f.Applied > 0 {
					if _, stderr, code := g.coordinator("--token", g.token(auth.Operator), "scenario", "apply", "--set", set); code != 0 {
						t.Fatal(stderr)
					}
				}
			})
			if fullFrames != connections || ann.Entity() != entity {
				t.Errorf("she has connected %d more times, and her entity %d is %d", fullFrames, entity, ann.Entity())
			}
			if now := ann.Mirror().Len(); (now == 201) != (connections > 0) {
				t.Errorf("she saw %d entities, and sees %d", seen, now)
			}
		})
	}
}
