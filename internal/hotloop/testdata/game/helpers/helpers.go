// Package helpers holds code that is fine until a processor in another package calls it.
package helpers

import (
	"fmt"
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
