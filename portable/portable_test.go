package portable_test

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/base/arithmetic"
	"github.com/throng-sim/throng/portable"
)

type function = func(x, y float64) float64

func unary(f func(float64) float64) function { return func(x, _ float64) float64 { return f(x) } }

// A source draws arguments, with the same bits on every machine.
type source func(*rand.Rand) float64

func between(low, high float64) source {
	return func(r *rand.Rand) float64 { return low + float64((high-low)*r.Float64()) }
}

// sized draws numbers of either sign, whose exponents of 2 are spread evenly.
func sized(low, high int) source {
	return func(r *rand.Rand) float64 {
		return math.Copysign(math.Ldexp(between(1, 2)(r), low+r.IntN(high-low)), between(-1, 1)(r))
	}
}

func positive(s source) source { return func(r *rand.Rand) float64 { return math.Abs(s(r)) } }
func whole(s source) source    { return func(r *rand.Rand) float64 { return math.Round(s(r)) } }

// A tolerance is how far a result may be from the one that is wanted.
type tolerance func(x, y, want float64) float64

func ulp(x float64) float64        { return math.Nextafter(math.Abs(x), math.Inf(1)) - math.Abs(x) }
func ulps(n float64) tolerance     { return func(_, _, want float64) float64 { return n * ulp(want) } }
func absolute(d float64) tolerance { return func(_, _, _ float64) float64 { return d } }
func ofPow(x, y, want float64) float64 {
	return (4 + math.Abs(y) + math.Abs(math.Log(math.Abs(x)))) * ulp(want)
}

// The pins are hashes of the results. Worlds depend on those bits, so a pin must never change.
var cases = []struct {
	name      string
	own, math function
	x, y      source
	within    tolerance
	// asAMD64 is set if the bits are those of package math in an amd64 build that does not fuse.
	asAMD64 bool
	pin     uint64
}{
	{"Sin", unary(portable.Sin), unary(math.Sin), sized(-30, 29), nil, absolute(0x1p-51), true, 0xf526d3c80cc011fd},
	{"Cos", unary(portable.Cos), unary(math.Cos), sized(-30, 29), nil, absolute(0x1p-51), true, 0xcc5d85062a97a3f6},
	{"Sin of huge angles", unary(portable.Sin), unary(math.Sin), sized(29, 1024), nil, absolute(0x1p-51), false, 0xfdf2171b1aae7832},
	{"Cos of huge angles", unary(portable.Cos), unary(math.Cos), sized(29, 1024), nil, absolute(0x1p-51), false, 0x26381212309dd4b8},
	{"Tan", unary(portable.Tan), unary(math.Tan), sized(-22, 29), nil, ulps(6), false, 0x6a75313bcdb1e341},
	{"Asin", unary(portable.Asin), unary(math.Asin), between(-0.99, 0.99), nil, absolute(0x1p-50), false, 0x7af89ffc9866a4a1},
	{"Acos", unary(portable.Acos), unary(math.Acos), between(-0.99, 0.99), nil, absolute(0x1p-50), false, 0x483fa81eb55ad341},
	{"Atan", unary(portable.Atan), unary(math.Atan), sized(-20, 20), nil, ulps(2), true, 0xa151a7211b698d72},
	{"Atan2", portable.Atan2, math.Atan2, sized(-10, 10), sized(-10, 10), ulps(2), true, 0x7dc5c42e884412b0},
	{"Exp", unary(portable.Exp), unary(math.Exp), between(-745, 709), nil, ulps(3), false, 0xced56c09f9389d37},
	{"Exp near zero", unary(portable.Exp), unary(math.Exp), sized(-60, 2), nil, ulps(3), false, 0xa08888dbce6890df},
	{"Log", unary(portable.Log), unary(math.Log), positive(sized(-1022, 1024)), nil, ulps(1), true, 0x5db7ef4e096710c6},
	{"Log near one", unary(portable.Log), unary(math.Log), between(0.5, 2), nil, ulps(1), true, 0x233e18335e187fc1},
	{"Pow", portable.Pow, math.Pow, positive(sized(-20, 20)), between(-60, 60), ofPow, false, 0x9d653f35468a11d4},
	{"Pow of extremes", portable.Pow, math.Pow, positive(sized(-1022, 1024)), between(-2, 2), ofPow, false, 0xc0e6cf13a17533b5},
	{"whole Pow", portable.Pow, math.Pow, sized(-4, 4), whole(sized(0, 14)), ofPow, true, 0x688513f8aa480ca1},
	{"Hypot", portable.Hypot, math.Hypot, sized(-10, 10), sized(-10, 10), ulps(2), true, 0x30b07b5873211fb1},
	{"Hypot of extremes", portable.Hypot, math.Hypot, sized(-1074, 1024), sized(-1074, 1024), ulps(2), true, 0x514db8accbc3c22d},
	{"Normal", portable.Normal, boxMuller, between(0, 1), between(0, 1), absolute(0x1p-47), true, 0x0ed5c7704096b8f4},
}

func boxMuller(u, v float64) float64 { return math.Sqrt(-2*math.Log(1-u)) * math.Cos(2*math.Pi*v) }

