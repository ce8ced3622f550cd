package geomap_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/internal/geomap"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/throngtest"
)

// read returns what the section "ground" gets of map.json, in a world of 100 x 100.
func read(t *testing.T, scenario, text string) (features []geomap.Feature, err error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "map.json"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	hook := func(c *shard.Config) (err error) {
		features, err = geomap.Read(c, c.Section("ground"))
		return err
	}
	_, err = throngtest.Try(t, gametest.Simulation(hook), throngtest.Options{File: filepath.Join(dir, "scenario.yaml"), Scenario: scenario})
	return features, err
}

const inMetres = "ground: {geojson: map.json, units: metres}\n"

func TestPolygonsLieWhereTheLanesOfTheirMapDo(t *testing.T) {
	const text = `{"type": "GeometryCollection", "geometries": [
		{"type": "MultiPolygon", "coordinates": [
			[[[0, 0], [40, 0], [40, 0], [40, 40], [0, 0]], [[20, 5], [30, 5], [30, 15]], [[1, 1], [2, 1], [1, 1]]],
			[[[5, 5], [5, 5]], [[0, 0], [9, 0], [9, 9]]]]},
		{"type": "LineString", "coordinates": [[0, 0], [10, 0]]}]}`
	for lanes, want := range map[string]string{
		"": "[[{30 30 0} {40 30 0}]] [[[{30 30 0} {70 30 0} {70 70 0}] [{50 35 0} {60 35 0} {60 45 0}]]]",
		"lanes: {geojson: ./map.json, units: metres}": "[[{45 50 0} {55 50 0}]] [[[{45 50 0} {85 50 0} {85 90 0}] [{65 55 0} {75 55 0} {75 65 0}]]]",
	} {
		features, err := read(t, inMetres+lanes, text)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(features[0].Lines, features[0].Polygons); got != want {
			t.Errorf("with %q the shapes are %s, want %s", lanes, got, want)
		}
	}
	for _, lanes := range []string{"lanes: {geojson: map.json, units: world}", "lanes: {geojson: map.json}"} {
		if _, err := read(t, inMetres+lanes, text); err == nil || !strings.Contains(err.Error(), "as for the lanes of the same map") {
			t.Errorf("with two units for one map, the error is %v", err)
		}
	}
}

func TestTagsAsToolsWriteThem(t *testing.T) {
	features, err := read(t, inMetres, `{"type": "FeatureCollection", "features": [
		{"type": "feature", "Type": "street", "Geometry": 1, "geometry": {"type": "LineString", "coordinates": [[0, 0], [1, 0]]}, "properties": {
			"whole": 1234567, "long": 12345678901234567890, "float": 1234567.0, "flag": true, "nan": NaN, "low": -Infinity, "text": "\" NaN",
			"list": [NaN, "a", 2], "python": "['a', \"b's\"]", "tags": {"nan": "found"}, "other_tags": "\"x\"=>\"\\\"foot\\\"\",\"foot\"=>\"no\""}}]}`)
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{
		"whole": "1234567", "long": "12345678901234567890", "float": "1234567", "flag": "true", "nan": "found", "low": "",
		"text": `" NaN`, "list": "a|2", "python": "a|b's", "foot": "no", "x": `"foot"`, "Whole": "",
	} {
		if got := strings.Join(features[0].Tags(key), "|"); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	if err := features[0].Errorf("a %s", "fault"); !strings.HasSuffix(err.Error(), "map.json:2: a fault") {
		t.Errorf("the error is %v", err)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		`{"type": "Street"}`: `unknown type "Street"`,
		`{"geometry": null}`: `this is not GeoJSON: the object has no "type"`,
		`{"type": "Feature", "coordinates": [[0, 0], [1, 1]]}`:              "a Feature has its coordinates in",
		`{"type": "Polygon", "coordinates": [[0, 0], [1, 0], [1, 1]]}`:      "the coordinates of a Polygon",
		`{"type": "Polygon", "coordinates": [[[0, 0], [1, NaN], [1, 1]]]}`:  "a position needs two numbers",
		`{"type": "Polygon", "coordinates": [[[0, 0], [1e999, 0], [1,1]]]}`: "[+Inf, 0] has a coordinate beyond",
		strings.Repeat("[", 1000) + strings.Repeat("]", 1000):               "lists and objects are nested more than 1000 deep",
	} {
		_, err := read(t, inMetres, "{\"type\": \"FeatureCollection\", \"features\": [\n"+text+"]}")
		if err == nil || !strings.Contains(err.Error(), "map.json:2: "+want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}
