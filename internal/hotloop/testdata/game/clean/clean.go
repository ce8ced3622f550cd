// Package clean keeps the contract, in ways that a crude checker would take for faults.
package clean

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"game/helpers"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/portable"
)

type Body struct {
	X, Y  float64
	Marks ecs.List[int, [4]int]
}

func Move(p *ecs.Processor) {
	q := p.Query()
	bodies := ecs.Write[Body](q)
	speeds := map[string]float64{"walk": 1}
	spark := ecs.NewBundle(p.World().Registry(), Body{})
	total := ecs.NewCollector(p.World(), func(*float64) {}, nil)
	var far []ecs.Entity
	clamp := func(v float64) float64 { return min(v, 100) }

	p.Run(func(ctx *ecs.Context) {
		for _, name := range slices.Sorted(maps.Keys(speeds)) {
			ctx.Log().Debug(fmt.Sprint(name, time.Second))
		}
		for chunk := range q.Chunks(ctx) {
			speed := speeds["walk"]
			for i, e := range chunk.Entities() {
				b, r := &bodies.Of(chunk)[i], ctx.Rand(e)
				if math.IsNaN(b.X) {
					panic(fmt.Sprintf("%s is lost", e))
				}
				b.X = clamp(b.X + float64(speed*r.Float64()))
				for n := range upTo(helpers.Double(1)) {
					if !slices.Contains(b.Marks.Items(), n) {
						b.Marks.Append(n)
					}
				}
				*total.Of(ctx) += portable.Hypot(b.X, b.Y)
				ecs.Set(ctx.Defer(), ctx.Defer().Create(spark), Body{X: b.X})
				//hotloop:allow it keeps its capacity from tick to tick
				far = append(far, e)
				report(e)
			}
		}
	})
}

func upTo(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

// report is waived as a whole.
//
//hotloop:allow it prints only while debugging
func report(e ecs.Entity) {
	fmt.Println(e)
}

// NotAProcessor may do anything.
func NotAProcessor(entities []ecs.Entity) (lines []string) {
	for _, e := range entities {
		lines = append(lines, fmt.Sprint(e, time.Now()))
	}
	return lines
}
