package gateway_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

var update = flag.Bool("update", false, "write the golden frames")

// TestGoldenFrames audits a stream and, with -update, records it for both clients to decode. A
// recording stays valid for as long as codec.Format does. The file has the schema on its first line, then each frame in both encodings.
func TestGoldenFrames(t *testing.T) {
	tr := newTrial(t, 4)
	tr.step()
	selection := &throngv1.Selection{
		Area:  &throngv1.Selection_Circle{Circle: &throngv1.Circle{X: 95, Y: 50, Radius: 30}},
		Bands: []*throngv1.Band{{Beyond: 15, Every: 3}},
	}
	w := &audited{watcher: tr.watch(selection, gateway.Options{}), heard: map[uint32]bool{}}
	w.onFrame = func(f *throngv1.CompactFrame) { tr.audit(w, f) }
	for tick := range 100 {
		tr.churn.Step()
		w.stalled = tick%20 > 16 || tick >= 60 && tick < 65
		switch tick {
		case 62:
			for range gateway.StallPulses {
				tr.pulse()
			}
		case 90:
			tr.History, tr.Tick = 1, 1<<32-3
		}
		tr.step()
	}

	schema, err := tr.Catalog.Client.JSON()
	if err != nil {
		t.Fatal(err)
	}
	file, decoder := bytes.NewBufferString(schema+"\n"), codec.NewDecoder(tr.Catalog.Client)
	for _, f := range w.frames {
		plain, err := fake.Plain(decoder, f)
		if err != nil {
			t.Fatal(err)
		}
		compact, _ := proto.Marshal(f)
		text, _ := protojson.Marshal(plain)
		line, _ := json.Marshal(map[string]any{"compact": compact, "plain": json.RawMessage(text)})
		fmt.Fprintf(file, "%s\n", line)
	}
	if !*update {
		return
	}
	if err := os.WriteFile("../../testdata/golden.jsonl", file.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
}
