package crowd

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/jsonc"

	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// geoObject is any object of RFC 7946: a geometry, a feature, or a collection of either.
type geoObject struct {
	Type        string
	Coordinates json.RawMessage
	Geometry    *geoObject
	Geometries  []geoObject
	Features    []geoObject
	Properties  map[string]any
}

// mapLane is a lane in a map's own coordinates.
type mapLane struct {
	Lane
	// feature is its number in the collection, or -1.
	feature int
}

func (n *network) readMap(c *shard.Config, section shard.Node, units string) error {
	at := section.Get("geojson")
	if units != "degrees" && units != "metres" && units != "world" {
		return section.Get("units").Errorf("must be degrees, metres or world")
	}
	var path string
	if err := at.Decode(&path); err != nil {
		return err
	}
	text, err := c.ReadFile(path)
	if err != nil {
		return at.Errorf("%w", err)
	}
	text = jsonc.ToJSON(text) // Comments become spaces, so lines stay as they were.
	lanes, offset, err := parseMap(text, units == "degrees")
	if err != nil {
		return at.Errorf("%s:%d: %w", path, lineAt(text, offset), err)
	}
	if units == "degrees" {
		project(lanes)
	}
	if units != "world" {
		if err := centre(lanes, n.world); err != nil {
			return at.Errorf("%w", err)
		}
	}
	for _, l := range lanes {
		blame := func(err error) error {
			return at.Errorf("%s:%d: %w", path, lineAt(text, featureOffset(text, l.feature)), err)
		}
		if err := n.add(l.Lane, false, blame); err != nil {
			return err
		}
	}
	return nil
}

// parseMap returns the lines of a GeoJSON text, or an error and its offset.
func parseMap(text []byte, degrees bool) (lanes []mapLane, offset int64, err error) {
	var root geoObject
	if err := json.Unmarshal(text, &root); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, syntax.Offset, err
		}
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, mismatch.Offset, fmt.Errorf("this is not GeoJSON: %q cannot be a JSON %s", mismatch.Field, mismatch.Value)
		}
		return nil, 0, err
	}
	if key, offset := repeatedKey(text); offset > 0 {
		return nil, offset, fmt.Errorf("the key %q is repeated", key)
	}
	features, first := []geoObject{root}, -1
	if root.Type == "FeatureCollection" {
		features, first = root.Features, 0
	}
	for i, feature := range features {
		lines, err := feature.lines(degrees)
		if err != nil {
			return nil, featureOffset(text, first+i), err
		}
		for _, points := range lines {
			lanes = append(lanes, mapLane{feature.lane(points), first + i})
		}
	}
	if len(lanes) == 0 {
		return nil, 0, errors.New("the map has no LineString or MultiLineString")
	}
	return lanes, 0, nil
}

// lines returns an object's line strings. Other geometries have none.
func (o *geoObject) lines(degrees bool) (lines [][]space.Position, err error) {
	var strings [][][]*float64
	parts := o.Geometries
	switch {
	case o.Type == "Feature" && o.Geometry != nil:
		parts = []geoObject{*o.Geometry}
	case o.Type == "LineString":
		strings = make([][][]*float64, 1)
		err = json.Unmarshal(o.Coordinates, &strings[0])
	case o.Type == "MultiLineString":
		err = json.Unmarshal(o.Coordinates, &strings)
	}
	if err != nil {
		return nil, fmt.Errorf("the coordinates of a %s are missing, or are not its lists of numbers", o.Type)
	}
	for _, positions := range strings {
		points, err := readPoints(positions, degrees)
		if err != nil {
			return nil, err
		}
		if len(points) > 0 { // Tools write an empty list for a feature without a shape.
			lines = append(lines, points)
		}
	}
	for _, part := range parts {
		more, err := part.lines(degrees)
		if err != nil {
			return nil, err
		}
		lines = append(lines, more...)
	}
	return lines, nil
}

