package service

import (
	"encoding/binary"
	"math"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

// FuzzRequest takes any message as far as the log would: whatever is accepted must be a valid value, without NaN.
func FuzzRequest(f *testing.F) {
	for _, text := range []string{
		`{"command": {"input": {"sequence": 1, "name": "walk", "value": {"x": 1.5, "y": "NaN"}}}}`,
		`{"command": {"input": {"name": "walk", "value": {"x": 1e39}}}}`,
		`{"command": {"input": {"name": "walk", "packed": "AACAPwAAwH8="}}}`,
		`{"command": {"input": {"name": "say", "value": {"text": "héllo"}}}}`,
		`{"command": {"input": {"name": "say", "packed": "AgBoaQ=="}}}`,
		`{"command": {"select": {"fragments": ["purse"], "circle": {"x": -1e99, "radius": 3}, "bands": [{"beyond": 1, "every": 2}], "budget": 9}}}`,
		`{"subscribe": {"selection": {"templates": ["rock"], "keys": ["a"], "box": {"maxX": 1e100, "maxY": 5}}}}`,
	} {
		f.Add([]byte(text), false)
		req, err := parseRequest([]byte(text), false)
		if err != nil {
			f.Fatal(err)
		}
		data, _ := proto.Marshal(req)
		f.Add(data, true)
	}
	catalog := fake.NewWorld(true).Catalog
	f.Fuzz(func(t *testing.T, data []byte, isBinary bool) {
		req, err := parseRequest(data, isBinary)
		if err != nil {
			return
		}
		_, _ = gateway.NewSelection(catalog, req.GetSubscribe().GetSelection(), false) // it must not panic
		_, _ = gateway.NewSelection(catalog, req.GetCommand().GetSelect(), true)

		in := req.GetCommand().GetInput()
		trimmed, err := payload("player input", fake.Schema.PlayerInputs, in.GetName(), in.GetValue(), in.GetPacked())
		if err != nil {
			return
		}
		packed := append(trimmed, make([]byte, 14)...)
		if in.GetName() == "say" && (len(trimmed) > 14 || binary.LittleEndian.Uint16(packed) > 12) {
			t.Fatalf("the text %x does not fit", trimmed)
		}
		for at := 0; in.GetName() == "walk" && at < 8; at += 4 {
			if v := float64(math.Float32frombits(binary.LittleEndian.Uint32(packed[at:]))); math.IsNaN(v) || math.IsInf(v, 0) || len(trimmed) > 8 {
				t.Fatalf("%x was accepted", trimmed)
			}
		}
	})
}
