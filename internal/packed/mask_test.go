package packed_test

import (
	"bytes"
	"reflect"
	"testing"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

func TestAMaskClearsHandlesAndTimersAndNothingElse(t *testing.T) {
	type member struct {
		Rank  uint8
		Who   ecs.Entity
		Alarm signalqueue.Timer
	}
	type party struct {
		Number  uint64
		Members ecs.List[member, [3]member]
		Guards  [2]ecs.Entity
	}
	layout, err := packed.Of(reflect.TypeFor[party]())
	if err != nil {
		t.Fatal(err)
	}
	pack := func(e ecs.Entity, id uint64, shard uint16) []byte {
		p := party{Number: 9, Guards: [2]ecs.Entity{e, e}}
		for i := range uint8(2) {
			p.Members.Append(member{i + 1, e, signalqueue.Timer{Due: 7, ID: id, Shard: shard}})
		}
		return layout.Pack(nil, unsafe.Pointer(&p))
	}
	got := pack(1<<64-1, 1<<64-1, 1<<16-1)
	packed.MaskOf(layout).Clear(got)
	if want := pack(0, 0, 0); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
