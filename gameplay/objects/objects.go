// Package objects has smart objects: entities such as benches and counters, whose slots others find, claim, use and release.
//
// An object alone hands out its slots, by signals, so no slot has two users, whatever shards they are on.
// Send a user an [Order]. It gets [Claimed] or [NoneFree], and later perhaps [Lost]. Its fragment [User] says what it holds.
// Moving the user to its slot is left to the caller, or to the kit's task "use".
package objects

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/slots"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// Object is the fragment "objects.object". Neighbours and subscribers can see it. It is only to be read.
type Object struct {
	Kind  ecs.Text[[24]byte]
	Slots int32
	// Taken has a bit for each slot that is claimed, the lowest for slot 1.
	Taken uint32
}

// Free returns the number of slots that nobody has claimed.
func (o *Object) Free() int { return int(o.Slots) - bits.OnesCount32(o.Taken) }

// Trait ("object" in a scenario) gives a template slots.
type Trait struct {
	// Kind is what users look for.
	Kind string
	// Slots has up to 32 places, relative to the object. They turn with its motion.Orientation if it has one, so that
	// X is ahead and Y to the left. Without any, it has one slot where it stands.
	Slots []space.Position
}

// Apply implements traits.Trait.
func (t Trait) Apply(b *traits.Builder) error {
	if t.Kind == "" {
		return errors.New("needs a kind, as in {kind: bench}")
	}
	if len(t.Slots) > slots.Max {
		return fmt.Errorf("has %d slots, but an object has %d at most", len(t.Slots), slots.Max)
	}
	l := layout{Kind: ecs.NewText[[24]byte](t.Kind), Slots: int32(max(len(t.Slots), 1))}
	for i, at := range t.Slots {
		if !vec.Finite(at.X + at.Y + at.Z) {
			return fmt.Errorf("the place of slot %d is not finite", i+1)
		}
		l.Places[i] = at
	}
	if err := errors.Join(Install(b.Config), shard.Extension[catalog](b.Config).kinds.Add(t.Kind)); err != nil {
		return err
	}
	b.Add(space.Position{}, l, l.empty(), keeper{})
	return nil
}

// UserTrait ("object_user" in a scenario) lets a template's entities take orders. The kit's task "use" adds it by itself.
type UserTrait struct {
	// Reach is the furthest that [Find] is to look. The largest of all templates counts, and the world's margin is at least that.
	Reach float64
}

// Apply implements traits.Trait.
func (t UserTrait) Apply(b *traits.Builder) error {
	if !vec.Finite(t.Reach) || t.Reach <= 0 {
		return errors.New("reach must be above 0")
	}
	if err := Install(b.Config); err != nil {
		return err
	}
	all := shard.Extension[catalog](b.Config)
	all.reach = max(all.reach, t.Reach)
	b.Add(User{})
	traits.Require[space.Position](b)
	return nil
}

// catalog is what a world knows of its objects. All shards share it.
type catalog struct {
	offer, install conf.Once
	world          space.World
	kinds          conf.Kinds
	// reach is zero if no template is a user.
	reach float64
}

var publicSignals = []string{"objects.claimed", "objects.none_free", "objects.using", "objects.lost", "objects.entered", "objects.left"}

// Offer lets templates have this package's traits, and installs package motion. The first use of one
// calls [Install], so a world without any gains no type and no processor. Calling it again does nothing.
func Offer(c *shard.Config) error {
	return shard.Extension[catalog](c).offer.Do(func() error {
		traits.Register(c, "object", Trait{})
		traits.Register(c, "object_user", UserTrait{Reach: 20})
		shard.Extension[conf.UnusedSignals](c).Mark(true, publicSignals...)
		return motion.Install(c)
	})
}

// Install is like [Offer], and also registers the fragments, signals and processors. Calling it again does nothing.
func Install(c *shard.Config) error {
	all := shard.Extension[catalog](c)
	return all.install.Do(func() error {
		if err := Offer(c); err != nil {
			return err
		}
		all.world = c.World
		all.world.Rooms = c.World.Rooms || c.World.Keyed // Neighbours are found by room in both.
		s := c.Simulation
		shard.Fragment[Object](s, "objects.object", shard.Visible(), shard.Replicated())
		shard.Fragment[layout](s, "objects.layout", shard.Stored(ecs.KindConstShared))
		shard.Fragment[keeper](s, "objects.keeper")
		shard.Fragment[User](s, "objects.user")
		shard.Signal[Order](s, "objects.order")
		shard.Signal[claim](s, "objects.claim")
		shard.Signal[grant](s, "objects.grant")
		shard.Signal[release](s, "objects.release")
		shard.Signal[Claimed](s, "objects.claimed")
		shard.Signal[NoneFree](s, "objects.none_free")
		shard.Signal[InUse](s, "objects.using")
		shard.Signal[Lost](s, "objects.lost")
		shard.Signal[Entered](s, "objects.entered")
		shard.Signal[Left](s, "objects.left")
		shard.Extension[conf.UnusedSignals](c).Mark(false, publicSignals...)
		shard.Metric(s, "objects.free", shard.Sum, (*Object).Free)
		shard.Metric(s, "objects.in_use", shard.Sum, func(u *User) int {
			if u.Stage == Using {
				return 1
			}
			return 0
		})
		shard.Explain(s, explainObject)
		shard.Explain(s, explainUser)
		c.Processor("objects.keep", all.keep)
		c.Processor("objects.evict", evictOnDestroy)
		c.Processor("objects.use", all.serveUsers)
		c.Processor("objects.vacate", releaseOnDestroy)
		c.OnMigrate(migrate)
		return nil
	})
}

// ReadKind returns the kind of object that a scenario names at a place, and calls [Install].
// Unless a template has that kind, the world does not start.
func ReadKind(c *shard.Config, n shard.Node) (string, error) {
	if err := Install(c); err != nil {
		return "", err
	}
	return shard.Extension[catalog](c).kinds.Read(c, "kind of object", n)
}
