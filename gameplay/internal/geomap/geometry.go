package geomap

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/throng-sim/throng/shard/space"
)

// types are those of RFC 7946, which allows no others.
var types = []string{"FeatureCollection", "Feature", "GeometryCollection", "Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon"}

// parser collects the features of one file.
type parser struct {
	file      *file
	polygons  bool
	features  []Feature
	positions int
	root      *value
}

// parse returns the features that have a line or, if those are wanted, a polygon.
func parse(f *file, polygons bool) ([]Feature, *fault) {
	root, fault := parseJSON(f.text)
	if fault != nil {
		return nil, fault
	}
	p := parser{file: f, polygons: polygons, root: root}
	if fault := p.feature(root); fault != nil {
		return nil, fault
	}
	return p.features, nil
}

// feature reads the whole map, or an item of a FeatureCollection.
func (p *parser) feature(v *value) *fault {
	f := Feature{properties: v.member("properties"), file: p.file, offset: v.offset}
	fault := p.object(v, &f)
	if len(f.Lines)+len(f.Polygons) > 0 {
		p.features = append(p.features, f)
	}
	return fault
}

// object adds the shapes of any GeoJSON object to a feature.
func (p *parser) object(v *value, f *Feature) *fault {
	if v.isNull() {
		return nil
	}
	kind, unknown := typeOf(v)
	if p.file.firstRelease && droppedByFirstRelease(v, kind) {
		return nil
	}
	line := func(v *value) *fault { return p.line(v, f) }
	polygon := func(v *value) *fault { return p.polygon(v, f) }
	switch {
	case kind == "FeatureCollection":
		return each(v, "features", p.feature)
	case kind == "Feature":
		if v.member("geometry") == nil && v.member("coordinates") != nil {
			p.file.skipped = append(p.file.skipped, faultAt(v, `a Feature has its coordinates in the member "geometry"`))
		}
		return p.object(v.member("geometry"), f)
	case kind == "GeometryCollection":
		return each(v, "geometries", func(v *value) *fault { return p.object(v, f) })
	case kind == "LineString":
		return coordinates(v, kind, 2, false, line)
	case kind == "MultiLineString":
		return coordinates(v, kind, 3, true, line)
	case kind == "Polygon" && p.polygons:
		return coordinates(v, kind, 3, false, polygon)
	case kind == "MultiPolygon" && p.polygons:
		return coordinates(v, kind, 4, true, polygon)
	}
	if unknown != nil && v != p.root { // The first release passed over these, and its worlds must still open.
		p.file.skipped = append(p.file.skipped, unknown)
		return nil
	}
	return unknown
}

// droppedByFirstRelease reports whether an object's last member "type", in any capitals, is not spelt as its kind.
func droppedByFirstRelease(v *value, kind string) bool {
	for _, member := range slices.Backward(v.items) {
		if strings.EqualFold(member.key, "type") {
			return member.text() != kind
		}
	}
	return true
}

// typeOf returns an object's type. Capitals do not matter.
func typeOf(v *value) (string, *fault) {
	if !v.isObject() {
		return "", faultAt(v, `this is not GeoJSON, which has an object with a "type" here`)
	}
	written := v.member("type")
	if written.isNull() {
		return "", faultAt(v, `this is not GeoJSON: the object has no "type"`)
	}
	name := written.text()
	if i := slices.IndexFunc(types, func(t string) bool { return strings.EqualFold(t, name) }); i >= 0 {
		return types[i], nil
	}
	return "", faultAt(written, "unknown type %.50q; valid types: %s", name, strings.Join(types, ", "))
}

// each reads the items of an object's list, which may be missing.
func each(object *value, key string, read func(*value) *fault) *fault {
	list := object.member(key)
	if list.isNull() {
		return nil
	}
	if !list.isList() {
		return faultAt(list, "this is not GeoJSON: %q must be a list", key)
	}
	for i := range list.items {
		if fault := read(&list.items[i]); fault != nil {
			return fault
		}
	}
	return nil
}

