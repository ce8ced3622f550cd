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
	case saved.Version != stateVersion:
		return fmt.Errorf("it has format %d, and this build reads format %d", saved.Version, stateVersion)
	case int(saved.Shard) != s.id:
		return fmt.Errorf("it is that of shard %d", saved.Shard)
	}
	m, err := s.program.migrationFrom(saved.Catalog)
	if err != nil {
		return err
	}
	s.clock.tick = saved.Tick
	// Each part loads only its own data, so one may follow another that has failed.
	if err := cmp.Or(
		s.router.load(saved, m), s.ghosts.load(saved, m, s.program.ghosts), s.globals.load(saved, m),
		s.outbox.load(saved, m), s.outputs.load(saved, m), s.keys.Load(saved.Keys),
	); err != nil {
		return err
	}
	return s.loadWorld(world, m)
}

func (s *state) loadWorld(data []byte, m *migration) error {
	p := s.program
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
	if err := s.store.Load(data, migration); err != nil || failed != nil || !m.changed {
		return errors.Join(failed, err)
	}
	s.renumberTemplates(m.templates)
	return s.sessions.convertBuffers(&m.inputs)
}

func (s *state) renumberTemplates(now []uint16) {
	for _, c := range s.store.AppendChunks(nil) {
		templates := columnOf[uint16](c, templateID)
		for row, old := range templates {
			templates[row] = 0
			if int(old) < len(now) {
				templates[row] = now[old]
			}
		}
	}
}
