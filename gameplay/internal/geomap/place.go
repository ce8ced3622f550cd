package geomap

import (
	"math"

	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard/space"
)

// shapes are lines and rings, which are changed in place.
type shapes [][]space.Position

// place takes features from the map's coordinates to the world's. Either the lines alone say where the map lies, or all shapes.
func (f *file) place(features []Feature, byLines bool, world space.World) error {
	if f.units == "world" {
		return nil
	}
	var all shapes
	for _, feature := range features {
		all = append(all, feature.Lines...)
	}
	lines := len(all)
	for _, feature := range features {
		for _, rings := range feature.Polygons {
			all = append(all, rings...)
		}
	}
	frame := all
	if byLines {
		frame = all[:lines]
	}
	if f.units == "degrees" {
		all.project(frame)
	}
	low, high := frame.bounds()
	size := high.Sub(low)
	if size.X > world.Width || size.Y > world.Height {
		return f.at.Errorf("the map is larger than the world: raise world.size to at least [%.0f, %.0f]", math.Floor(size.X)+1, math.Floor(size.Y)+1)
	}
	margin := vec.V{X: world.Width, Y: world.Height}.Sub(size).Scale(0.5)
	all.each(func(p *space.Position) { p.X, p.Y = p.X-low.X+margin.X, p.Y-low.Y+margin.Y })
	return nil
}

func (s shapes) each(fn func(*space.Position)) {
	for _, points := range s {
		for i := range points {
			fn(&points[i])
		}
	}
}

func (s shapes) bounds() (low, high vec.V) {
	low = vec.V{X: s[0][0].X, Y: s[0][0].Y}
	high = low
	s.each(func(p *space.Position) {
		low, high = vec.V{X: min(low.X, p.X), Y: min(low.Y, p.Y)}, vec.V{X: max(high.X, p.X), Y: max(high.Y, p.Y)}
	})
	return low, high
}

// project turns degrees into metres east and north, with the scales of WGS 84 at the frame's middle latitude.
func (s shapes) project(frame shapes) {
	const equatorRadius, eccentricitySquared, radian = 6378137, 0.00669437999014, math.Pi / 180
	low, high := frame.bounds()
	sin, cos := portable.Sincos((low.Y + high.Y) / 2 * radian)
	w := math.Sqrt(1 - float64(eccentricitySquared*sin*sin))
	// Whole metres a degree are within 0.001%.
	east := math.Round(equatorRadius * radian * cos / w)
	north := math.Round(equatorRadius * radian * (1 - eccentricitySquared) / (w * w * w))
	origin := frame[0][0]
	s.each(func(p *space.Position) {
		// The remainder keeps a map that spans the 180th meridian in one piece.
		p.X, p.Y = float64(math.Remainder(p.X-origin.X, 360)*east), float64((p.Y-origin.Y)*north)
	})
}
