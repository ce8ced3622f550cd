package portable

import "math"

// Atan returns the arctangent of x in radians, within 2 ulps.
func Atan(x float64) float64 {
	const (
		halfPiRest      = 6.123233995736765886130e-17 // what π/2 loses as a float64
		tanThreeEighths = 1 + math.Sqrt2
	)
	var angle float64
	switch size := math.Abs(x); {
	case size <= 0.66:
		angle = smallAtan(size)
	case size <= tanThreeEighths:
		angle = math.Pi/4 + smallAtan((size-1)/(size+1)) + halfPiRest/2
	case size > tanThreeEighths:
		angle = math.Pi/2 - smallAtan(1/size) + halfPiRest
	default:
		return math.NaN()
	}
	return math.Copysign(angle, x)
}

// smallAtan is the rational approximation of the Cephes library, which holds within 0.66 of zero.
func smallAtan(x float64) float64 {
	square := float64(x * x)
	p := horner(-8.750608600031904122785e-01, square, -1.615753718733365076637e+01)
	p = horner(p, square, -7.500855792314704667340e+01)
	p = horner(p, square, -1.228866684490136173410e+02)
	p = horner(p, square, -6.485021904942025371773e+01)
	q := horner(square+2.485846490142306297962e+01, square, 1.650270098316988542046e+02)
	q = horner(q, square, 4.328810604912902668951e+02)
	q = horner(q, square, 4.853903996359136964868e+02)
	q = horner(q, square, 1.945506571482613964425e+02)
	return x + float64(x*(square*p/q))
}

// Atan2 returns the direction of the vector (x, y), from -π to π, within 2 ulps.
func Atan2(y, x float64) float64 {
	if x == 0 || y == 0 || !finite(x) || !finite(y) {
		return canonical(math.Atan2(y, x)) // Its documentation gives each of these a constant.
	}
	angle := Atan(y / x)
	if x < 0 {
		return angle + math.Copysign(math.Pi, y)
	}
	return angle
}

// Asin returns the arcsine of x in radians, within 2⁻⁵⁰ of package math's while x is below 0.99 in size.
// Beyond that it is the more accurate of the two.
func Asin(x float64) float64 { return Atan2(x, otherLeg(x)) }

// Acos returns the arccosine of x in radians, as accurately as [Asin].
func Acos(x float64) float64 { return Atan2(otherLeg(x), x) }

// otherLeg returns the square root of 1 - x², in a form that keeps its digits near 1.
func otherLeg(x float64) float64 { return math.Sqrt((1 - float64(x)) * (1 + float64(x))) }
