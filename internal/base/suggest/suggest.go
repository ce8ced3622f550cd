// Package suggest words the hint that follows an unknown name in an error.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxListed   = 12
	maxCompared = 128
)

// Hint names the valid name that is nearest to name, or lists the valid ones if none is close.
func Hint(name string, valid []string) string {
	if len(valid) == 0 {
		return "there are none"
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(valid)))
	name = strings.ToLower(name[:min(len(name), maxCompared)])
	best, least := "", 0
	for i, candidate := range sorted {
		distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate))
		if i == 0 || distance < least {
			best, least = candidate, distance
		}
	}
	if least <= min(len(name), max(2, len(best)/2)) || len(name) > 1 && strings.Contains(best, name) {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if len(sorted) > maxListed {
		return fmt.Sprintf("the nearest valid name is %q", best)
	}
	return "valid names: " + strings.Join(sorted, ", ")
}
