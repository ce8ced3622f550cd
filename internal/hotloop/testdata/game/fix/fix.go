// Package fix has products that the tool rounds by itself. The result is in fixed.txt.
package fix

import "github.com/throng-sim/throng/ecs"

type Metres float32

func Step(ctx *ecs.Context, x, v float64, m Metres) (float64, Metres) {
	v *= 1 - ctx.Delta
	x += v
	return x + v*x*ctx.Delta, m*m - m/2
}
