package stages

import (
	"cmp"
	"strings"
)

// Compare orders items by what they are, whatever their values. Entities come first, each followed by its
// elements. An entity is the same on any shard, and all else is the shard's own.
func (i *Item) Compare(other *Item) int {
	if i.Kind > Element || other.Kind > Element {
		return cmp.Or(
			cmp.Compare(i.Kind, other.Kind), cmp.Compare(i.Shard, other.Shard),
			cmp.Compare(i.Place[0], other.Place[0]), cmp.Compare(i.Place[1], other.Place[1]),
			strings.Compare(i.Name, other.Name),
		)
	}
	if i.Entity != other.Entity || i.Label == other.Label {
		return cmp.Compare(i.Entity, other.Entity)
	}
	return cmp.Or(cmp.Compare(i.Kind, other.Kind), strings.Compare(i.Name, other.Name))
}
