// Package geomap reads the GeoJSON file (RFC 7946) that a section of a scenario names, and places it in the world.
//
// Besides the scenario's limit on the size of a file, a map may have [MaxPositions] positions, none
// with a coordinate beyond [MaxCoordinate], in JSON that is nested [MaxDepth] deep.
package geomap

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// The limits of a map.
const (
	MaxPositions  = 2_000_000
	MaxCoordinate = 1e12
	MaxDepth      = 1000
)

// Feature is a feature of a map that has a line or a polygon, or a bare geometry. All positions are finite, and have no Z.
type Feature struct {
	// Lines have two positions or more each, which need not differ.
	Lines [][]space.Position
	// Altitudes has the third coordinate of each position of Lines, or NaN where the map gives none.
	Altitudes [][]float64
	// Polygons are lists of rings, the outer first. A ring has three positions or more, and does not repeat
	// the first at its end. It may wind either way, cross itself, have no area, or reach outside the world.
	Polygons [][][]space.Position

	properties *value
	file       *file
	offset     int
}

// Errorf returns an error that names the scenario's line, and the feature's file and line.
func (f Feature) Errorf(format string, args ...any) error {
	return f.file.errorAt(f.offset, fmt.Errorf(format, args...))
}

// file is a map's text, and where the scenario names it.
type file struct {
	at          shard.Node
	path, units string
	text        []byte
	// firstRelease is set to find only the lines and names that the first release did.
	firstRelease bool
	// skipped has what was wrong with the objects that were passed over.
	skipped []*fault
}

func (f *file) errorAt(offset int, err error) error {
	return f.at.Errorf("%s:%d: %w", f.path, lineAt(f.text, offset), err)
}

// Read returns the lines and polygons of the map that a section gives by its keys "geojson" and "units".
// If the section "lanes" names the same file, the map lies where [ReadLines] puts it. Otherwise the bounds of
// all its lines and polygons are centred in the world, unless the units are "world".
func Read(c *shard.Config, section shard.Node) ([]Feature, error) {
	f, features, err := load(c, section, true)
	if err != nil {
		return nil, err
	}
	if len(features) == 0 {
		return nil, f.errorAt(0, errors.New("the map has no line and no polygon"))
	}
	lanes := c.Section("lanes")
	shared := lanes.Get("geojson").Present() && path.Clean(lanes.Get("geojson").Scalar()) == path.Clean(f.path)
	if units := cmp.Or(lanes.Get("units").Scalar(), "degrees"); shared && units != f.units {
		return nil, f.at.Errorf("the units must be %s, as for the lanes of the same map", units)
	}
	byLines := shared && slices.ContainsFunc(features, func(f Feature) bool { return len(f.Lines) > 0 })
	return features, f.place(features, byLines, c.World)
}

// ReadLines is [Read] for the section "lanes". It passes over polygons, and centres the bounds of the lines.
func ReadLines(c *shard.Config, section shard.Node) ([]Feature, error) {
	f, features, err := load(c, section, false)
	if err != nil {
		return nil, err
	}
	if len(features) == 0 {
		return nil, f.errorAt(0, errors.New("the map has no LineString or MultiLineString"))
	}
	return features, f.place(features, true, c.World)
}

// load returns a map's features in its own coordinates.
func load(c *shard.Config, section shard.Node, polygons bool) (*file, []Feature, error) {
	f := &file{at: section.Get("geojson"), units: "degrees", firstRelease: c.FirstRelease()}
	if units := section.Get("units"); units.Present() {
		f.units = units.Scalar()
		if f.units != "degrees" && f.units != "metres" && f.units != "world" {
			return nil, nil, units.Errorf("must be degrees, metres or world")
		}
	}
	if err := f.at.Decode(&f.path); err != nil {
		return nil, nil, err
	}
	text, err := c.ReadFile(f.path)
	if err != nil {
		return nil, nil, f.at.Errorf("%w", err)
	}
	f.text = strictJSON(text)
	features, fault := parse(f, polygons)
	if fault != nil {
		return nil, nil, f.errorAt(fault.offset, fault.cause)
	}
	if count := len(f.skipped); count > 0 {
		first := f.errorAt(f.skipped[0].offset, f.skipped[0].cause)
		if len(features) == 0 {
			return nil, nil, first
		}
		c.Setup(func(s *shard.Setup) error {
			s.Context.Log().Warn("objects of the map are left out", "objects", count, "first", first.Error())
			return nil
		})
	}
	return f, features, nil
}
