package ground

import (
	"errors"

	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/geomap"
	"github.com/throng-sim/throng/gameplay/internal/mesh"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

func (s *site) read(c *shard.Config) error {
	var written struct {
		Walkable, Obstacles, Radii   []shard.Node
		Geojson, Units, Doors, Exits shard.Node
		UnmarkedObstacles            bool
	}
	if err := s.section.Decode(&written); err != nil {
		return err
	}
	if written.Geojson.Present() {
		if err := s.readMap(c, written.UnmarkedObstacles); err != nil {
			return err
		}
	}
	for _, n := range written.Radii {
		var radius float64
		if err := decodeAnd(n, &radius, func() error { return s.addRadius(radius) }); err != nil {
			return err
		}
	}
	return errors.Join(s.readPolygons(&s.walkable, written.Walkable), s.readPolygons(&s.obstacles, written.Obstacles),
		s.readDoors(written.Doors), s.readExits(written.Exits))
}

// decodeAnd decodes a node, and gives its place to the error of what is then done with the value.
func decodeAnd(n shard.Node, target any, use func() error) error {
	if err := n.Decode(target); err != nil {
		return err
	}
	if err := use(); err != nil {
		return n.Errorf("%w", err)
	}
	return nil
}

// readPolygons reads each as a list of points, or as a list of such rings.
func (s *site) readPolygons(to *[]mesh.Polygon, written []shard.Node) error {
	for _, n := range written {
		p := Polygon{nil}
		var target any = &p[0]
		if rings := n.Items(); len(rings) > 0 && len(rings[0].Items()) > 0 && rings[0].Items()[0].Scalar() == "" {
			target = &p
		}
		err := decodeAnd(n, target, func() error {
			if err := s.addPolygon(to, p); err != nil || !(*to)[len(*to)-1].Flat() {
				return err
			}
			return errors.New("the polygon has no area, as its points lie on one line: give a wall some thickness")
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *site) readDoors(section shard.Node) error {
	entries, err := conf.Entries(section)
	for _, e := range entries {
		var d struct {
			Line [2]space.Position
			Shut bool
		}
		if err := decodeAnd(e.Value, &d, func() error { return s.addDoor(Door{e.Key, d.Line, d.Shut}) }); err != nil {
			return err
		}
	}
	return err
}

func (s *site) readExits(section shard.Node) error {
	entries, err := conf.Entries(section)
	for _, e := range entries {
		exit := Exit{Name: e.Key}
		if !e.Value.Present() {
			return section.Errorf("the exit %q needs a line, as in [[0, 1], [0, 2]]", e.Key)
		}
		if err := decodeAnd(e.Value, &exit.Line, func() error { return s.addExit(exit) }); err != nil {
			return err
		}
	}
	return err
}

// readMap takes the polygons whose properties say what they are. A real map has many others, such as parks and districts.
func (s *site) readMap(c *shard.Config, unmarked bool) error {
	features, err := geomap.Read(c, s.section)
	if err != nil {
		return err
	}
	for _, f := range features {
		to := &s.obstacles
		switch {
		case isSet(f.Tag("walkable")):
			to = &s.walkable
		case unmarked && len(f.Polygons) > 0, isSet(f.Tag("obstacle")), f.Tag("natural") == "water", isSet(f.Tag("building")) && f.Tag("building") != "roof":
		default:
			continue
		}
		polygons := f.Polygons
		for _, line := range f.Lines { // Some exports leave a closed way as a line.
			if len(line) > 3 && line[0] == line[len(line)-1] {
				polygons = append(polygons, [][]space.Position{line})
			}
		}
		for _, p := range polygons {
			if err := s.addPolygon(to, p); err != nil {
				return f.Errorf("%w", err)
			}
		}
	}
	if s.corners == 0 {
		return s.section.Get("geojson").Errorf(`the map has no polygon with the property "building", "obstacle" or "walkable": to take them all, set ground.unmarked_obstacles`)
	}
	return nil
}

func isSet(tag string) bool { return tag != "" && tag != "no" && tag != "false" && tag != "0" }
