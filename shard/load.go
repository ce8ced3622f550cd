package shard

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/signalqueue"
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
	s.tick, s.droppedRecords = saved.Tick, saved.DroppedRecords
	for _, part := range []func(*throngv1.ShardState, *migration) error{s.loadSignals, s.loadGhosts, s.loadGlobals, s.loadOutbox, s.loadKeys} {
		if err := part(saved, m); err != nil {
			return err
		}
	}
	return s.loadWorld(world, m)
}

func (s *state) loadSignals(saved *throngv1.ShardState, m *migration) error {
	o := s.office
	o.Now, o.Sequence, o.Dead, o.Cancels = saved.Tick+1, saved.Sequence, saved.DeadLetters, saved.PendingCancels
	if len(o.Cancels)%signalqueue.CancelSize != 0 {
		return errors.New("its cancels are cut short")
	}
	inbox, err := signalqueue.Rewrite(saved.Inbox, m.signals.convert)
	if err != nil {
		return err
	}
	o.Accept(inbox)
	for _, bucket := range saved.Timers {
		letters, err := signalqueue.Rewrite(bucket.Signals, m.signals.convert)
		if err != nil {
			return err
		}
		o.Restore(bucket.Due, letters, bucket.Cancelled)
	}
	return nil
}

func (s *state) loadGhosts(saved *throngv1.ShardState, m *migration) (err error) {
	var sizes []int
	for _, t := range m.visible.types {
		sizes = append(sizes, t.Type.PackedSize)
	}
	s.ghosts, err = s.program.ghosts.Rewrite(saved.Ghosts, sizes, m.visible.convert)
	return err
}

func (s *state) loadGlobals(saved *throngv1.ShardState, m *migration) error {
	for i, part := range slices.Concat(saved.Globals, saved.PendingGlobals) {
		index, raw, err := m.globals.convert(int(part.Global), part.Value)
		if err != nil {
			return err
		}
		if index < 0 {
			continue
		}
		rule, into := &s.program.globalRules[index], s.totals[index]
		if i >= len(saved.Globals) {
			into = rule.allocate()
			s.output.globals[index] = partial{into, true}
		}
		rule.layout.Unpack(into, raw)
	}
	return nil
}

func (s *state) loadOutbox(saved *throngv1.ShardState, m *migration) error {
	for _, entry := range saved.Outbox {
		kind, raw, err := m.records.convert(int(entry.Type), entry.Payload)
		if err != nil {
			return err
		}
		if kind < 0 {
			return fmt.Errorf("record %q is gone from this build, but some wait in the outbox: acknowledge them first", m.records.types[entry.Type].Name)
		}
		s.outbox = append(s.outbox, contract.Record{Tick: entry.Tick, Sequence: entry.Sequence, Type: kind, Payload: raw})
		s.outboxBytes += len(raw)
	}
	return nil
}

func (s *state) loadKeys(saved *throngv1.ShardState, m *migration) error {
	if m.changed && len(saved.PendingSpawns) > 0 {
		return errors.New("an observer's keyed spawn is under way, and cannot be converted: run the earlier build for one more tick")
	}
	s.output.spawns = saved.PendingSpawns
	return s.keys.Load(saved.Keys)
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
	if err := s.host.Load(data, migration); err != nil || failed != nil || !m.changed {
		return errors.Join(failed, err)
	}
	s.renumberTemplates(m.templates)
	return s.convertBuffers(&m.inputs)
}

func (s *state) renumberTemplates(now []uint16) {
	for _, c := range s.host.AppendChunks(nil) {
		templates := columnOf[uint16](c, templateID)
		for row, old := range templates {
			templates[row] = 0
			if int(old) < len(now) {
				templates[row] = now[old]
			}
		}
	}
}

// convertBuffers converts the inputs that wait in players' buffers. One whose name is gone will be rejected.
func (s *state) convertBuffers(inputs *renumbering) (err error) {
	for _, p := range s.appendPlayers(nil) {
		for _, in := range p.Buffer {
			old := slices.IndexFunc(inputs.types, func(t succession) bool { return t.Name == in.Name })
			if old < 0 {
				continue
			}
			if _, in.Payload, err = inputs.convert(old, padded(in.Payload, inputs.types[old].Type.PackedSize)); err != nil {
				return err
			}
		}
	}
	return nil
}
