// Package portable has the functions of package math that differ among machines, in versions that do not.
// Each gives the same bits on amd64 and arm64, with or without fused multiply-add, and in every release.
//
// Package math is safe where its result is exact or correctly rounded: Sqrt, Abs, Floor, Ceil, Round,
// Trunc, Mod, Remainder, Copysign, Frexp, Ldexp and FMA. In your own formulas, round each product before
// you add it, as in float64(x*y) + z. The hotloop tool finds the places.
//
// Infinities and zeros give what they give in package math, and every NaN that is returned is math.NaN().
// Accuracy is stated as the distance from package math, in units in the last place (ulps).
// Nothing here allocates.
package portable

import "math"

// The functions of this package convert their arguments and results too. If one is inlined, that keeps
// the caller's products apart from its sums, and the other way round.

// Hypot returns the length of the vector (x, y), within 2 ulps. It overflows only if the result does.
func Hypot(x, y float64) float64 {
	long, short := math.Abs(x), math.Abs(y)
	if long < short {
		long, short = short, long
	}
	switch {
	case math.IsInf(x, 0) || math.IsInf(y, 0):
		return math.Inf(1)
	case math.IsNaN(x) || math.IsNaN(y):
		return math.NaN()
	case long == 0:
		return 0
	}
	ratio := short / long
	return float64(long * math.Sqrt(1+float64(ratio*ratio)))
}

// Int drops the fraction of x. It returns the nearest int if x does not fit, and 0 for NaN.
// The result of int(x) depends on the CPU in those cases.
func Int(x float64) int {
	switch {
	case x >= math.MaxInt:
		return math.MaxInt
	case x <= math.MinInt:
		return math.MinInt
	case math.IsNaN(x):
		return 0
	}
	return int(x)
}

// Normal turns two uniform random numbers in [0, 1) into one with the standard normal distribution.
// It stands in for NormFloat64 of math/rand, which calls math.Exp and math.Log.
func Normal(u, v float64) float64 {
	return canonical(math.Sqrt(-2*Log(1-float64(u))) * Cos(2*math.Pi*v))
}

// canonical replaces a NaN, whose sign and payload depend on the CPU.
func canonical(x float64) float64 {
	if math.IsNaN(x) {
		return math.NaN()
	}
	return float64(x)
}

// horner is one step in evaluating a polynomial at x.
func horner(sum, x, coefficient float64) float64 { return float64(sum*x) + coefficient }
