package shard

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/engine"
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

// Put adds a record to the outbox. The scenario's limits say what happens if that is full.
func (o Outbox[T]) Put(ctx *ecs.Context, record T) {
	out := o.state.lanes.Of(ctx)
	out.charge(o.layout.PackedSize)
	// SAFETY: the layout is that of T.
	out.records = append(out.records, engine.Record{Type: o.kind, Payload: o.layout.Pack(nil, unsafe.Pointer(&record))})
}

func (s *state) putRecord(record engine.Record) {
	if l := &s.program.limits; uint64(len(s.outbox)) >= l.OutboxRecords {
		if l.OutboxOverflow == "halt" {
			panic(fmt.Errorf("shard: %d records wait in the outbox, which is limits.outbox_records: is a backend acknowledging them?", len(s.outbox)))
		}
		s.droppedRecords++
		if len(s.outbox) == 0 {
			return
		}
		s.outbox = s.outbox[1:]
	}
	record.Tick, record.Sequence = s.tick, s.recordSequence
	s.recordSequence++
	s.outbox = append(s.outbox, record)
}

// acknowledge drops the records up to a cursor.
func (s *state) acknowledge(ack *throngv1.OutboxAckInput) {
	after := slices.IndexFunc(s.outbox, func(r engine.Record) bool {
		return cmp.Or(cmp.Compare(r.Tick, ack.Tick), cmp.Compare(uint32(s.id), ack.Shard), cmp.Compare(r.Sequence, ack.Sequence)) > 0
	})
	if after < 0 {
		after = len(s.outbox)
	}
	clear(s.outbox[:after])
	s.outbox = s.outbox[after:]
}
