package shard

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// An encoded bundle means something only to its own schema, but a saved ECS world names its types and can be
// converted. So the bundles that must outlive a program, its templates and pending spawns, are saved as entities.

// worldOf returns a world without processors, with an entity for each bundle.
func (p *program) worldOf(shard int, bundles []*ecs.Bundle) (ecsaccess.Store, error) {
	store := ecsaccess.New(ecs.Config{Registry: p.registry}, shard)
	for _, b := range bundles {
		if _, err := store.Create(b); err != nil {
			return nil, err
		}
	}
	return store, nil
}

func (p *program) worldOfSpawns(shard int, spawns []*throngv1.KeyedSpawn) (_ ecsaccess.Store, err error) {
	bundles := make([]*ecs.Bundle, len(spawns))
	for i, spawn := range spawns {
		if bundles[i], _, err = ecsaccess.DecodeBundle(p.registry, spawn.Bundle); err != nil {
			return nil, err
		}
	}
	return p.worldOf(shard, bundles)
}

// inOrderOfBirth returns the entities of a world that worldOf has made.
func inOrderOfBirth(store ecsaccess.Store) (entities []ecs.Entity) {
	for _, c := range store.AppendChunks(nil) {
		entities = append(entities, c.Entities()...)
	}
	slices.SortFunc(entities, func(a, b ecs.Entity) int { return cmp.Compare(a.Index(), b.Index()) })
	return entities
}

func (p *program) bundleFrom(store ecsaccess.Store, e ecs.Entity) *ecs.Bundle {
	var values []any
	for _, t := range store.World().View(e).Types() {
		values = append(values, reflect.NewAt(t.GoType, store.Value(e, t.ID)).Elem().Interface())
	}
	return p.empty.With(values...)
}

// convertReleasedSpawns gives the pending spawns of the first release this program's types. It saved them as
// bare bundles, so their layouts are known only from the shard's world.
func (s *state) convertReleasedSpawns(world []byte) error {
	for _, spawn := range s.outputs.merged.spawns {
		err := s.program.convertElements(func(m *ecsaccess.Migration) error {
			bundle, err := s.store.ConvertBundle(spawn.Bundle, world, m)
			if err == nil {
				spawn.Bundle = ecsaccess.EncodeBundle(nil, bundle)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("an observer's keyed spawn is under way, and cannot be converted: %w; first run the world on this Throng with its old schema", err)
		}
	}
	return nil
}

// migrateSpawns takes the pending spawns through the migration, as the only entities of a shard that is then thrown away.
func (s *state) migrateSpawns(snapshot []byte, old *storedLegend, types *conversion) error {
	p, spawns := s.program, s.outputs.merged.spawns
	if len(spawns) == 0 {
		return nil
	}
	if snapshot == nil { // The first release has saved this shard.
		unborn, err := p.worldOfSpawns(s.id, spawns)
		if err != nil {
			return err
		}
		snapshot = unborn.Save(nil)
	}
	aside, err := p.NewState(s.id, nil, contract.Environment{})
	if err != nil {
		return err
	}
	if err := p.loadWorld(aside.store, snapshot); err != nil {
		return err
	}
	entities := inOrderOfBirth(aside.store)
	if len(entities) != len(spawns) {
		return errDamagedLegend
	}
	aside.reshaping = s.reshaping
	aside.territories.start(s.territories.now, nil)
	aside.clock.tick, aside.queue.Now, aside.notes = s.clock.tick, s.queue.Now, maps.Clone(s.notes)
	if _, err := aside.runMigration(old, types); err != nil {
		return err
	}
	defer aside.Close()
	s.outputs.merged.spawns = nil
	for i, e := range entities {
		if aside.world.Alive(e) {
			spawns[i].Bundle = ecsaccess.EncodeBundle(nil, p.bundleFrom(aside.store, e))
			s.outputs.merged.spawns = append(s.outputs.merged.spawns, spawns[i])
		}
	}
	return nil
}
