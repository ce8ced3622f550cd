// Package kit installs all the gameplay packages, and joins them: it gives state trees tasks and
// conditions for attributes, motion and crowds, and lets an attribute set a walker's pace.
package kit

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/attributes"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
)

type kit struct{ install conf.Once }

// Install adds the whole kit to a world, as in sim.Configure(kit.Install). Calling it again does nothing.
func Install(c *shard.Config) error {
	return shard.Extension[kit](c).install.Do(func() error {
		packages := []func(*shard.Config) error{
			spawn.Install, lod.Install, attributes.Install, statetree.Install, motion.Install, crowd.Install, joinObjects, joinPerception,
		}
		for _, install := range packages {
			if err := install(c); err != nil {
				return err
			}
		}
		statetree.Listen[attributes.Changed](c, "attributes.changed")
		statetree.Listen[motion.Arrived](c, "motion.arrived")
		statetree.Listen[crowd.Arrived](c, "crowd.arrived")
		statetree.Listen[crowd.NoRoute](c, "crowd.no_route")
		v := &vocabulary{Config: c}
		statetree.RegisterCondition(c, "attribute", v.compare)
		statetree.RegisterTask(c, "change", v.change)
		statetree.RegisterTask(c, "modify", v.modify)
		statetree.RegisterTask(c, "move", v.move)
		statetree.RegisterTask(c, "walk", v.walk)
		statetree.OnAbandon(c, "move", stopMoving)
		statetree.OnAbandon(c, "walk", stopWalking)
		traits.Prepare(c, func(c *shard.Config) error { c.Numbering(conf.TaskSources, v.sources); return nil })
		c.OnMigrate(migratePace)
		shard.Fragment[paceSource](c.Simulation, "kit.pace", shard.Stored(ecs.KindConstShared))
		traits.Register(c, "pace", Pace{})
		c.Processor("kit.pace", setPace)
		return v.installGround()
	})
}

// Pace ("pace" in a scenario) is the trait by which an attribute multiplies a walker's speed.
type Pace struct{ Attribute string }

type paceSource attributes.ID

// Apply implements traits.Trait.
func (p Pace) Apply(b *traits.Builder) error {
	id, err := attributes.Find(b.Config, p.Attribute)
	if err != nil {
		return err
	}
	b.Add(paceSource(id))
	attributes.Require(b, id)
	traits.Require[crowd.Walker](b)
	return nil
}

func migratePace(m *shard.Migration) error {
	var last paceSource // A whole chunk has the same.
	id, stillThere := attributes.Renumber(m, attributes.ID(last))
	shard.EditEntities(m, func(e ecs.Entity, source, was, now *paceSource) {
		if *source != last {
			last = *source
			id, stillThere = attributes.Renumber(m, attributes.ID(last))
		}
		switch {
		case stillThere && (was == nil || *was != *source):
			*source = paceSource(id)
		case now != nil:
			*source = *now
		default:
			m.Count("lose the attribute that sets their pace", 1)
			ecs.Remove[paceSource](m.Context.Defer(), e)
			if view := m.Context.View(e); ecs.Has[crowd.Walker](view) {
				ecs.Edit[crowd.Walker](view).Pace = 1
			}
		}
	})
	return nil
}

func setPace(p *ecs.Processor) {
	q := p.Query()
	sources, values, walkers := ecs.Read[paceSource](q), ecs.Read[attributes.Values](q), ecs.Write[crowd.Walker](q)
	lod.Throttle(p, q)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			id, value, walker := attributes.ID(*sources.One(c)), values.Of(c), walkers.Of(c)
			for i := range walker {
				walker[i].Pace = value[i].Get(id)
			}
		}
	})
}
