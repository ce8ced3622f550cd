package contract

import (
	"slices"
	"strings"
)

// AddMigrated adds counts to a sum, which is sorted by What.
func AddMigrated(sum []Migrated, more ...Migrated) []Migrated {
	for _, m := range more {
		i, found := slices.BinarySearchFunc(sum, m, func(a, b Migrated) int { return strings.Compare(a.What, b.What) })
		if found {
			sum[i].Entities += m.Entities
		} else {
			sum = slices.Insert(sum, i, m)
		}
	}
	return sum
}
