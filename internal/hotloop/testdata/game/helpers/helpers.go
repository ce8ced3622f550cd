// Package helpers holds code that is fine until a processor in another package calls it.
package helpers

import (
	"fmt"
	"math"
	"time"
)

func Label(n int) string { return format(n) }

func format(n int) string { return fmt.Sprint(n) }

func Stamp() int64 { return time.Now().Unix() }

func Double(n int) int { return 2 * n }

func CopyAll[T any](values []T) (all []T) {
	for _, v := range values {
		all = append(all, v)
	}
	return all
}

func Area(w, h float64) float64 { return w * h }

func Sum(a, b float64) float64 { return a + b }

func Decay(x float64) float64 { return math.Pow(0.5, x) }

var Calls int

func Next() int {
	Calls++
	return Calls
}
