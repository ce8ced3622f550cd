// Package arithmetic tells apart processes in which the same floating-point code gives different bits.
package arithmetic

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math"
	"runtime"
	"sync"
)

// Fingerprint names this process's arithmetic, as in "amd64-unfused-1f2e3d4c": the architecture, whether the
// compiler fuses a product with a sum, and a hash of sample results that differ among machines.
//
// Fingerprints are stored and compared among builds, so the samples must never change.
func Fingerprint() string { return fingerprint() }

var fingerprint = sync.OnceValue(func() string {
	fusion := "unfused"
	if multiplyAdd(1+0x1p-30, 1-0x1p-30, -1) != 0 { // The product rounds to 1.
		fusion = "fused"
	}
	hash := fnv.New32a()
	for _, bits := range append(functionSamples(), edgeSamples(0, 1e300)...) {
		_, _ = hash.Write(binary.LittleEndian.AppendUint64(nil, bits)) // a hash never fails
	}
	return fmt.Sprintf("%s-%s-%08x", runtime.GOARCH, fusion, hash.Sum32())
})

// multiplyAdd is not inlined, or the compiler would work its result out beforehand.
//
//go:noinline
func multiplyAdd(x, y, z float64) float64 { return x*y + z }

// functionSamples calls each of package math's algorithms. Two versions of one agree on most arguments, so it takes many.
func functionSamples() (samples []uint64) {
	functions := []func(float64) float64{
		math.Sin, math.Cos, math.Tan, math.Atan, math.Exp, math.Exp2, math.Expm1, math.Log, math.Log2, math.Log1p,
		math.Cbrt, math.Sinh, math.Tanh, math.Asinh, math.Erf, math.Gamma, math.J0,
		func(x float64) float64 { return math.Asin(x / 11) },
		func(x float64) float64 { return math.Pow(x, 1.37) },
		func(x float64) float64 { return math.Hypot(x, 1.37) },
	}
	for _, f := range functions {
		for i := 1; i <= 512; i++ {
			samples = append(samples, math.Float64bits(f(float64(i)/49)))
		}
	}
	return samples
}

// edgeSamples gives what Go leaves to the CPU: the bits of a new NaN, and integers of floats that do not fit.
//
//go:noinline
func edgeSamples(zero, huge float64) []uint64 {
	nan := math.Inf(1) * zero
	return []uint64{math.Float64bits(nan), uint64(int64(nan)), uint64(int64(huge)), uint64(int32(huge)), uint64(huge), uint64(-huge)}
}
