package spawn

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// Distribution returns the place of a spawner's nth entity, counting from 0. It must depend on its
// arguments alone. All shards call it at once.
type Distribution func(n uint64, r ecs.Rand) space.Position

// Register lets scenarios use a distribution by a name. Build gets what is written under the name.
func Register(c *shard.Config, name string, build func(shard.Node) (Distribution, error)) {
	conf.Set(&shard.Extension[catalog](c).distributions, "distribution", name, build)
}

// Box spreads entities at random over a rectangle.
func Box(b space.Box) Distribution {
	return func(_ uint64, r ecs.Rand) space.Position {
		return space.Position{X: r.Range(b.MinX, b.MaxX), Y: r.Range(b.MinY, b.MaxY)}
	}
}

// Circle spreads entities at random over a disc.
func Circle(centre space.Position, radius float64) Distribution {
	return func(_ uint64, r ecs.Rand) space.Position {
		for { // Rejection needs no trigonometry, whose last bit differs between processors.
			if v := (vec.V{X: r.Range(-1, 1), Y: r.Range(-1, 1)}); v.Dot(v) <= 1 {
				v = v.Scale(radius)
				return space.Position{X: centre.X + v.X, Y: centre.Y + v.Y, Z: centre.Z}
			}
		}
	}
}

// Grid places entities in rows of so many columns, at least one, upwards from an origin.
func Grid(origin space.Position, spacing float64, columns int) Distribution {
	width := uint64(max(columns, 1))
	return func(n uint64, _ ecs.Rand) space.Position {
		v := vec.V{X: float64(n % width), Y: float64(n / width)}.Scale(spacing)
		return space.Position{X: origin.X + v.X, Y: origin.Y + v.Y, Z: origin.Z}
	}
}

func registerShapes(c *shard.Config) {
	Register(c, "box", func(n shard.Node) (Distribution, error) {
		p := struct{ Min, Max vec.V }{Max: vec.V{X: c.World.Width, Y: c.World.Height}}
		err := n.Decode(&p)
		if err == nil && (p.Max.X < p.Min.X || p.Max.Y < p.Min.Y) {
			err = n.Errorf("max cannot be below min")
		}
		return Box(space.Box{MinX: p.Min.X, MinY: p.Min.Y, MaxX: p.Max.X, MaxY: p.Max.Y}), err
	})
	Register(c, "circle", func(n shard.Node) (Distribution, error) {
		var p struct {
			Centre space.Position
			Radius float64
		}
		p.Centre = space.Position{X: float64(c.World.Width / 2), Y: float64(c.World.Height / 2)}
		err := n.Decode(&p)
		if err == nil && p.Radius < 0 {
			err = n.Get("radius").Errorf("cannot be negative")
		}
		return Circle(p.Centre, p.Radius), err
	})
	Register(c, "grid", func(n shard.Node) (Distribution, error) {
		var p struct {
			Origin  space.Position
			Spacing float64
			Columns int
		}
		err := n.Decode(&p)
		if err == nil && (p.Spacing <= 0 || p.Columns <= 0) {
			err = n.Errorf("needs spacing and columns above 0")
		}
		return Grid(p.Origin, p.Spacing, p.Columns), err
	})
}
