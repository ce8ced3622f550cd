package shard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// lister lists a shard's state by name, for those who compare states. A shard has one once it has been asked.
type lister struct {
	*state
	each  func(stages.Item)
	value []byte

	elements []stages.Label // by type ID
	byName   []ecs.TypeID
	// signals has two labels for each kind: as a signal, and as a timer.
	signals [][2]stages.Label
	records []stages.Label
}

var (
	entityType = &packed.Type{Kind: packed.Entity, PackedSize: 8}
	numberType = &packed.Type{Kind: packed.Uint32, PackedSize: 4}
	countType  = &packed.Type{Kind: packed.Uint64, PackedSize: 8}

	entityLabel = stages.Label{Kind: stages.Entity, Name: "entity", Type: structOf(
		packed.Field{Name: "shard", Type: numberType}, packed.Field{Name: "owner", Type: entityType},
		packed.Field{Name: "dying", Type: &packed.Type{Kind: packed.Bool, PackedSize: 1}},
	)}
)

func structOf(fields ...packed.Field) *packed.Type {
	t := &packed.Type{Kind: packed.Struct, Fields: fields}
	for i := range fields {
		fields[i].PackedOffset = t.PackedSize
		t.PackedSize += fields[i].Type.PackedSize
	}
	return t
}

func newLister(s *state) *lister {
	l, p := &lister{state: s}, s.program
	for id, e := range p.schema.Elements {
		label := stages.Label{Kind: stages.Element, Name: e.Name, Type: e.Type}
		if p.elements[id].kind == ecs.KindResource {
			label.Kind = stages.Resource
		}
		l.elements, l.byName = append(l.elements, label), append(l.byName, ecs.TypeID(id))
	}
	slices.SortFunc(l.byName, func(a, b ecs.TypeID) int { return strings.Compare(l.elements[a].Name, l.elements[b].Name) })
	for _, kind := range p.signals.Kinds {
		t := structOf(
			packed.Field{Name: "from", Type: entityType}, packed.Field{Name: "to", Type: entityType},
			packed.Field{Name: "to_key", Type: &packed.Type{Kind: packed.Array, Len: 2, Elem: countType, PackedSize: 16}},
			packed.Field{Name: "delay", Type: numberType}, packed.Field{Name: "payload", Type: kind.Layout},
		)
		l.signals = append(l.signals, [2]stages.Label{{Kind: stages.Signal, Name: kind.Name, Type: t}, {Kind: stages.Timer, Name: kind.Name, Type: t}})
	}
	for _, kind := range p.records.Kinds {
		l.records = append(l.records, stages.Label{Kind: stages.Record, Name: kind.Name, Type: kind.Layout})
	}
	return l
}

// Items implements stages.Shard.
func (s *state) Items(entity uint64, each func(stages.Item)) {
	if s.lister == nil {
		s.lister = newLister(s)
	}
	l := s.lister
	l.each = each
	defer func() { l.each = nil }()
	if entity != 0 {
		if c, row := s.store.Locate(ecs.Entity(entity)); c != nil {
			l.listEntity(c, row, l.byName)
		}
		return
	}
	chunks := s.store.AppendChunks(nil)
	l.listEntities(chunks)
	l.listShared()
	l.listSignals()
	for _, r := range s.outbox.records {
		each(stages.Item{Label: &l.records[r.Type], Place: [2]uint64{r.Tick, uint64(r.Sequence)}, Shard: s.id, Value: r.Payload})
	}
	l.listStorage(chunks)
	l.listEngine()
}

func (l *lister) listEntities(chunks []ecsaccess.Chunk) {
	type place struct {
		entity     ecs.Entity
		chunk, row int
	}
	places := make([]place, 0, l.world.Len())
	present := make([][]ecs.TypeID, len(chunks))
	for i, c := range chunks {
		present[i] = slices.DeleteFunc(slices.Clone(l.byName), func(id ecs.TypeID) bool { return !c.Has(id) })
		for row, e := range c.Entities() {
			places = append(places, place{e, i, row})
		}
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.entity, b.entity) })
	for _, p := range places {
		l.listEntity(chunks[p.chunk], p.row, present[p.chunk])
	}
}

func (l *lister) listEntity(c ecsaccess.Chunk, row int, types []ecs.TypeID) {
	e := c.Entities()[row]
	l.value = append(le.AppendUint64(le.AppendUint32(l.value[:0], uint32(l.id)), uint64(l.world.Owner(e))), 0)
	if c.Dying() {
		l.value[len(l.value)-1] = 1
	}
	l.each(stages.Item{Label: &entityLabel, Entity: uint64(e), Shard: l.id, Value: l.value})
	for _, id := range types {
		var ok bool
		l.value, ok = l.store.AppendValue(l.value[:0], c, id, row)
		if ok {
			l.each(stages.Item{Label: &l.elements[id], Entity: uint64(e), Shard: l.id, Value: l.value})
		}
	}
}

