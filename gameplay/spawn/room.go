package spawn

import (
	"errors"
	"slices"

	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

func (s *Spawner) checkRoom(world space.World) error {
	if s.Room != "" && !world.Rooms && !world.Keyed {
		return errors.New("this world has no rooms: set world.rooms to true")
	}
	return nil
}

// enterRoom has a spawner's entities born in its room, if it has one.
func (s *spawner) enterRoom(o *outline) {
	if s.Room == "" {
		return
	}
	for i, bundle := range s.bundles {
		s.bundles[i] = bundle.With(space.Room{Key: signals.NameKey(s.Room)})
	}
	o.In += " in " + s.Room // A field of its own would change the schema of every world with a spawner.
}

func (p *catalog) fillsARoom() bool {
	return slices.ContainsFunc(p.spawners, func(s spawner) bool { return s.Room != "" })
}
