package portable

import (
	"math"
	"math/bits"
)

// The coefficients and the split of π/4 are those of the Cephes library, which package math uses too.
// The order of operations is also the same, so a world that called math on amd64 keeps its results.

// Sincos returns the sine and the cosine of x radians, each within 2⁻⁵¹ of package math's.
func Sincos(x float64) (sin, cos float64) {
	if x == 0 {
		return x, 1
	}
	if !finite(x) {
		return math.NaN(), math.NaN()
	}
	quarters, rest := reduce(math.Abs(x))
	sin, cos = smallSin(rest), smallCos(rest)
	if quarters&1 != 0 {
		sin, cos = cos, -sin
	}
	if quarters&2 != 0 {
		sin, cos = -sin, -cos
	}
	if x < 0 {
		sin = -sin
	}
	return sin, cos
}

// Sin returns the first result of [Sincos].
func Sin(x float64) float64 {
	if x == 0 {
		return x
	}
	if x < 0 {
		return shiftedSin(-x, 2)
	}
	return shiftedSin(x, 0)
}

// Cos returns the second result of [Sincos].
func Cos(x float64) float64 { return shiftedSin(math.Abs(x), 1) }

// Tan returns the tangent of x radians, within 6 ulps while the size of x is between 2⁻²² and 2²⁹.
// Below that it is the more accurate of the two.
func Tan(x float64) float64 {
	sin, cos := Sincos(x)
	return canonical(sin / cos)
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// shiftedSin returns the sine of an angle that is not negative, plus some quarter turns.
func shiftedSin(x float64, shift uint64) (sin float64) {
	if !finite(x) {
		return math.NaN()
	}
	quarters, rest := reduce(x)
	quarters += shift
	if quarters&1 == 0 {
		sin = smallSin(rest)
	} else {
		sin = smallCos(rest)
	}
	if quarters&2 != 0 {
		return -sin
	}
	return sin
}

// smallSin holds within π/4 of zero.
func smallSin(x float64) float64 {
	square := x * x
	p := horner(1.58962301576546568060e-10, square, -2.50507477628578072866e-8)
	p = horner(p, square, 2.75573136213857245213e-6)
	p = horner(p, square, -1.98412698295895385996e-4)
	p = horner(p, square, 8.33333333332211858878e-3)
	p = horner(p, square, -1.66666666666666307295e-1)
	return x + float64(x*square*p)
}

// smallCos holds within π/4 of zero.
func smallCos(x float64) float64 {
	square := x * x
	p := horner(-1.13585365213876817300e-11, square, 2.08757008419747316778e-9)
	p = horner(p, square, -2.75573141792967388112e-7)
	p = horner(p, square, 2.48015872888517045348e-5)
	p = horner(p, square, -1.38888888888730564116e-3)
	p = horner(p, square, 4.16666666666665929218e-2)
	return 1 - float64(0.5*square) + float64(square*square*p)
}

// reduce splits an angle that is not negative into quarter turns and a rest within π/4 of zero.
func reduce(x float64) (quarters uint64, rest float64) {
	// These add up to π/4. The first two are so short that their products below are exact.
	const high, middle, low = 0x1.921fb4p-1, 0x1.4442dp-25, 0x1.8469898cc517p-49
	if x >= 1<<29 {
		return reduceHuge(x)
	}
	even := (int64(x*(4/math.Pi)) + 1) &^ 1
	eighths := float64(even)
	return uint64(even) / 2, float64(x) - float64(eighths*high) - float64(eighths*middle) - float64(eighths*low)
}

// fourOverPi has the binary digits of 4/π, as far as the largest float needs them. The point is after the first word.
var fourOverPi = [...]uint64{
	0x0000000000000001, 0x45f306dc9c882a53, 0xf84eafa3ea69bb81, 0xb6c52b3278872083, 0xfca2c757bd778ac3,
	0x6e48dc74849ba5c0, 0x0c925dd413a32439, 0xfc3bd63962534e7d, 0xd1046bea5d768909, 0xd338e04d68befc82,
	0x7323ac7306a673e9, 0x3908bf177bf25076, 0x3ff12fffbc0b301f, 0xde5e2316b414da3e, 0xda6cfd9e4f96136e,
	0x9e8c7ecd3cbfd45a, 0xea4f758fd7cbe2f6, 0x7a0e73ef14a525d4, 0xd7f6bf623f1aba10, 0xac06608df8f6d757,
}

// reduceHuge is Payne and Hanek's method. It multiplies in integers, and skips the digits of 4/π that only add whole turns.
func reduceHuge(x float64) (quarters uint64, rest float64) {
	fraction, exponent := math.Frexp(x)
	mantissa, skipped := uint64(fraction*(1<<53)), uint(exponent+8)
	digits := func(word uint) uint64 {
		word += skipped / 64
		return fourOverPi[word]<<(skipped%64) | fourOverPi[word+1]>>(64-skipped%64)
	}
	// High and low become the angle as a fraction of a turn.
	high, low := bits.Mul64(mantissa, digits(1))
	below, _ := bits.Mul64(mantissa, digits(2))
	low, carry := bits.Add64(low, below, 0)
	high += mantissa*digits(0) + carry

	quarters = (high + 1<<61) >> 62
	rest = float64(int64(high-quarters<<62)) + float64(float64(low>>11)*0x1p-53)
	return quarters, float64(rest * (2 * math.Pi * 0x1p-64))
}
