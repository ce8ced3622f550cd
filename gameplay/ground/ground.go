// Package ground gives a world walls and doors, in metres.
//
// They come from the scenario's "ground" section, from GeoJSON, or from [Add]. Any processor can ask for
// sight, paths and the like through [Watch], and entities with the trait [Solid] cannot pass a wall.
package ground

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/mesh"
	"github.com/throng-sim/throng/gameplay/internal/terrain"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// Polygon is an outline and then its holes. Rings may go either way round, and need not repeat their first point.
type Polygon [][]space.Position

// Door is a line from wall to wall, which is a wall itself while it is closed.
type Door struct {
	Name string
	Line [2]space.Position
	// Shut starts it closed.
	Shut bool
}

// Exit is a line by which navigators leave. Its two ends may be the same.
type Exit struct {
	Name string
	Line [2]space.Position
}

// Layout is a part of a world's ground.
type Layout struct {
	// Walkable polygons may overlap. If there are none at all, the whole world is walkable.
	Walkable, Obstacles []Polygon
	Doors               []Door
	Exits               []Exit
	// Radii are those of the bodies that queries will ask about. The radii of solid templates are known anyway.
	Radii []float64
}

// The limits of a ground.
const (
	maxCorners, maxRadii, maxExits = 1_000_000, 8, 64
	maxRadius                      = 100
)

// site is a world's ground while it is put together.
type site struct {
	*terrain.Terrain
	install             conf.Once
	section             shard.Node
	walkable, obstacles []mesh.Polygon
	corners             int
	radii               []float64
	plan                *mesh.Plan
}

// Install reads the scenario's "ground" section, and installs packages motion and spawn. Calling it again does nothing.
func Install(c *shard.Config) error {
	s := shard.Extension[site](c)
	return s.install.Do(func() error {
		s.Terrain, s.section = shard.Extension[terrain.Terrain](c), c.Section("ground")
		if c.World.Wrap || max(c.World.Width, c.World.Height) > mesh.Reach {
			return s.section.Errorf("a world with ground cannot wrap, and is at most %d m across", mesh.Reach)
		}
		if err := errors.Join(motion.Install(c), spawn.Install(c)); err != nil {
			return err
		}
		s.World = c.World
		s.installDoors(c)
		s.installBodies(c)
		spawn.Register(c, "ground", s.readDistribution)
		traits.Prepare(c, s.compile)
		return s.read(c)
	})
}

// Add adds to the ground of the scenario. Call it in a Configure hook of the simulation itself.
func Add(c *shard.Config, l Layout) error {
	if err := Install(c); err != nil {
		return err
	}
	s := shard.Extension[site](c)
	if s.plan != nil {
		return errors.New("ground: it is added too late: add it in a Configure hook of the simulation itself")
	}
	err := errors.Join(
		each("walkable polygon", l.Walkable, func(p Polygon) error { return s.addPolygon(&s.walkable, p) }),
		each("obstacle", l.Obstacles, func(p Polygon) error { return s.addPolygon(&s.obstacles, p) }),
		each("door", l.Doors, s.addDoor), each("exit", l.Exits, s.addExit), each("radius", l.Radii, s.addRadius),
	)
	if err != nil {
		return fmt.Errorf("ground: %w", err)
	}
	return nil
}

func each[T any](noun string, all []T, add func(T) error) error {
	for i, item := range all {
		if err := add(item); err != nil {
			return fmt.Errorf("%s %d: %w", noun, i, err)
		}
	}
	return nil
}

func (s *site) addPolygon(to *[]mesh.Polygon, p Polygon) error {
	var rings mesh.Polygon
	for _, ring := range p {
		if len(ring) < 3 {
			return errors.New("a polygon needs at least three points")
		}
		if s.corners += len(ring); s.corners > maxCorners {
			return fmt.Errorf("the ground has more than %d corners", maxCorners)
		}
		points := make([]mesh.Point, len(ring))
		for i, at := range ring {
			if inReach := max(at.X, -at.X, at.Y, -at.Y) <= mesh.Reach; !inReach {
				return fmt.Errorf("the point [%v, %v] is not within %d m of the origin", at.X, at.Y, mesh.Reach)
			}
			points[i] = point(at)
		}
		rings = append(rings, points)
	}
	*to = append(*to, rings)
	return nil
}

