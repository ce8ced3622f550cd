package ecs

import (
	"hash/fnv"
	"math/bits"
)

// golden is 2^64 divided by the golden ratio, which spreads consecutive numbers far apart.
const golden = 0x9e3779b97f4a7c15

// Rand is a deterministic random stream (SplitMix64). It is a plain value: making one costs a few
// multiplications and no allocation. It is not for secrets.
//
// A *Rand is a source for math/rand/v2, which has the other distributions. Its NormFloat64, ExpFloat64
// and Zipf differ among CPUs; package portable has what stands in for the first two.
type Rand struct{ state uint64 }

// NewRand returns the stream for a seed. Processors use [Context.Rand] instead.
func NewRand(seed uint64) Rand { return Rand{mix(seed)} }

func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func combine(a, b uint64) uint64 { return mix(a + golden + mix(b)) }

func hashName(name string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // a hash never fails
	return h.Sum64()
}

// Uint64 returns the next 64 random bits.
func (r *Rand) Uint64() uint64 {
	r.state += golden
	return mix(r.state)
}

// Float64 returns a number in [0, 1).
func (r *Rand) Float64() float64 { return float64(float64(r.Uint64()>>11) * 0x1p-53) }

// Float32 returns a number in [0, 1).
func (r *Rand) Float32() float32 { return float32(float32(r.Uint64()>>40) * 0x1p-24) }

// Range returns a number between lo and hi.
func (r *Rand) Range(lo, hi float64) float64 {
	return float64(lo) + float64((float64(hi)-float64(lo))*r.Float64()) // The bounds may be products, which a CPU would fuse with these sums.
}

// IntN returns a number in [0, n), with a bias below n/2^64. It panics unless n is positive.
func (r *Rand) IntN(n int) int {
	if n <= 0 {
		panic("ecs: IntN needs a positive bound")
	}
	high, _ := bits.Mul64(r.Uint64(), uint64(n))
	return int(high)
}