// coordinates reads the one shape of a geometry, or each of several. Its numbers are in lists of some depth.
func coordinates(geometry *value, kind string, depth int, several bool, read func(*value) *fault) *fault {
	list := geometry.member("coordinates")
	if list == nil || !nested(list, depth) {
		return faultAt(geometry, "the coordinates of a %s are missing, or are not its lists of numbers", kind)
	}
	if several {
		return each(geometry, "coordinates", read)
	}
	return read(list)
}

// nested reports whether a value is numbers in lists of some depth. Null may stand for any part.
func nested(v *value, depth int) bool {
	if _, number := v.token.(json.Number); number || !v.isList() {
		return v.isNull() || number && depth == 0
	}
	return depth > 0 && !slices.ContainsFunc(v.items, func(item value) bool { return !nested(&item, depth-1) })
}

func (p *parser) line(v *value, f *Feature) *fault {
	if len(v.items) == 1 {
		return faultAt(v, "a line needs at least two positions")
	}
	points, fault := p.points(v)
	if len(points) == 0 { // Tools write an empty list for a feature without a shape.
		return fault
	}
	altitudes := make([]float64, len(points))
	for i := range altitudes {
		altitudes[i] = coordinate(&v.items[i], 2)
	}
	f.Lines, f.Altitudes = append(f.Lines, points), append(f.Altitudes, altitudes)
	return nil
}

// polygon closes a ring that is open. One that has shrunk to a line or a point bounds nothing, and is left out.
func (p *parser) polygon(v *value, f *Feature) *fault {
	var rings [][]space.Position
	for i := range v.items {
		ring, fault := p.points(&v.items[i])
		if fault != nil {
			return fault
		}
		ring = slices.Compact(ring)
		if len(ring) > 1 && ring[0] == ring[len(ring)-1] {
			ring = ring[:len(ring)-1]
		}
		if len(ring) >= 3 && (i == 0 || len(rings) > 0) {
			rings = append(rings, ring)
		}
	}
	if len(rings) > 0 {
		f.Polygons = append(f.Polygons, rings)
	}
	return nil
}

func (p *parser) points(list *value) ([]space.Position, *fault) {
	p.positions += len(list.items)
	if p.positions > MaxPositions {
		return nil, faultAt(list, "the map has more than %d positions", MaxPositions)
	}
	points := make([]space.Position, len(list.items))
	for i := range list.items {
		v := &list.items[i]
		x, y := coordinate(v, 0), coordinate(v, 1)
		switch {
		case math.IsNaN(x) || math.IsNaN(y):
			return nil, faultAt(v, "a position needs two numbers")
		case len(v.items) > 3 && allWhole(v):
			return nil, faultAt(v, "[%v, %v, ...] has %d whole numbers, which looks like decimal commas: write decimal points, and no more than x, y and z", x, y, len(v.items))
		case max(math.Abs(x), math.Abs(y)) > MaxCoordinate:
			return nil, faultAt(v, "[%v, %v] has a coordinate beyond %v", x, y, MaxCoordinate)
		case p.file.units == "degrees" && (math.Abs(x) > 360 || math.Abs(y) > 90):
			hint := "for a projected map, set units to metres"
			if math.Abs(x) <= 90 && math.Abs(y) <= 180 {
				hint = "the longitude comes first; " + hint
			}
			return nil, faultAt(v, "[%v, %v] is no longitude and latitude: %s", x, y, hint)
		}
		points[i] = space.Position{X: x, Y: y}
	}
	return points, nil
}

// coordinate returns a number of a position, or NaN if it is missing or null.
func coordinate(position *value, i int) float64 {
	if i >= len(position.items) || position.items[i].isNull() {
		return math.NaN()
	}
	number, _ := position.items[i].token.(json.Number)
	parsed, _ := number.Float64() // One that is too large is infinite.
	return parsed
}

func allWhole(position *value) bool {
	for i := range position.items {
		if n := coordinate(position, i); n != math.Trunc(n) {
			return false
		}
	}
	return true
}
