package main

import (
	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
)

// game is what all shards share. It does not change once the world runs.
type game struct {
	params struct {
		Speed float64 // of a player, in units a second
		Loot  int     // items on the field at the start
		Bots  int     // foes that the simulation plays
	}
	world    space.World
	tickRate float64
	avatar   *ecs.Bundle // what a new player is made of
	shown    []string    // the fragments that players may see
}

// newArena returns a game in which players walk. Each part adds a feature.
func newArena(parts ...func(*game, *throng.Config)) *throng.Simulation {
	sim := throng.NewSimulation("arena")
	sim.Defaults(`{world: {size: [400, 400], shards: [2, 2], rooms: true}, params: {speed: 30, loot: 40, bots: 16}}`)
	sim.Configure(func(c *throng.Config) error {
		g := &game{world: c.World, tickRate: c.TickRate}
		if err := c.Section("params").Decode(&g.params); err != nil {
			return err
		}
		addPlayers(g, c)
		for _, add := range parts {
			add(g, c)
		}
		g.avatar = c.Template("avatar", g.avatar)
		c.Policy("player", throng.Policy{Radius: 80, Fragments: g.shown})
		return nil
	})
	return sim
}

// anywhere picks a place on the field.
func (g *game) anywhere(r ecs.Rand) space.Position {
	return space.Position{X: r.Range(0, g.world.Width), Y: r.Range(0, g.world.Height)}
}
