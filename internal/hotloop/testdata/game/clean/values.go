package clean

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"sync"

	"game/helpers"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard"
)

// Round has no product that reaches a sum unrounded, and only maths with one right result.
func Round(ctx *ecs.Context, b *Body, n int) {
	const area = 1.5*3 + 1
	b.X += float64(b.Y*ctx.Delta) + area
	b.X = (b.X+b.Y)/3 + 2*b.Y + float64(n*n+1)
	step := b.X * b.Y
	step = float64(step)
	b.Y += step + math.Sqrt(b.X*b.X) + math.Floor(b.X*b.Y) + math.FMA(b.X, b.Y, 1)
	b.Y += portable.Sin(b.X*b.Y) + float64(helpers.Area(b.X, b.Y))
	b.X = b.X * b.Y * ctx.Delta
}

var (
	errTooFar = errors.New("too far")
	speeds    = []int{3, 1}
	origin    = Body{X: 1}
	word      = regexp.MustCompile(`\w+`)
	squares   [16]int
	fill      sync.Once
)

// Read uses package-level variables and changes none, except for a table that is always the same.
func Read(call *shard.Call[Body]) error {
	fill.Do(func() {
		for i := range squares {
			squares[i] = i * i
		}
	})
	own, sorted := origin, slices.Clone(speeds)
	own.X++
	slices.Sort(sorted)
	if call.Value.X > own.X || !word.MatchString("a") {
		return errTooFar
	}
	return nil
}
