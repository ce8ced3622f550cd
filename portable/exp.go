package portable

import "math"

// The approximations in this file, and their coefficients, are those of FreeBSD's maths library.

// These add up to the logarithm of 2. The first is so short that its product with an exponent is exact.
const ln2High, ln2Low = 0x1.62e42feep-1, 0x1.a39ef35793c76p-33

// Exp returns e to the power x, within 3 ulps.
func Exp(x float64) float64 {
	switch {
	case math.IsNaN(x):
		return math.NaN()
	case x > 710:
		return math.Inf(1)
	case x < -746:
		return 0
	}
	doublings := math.Floor(float64(x*math.Log2E) + 0.5)
	high, low := float64(x)-float64(doublings*ln2High), float64(doublings*ln2Low)
	rest := high - low
	square := rest * rest
	p := horner(4.13813679705723846039e-08, square, -1.65339022054652515390e-06)
	p = horner(p, square, 6.61375632143793436117e-05)
	p = horner(p, square, -2.77777777770155933842e-03)
	p = horner(p, square, 1.66666666666666657415e-01)
	c := rest - float64(square*p)
	return math.Ldexp(1-(low-rest*c/(2-c)-high), int(doublings))
}

// Log returns the natural logarithm of x, within 1 ulp.
func Log(x float64) float64 {
	switch {
	case x == 0:
		return math.Inf(-1)
	case x < 0 || math.IsNaN(x):
		return math.NaN()
	case math.IsInf(x, 1):
		return x
	}
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = fraction+fraction, exponent-1
	}
	f, doublings := fraction-1, float64(exponent)
	s := f / (2 + f)
	square := s * s
	fourth := square * square
	odd := horner(1.479819860511658591e-01, fourth, 1.818357216161805012e-01)
	odd = horner(odd, fourth, 2.857142874366239149e-01)
	odd = horner(odd, fourth, 6.666666666666735130e-01)
	even := horner(1.531383769920937332e-01, fourth, 2.222219843214978396e-01)
	even = horner(even, fourth, 3.999999999940941908e-01)
	series, halfSquare := float64(square*odd)+float64(fourth*even), float64(0.5*f*f)
	small := float64(s*(halfSquare+series)) + float64(doublings*ln2Low)
	return float64(doublings*ln2High) - (halfSquare - small - f)
}

// Pow returns x to the power y, within 4 + |y| + |Log(x)| ulps. A whole power is exact if it fits a float64
// and y is not negative.
func Pow(x, y float64) float64 {
	size := math.Abs(y)
	whole := math.Floor(size)
	switch {
	case x == 0 || x == 1 || y == 0 || !finite(x) || !finite(y):
		return canonical(math.Pow(x, y)) // Its documentation gives each of these a constant.
	case size >= 1<<63: // Such a power is even, and as good as infinite.
		return math.Pow(x, math.Copysign(math.Inf(1), y))
	case x < 0 && whole != size:
		return math.NaN()
	case y == 0.5:
		return math.Sqrt(x)
	}
	root := 1.0
	if whole != size {
		whole = math.Round(size)
		root = Exp((size - whole) * Log(x))
	}
	fraction, exponent := timesPower(root, x, uint64(whole))
	if y < 0 {
		return math.Ldexp(1/fraction, -exponent)
	}
	return math.Ldexp(fraction, exponent)
}

// timesPower returns factor times x to the power n, by repeated squaring. The exponent of 2 is kept apart, so that no step overflows.
func timesPower(factor, x float64, n uint64) (fraction float64, exponent int) {
	const beyondAnyFloat = 1 << 12
	fraction = factor
	base, scale := math.Frexp(x)
	for ; n > 0; n /= 2 {
		if max(scale, -scale) > beyondAnyFloat {
			return fraction * math.Abs(base), exponent + scale
		}
		if n%2 == 1 {
			fraction, exponent = fraction*base, exponent+scale
		}
		square, shift := math.Frexp(base * base)
		base, scale = square, 2*scale+shift
	}
	return fraction, exponent
}
