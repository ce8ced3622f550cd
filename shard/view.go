package shard

import (
	"slices"
	"time"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/neighbours"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// viewer holds the buffers with which a shard is an contract.View.
type viewer struct {
	shown       contract.Chunk
	shownChunks []ecsaccess.Chunk
	held        []player
	open        []contract.Player
}

func (s *state) Shard() int                       { return s.id }
func (s *state) Version() uint64                  { return s.host.Version() }
func (s *state) Holds(entity uint64) bool         { return s.world.Alive(ecs.Entity(entity)) }
func (s *state) Events() []contract.Event         { return s.output.events }
func (s *state) Departures() []contract.Departure { return s.departures }
func (s *state) Outbox() []contract.Record        { return s.outbox }

// Destroyed includes the entities that wait for a clean-up processor, since those are no longer shown.
func (s *state) Destroyed() []uint64 {
	destroyed := slices.Clip(s.journal.Destroyed)
	s.chunks = s.host.AppendChunks(s.chunks[:0])
	for _, c := range s.chunks {
		if c.Dying() {
			destroyed = append(destroyed, c.Entities()...)
		}
	}
	return rawEntities(destroyed)
}

func (s *state) Chunks(fn func(*contract.Chunk)) {
	s.shownChunks = s.host.AppendChunks(s.shownChunks[:0])
	for _, c := range s.shownChunks {
		if !c.Dying() {
			s.show(c)
			fn(&s.shown)
		}
	}
}

func (s *state) show(c ecsaccess.Chunk) {
	v := &s.shown
	*v = contract.Chunk{
		ID: c.Serial(), Entities: rawEntities(c.Entities()),
		Positions: columnOf[[3]float64](c, positionID),
		Templates: columnOf[uint16](c, templateID),
		Access:    columnOf[contract.Access](c, accessID),
		Version:   max(c.Changed(templateID), c.Changed(accessID)),
		Columns:   v.Columns[:0],
	}
	for i := range s.program.replicated {
		t := &s.program.replicated[i]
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
	value := s.host.Value(ecs.Entity(entity), ecs.TypeID(element))
	if value == nil {
		return dst, false
	}
	return e.Type.Pack(dst, value), true
}

func (s *state) Resolve(key string) (uint64, bool) {
	entity := s.keys.Resolve(signalqueue.NameKey(key))
	return entity, entity != 0
}

func (s *state) Global(dst []byte, global int) []byte {
	return s.program.globalRules[global].layout.Pack(dst, s.totals[global])
}

func (s *state) Players() []contract.Player {
	s.held, s.open = s.appendPlayers(s.held[:0]), s.open[:0]
	for _, p := range s.held {
		if p.Session == 0 {
			continue
		}
		shown := contract.Player{
			Key: p.Key, Entity: uint64(p.entity), Session: p.Session, Connection: p.Connection,
			Applied: p.Applied, Received: p.Received,
		}
		if view := (*Player)(s.host.Value(p.entity, playerID)); view != nil { // SAFETY: that element is a Player.
			shown.Policy, shown.Follow, shown.Group = s.program.policies[string(view.Policy.Bytes())], uint64(view.Follow), view.Group
		}
		s.open = append(s.open, shown)
	}
	return s.open
}

// World lets package throngtest reach into a shard.
func (s *state) World() *ecs.World { return s.world }

// counters are figures for operators. They are no part of the state.
type counters struct{ handoffs, signals uint64 }

func (s *state) Measure(load *contract.ShardLoad) {
	load.Entities, load.Handoffs, load.Signals, load.DeadLetters = s.world.Len(), s.handoffs, s.signals, s.office.Dead
	load.Timers, _ = s.office.Waiting()
	load.Players, load.Records, load.DroppedRecords = len(s.players), len(s.outbox), s.droppedRecords
	// The rest costs more, so each shard takes its turn.
	const period = 64
	if load.Ticks > 2 && (s.tick+uint64(s.id))%period != 0 {
		return
	}
	load.Ghosts = 0
	for run := s.ghosts; len(run) > 0; run = run[len(neighbours.FirstGhost(run)):] {
		load.Ghosts++
	}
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
