package geomap

import (
	"testing"

	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard/space"
)

func FuzzMap(f *testing.F) {
	f.Add(`{"type": "MultiLineString", /**/ "coordinates": [[[0, 0], [1, null]]], "type": 1}`)
	f.Add(`{"type": "MultiPolygon", "coordinates": [[[[0, 0], [1, 0], [1, 1], [0, 0]], [], [[0, 0]]], [], null]}`)
	f.Add(`{"type": "FeatureCollection", "features": [null, {"type": "feature", "properties": {"name": ["a\"", 1e3, NaN], "other_tags": "\"foot\"=>\"no\""},
		"geometry": {"type": "GeometryCollection", "geometries": [{"type": "LineString", "coordinates": [[179.9, 60, 3], [-179.9, 60.1]]},
		{"type": "Polygon", "coordinates": [[[180, 60], [180, 61], [179, 61]]]}]}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, units := range []string{"degrees", "metres"} {
			file := &file{units: units, text: strictJSON([]byte(text))}
			features, fault := parse(file, true)
			if fault != nil && (fault.cause == nil || lineAt(file.text, fault.offset) > lineAt([]byte(text), len(text))) {
				t.Fatalf("the fault is %v at offset %d", fault.cause, fault.offset)
			}
			if len(features) == 0 {
				continue
			}
			if err := file.place(features, false, space.World{Width: 3 * MaxCoordinate, Height: 3 * MaxCoordinate}); err != nil {
				t.Fatal(err)
			}
			check := func(all shapes, least int) {
				for _, points := range all {
					if len(points) < least {
						t.Fatalf("a shape is %v", points)
					}
				}
				all.each(func(p *space.Position) {
					if !vec.Finite(p.X+p.Y) || p.X < 0 || p.Y < 0 {
						t.Fatalf("a position is %v", p)
					}
				})
			}
			for _, feature := range features {
				check(feature.Lines, 2)
				for _, rings := range feature.Polygons {
					check(rings, 3)
				}
				if feature.Tag("foot") == "" && len(feature.Tags("foot")) > 0 {
					t.Fatal("a tag has an empty value")
				}
			}
		}
	})
}
