package city

import (
	"fmt"
	"time"

	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/shard/space"
)

// Lengths are in metres.
const (
	block    = 50 // from one junction to the next
	kerb     = 6  // from the middle of a road to the middle of its pavement
	pavement = 4
	largest  = 10000
)

// Each junction lets people cross one road, and then the other.
const green, cycle = 14 * time.Second, 30 * time.Second

// streets fills the world with junctions. Each has four crossings, and pavements to the next.
func streets(world space.World) (lanes []crowd.Lane) {
	columns, rows := int(world.Width/block), int(world.Height/block)
	for row := range rows {
		for column := range columns {
			x, y := float64(block*(float64(column)+0.5)), float64(block*(float64(row)+0.5))
			add := func(name string, gate *crowd.Gate, x1, y1, x2, y2 float64) {
				lanes = append(lanes, crowd.Lane{
					Name: fmt.Sprintf("%s-%d-%d", name, column, row), Width: pavement, Gate: gate,
					Points: []space.Position{{X: x + x1, Y: y + y1}, {X: x + x2, Y: y + y2}},
				})
			}
			wave := time.Duration(column+2*row) * 3 * time.Second
			across := &crowd.Gate{Open: green, Closed: cycle - green, Offset: wave}
			along := &crowd.Gate{Open: green, Closed: cycle - green, Offset: wave + cycle/2}
			for _, side := range []float64{-kerb, kerb} {
				add("crossing-x", across, -kerb, side, kerb, side)
				add("crossing-y", along, side, -kerb, side, kerb)
				if column+1 < columns {
					add("pavement-x", nil, kerb, side, block-kerb, side)
				}
				if row+1 < rows {
					add("pavement-y", nil, side, kerb, side, block-kerb)
				}
			}
		}
	}
	return lanes
}