func readPoints(positions [][]*float64, degrees bool) (points []space.Position, err error) {
	if len(positions) == 1 {
		return nil, errors.New("a line needs at least two positions")
	}
	fractional := func(n *float64) bool { return n == nil || *n != math.Trunc(*n) }
	for _, p := range positions {
		if len(p) < 2 || p[0] == nil || p[1] == nil { // JavaScript writes NaN as null.
			return nil, errors.New("a position needs two numbers")
		}
		x, y := *p[0], *p[1]
		if len(p) > 3 && !slices.ContainsFunc(p, fractional) {
			return nil, fmt.Errorf("[%v, %v, ...] has %d whole numbers, which looks like decimal commas: write decimal points, and no more than x, y and z", x, y, len(p))
		}
		if degrees && (math.Abs(x) > 360 || math.Abs(y) > 90) {
			return nil, fmt.Errorf("[%v, %v] is no longitude and latitude: for a projected map, set lanes.units to metres", x, y)
		}
		points = append(points, space.Position{X: x, Y: y})
	}
	return points, nil
}

// lane reads the properties that make sense. A map is full of others, and of free text in these.
func (o *geoObject) lane(points []space.Position) Lane {
	property := func(key string) string {
		if o.Properties[key] == nil {
			return ""
		}
		return fmt.Sprint(o.Properties[key])
	}
	l := Lane{Name: property("name"), Points: points}
	width, err := strconv.ParseFloat(strings.Replace(strings.TrimRight(property("width"), " m"), ",", ".", 1), 64)
	if err == nil && width > 0 && width <= maxWidth {
		l.Width = width
	}
	for _, key := range []string{"one_way", "oneway:foot"} { // Plain "oneway" is for vehicles.
		l.OneWay = l.OneWay || property(key) == "yes" || property(key) == "true" || property(key) == "1"
	}
	return l
}

func bounds(lanes []mapLane) (low, high vec.V) {
	low, high = toVec(lanes[0].Points[0]), toVec(lanes[0].Points[0])
	eachPoint(lanes, func(p *space.Position) {
		low, high = vec.V{X: min(low.X, p.X), Y: min(low.Y, p.Y)}, vec.V{X: max(high.X, p.X), Y: max(high.Y, p.Y)}
	})
	return low, high
}

func eachPoint(lanes []mapLane, fn func(*space.Position)) {
	for _, l := range lanes {
		for i := range l.Points {
			fn(&l.Points[i])
		}
	}
}

// project turns degrees into metres east and north, with the scales of WGS 84 at the map's middle latitude.
func project(lanes []mapLane) {
	const equatorRadius, eccentricitySquared, radian = 6378137, 0.00669437999014, math.Pi / 180
	low, high := bounds(lanes)
	sin, cos := portable.Sincos((low.Y + high.Y) / 2 * radian)
	w := math.Sqrt(1 - float64(eccentricitySquared*sin*sin))
	// Whole metres a degree are within 0.001%.
	east := math.Round(equatorRadius * radian * cos / w)
	north := math.Round(equatorRadius * radian * (1 - eccentricitySquared) / (w * w * w))
	origin := lanes[0].Points[0]
	eachPoint(lanes, func(p *space.Position) {
		// The remainder keeps a map that spans the 180th meridian in one piece.
		p.X, p.Y = float64(math.Remainder(p.X-origin.X, 360)*east), float64((p.Y-origin.Y)*north)
	})
}

// centre moves a map to the middle of the world.
func centre(lanes []mapLane, world space.World) error {
	low, high := bounds(lanes)
	size := high.Sub(low)
	if size.X > world.Width || size.Y > world.Height {
		return fmt.Errorf("the map is larger than the world: raise world.size to at least [%.0f, %.0f]", math.Floor(size.X)+1, math.Floor(size.Y)+1)
	}
	margin := vec.V{X: world.Width, Y: world.Height}.Sub(size).Scale(0.5)
	eachPoint(lanes, func(p *space.Position) { p.X, p.Y = p.X-low.X+margin.X, p.Y-low.Y+margin.Y })
	return nil
}
