package shard

import (
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// load fills an empty shard from what Save returned, in this build or an earlier one.
func (s *state) load(data []byte) error {
	if len(data) < 4 || uint64(le.Uint32(data)) > uint64(len(data)-4) {
		return errors.New("it is cut short")
	}
	memlimit.Clear(len(data))
	head, world := data[4:4+le.Uint32(data)], data[4+le.Uint32(data):]
	saved := &throngv1.ShardState{}
	switch err := proto.Unmarshal(head, saved); {
	case err != nil:
		return err
	case saved.Version < 1 || saved.Version > stateVersion:
		return fmt.Errorf("it has format %d, and this build reads up to %d", saved.Version, stateVersion)
	case int(saved.Shard) != s.id:
		return fmt.Errorf("it is that of shard %d", saved.Shard)
	}
	m, err := s.program.conversionFrom(saved.Catalog)
	if err != nil {
		return err
	}
	s.clock.tick, s.notes, s.outputs.merged.spawns = saved.Tick, saved.Notes, saved.PendingSpawns
	// Each part loads only its own data, so one may follow another that has failed.
	if err := cmp.Or(
		s.router.load(saved, m), s.ghosts.load(saved, m, &s.visibility.sight), s.globals.load(saved, m),
		s.outbox.load(saved, m), s.keys.Load(saved.Keys),
	); err != nil {
		return err
	}
	if err := s.program.loadWorld(s.store, world); err != nil {
		return err
	}
	if saved.Legend == nil && m.elementsChanged {
		if err := s.convertReleasedSpawns(world); err != nil {
			return err
		}
	}
	if m.changed {
		if err := s.sessions.convertBuffers(&m.inputs); err != nil {
			return err
		}
	}
	s.reshaping.load(saved)
	s.territories.peak = saved.Peak
	return s.migrate(saved, m)
}

// loadWorld loads an ECS world, and converts its values to this program's types.
func (p *program) loadWorld(store ecsaccess.Store, data []byte) error {
	return p.convertElements(func(m *ecsaccess.Migration) error { return store.Load(data, m) })
}

// convertElements gives read the way from stored elements to this program's.
func (p *program) convertElements(read func(*ecsaccess.Migration) error) error {
	var failed error // A converter has no way to return one.
	migration := &ecsaccess.Migration{Renamed: map[string]string{}}
	for id, o := range p.elements {
		if _, stillThere := p.registry.Lookup(o.was); o.was != "" && !stillThere {
			migration.Renamed[o.was] = p.schema.Elements[id].Name
		}
	}
	migration.Convert = func(name string, from, to *packed.Type) (packed.Converter, error) {
		t, _ := p.registry.Lookup(name)
		if from.Equal(to) {
			return nil, nil
		}
		convert := p.elements[t.ID].converter(from, to)
		return func(dst, src []byte) {
			raw, err := convert(src)
			copy(dst, raw)
			if err != nil && failed == nil {
				failed = fmt.Errorf("%s %q: %w", t.Kind, name, err)
			}
		}, nil
	}
	err := read(migration)
	return errors.Join(failed, err)
}
