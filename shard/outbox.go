package shard

import (
	"cmp"
	"reflect"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/signals"
)

// Record registers T, which is plain data, as something that a backend must get, such as a kill.
// Records stay in the world's outbox, through crashes, until a backend acknowledges them.
func Record[T any](s *Simulation, name string, options ...Option) {
	s.register(func(p *program) error { return addMessage[T](&p.records, name, options) })
}

// Outbox is a processor's handle on a type of record.
type Outbox[T any] struct{ outlet }

// OutboxOf returns the handle of the record of type T.
func OutboxOf[T any](scope signals.Scope) Outbox[T] {
	s := stateOf(scope)
	return Outbox[T]{s.program.records.outlet(s, reflect.TypeFor[T]())}
}

// Put adds a record to the outbox. A shard that holds the scenario's limits.outbox_records, or
// 256 MiB of them, drops its oldest, counts that and logs an error.
func (o Outbox[T]) Put(ctx *ecs.Context, record T) {
	out := o.state.lanes.Of(ctx)
	out.charge(o.state, o.layout.PackedSize)
	// SAFETY: the layout is that of T.
	out.records = append(out.records, contract.Record{Type: o.kind, Payload: o.layout.Pack(nil, unsafe.Pointer(&record))})
}

func (s *state) putRecord(record contract.Record) {
	record.Tick, record.Sequence = s.tick, s.recordSequence
	s.recordSequence++
	s.outbox, s.outboxBytes = append(s.outbox, record), s.outboxBytes+len(record.Payload)
	for uint64(len(s.outbox)) > s.program.limits.OutboxRecords || s.outboxBytes > maxOutputBytes {
		s.forgetRecords(1)
		s.droppedRecords++
		if s.droppedRecords&(s.droppedRecords-1) == 0 && !s.replay { // Ever more rarely.
			s.log.Error("the outbox is full and drops its oldest records: is a backend acknowledging them?", "dropped", s.droppedRecords)
		}
	}
}

func (s *state) forgetRecords(n int) {
	for _, r := range s.outbox[:n] {
		s.outboxBytes -= len(r.Payload)
	}
	clear(s.outbox[:n])
	s.outbox = s.outbox[n:]
}

// acknowledge drops the records up to a cursor.
func (s *state) acknowledge(ack *throngv1.OutboxAckInput) {
	after := slices.IndexFunc(s.outbox, func(r contract.Record) bool {
		return cmp.Or(cmp.Compare(r.Tick, ack.Tick), cmp.Compare(uint32(s.id), ack.Shard), cmp.Compare(r.Sequence, ack.Sequence)) > 0
	})
	if after < 0 {
		after = len(s.outbox)
	}
	s.forgetRecords(after)
}