func same(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }

func TestAccuracyAndBits(t *testing.T) {
	unfusedAMD64 := strings.HasPrefix(arithmetic.Fingerprint(), "amd64-unfused-")
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			random, hash := rand.New(rand.NewPCG(1, 2)), fnv.New64a()
			for range 20_000 {
				x, y := c.x(random), 0.0
				if c.y != nil {
					y = c.y(random)
				}
				got, want := c.own(x, y), c.math(x, y)
				near := math.Abs(got-want) <= c.within(x, y, want)
				if !same(got, want) && (!near || c.asAMD64 && unfusedAMD64) {
					t.Fatalf("(%v, %v): got %v, and package math has %v", x, y, got, want)
				}
				_, _ = hash.Write(binary.LittleEndian.AppendUint64(nil, math.Float64bits(got)))
			}
			if hash.Sum64() != c.pin {
				t.Errorf("the results' hash is %#016x, not %#016x", hash.Sum64(), c.pin)
			}
		})
	}
}

// oddNaN has a sign and a payload, which no result may show.
var oddNaN = math.Float64frombits(0xfff8000000abcdef)

func TestSpecialValues(t *testing.T) {
	special := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), oddNaN}
	all := append([]float64{1, -1, 2, -2, 3, -3, 0.5, -0.5, 1e300, -1e300}, special...)
	for _, c := range cases {
		if c.name == "Normal" {
			continue
		}
		compare := func(x, y float64) {
			got, want := c.own(x, y), c.math(x, y)
			if math.IsNaN(want) {
				want = math.NaN()
			}
			if !same(got, want) {
				t.Errorf("%s(%v, %v): got %v (%#x), want %v", c.name, x, y, got, math.Float64bits(got), want)
			}
		}
		for _, x := range special {
			for _, y := range all {
				compare(x, y)
				if c.y != nil {
					compare(y, x)
				}
			}
		}
	}
}

func TestEdges(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for i, c := range []struct{ got, want float64 }{
		{portable.Exp(709.79), inf}, {portable.Exp(709.78), 1.7928227943945155e308}, {portable.Exp(-745), 5e-324}, {portable.Exp(-745.2), 0},
		{portable.Log(1), 0}, {portable.Log(-1), nan}, {portable.Log(5e-324), -744.4400719213812},
		{portable.Pow(-8, 1.0/3), nan}, {portable.Pow(-2, 3), -8}, {portable.Pow(10, 22), 1e22}, {portable.Pow(2, -1074), 5e-324}, {portable.Pow(9, 0.5), 3},
		{portable.Pow(-1, 1e300), 1}, {portable.Pow(-1, 1<<53-1), -1}, {portable.Pow(-3, 1<<53-1), -inf}, {portable.Pow(0.5, 1e300), 0}, {portable.Pow(0.5, -1e18), inf},
		{portable.Asin(1), math.Pi / 2}, {portable.Acos(1), 0}, {portable.Acos(-1), math.Pi}, {portable.Asin(1.5), nan}, {portable.Acos(-1.5), nan},
		{float64(float32(portable.Acos(1 - 0x1p-53))), 0x1p-26}, {portable.Tan(1e-9), 1e-9}, {portable.Atan2(-1e-300, -1e300), -math.Pi},
		{portable.Hypot(3e300, 4e300), 5e300}, {portable.Normal(2, 0), nan},
	} {
		if !same(c.got, c.want) {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
}

func TestSincosAgreesWithSinAndCos(t *testing.T) {
	random, angles := rand.New(rand.NewPCG(3, 4)), []float64{0, math.Copysign(0, -1), math.Inf(-1), oddNaN, math.MaxFloat64}
	for range 10_000 {
		angles = append(angles, sized(-5, 40)(random))
	}
	for _, x := range angles {
		if sin, cos := portable.Sincos(x); !same(sin, portable.Sin(x)) || !same(cos, portable.Cos(x)) {
			t.Fatalf("%v: got %v and %v, want %v and %v", x, sin, cos, portable.Sin(x), portable.Cos(x))
		}
	}
}

func TestIntSaturates(t *testing.T) {
	for x, want := range map[float64]int{
		2.9: 2, -2.9: -2, 0x1p63: math.MaxInt, -0x1p63: math.MinInt, 1e300: math.MaxInt, math.Inf(-1): math.MinInt, oddNaN: 0,
	} {
		if got := portable.Int(x); got != want {
			t.Errorf("Int(%v) = %d, want %d", x, got, want)
		}
	}
}

func BenchmarkAgainstMath(b *testing.B) {
	for _, c := range cases {
		random := rand.New(rand.NewPCG(1, 2))
		var x, y [256]float64
		for i := range x {
			x[i] = c.x(random)
			if c.y != nil {
				y[i] = c.y(random)
			}
		}
		for i, f := range []function{c.own, c.math} {
			b.Run(c.name+[]string{"/portable", "/math"}[i], func(b *testing.B) {
				for n := 0; b.Loop(); n++ {
					f(x[n%len(x)], y[n%len(y)])
				}
			})
		}
	}
}
