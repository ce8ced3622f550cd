package fake

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/testing/testenv"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
)

// GoldenFrame is a recorded frame in both encodings.
type GoldenFrame struct {
	Compact *throngv1.CompactFrame
	Plain   *throngv1.Frame
}

// Golden returns the recorded stream that every client must decode alike.
func Golden(t testing.TB) (schema string, frames []GoldenFrame) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.ReadFile(filepath.Join(testenv.Root(t), "replication", "testdata", "golden.jsonl"))
	check(err)
	schema, rest, _ := strings.Cut(string(file), "\n")
	for line := range strings.Lines(rest) {
		var recorded struct {
			Compact []byte
			Plain   json.RawMessage
		}
		f := GoldenFrame{new(throngv1.CompactFrame), new(throngv1.Frame)}
		check(json.Unmarshal([]byte(line), &recorded))
		check(proto.Unmarshal(recorded.Compact, f.Compact))
		check(protojson.Unmarshal(recorded.Plain, f.Plain))
		frames = append(frames, f)
	}
	return schema, frames
}

// Plain returns a compact frame as one plain frame.
func Plain(d *codec.Decoder, f *throngv1.CompactFrame) (plain *throngv1.Frame, err error) {
	err = d.Plain(f, false, func(whole *throngv1.Frame) error {
		plain = whole
		return nil
	})
	return plain, err
}
