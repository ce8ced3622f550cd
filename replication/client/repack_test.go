package client

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
)

func inputOf[T any](t *testing.T, name string) codec.Message {
	layout, err := packed.Of(reflect.TypeFor[T]())
	if err != nil {
		t.Fatal(err)
	}
	return codec.Message{Name: name, Type: layout}
}

func TestPendingInputsFollowANewSchemaOrAreRefused(t *testing.T) {
	type old struct{ Coins uint16 }
	c := &Client{inputs: []codec.Message{inputOf[old](t, "gone"), inputOf[old](t, "earn"), inputOf[old](t, "narrow")}}
	for i, m := range c.inputs {
		c.pending = append(c.pending, &throngv1.PlayerAction{Sequence: uint64(i + 1), Name: m.Name, Payload: &throngv1.PlayerAction_Packed{Packed: []byte{3}}})
	}
	c.repackPending([]codec.Message{inputOf[struct{ Note, Coins uint16 }](t, "earn"), inputOf[struct{ Coins uint8 }](t, "narrow")})
	if len(c.pending) != 1 || c.pending[0].Sequence != 2 || !bytes.Equal(c.pending[0].GetPacked(), []byte{0, 0, 3}) {
		t.Errorf("these are pending: %v", c.pending)
	}
	if len(c.refusals) != 2 || c.refusals[0].Sequence != 1 || !strings.Contains(c.refusals[1].Message, "coins") {
		t.Errorf("these are refused: %v", c.refusals)
	}
}
