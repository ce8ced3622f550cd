package shard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/signals"
)

// Migration is what a hook works with when a shard that one program has saved is loaded by another: after a
// revision of the scenario, or under a new build. Values have their new types already, and their old numbers.
//
// The hook has the powers of a set-up hook. Its Context.Tick is the tick that comes next, in which its signals count as sent.
type Migration struct {
	Setup

	state *state
	old   *storedLegend
	// sequence is that of the first signal that the migration sends.
	sequence uint32
	edited   map[ecs.TypeID]bool
	counts   map[string]uint64
}

// OnMigrate adds a hook that runs on each shard that is loaded by a program with other types, templates, numberings
// or remembered values than the one that saved it. Hooks run in order. Entities follow their templates after the last.
//
// The hook must be deterministic, and may run on copies that are thrown away. An error or a panic fails the load.
func (s *Simulation) OnMigrate(hook func(*Migration) error) {
	s.register(func(p *program) error {
		p.migrations = append(p.migrations, hook)
		return nil
	})
}

// Renumbering returns the map for a list that either program has declared with [Config.Numbering] or [LongNumbering].
func (m *Migration) Renumbering(name string) Renumbering {
	return Renumbering{m.old.numberings[name], m.state.program.legend.numberings[name]}
}

// Recall stores in old what the earlier program gave to [Config.Remember], if anything, and reports
// whether this program's value differs. It panics if the value does not fit.
func (m *Migration) Recall(name string, old any) (changed bool) {
	data := m.old.values[name]
	if data != nil {
		if err := json.Unmarshal(data, old); err != nil {
			panic(fmt.Errorf("cannot recall %q: %w", name, err))
		}
	}
	return !bytes.Equal(data, m.state.program.legend.values[name])
}

// Count tells the operator of something that happens to entities. What follows the
// sum over all shards in a sentence, as in `lose the item "sword"`.
func (m *Migration) Count(what string, entities int) {
	if entities > 0 {
		m.counts[what] += uint64(entities)
	}
}

// SetNote leaves bytes in the shard's state, for [Note]. Unlike a resource, a note is in neither
// the schema nor the hash of a world that has never had one. Empty bytes remove it.
func (m *Migration) SetNote(name string, data []byte) {
	s := m.state
	if s.notes == nil {
		s.notes = map[string][]byte{}
	}
	s.notes[name] = slices.Clone(data)
	if len(data) == 0 {
		delete(s.notes, name)
	}
}

// Note returns what a migration has left on a shard with [Migration.SetNote], or nil. Do not change it.
// A processor's builder runs too early to see it. From the first run on, it stays the same.
func Note(scope signals.Scope, name string) []byte { return stateOf(scope).notes[name] }

// EditEntities calls edit for each entity that has a T, with a value that it may change. Was and now are the T of
// the entity's template in the two programs, only to be read. One is nil if that template lacks a T, and both if
// either program lacks the template. Edit must defer structural changes.
//
// A const shared T that a hook has edited is left to it, and does not follow its template's value.
func EditEntities[T any](m *Migration, edit func(e ecs.Entity, value, was, now *T)) {
	p := m.state.program
	info, ok := ecs.TypeOf[T](p.registry)
	if !ok || info.Kind == ecs.KindResource {
		panic(fmt.Errorf("shard: %s is not a registered fragment or tag", reflect.TypeFor[T]()))
	}
	m.edited[info.ID] = true
	was, now := make([]*T, len(p.templates)+1), make([]*T, len(p.templates)+1)
	for number := range was {
		if old, bundle, ok := m.template(number); ok {
			was[number], now[number] = valueIn[T](old.plain), valueIn[T](bundle)
		}
	}
	editor := entityEditor[T]{m: m, info: info, edit: edit, was: was, now: now}
	for _, c := range m.state.store.AppendChunks(nil) {
		if c.Has(info.ID) {
			editor.editChunk(c)
		}
	}
	for i, e := range editor.entities {
		ecs.Set(m.World, e, editor.regrouped[i])
	}
}

// entityEditor is one call of EditEntities.
type entityEditor[T any] struct {
	m    *Migration
	info ecs.TypeInfo
	edit func(e ecs.Entity, value, was, now *T)
	// was and now are by the template's number.
	was, now []*T

	value T
	// entities are to get the regrouped values at the end.
	entities  []ecs.Entity
	regrouped []T
}

func (ed *entityEditor[T]) editChunk(c ecsaccess.Chunk) {
	id, templates := ed.info.ID, columnOf[uint16](c, templateID)
	plain, marked := ed.m.state.program.schema.Elements[id].Type != nil, false
	var column []T
	if ed.info.Kind == ecs.KindFragment {
		column = columnOf[T](c, id)
	}
	for row, e := range c.Entities() {
		var stored *T
		if column != nil {
			stored = &column[row]
		} else {
			stored = (*T)(c.Value(id, row)) // SAFETY: the element is a T.
		}
		if stored == nil {
			continue
		}
		number := templateIn(templates, row, len(ed.was))
		ed.value = *stored
		ed.edit(e, &ed.value, ed.was[number], ed.now[number])
		switch {
		case marked: // A change is noted for the whole column, so the rest need no comparing.
			*stored = ed.value
		case plain && bytes.Equal(bytesOf(&ed.value), bytesOf(stored)):
		case column != nil:
			*ecs.Edit[T](ed.m.World.View(e)), marked = ed.value, true
		default: // Other rows may share the value, and setting it may move this one.
			ed.entities, ed.regrouped = append(ed.entities, e), append(ed.regrouped, ed.value)
		}
	}
}

