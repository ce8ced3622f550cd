package service

import (
	"reflect"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/packed"
)

func TestARecordNamesAPlayerInAnyTextOrInteger(t *testing.T) {
	type trade struct {
		Parties [2]struct{ Name ecs.Text[[8]byte] }
		Account uint64
		Guild   uint32
		Count   uint8
	}
	layout, err := packed.Of(reflect.TypeFor[trade]())
	if err != nil {
		t.Fatal(err)
	}
	value, err := layout.FromJSON([]byte(`{"parties": [{"name": "ann"}, {"name": "bert"}], "account": "9007199254740993", "guild": 12, "count": 7}`))
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]bool{"ann": true, "bert": true, "9007199254740993": true, "12": true, "an": false, "7": false} {
		if names(layout, value, key) != want {
			t.Errorf("for %q, want %v", key, want)
		}
	}
}
