package crowd

import (
	"os"
	"testing"

	"github.com/tidwall/jsonc"
)

func FuzzMap(f *testing.F) {
	town, err := os.ReadFile("testdata/town.geojson")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(town)
	f.Add([]byte(`{"type": "MultiLineString", /**/ "coordinates": [[[0, 0], [1, null]]], "type": 1}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		text = jsonc.ToJSON(text)
		lanes, offset, err := parseMap(text, true)
		if (err == nil) == (len(lanes) == 0) || lineAt(text, offset) < 1 {
			t.Fatalf("%d lanes and the error %v", len(lanes), err)
		}
		for _, l := range lanes {
			if len(l.Points) < 2 || l.Width < 0 || l.Width > maxWidth {
				t.Fatalf("a lane is %+v", l)
			}
		}
	})
}
