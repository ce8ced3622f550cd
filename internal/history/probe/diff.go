package probe

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/packed"
)

// Difference is one field in which two states differ.
type Difference struct {
	Kind stages.Kind `json:"kind"`
	// Shard is where the value is in the second state, or else where it was.
	Shard int `json:"shard"`
	// Entity is zero for what belongs to none.
	Entity uint64 `json:"entity,string,omitempty"`
	// Name is that of the fragment, resource, global, signal or record, or "entity" for the entity itself.
	Name string `json:"name"`
	// Field is a path that starts with Name, such as "bag.items[2].count". It ends there if one state lacks the whole.
	Field string `json:"field"`
	// Before and After are nil where the state has no such value. One that is not plain data is shown by its digest.
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
}

// Diff lists all [Differences].
func Diff(before, after State) []Difference { return slices.Collect(Differences(before, after)) }

// Differences yields the fields in which two states differ, bit for bit: entities in the order of their
// handles, then all else. Items of the kind Engine follow from the rest, and are left out if any of that differs.
func Differences(before, after State) iter.Seq[Difference] {
	return func(yield func(Difference) bool) {
		found := false
		pairs(before, after, func(x, y *stages.Item) bool {
			if same(x, y) {
				return true
			}
			item := cmp.Or(y, x)
			if item.Kind == stages.Engine && found {
				return false
			}
			found = item.Kind != stages.Engine
			d := Difference{Kind: item.Kind, Shard: item.Shard, Entity: item.Entity, Name: item.Name, Field: item.Name}
			if x == nil || y == nil || x.Type == nil || !x.Type.Equal(y.Type) {
				d.Before, d.After = show(x), show(y)
				return yield(d)
			}
			return d.descend(x.Type, x.Value, y.Value, yield)
		})
	}
}

func same(x, y *stages.Item) bool { return x != nil && y != nil && bytes.Equal(x.Value, y.Value) }

func show(item *stages.Item) json.RawMessage {
	switch {
	case item == nil:
		return nil
	case item.Type == nil:
		return fmt.Appendf(nil, `"%d bytes, digest %016x"`, len(item.Value), xxhash.Sum64(item.Value))
	}
	return item.Type.AppendJSON(nil, item.Value)
}

// descend yields the fields below d.Field in which two values of a type differ.
func (d Difference) descend(t *packed.Type, x, y []byte, yield func(Difference) bool) bool {
	path := d.Field
	switch {
	case bytes.Equal(x, y):
	case t.Kind == packed.Struct:
		for _, f := range t.Fields {
			d.Field = path + "." + f.Name
			if !d.descend(f.Type, f.Of(x), f.Of(y), yield) {
				return false
			}
		}
	case t.Elem != nil && t.Used(x) == t.Used(y):
		for i := range t.Used(x) {
			d.Field = fmt.Sprintf("%s[%d]", path, i)
			if !d.descend(t.Elem, t.Index(x, i), t.Index(y, i), yield) {
				return false
			}
		}
	default:
		d.Before, d.After = t.AppendJSON(nil, x), t.AppendJSON(nil, y)
		return yield(d)
	}
	return true
}
