package shard

import (
	"cmp"
	"fmt"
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
	return Outbox[T]{s.program.records.outlet(&s.outputs, reflect.TypeFor[T]())}
}

// Put adds a record to the outbox. A shard that holds the scenario's limits.outbox_records, or
// 256 MiB of them, drops its oldest, counts that and logs an error.
func (o Outbox[T]) Put(ctx *ecs.Context, record T) {
	out := o.outputs.tasks.Of(ctx)
	out.charge(o.outputs.clock, o.layout.PackedSize)
	// SAFETY: the layout is that of T.
	out.records = append(out.records, contract.Record{Type: o.kind, Payload: o.layout.Pack(nil, unsafe.Pointer(&record))})
}

// outbox holds a shard's unacknowledged records, oldest first.
type outbox struct {
	shard int
	clock *clock
	limit uint64

	records  []contract.Record
	bytes    int    // of their payloads
	sequence uint32 // of the next record in this tick
	dropped  uint64
}

// beginTick goes on after the records of a migration, which count as the first of the tick that follows it.
func (o *outbox) beginTick() {
	o.sequence = 0
	if n := len(o.records); n > 0 && o.records[n-1].Tick == o.clock.tick {
		o.sequence = o.records[n-1].Sequence + 1
	}
}

// shown leaves out a migration's records until their tick has run, or a backend's cursor would pass that tick's others.
func (o *outbox) shown() []contract.Record {
	n := len(o.records)
	for n > 0 && o.records[n-1].Tick > o.clock.tick {
		n--
	}
	return o.records[:n]
}

func (o *outbox) put(record contract.Record) {
	record.Tick, record.Sequence = o.clock.tick, o.sequence
	o.sequence++
	o.records, o.bytes = append(o.records, record), o.bytes+len(record.Payload)
	for uint64(len(o.records)) > o.limit || o.bytes > maxOutputBytes {
		o.forget(1)
		o.dropped++
		if o.dropped&(o.dropped-1) == 0 { // Ever more rarely.
			o.clock.logger().Error("the outbox is full and drops its oldest records: is a backend acknowledging them?", "dropped", o.dropped)
		}
	}
}

func (o *outbox) forget(n int) {
	for _, r := range o.records[:n] {
		o.bytes -= len(r.Payload)
	}
	clear(o.records[:n])
	o.records = o.records[n:]
}

// acknowledge drops the records up to a cursor.
func (o *outbox) acknowledge(ack *throngv1.OutboxAckInput) {
	after := slices.IndexFunc(o.records, func(r contract.Record) bool {
		return cmp.Or(cmp.Compare(r.Tick, ack.Tick), cmp.Compare(uint32(o.shard), ack.Shard), cmp.Compare(r.Sequence, ack.Sequence)) > 0
	})
	if after < 0 {
		after = len(o.records)
	}
	o.forget(after)
}

func (o *outbox) load(saved *throngv1.ShardState, m *conversion) error {
	o.dropped = saved.DroppedRecords
	for _, entry := range saved.Outbox {
		kind, raw, err := m.records.convert(int(entry.Type), entry.Payload)
		if err != nil {
			return err
		}
		if kind < 0 {
			return fmt.Errorf("record %q is gone from this build, but some wait in the outbox: acknowledge them first", m.records.types[entry.Type].Name)
		}
		o.records = append(o.records, contract.Record{Tick: entry.Tick, Sequence: entry.Sequence, Type: kind, Payload: raw})
		o.bytes += len(raw)
	}
	return nil
}

func (o *outbox) save(saved *throngv1.ShardState) {
	saved.DroppedRecords = o.dropped
	for _, r := range o.records {
		saved.Outbox = append(saved.Outbox, &throngv1.OutboxEntry{Tick: r.Tick, Sequence: r.Sequence, Type: uint32(r.Type), Payload: r.Payload})
	}
}
