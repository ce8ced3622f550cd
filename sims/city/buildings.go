package city

import (
	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/ground"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
)

// Each block has two buildings with an alley between them, and benches before them. Lengths are in metres.
const (
	facade    = 11 // from the middle of a road to a building
	alley     = 3
	benchLine = 9 // from the middle of a road to a bench
)

// build fills the blocks between the junctions.
func build(c *throng.Config) error {
	var layout ground.Layout
	var benches []space.Position
	for row := 1; row < int(c.World.Height/block); row++ {
		for column := 1; column < int(c.World.Width/block); column++ {
			x, y := float64(block*column), float64(block*row)
			const far, near, bench = block/2 - facade, alley / 2.0, block/2 - benchLine
			for _, side := range [][2]float64{{-far, -near}, {near, far}} {
				left, right := x+side[0], x+side[1]
				layout.Obstacles = append(layout.Obstacles, ground.Polygon{{{X: left, Y: y - far}, {X: right, Y: y - far}, {X: right, Y: y + far}, {X: left, Y: y + far}}})
				middle := float64((left + right) / 2)
				benches = append(benches, space.Position{X: middle, Y: y - bench}, space.Position{X: middle, Y: y + bench})
			}
		}
	}
	traits.Define(c, "player", traits.Definition{Traits: []traits.Trait{ground.Solid{}}}) // The scenario's is laid over it.
	if err := ground.Add(c, layout); err != nil {
		return err
	}
	return spawn.Add(c, spawn.Spawner{
		Templates: map[string]float64{"bench": 1}, Count: len(benches),
		In: func(n uint64, _ ecs.Rand) space.Position { return benches[n] },
	})
}
