package game

import (
	"math"
	"math/cmplx"
	"math/rand/v2"

	"game/helpers"

	"github.com/throng-sim/throng/ecs"
)

type Point struct{ X, Y float64 }

func (p Point) times(k float64) Point { return Point{p.X * k, float64(p.Y * k)} } // want p.X * k is added unrounded at arithmetic.go

func (p Point) plus(q Point) Point { return Point{p.X + q.X, p.Y + q.Y} }

func square[T float32 | float64](x T) T { return x * x } // want write T(x * x)

func Fuse(ctx *ecs.Context, p *Point, small float32, z complex128) {
	p.X += p.Y * ctx.Delta  // want fusable expression in a processor (p.Y * ctx.Delta is added unrounded): write float64(p.Y * ctx.Delta)
	p.X = 1 - p.Y*p.Y       // want fusable expression
	p.X = -(p.X * p.Y) + 1  // want fusable expression
	p.X = p.X + p.Y/4       // want fusable expression
	_ = small*small + small // want write float32(small * small)
	step := p.X * ctx.Delta // want is added unrounded at arithmetic.go
	p.Y += step
	p.Y *= 0.9 // want write p.Y = float64(p.Y * 0.9)
	p.Y++
	*p = p.plus(p.times(3))
	p.X += square(p.Y)
	p.X += helpers.Area(p.X, p.Y)   // want w * h at helpers.go
	p.X = helpers.Sum(p.X*p.Y, p.Y) // want fusable expression
	_ = z * z                       // want work on the real and imaginary parts
	p.X += p.Y * 3                  //hotloop:allow it is only drawn
}

func Differ(ctx *ecs.Context, p *Point) {
	r := ctx.RandFor(0)
	p.X = math.Exp(p.Y)                // want maths that differs among CPUs in a processor (math.Exp): call portable.Exp
	p.X, p.Y = math.Sincos(p.X)        // want call portable.Sincos
	p.X = math.Log2(p.Y)               // want write portable.Log(x) / math.Ln2
	p.X = math.Erf(p.Y)                // want build it from the functions of package portable
	p.X = cmplx.Abs(complex(p.X, p.Y)) // want cmplx.Abs
	p.X = rand.New(&r).NormFloat64()   // want portable.Normal
	p.X = helpers.Decay(p.Y)           // want helpers.Decay: math.Pow at helpers.go
	_ = math.Cos                       // want call portable.Cos
}
