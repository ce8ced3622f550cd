package shard

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// chunkViewer shows chunks as contract.Chunk, in buffers that it reuses.
type chunkViewer struct {
	store      ecsaccess.Store
	replicated []ecsaccess.Type
	roomed     bool
	chunks     []ecsaccess.Chunk
	shown      contract.Chunk
}

func (s *state) Shard() int                       { return s.id }
func (s *state) Version() uint64                  { return s.store.Version() }
func (s *state) Holds(entity uint64) bool         { return s.world.Alive(ecs.Entity(entity)) }
func (s *state) Events() []contract.Event         { return s.outputs.merged.events }
func (s *state) Refusals() []contract.Refusal     { return s.sessions.answers.refusals() }
func (s *state) Departures() []contract.Departure { return s.sessions.departures }
func (s *state) Outbox() []contract.Record        { return s.outbox.shown() }
func (s *state) DroppedRecords() uint64           { return s.outbox.dropped }
func (s *state) Players() []contract.Player       { return s.sessions.list() }
func (s *state) HandedOff() []uint64              { return rawEntities(s.directory.left) }
func (s *state) Chunks(fn func(*contract.Chunk))  { s.viewer.each(fn) }

// Destroyed includes the entities that wait for a clean-up processor, since those are no longer shown.
func (s *state) Destroyed() []uint64 {
	destroyed := slices.Clip(s.journal.Destroyed)
	s.chunks = s.store.AppendChunks(s.chunks[:0])
	for _, c := range s.chunks {
		if c.Dying() {
			destroyed = append(destroyed, c.Entities()...)
		}
	}
	return rawEntities(destroyed)
}

func (cv *chunkViewer) each(fn func(*contract.Chunk)) {
	cv.chunks = cv.store.AppendChunks(cv.chunks[:0])
	for _, c := range cv.chunks {
		if !c.Dying() {
			cv.show(c)
			fn(&cv.shown)
		}
	}
}

func (cv *chunkViewer) show(c ecsaccess.Chunk) {
	v := &cv.shown
	*v = contract.Chunk{
		ID: c.Serial(), Entities: rawEntities(c.Entities()),
		Positions: columnOf[[3]float64](c, positionID),
		Templates: columnOf[uint16](c, templateID),
		Access:    columnOf[contract.Access](c, accessID),
		Version:   max(c.Changed(templateID), c.Changed(accessID)),
		Columns:   v.Columns[:0],
	}
	if cv.roomed {
		v.Rooms, v.Version = columnOf[contract.Room](c, roomID), max(v.Version, c.Changed(roomID))
	}
	for i := range cv.replicated {
		t := &cv.replicated[i]
		changed := c.Changed(t.ID)
		v.Version = max(v.Version, changed)
		if t.Kind == ecs.KindSparse || t.Kind == ecs.KindSparseTag || !c.Has(t.ID) {
			continue
		}
		column, rows := contract.Column{Element: int(t.ID), Version: changed}, 1
		if t.Kind == ecs.KindFragment {
			column.Stride, rows = t.Layout.Size, len(v.Entities)
		}
		if t.Layout.Size > 0 { // SAFETY: the column has that many values, which hold no pointers.
			column.Data = unsafe.Slice((*byte)(c.Column(t.ID)), rows*t.Layout.Size)
		}
		v.Columns = append(v.Columns, column)
	}
}

func (s *state) Read(dst []byte, entity uint64, element int) ([]byte, bool) {
	e := &s.program.schema.Elements[element]
	if e.Type == nil || s.program.elements[element].kind == ecs.KindResource {
		return dst, false
	}
	value := s.store.Value(ecs.Entity(entity), ecs.TypeID(element))
	if value == nil {
		return dst, false
	}
	return e.Type.Pack(dst, value), true
}

func (s *state) Home(key string) int {
	return signalqueue.NameKey(key).Home(s.program.scenario.Homes())
}

func (s *state) Resolve(key string) (uint64, bool) {
	entity := s.keys.Resolve(signalqueue.NameKey(key))
	return entity, entity != 0
}

func (s *state) Global(dst []byte, global int) []byte {
	return s.globals.appendTotal(dst, global)
}

// World lets package throngtest reach into a shard.
func (s *state) World() *ecs.World { return s.world }

// Rejections tells package throngtest of this tick's.
func (s *state) Rejections(each func(session uint64, err error)) {
	for _, r := range s.sessions.answers.rejections {
		each(r.session, fmt.Errorf("%s: %w", r.input.GetName(), r.reason))
	}
}

func (s *state) Running() string { return s.store.Running() }

func (s *state) Measure(load *contract.ShardLoad) {
	load.Entities, load.Handoffs, load.Signals, load.DeadLetters = s.world.Len(), s.directory.handoffs, s.delivered, s.queue.Dead
	load.Migrated, load.Survey = s.migrated, s.territories.survey()
	load.Timers, _ = s.queue.Waiting()
	load.Players, load.Records, load.DroppedRecords = len(s.sessions.players), len(s.outbox.records), s.outbox.dropped
	// The rest costs more, so each shard takes its turn.
	const period = 64
	if load.Ticks > 2 && (s.clock.tick+uint64(s.id))%period != 0 {
		return
	}
	load.Ghosts = s.ghosts.count()
	graph, _ := s.world.Pipeline().Graph() // It has compiled before.
	if len(load.Processors) > 0 && !slices.ContainsFunc(graph, func(p ecs.ProcessorInfo) bool { return p.Runs > 0 }) {
		return // An earlier round of this tick has taken the times.
	}
	load.Processors = load.Processors[:0]
	for _, p := range graph {
		load.Processors = append(load.Processors, p.Time/time.Duration(max(p.Runs, 1)))
	}
	s.world.Pipeline().Measure(true)
}
