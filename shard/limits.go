package shard

import "fmt"

// limits is the scenario's section of that name. A world that passes one halts, at the same
// tick on every node, long before a runaway simulation could use up a node's memory.
type limits struct {
	// Entities bounds the world's entities.
	Entities uint64
	// SignalBytes bounds the signals that wait, each of which takes 56 bytes and its payload.
	SignalBytes uint64
	// OutboxRecords bounds the unacknowledged records of each shard. Past it the oldest are dropped.
	// Halting would be for good: an acknowledgement is an input, and needs a tick.
	OutboxRecords uint64
}

// maxOutputBytes bounds a shard's outbox, and its events, records and keyed spawns of one tick.
const maxOutputBytes = 256 << 20

func (l *limits) read(node Node) error {
	*l = limits{Entities: 20_000_000, SignalBytes: 1 << 30, OutboxRecords: 100_000}
	if err := node.Decode(l); err != nil {
		return err
	}
	if l.OutboxRecords == 0 {
		return node.Get("outbox_records").Errorf("must be at least 1")
	}
	// An inbox is addressed with 32 bits.
	if l.SignalBytes > 2<<30 {
		return node.Get("signal_bytes").Errorf("must be at most %d", uint64(2<<30))
	}
	return nil
}

func (l *limits) check(entities, signalBytes uint64) error {
	if entities > l.Entities {
		return fmt.Errorf("the world has %d entities, and limits.entities is %d: is something spawning without end?", entities, l.Entities)
	}
	if signalBytes > l.SignalBytes {
		return fmt.Errorf("%d bytes of signals are waiting, and limits.signal_bytes is %d: is something signalling without end?", signalBytes, l.SignalBytes)
	}
	return nil
}
