package codec_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/fake"
)

// bits packs a string of 0 and 1, in which spaces do not count.
func bits(text string) []byte {
	text = strings.ReplaceAll(text, " ", "")
	out := make([]byte, (len(text)+7)/8)
	for i, c := range text {
		out[i/8] |= byte(c-'0') << (7 - i%8)
	}
	return out
}

// TestDocumentedExample holds both ends to the frames that docs/wire.md works out by hand.
func TestDocumentedExample(t *testing.T) {
	position, _ := packed.Of(reflect.TypeFor[fake.Position]())
	schema := &codec.Schema{Fragments: []codec.Fragment{codec.NewFragment("position", position, 0.5)}}
	shape := codec.NewShape(schema, []codec.Placed{{}}, nil, false)
	decoder := codec.NewDecoder(schema)
	var encoder codec.Encoder
	var track codec.Track
	for i, step := range []struct {
		tick uint64
		x    float64
		bits string
	}{
		{10, 1, "010 00101 " + strings.Repeat("0", 61) + "111 0 1 010 1 00101 010 1"},
		{11, 2.5, "010 1 00111 1 1"},
		{13, 5.5, "1 1"},
		{14, 6.5, "1 010"},
	} {
		values := codec.Values{Samples: make([]int64, 3)}
		for _, v := range []float64{step.x, -0.5, 0} {
			values.Data = binary.LittleEndian.AppendUint64(values.Data, math.Float64bits(v))
		}
		shape.Sample(values.Samples, values.Data)
		encoder.Begin(step.tick)
		if i == 0 {
			encoder.Enter(&track, 7, 0, shape, values)
		} else {
			encoder.Update(&track, values)
		}
		if got := encoder.Finish(); !bytes.Equal(got, bits(step.bits)) {
			t.Errorf("tick %d is encoded as %08b, want %s", step.tick, got, step.bits)
		}
		if _, err := decoder.Apply(&throngv1.CompactFrame{Tick: step.tick, Full: i == 0, Entities: bits(step.bits)}); err != nil {
			t.Fatal(err)
		}
		if got, _ := decoder.Entity(7).Value(0); !bytes.Equal(got, values.Data) {
			t.Errorf("tick %d is decoded as %s", step.tick, position.AppendJSON(nil, got))
		}
	}
}

func goldenDecoder(t testing.TB) (*codec.Schema, []fake.GoldenFrame) {
	text, frames := fake.Golden(t)
	schema, err := codec.ParseSchema(text)
	if err != nil {
		t.Fatal(err)
	}
	return schema, frames
}

func TestGoldenFramesGiveTheirPlainForm(t *testing.T) {
	schema, frames := goldenDecoder(t)
	decoder := codec.NewDecoder(schema)
	for _, f := range frames {
		if got, err := fake.Plain(decoder, f.Compact); err != nil || !proto.Equal(got, f.Plain) {
			t.Fatalf("got {%v} and %v, want {%v}", got, err, f.Plain)
		}
	}
}

func TestFrameThatGoesBackIsRefused(t *testing.T) {
	schema, _ := goldenDecoder(t)
	decoder := codec.NewDecoder(schema)
	if _, err := decoder.Apply(&throngv1.CompactFrame{Tick: 5, Full: true}); err != nil {
		t.Fatal(err)
	}
	if _, err := decoder.Apply(&throngv1.CompactFrame{Tick: 4, Full: true}); err == nil || !strings.Contains(err.Error(), "after tick 5") {
		t.Errorf("got %v", err)
	}
}

func TestBadSchemaIsRefused(t *testing.T) {
	text, _ := fake.Golden(t)
	for _, change := range [][2]string{{`"format":1`, `"format":2`}, {`"offset":16,"size":8`, `"offset":17,"size":8`}, {`"stepped"`, `"folded"`}} {
		if _, err := codec.ParseSchema(strings.Replace(text, change[0], change[1], 1)); err == nil {
			t.Errorf("a schema with %s was accepted", change[1])
		}
	}
}

// FuzzDecoder gives a decoder that holds a view any frame, and then reads all that it holds.
func FuzzDecoder(f *testing.F) {
	schema, frames := goldenDecoder(f)
	for _, frame := range frames[:20] {
		data, _ := proto.Marshal(frame.Compact)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, decoder := new(throngv1.CompactFrame), codec.NewDecoder(schema)
		if proto.Unmarshal(data, frame) != nil {
			return
		}
		if _, err := decoder.Apply(frames[0].Compact); err != nil {
			t.Fatal(err)
		}
		plain, err := fake.Plain(decoder, frame)
		if err != nil {
			return
		}
		if _, err := proto.Marshal(plain); err != nil {
			t.Fatal(err)
		}
		for _, e := range decoder.Entities() {
			if decoder.Entity(e.ID) != e {
				t.Fatalf("entity %d is listed, and cannot be found", e.ID)
			}
			for _, fragment := range e.Fragments() {
				raw, _ := e.Value(fragment)
				if err := schema.Fragments[fragment].Type.CheckBounds(raw); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}
