// Package perception lets entities see each other: within a range and a field of view, in their own room, and not through walls.
//
// An entity with a [Trait] looks every so often for those whose [Appearance] is of certain kinds. Its fragment
// [Sight] has the nearest, and it gets [Seen] and [Lost] as that changes.
package perception

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

const (
	maxKinds = 8
	kindNoun = "kind of appearance"
)

// Sight is the fragment "perception.sight". It is only to be read, and is zero until the entity has seen something.
type Sight struct {
	// Entity is the nearest that is seen, or else the last that was. It may be dead, or on another shard.
	Entity ecs.Entity
	Kind   ecs.Text[[24]byte]
	// At is where it was last seen, and Tick when.
	At   space.Position
	Tick uint64
	// Visible is set if the latest look found it.
	Visible bool
}

// Appearance is the const shared fragment "perception.appearance". An entity without one cannot be seen.
type Appearance struct{ Kind ecs.Text[[24]byte] }

type (
	// Seen is the signal "perception.seen". An entity gets it when it sees something after nothing, and when another becomes the nearest.
	Seen struct{ Entity ecs.Entity }
	// Lost is the signal "perception.lost". An entity gets it when it no longer sees anything, with the last that it saw.
	Lost struct{ Entity ecs.Entity }
)

// eyes is the const shared fragment with what a template says of its sight.
type eyes struct {
	Range float64
	// Cosine is that of half the field of view, and -1 for all around.
	Cosine float64
	Period uint32
	Kinds  ecs.List[Appearance, [maxKinds]Appearance]
}

// Trait ("perception" in a scenario) lets a template's entities see.
type Trait struct {
	// Range is the furthest that they see. The world's margin is at least that.
	Range float64
	// FieldOfView is in degrees, around their motion.Orientation. With 0 or 360 they see all around, and need none.
	FieldOfView float64
	// LookFor has up to 8 kinds of appearance. Without any, they see all kinds.
	LookFor []string
	// Every is the time between two looks, a tick at least. Entities take turns over its ticks.
	Every time.Duration
}

// Apply implements traits.Trait.
func (t Trait) Apply(b *traits.Builder) error {
	period, err := conf.Ticks(t.Every, b.Config.TickRate)
	switch {
	case err != nil:
		return fmt.Errorf("every: %w", err)
	case !vec.Finite(t.Range) || t.Range <= 0:
		return errors.New("range must be above 0")
	case !vec.Finite(t.FieldOfView) || t.FieldOfView < 0 || t.FieldOfView > 360:
		return errors.New("field_of_view must be from 0 to 360 degrees")
	case len(t.LookFor) > maxKinds:
		return fmt.Errorf("look_for has %d kinds, but can have %d at most", len(t.LookFor), maxKinds)
	}
	if err := Install(b.Config); err != nil {
		return err
	}
	e := eyes{Range: t.Range, Cosine: -1, Period: uint32(max(period, 1))}
	if t.FieldOfView > 0 && t.FieldOfView < 360 {
		e.Cosine = portable.Cos(float64(t.FieldOfView * (math.Pi / 360)))
		traits.Require[motion.Orientation](b)
	}
	for _, kind := range t.LookFor {
		if err := conf.CheckKind(kind); err != nil {
			return err
		}
		e.Kinds.Append(Appearance{ecs.NewText[[24]byte](kind)})
	}
	all := shard.Extension[catalog](b.Config)
	all.reach = max(all.reach, t.Range)
	b.Add(e, Sight{})
	traits.Require[space.Position](b)
	return nil
}

// AppearanceTrait ("appearance" in a scenario) lets a template's entities be seen.
type AppearanceTrait struct{ Kind string }

// Apply implements traits.Trait.
func (t AppearanceTrait) Apply(b *traits.Builder) error {
	if t.Kind == "" {
		return errors.New("needs a kind, as in {kind: wolf}")
	}
	appearance, err := NewAppearance(b.Config, t.Kind)
	if err == nil {
		b.Add(space.Position{}, appearance)
	}
	return err
}

// NewAppearance returns a value to give to entities, such as a disguise, and calls [Install]. Scenarios can then name its kind.
func NewAppearance(c *shard.Config, kind string) (Appearance, error) {
	return Appearance{ecs.NewText[[24]byte](kind)}, errors.Join(Install(c), shard.Extension[catalog](c).kinds.Add(kind))
}

// ReadKind returns the kind of appearance that a scenario names at a place, and calls [Install].
// Unless a template or [NewAppearance] has that kind, the world does not start.
func ReadKind(c *shard.Config, n shard.Node) (string, error) {
	if err := Install(c); err != nil {
		return "", err
	}
	return shard.Extension[catalog](c).kinds.Read(c, kindNoun, n)
}

// catalog is what a world knows of sight. All shards share it.
type catalog struct {
	offer, install conf.Once
	config         *shard.Config
	world          space.World
	kinds          conf.Kinds
	// reach is the longest range, and zero if no template sees.
	reach float64
}

var publicSignals = []string{"perception.seen", "perception.lost"}

// Offer lets templates have this package's traits, and installs package motion. The first use of one
// calls [Install], so a world without any gains no type and no processor. Calling it again does nothing.
func Offer(c *shard.Config) error {
	return shard.Extension[catalog](c).offer.Do(func() error {
		traits.Register(c, "perception", Trait{Range: 10, FieldOfView: 360, Every: 200 * time.Millisecond})
		traits.Register(c, "appearance", AppearanceTrait{})
		shard.Extension[conf.UnusedSignals](c).Mark(true, publicSignals...)
		return motion.Install(c)
	})
}

// Install is like [Offer], and also registers the fragments, signals and processor. Calling it again does nothing.
func Install(c *shard.Config) error {
	all := shard.Extension[catalog](c)
	return all.install.Do(func() error {
		if err := Offer(c); err != nil {
			return err
		}
		all.config, all.world = c, c.World
		all.world.Rooms = c.World.Rooms || c.World.Keyed // Neighbours are found by room in both.
		s := c.Simulation
		shard.Fragment[Appearance](s, "perception.appearance", shard.Stored(ecs.KindConstShared), shard.Visible())
		shard.Fragment[eyes](s, "perception.eyes", shard.Stored(ecs.KindConstShared))
		shard.Fragment[Sight](s, "perception.sight")
		shard.Signal[Seen](s, "perception.seen")
		shard.Signal[Lost](s, "perception.lost")
		shard.Extension[conf.UnusedSignals](c).Mark(false, publicSignals...)
		shard.Metric(s, "perception.seeing", shard.Sum, func(s *Sight) int {
			if s.Visible {
				return 1
			}
			return 0
		})
		shard.Explain(s, explain)
		c.Processor("perception.look", all.look)
		c.OnMigrate(migrate)
		return all.checkWrittenKinds(c)
	})
}

// checkWrittenKinds has each kind that the scenario's templates look for checked. A trait does not know its line.
func (all *catalog) checkWrittenKinds(c *shard.Config) error {
	for _, template := range c.Section("templates").Fields() {
		for _, kind := range template.Value.Get("traits").Get("perception").Get("look_for").Items() {
			if _, err := all.kinds.Read(c, kindNoun, kind); err != nil {
				return err
			}
		}
	}
	return nil
}

// migrate has the entities whose template has lost the trait forget what they saw.
func migrate(m *shard.Migration) error {
	shard.EditEntities(m, func(e ecs.Entity, _, was, now *Sight) {
		if was != nil && now == nil {
			m.Count("stop seeing", 1)
			ecs.Remove[Sight](m.Context.Defer(), e)
		}
	})
	return nil
}