func valueIn[T any](b *ecs.Bundle) *T {
	if value, ok := ecs.ValueIn[T](b); ok {
		return &value
	}
	return nil
}

// bytesOf returns the memory of a value. SAFETY: it must be plain data.
func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// EditSignals calls keep for each signal with a payload of type T that waited when the shard was saved.
// It may change the payload. Unless it returns true, the signal is dropped.
func EditSignals[T any](m *Migration, keep func(payload *T) bool) {
	catalog := &m.state.program.signals
	if !catalog.HasType(reflect.TypeFor[T]()) {
		panic(fmt.Errorf("shard: %s is not the payload of a registered signal", reflect.TypeFor[T]()))
	}
	var payload T
	for number, kind := range catalog.Kinds {
		if kind.Go != reflect.TypeFor[T]() {
			continue
		}
		m.state.queue.Edit(number, m.sequence, func(data []byte) bool {
			// SAFETY: the layout is that of T.
			kind.Layout.Unpack(unsafe.Pointer(&payload), data)
			kept := keep(&payload)
			kind.Layout.Pack(data[:0], unsafe.Pointer(&payload))
			return kept
		})
	}
}

// EditGlobal calls edit for the global of type T, and for a part of the next total if one waits.
// Every shard has a copy of the total, so edit must do the same on all of them.
func EditGlobal[T any](m *Migration, edit func(total *T)) {
	g, index := &m.state.globals, m.state.program.globals.Find(reflect.TypeFor[T](), "")
	edit((*T)(g.totals[index])) // SAFETY: the values of this index are of type T.
	if part := g.parts[index]; part.set {
		edit((*T)(part.value))
	}
}

// migrate takes a loaded shard to this program, if another has saved it.
func (s *state) migrate(stored *throngv1.ShardState, types *conversion) error {
	saved := stored.Legend
	old, err := s.earlierLegend(saved, types.changed)
	if err == nil {
		err = s.loadMap(stored, old)
	}
	if err != nil || old == nil || s.reshaping.unborn {
		return err
	}
	if old.unreadable != nil {
		s.clock.log.Warn("entities keep what they have, because the earlier templates cannot be converted", "error", old.unreadable)
	}
	if err := s.migrateSpawns(saved.GetPendingSpawns(), old, types); err != nil {
		return err
	}
	counts, err := s.runMigration(old, types)
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		s.migrated = append(s.migrated, contract.Migrated{What: what, Entities: counts[what]})
	}
	// A world of the first release goes on exactly as it would have, if its types agree.
	s.ghosts.stale = s.visibility.sendsGhosts && (saved != nil || types.changed)
	return err
}

// earlierLegend returns nil if there is nothing to migrate.
func (s *state) earlierLegend(saved *throngv1.Legend, typesChanged bool) (*storedLegend, error) {
	p := s.program
	if saved != nil {
		if saved.Digest == p.legend.digest && !typesChanged {
			return nil, nil
		}
		return p.readLegend(saved)
	}
	earlier, err := p.legend.released()
	if err != nil {
		s.clock.log.Warn("the shard's numbers are taken to be this build's, which cannot run the stored scenario without its new defaults", "error", err)
	}
	if earlier.legend.digest == p.legend.digest && !typesChanged {
		return nil, nil
	}
	return p.legendOf(earlier)
}

func (s *state) runMigration(old *storedLegend, types *conversion) (map[string]uint64, error) {
	p := s.program
	m := &Migration{
		Setup: Setup{World: s.world, Shard: s.id, Bounds: s.bounds(), shards: p.scenario.Homes()},
		state: s, old: old, sequence: s.queue.Sequence, edited: map[ecs.TypeID]bool{}, counts: map[string]uint64{},
	}
	s.clock.tick++
	defer func() { s.clock.tick-- }()
	s.rooms.index()
	s.outbox.beginTick()
	s.store.Mark()
	m.renumberTemplates(types)
	for i, hook := range slices.Concat(p.migrations, []func(*Migration) error{(*Migration).followTemplates, (*Migration).countLostPolicies}) {
		err := s.store.Exclusive(s.clock.task("(migration)", uint64(i)), func(ctx *ecs.Context) error {
			m.Context = ctx
			return hook(m)
		})
		if err != nil {
			return nil, fmt.Errorf("the migration has failed: %w", err)
		}
	}
	s.rooms.followDeaths()
	m.countDisplaced()
	m.countIdentities(types.identified)
	s.outputs.beginTick() // Events belong to a tick.
	return m.counts, nil
}

// countLostPolicies only counts, since a player holds its policy by name.
func (m *Migration) countLostPolicies() error {
	EditEntities(m, func(_ ecs.Entity, player, _, _ *Player) {
		if name := player.Policy.String(); name != "" && m.state.program.policies[name] == 0 {
			m.Count(fmt.Sprintf("have the policy %q, which is gone, and see nothing until they get another", name), 1)
		}
	})
	return nil
}