func (l *lister) list(kind stages.Kind, name string, t *packed.Type, value []byte) {
	l.each(stages.Item{Label: &stages.Label{Kind: kind, Name: name, Type: t}, Shard: l.id, Value: value})
}

// listShared lists resources and globals.
func (l *lister) listShared() {
	for id, label := range l.elements {
		if label.Kind != stages.Resource {
			continue
		}
		if value, ok := l.store.AppendResource(nil, ecs.TypeID(id)); ok {
			l.list(stages.Resource, label.Name, label.Type, value)
		}
	}
	globals := l.program.schema.Globals
	for i, g := range globals {
		l.list(stages.Global, g.Name, g.Type, l.globals.appendTotal(nil, i))
	}
	for _, part := range l.globals.packParts() {
		l.list(stages.Part, globals[part.Global].Name, globals[part.Global].Type, part.Value)
	}
}

func (l *lister) listSignals() {
	for letter := range signalqueue.Letters(l.queue.Run) {
		l.listSignal(letter)
	}
	for _, b := range l.queue.Buckets() {
		for letter := range b.Live {
			l.listSignal(letter)
		}
	}
}

func (l *lister) listSignal(letter signalqueue.Letter) {
	to, key := letter.Address().Low, signalqueue.Key{}
	if letter.Address().High != 0 {
		to, key = 0, letter.Address()
	}
	l.value = l.value[:0]
	for _, n := range [...]uint64{letter.From(), to, key.High, key.Low} {
		l.value = le.AppendUint64(l.value, n)
	}
	l.value = append(le.AppendUint32(l.value, letter.Delay()), letter.Payload()...)
	label := &l.signals[letter.Kind()][0]
	if letter.Delay() > 1 {
		label = &l.signals[letter.Kind()][1]
	}
	l.each(stages.Item{Label: label, Entity: cmp.Or(letter.From(), to), Place: letter.Stamp(), Shard: l.id, Value: l.value})
}

// listStorage lists digests of how the entities are stored, which later ticks can see.
func (l *lister) listStorage(chunks []ecsaccess.Chunk) {
	rows, marks := xxhash.New(), xxhash.New()
	for _, c := range chunks {
		l.value = l.value[:0]
		for _, e := range c.Entities() {
			l.value = le.AppendUint64(l.value, uint64(e))
		}
		_, _ = rows.Write(append(l.value, 0)) // A hash never fails.
		l.value = l.value[:0]
		for _, id := range l.byName {
			if kind := l.program.elements[id].kind; c.Has(id) && kind != ecs.KindTag {
				l.value = le.AppendUint64(l.value, c.Changed(id))
			}
		}
		_, _ = marks.Write(l.value)
	}
	l.list(stages.Engine, "(order of rows)", nil, rows.Sum(nil))
	l.list(stages.Engine, "(change marks)", nil, marks.Sum(nil))
}

func (l *lister) listEngine() {
	var spawns []byte
	for _, spawn := range l.outputs.merged.spawns {
		spawns = le.AppendUint64(le.AppendUint64(le.AppendUint64(spawns, spawn.KeyHigh), spawn.KeyLow), spawn.Spawner)
		spawns = append(spawns, spawn.Bundle...)
	}
	l.list(stages.Engine, "(keyed spawns)", nil, spawns)
	l.list(stages.Engine, "(keys)", nil, l.keys.Save())
	l.list(stages.Engine, "(ghosts)", nil, l.ghosts.data)
	for _, past := range l.visibility.sight.Past() {
		l.list(stages.Engine, fmt.Sprintf("(past, %d ticks ago)", l.clock.tick-past.Tick), nil, past.Ghosts)
	}
	if now, next := l.territories.save(); now != nil || next != nil {
		maps, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&throngv1.ShardState{Map: now, NextMap: next}) // It has no text.
		l.list(stages.Engine, "(territories)", nil, maps)
	}
	l.list(stages.Engine, "(cancels)", nil, l.queue.Cancels)
	l.list(stages.Engine, "(dead letters)", countType, le.AppendUint64(nil, l.queue.Dead))
	l.list(stages.Engine, "(dropped commands)", countType, le.AppendUint64(nil, l.world.Dropped()))
	l.list(stages.Engine, "(dropped records)", countType, le.AppendUint64(nil, l.outbox.dropped))
	for _, name := range slices.Sorted(maps.Keys(l.notes)) {
		l.list(stages.Engine, "(note "+name+")", nil, l.notes[name])
	}
}
