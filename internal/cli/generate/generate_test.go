package generate

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestIdentifiersDoNotDependOnOrder(t *testing.T) {
	want := map[string]string{"max_hp": "MaxHp", "max-hp": "MaxHp_2", "maxHp": "MaxHp_3", "9 é": "X9U00E9", "*/": "X", "send": "Send_2"}
	names := slices.Sorted(maps.Keys(want))
	for range 2 {
		if got := newScope("Send").takeAll(names, ""); !maps.Equal(got, want) {
			t.Errorf("%q become %v", names, got)
		}
		slices.Reverse(names)
	}
}

func TestAnUnsoundSchemaIsRefused(t *testing.T) {
	const number = `{"kind": "uint8", "packed_size": 1}`
	for schema, cause := range map[string]string{
		`{"format": 2}`: "format 2",
		`{"format": 1, "events": [{"name": "a"}]}`:                                                                                                    `event "a" has no type`,
		`{"format": 1, "inputs": [{"name": "a", "type": {"kind": "int; panic()"}}]}`:                                                                  "unknown kind",
		`{"format": 1, "inputs": [{"name": "a", "type": {"kind": "struct", "packed_size": 1, "fields": [{"name": "b,c", "type": ` + number + `}]}}]}`: `field "b,c"`,
	} {
		if _, err := Write(schema, Options{Language: "go", Dir: t.TempDir()}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gives %v, want %q", schema, err, cause)
		}
	}
}
