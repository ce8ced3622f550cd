package service

import (
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/replication/internal/feed"
)

// maxExact is the last integer that no other rounds to as a double.
const maxExact = 1<<53 - 1

// jsonOf returns the value of an input as JSON. No value, or null, gives none, which stands for all defaults.
func jsonOf(types []contract.Message, name string, value *structpb.Value) ([]byte, error) {
	if _, null := value.GetKind().(*structpb.Value_NullValue); null || value.GetKind() == nil {
		return nil, nil
	}
	if i := slices.IndexFunc(types, func(m contract.Message) bool { return m.Name == name }); i >= 0 {
		if path, rounded := findRounded(feed.TypeOf(types[i].Type), value); rounded {
			return nil, fmt.Errorf("value%s: a number beyond %d loses precision; send it as a string", path, maxExact)
		}
	}
	return protojson.Marshal(value)
}

// findRounded finds a 64-bit integer that came as a number, and may not be the one that was meant.
// A Value holds every number as a double, so by now nothing can tell.
func findRounded(t *packed.Type, value *structpb.Value) (path string, found bool) {
	if t.Kind.Width() == 8 && !t.Kind.Float() {
		return "", math.Abs(value.GetNumberValue()) > maxExact
	}
	for i := range t.Fields {
		field := &t.Fields[i]
		if path, found := findRounded(field.Type, value.GetStructValue().GetFields()[field.Name]); found {
			return "." + field.Name + path, true
		}
	}
	if t.Elem != nil {
		for i, element := range value.GetListValue().GetValues() {
			if path, found := findRounded(t.Elem, element); found {
				return fmt.Sprintf("[%d]%s", i, path), true
			}
		}
	}
	return "", false
}
