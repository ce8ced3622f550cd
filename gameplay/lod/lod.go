// Package lod simulates entities less often the further they are from a viewer.
//
// Each level has a period in ticks. The entities of a level are spread over the ticks of its
// period, and those that are due together share chunks. So a processor that calls [Throttle] never
// enters a chunk that is not due, and every tick has about the same load.
package lod

import (
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// Level is a level of detail.
type Level uint8

// The levels, from near to far.
const (
	High Level = iota
	Medium
	Low
	Off
)

const (
	maxPeriod  = 1024
	assessName = "lod.assess"
)

// String returns the level's name in lower case.
func (l Level) String() string { return [...]string{"high", "medium", "low", "off"}[l] }

// Schedule is the const shared fragment that holds an entity's level. Only this package sets it.
type Schedule struct {
	Level Level
	// The entity is due in the ticks that leave Turn when divided by Period.
	Period, Turn uint16
}

func (s *Schedule) due(tick uint64) bool {
	return s.Period <= 1 || tick%uint64(s.Period) == uint64(s.Turn)
}

// Viewer is the tag of the entities that raise the level of those around them.
type Viewer struct{}

// Dormant is the tag of the entities at level Off. It is visible, so a neighbourhood can leave them out.
type Dormant struct{}

// clock holds the last tick in which an entity was due, or zero for a new one.
type clock struct{ Last uint64 }

// sighting tells every shard where a viewer is.
type sighting struct{ X, Y float64 }

// Trait ("lod" in a scenario) puts a template's entities under LOD. They start at High.
type Trait struct{}

// Apply implements traits.Trait.
func (Trait) Apply(b *traits.Builder) error {
	b.Add(Schedule{Period: 1}, clock{})
	traits.Require[space.Position](b)
	return nil
}

// ViewerTrait ("viewer" in a scenario) makes a template's entities viewers.
type ViewerTrait struct{}

// Apply implements traits.Trait.
func (ViewerTrait) Apply(b *traits.Builder) error {
	b.Add(Viewer{}, space.Position{})
	return nil
}

// band is a level as the scenario gives it: how far from a viewer it reaches, the ticks between its updates,
// and the most entities that a shard gives it in the open world, or in one room.
type band struct {
	Within float64
	Period int
	Cap    int
}

// rules is a world's LOD settings. All shards share it.
type rules struct {
	install conf.Once
	world   space.World
	bands   [Off + 1]band
	// hysteresis is how much further than its band an entity may be before it drops, as a factor.
	hysteresis float64
}

// Install reads the scenario's "lod" section, and installs package traits. Calling it again does nothing.
func Install(c *shard.Config) error {
	r := shard.Extension[rules](c)
	return r.install.Do(func() error {
		r.world = c.World
		shard.Fragment[Schedule](c.Simulation, "lod.schedule", shard.Stored(ecs.KindConstShared))
		shard.Fragment[clock](c.Simulation, "lod.clock")
		shard.Tag[Viewer](c.Simulation, "lod.viewer")
		shard.Tag[Dormant](c.Simulation, "lod.dormant", shard.Visible())
		shard.Signal[sighting](c.Simulation, "lod.sighting")
		for level := range Off + 1 {
			shard.Metric(c.Simulation, "lod."+level.String(), shard.Sum, func(s *Schedule) uint64 {
				if s.Level == level {
					return 1
				}
				return 0
			})
		}
		c.Processor("lod.announce", r.broadcastViewers)
		c.Processor(assessName, r.assess)
		c.OnMigrate(migrate)
		traits.Register(c, "lod", Trait{})
		traits.Register(c, "viewer", ViewerTrait{})
		if err := r.read(c.Section("lod")); err != nil {
			return err
		}
		return traits.Install(c)
	})
}

// migrate wakes the entities whose template has lost the trait. Others get their new levels and periods when they are next due.
func migrate(m *shard.Migration) error {
	shard.EditEntities(m, func(e ecs.Entity, _, was, now *clock) {
		if was != nil && now == nil {
			ecs.Remove[clock](m.Context.Defer(), e)
			ecs.Remove[Dormant](m.Context.Defer(), e)
		}
	})
	return nil
}

func (r *rules) read(section shard.Node) error {
	written := struct {
		High, Medium, Low band
		Off               struct{ Period int }
		Hysteresis        float64
	}{High: band{Within: 30, Period: 1}, Medium: band{Within: 80, Period: 3}, Low: band{Within: 200, Period: 8}, Hysteresis: 0.1}
	written.Off.Period = 32
	if err := section.Decode(&written); err != nil {
		return err
	}
	if written.Hysteresis < 0 {
		return section.Get("hysteresis").Errorf("cannot be negative")
	}
	r.hysteresis = 1 + written.Hysteresis
	r.bands = [...]band{written.High, written.Medium, written.Low, {Within: math.Inf(1), Period: written.Off.Period}}
	nearer := 0.0
	for level, b := range r.bands {
		switch at := section.Get(Level(level).String()); {
		case b.Period < 1 || b.Period > maxPeriod:
			return at.Get("period").Errorf("must be from 1 to %d ticks", maxPeriod)
		case b.Cap < 0:
			return at.Get("cap").Errorf("cannot be negative")
		case b.Within < nearer:
			return at.Get("within").Errorf("is %v, but must be at least %v", b.Within, nearer)
		}
		nearer = b.Within
	}
	return nil
}

// Pace tells a throttled processor how much time each entity has to catch up on.
type Pace struct {
	installed bool
	schedules ecs.Column[Schedule]
	clocks    ecs.Column[clock]
}

// Throttle makes a query of p skip the chunks that are not due. Entities without LOD are always
// due, and so are all in a world without this package.
func Throttle(p *ecs.Processor, q *ecs.Query) Pace {
	if _, installed := ecs.TypeOf[Schedule](p.World().Registry()); !installed {
		return Pace{}
	}
	p.Before(assessName)
	pace := Pace{true, ecs.Read[Schedule](q, ecs.Optional), ecs.Read[clock](q, ecs.Optional)}
	q.Filter(func(ctx *ecs.Context, c ecs.Chunk) bool {
		s := pace.schedules.One(c)
		return s == nil || s.due(ctx.Tick)
	})
	return pace
}

// Of returns the steps of a chunk's entities.
func (p Pace) Of(ctx *ecs.Context, c ecs.Chunk) Steps {
	steps := Steps{tick: ctx.Tick, delta: ctx.Delta}
	if p.installed {
		if s := p.schedules.One(c); s != nil {
			steps.Level, steps.clocks = s.Level, p.clocks.Of(c)
		}
	}
	return steps
}

// Steps holds the time that has passed for each entity of a chunk.
type Steps struct {
	// Level is the chunk's. It is High without LOD.
	Level Level

	clocks []clock
	tick   uint64
	delta  float64
}

// Delta returns the seconds since entity i was last due. They add up to the world's time,
// whatever levels and shards the entity passes through.
func (s *Steps) Delta(i int) float64 {
	if s.clocks == nil || s.clocks[i].Last == 0 {
		return s.delta
	}
	return float64(float64(s.tick-s.clocks[i].Last) * s.delta)
}