func (s *site) checkLine(name string, taken []string, limit int, line [2]space.Position) error {
	switch {
	case name == "" || len(name) > maxName:
		return fmt.Errorf("its name must have 1 to %d bytes", maxName)
	case slices.Contains(taken, name):
		return fmt.Errorf("the name %q is taken", name)
	case len(taken) == limit:
		return fmt.Errorf("there can be at most %d", limit)
	}
	for _, p := range line {
		if inside := p.X >= 0 && p.X <= s.World.Width && p.Y >= 0 && p.Y <= s.World.Height; !inside {
			return fmt.Errorf("the point [%v, %v] is outside the world of %v x %v", p.X, p.Y, s.World.Width, s.World.Height)
		}
	}
	return nil
}

func (s *site) addDoor(d Door) error {
	if err := s.checkLine(d.Name, s.DoorNames, mesh.MaxDoors, d.Line); err != nil {
		return err
	}
	if point(d.Line[0]) == point(d.Line[1]) {
		return errors.New("a door needs a line between two different points")
	}
	s.Shut.Set(len(s.Doors), d.Shut)
	s.DoorNames, s.Doors = append(s.DoorNames, d.Name), append(s.Doors, mesh.Door{point(d.Line[0]), point(d.Line[1])})
	return nil
}

func (s *site) addExit(e Exit) error {
	if err := s.checkLine(e.Name, s.ExitNames, maxExits, e.Line); err != nil {
		return err
	}
	s.ExitNames, s.Exits = append(s.ExitNames, e.Name), append(s.Exits, [2]vec.V{vec.Of(e.Line[0]), vec.Of(e.Line[1])})
	return nil
}

// addRadius sees to it that there is a mesh for a radius.
func (s *site) addRadius(radius float64) error {
	switch {
	case !(radius >= 0 && radius <= maxRadius):
		return fmt.Errorf("a radius must be from 0 to %d", maxRadius)
	case radius == 0 || slices.Contains(s.radii, radius):
		return nil
	case len(s.radii) == maxRadii:
		return fmt.Errorf("a ground can serve %d radii, and has %v already", maxRadii, s.radii)
	}
	s.radii = append(s.radii, radius)
	if s.plan == nil {
		return nil
	}
	return s.build(radius)
}

func (s *site) build(radius float64) error {
	m, err := s.plan.Mesh(radius)
	if err != nil {
		return err
	}
	if m.Empty() {
		return fmt.Errorf("there is no ground where a body of radius %v fits", radius)
	}
	s.Meshes = append(s.Meshes, m)
	slices.SortFunc(s.Meshes, func(a, b *mesh.Mesh) int { return cmp.Compare(a.Radius, b.Radius) })
	return nil
}

func (s *site) compile(c *shard.Config) (err error) {
	if s.plan, err = mesh.NewPlan(point(space.Position{X: c.World.Width, Y: c.World.Height}), s.walkable, s.obstacles); err != nil {
		return s.section.Errorf("%w", err)
	}
	s.plan.Doors, s.walkable, s.obstacles = s.Doors, nil, nil
	for _, radius := range append([]float64{0}, s.radii...) {
		if err := s.build(radius); err != nil {
			return s.section.Errorf("%w", err)
		}
	}
	digest := sha256.New()
	layer := func(name string, lines [][]mesh.Point) {
		drawn := make([][]space.Position, len(lines))
		for i, line := range lines {
			_ = binary.Write(digest, binary.LittleEndian, line) // A hash takes anything.
			for _, p := range line {
				drawn[i] = append(drawn[i], vec.Position(p.Metres()))
			}
		}
		if len(lines) > 0 {
			c.Scenery(name, drawn)
		}
	}
	var walls, doors, exits [][]mesh.Point
	for _, ring := range s.plan.Walls {
		walls = append(walls, append(slices.Clip(ring), ring[0]))
	}
	for _, d := range s.Doors {
		doors = append(doors, d[:])
	}
	for _, e := range s.Exits {
		exits = append(exits, []mesh.Point{mesh.At(e[0]), mesh.At(e[1])})
	}
	layer("walls", walls)
	layer("doors", doors)
	layer("exits", exits)
	if len(doors) > 0 {
		c.Overlay(doorsName, s.drawDoors)
	}
	s.Digest = binary.LittleEndian.Uint64(digest.Sum(nil))
	c.Numbering(doorsName, s.DoorNames)
	return nil
}

// readDistribution spreads a spawner's entities evenly over the largest connected piece of the ground, so none starts in
// a closed courtyard. They keep the largest radius that the ground serves from the walls.
func (s *site) readDistribution(n shard.Node) (spawn.Distribution, error) {
	return func(_ uint64, r ecs.Rand) space.Position {
		return vec.Position(s.Meshes[len(s.Meshes)-1].Sample(r.Float64(), r.Float64(), r.Float64()))
	}, n.Decode(&struct{}{})
}

func point(p space.Position) mesh.Point { return mesh.At(vec.Of(p)) }
