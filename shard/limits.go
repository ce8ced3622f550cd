package shard

import (
	"errors"
	"fmt"

	"github.com/throng-sim/throng/internal/base/memlimit"
)

// limits is the scenario's section of that name. A world that passes one halts, at the same
// tick on every node. One that would use up a node's memory sooner is stopped by [clock.need].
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

// startBytes is asked for when a new shard is made, set up and first run, for the small things that add up over many shards.
const startBytes = 256 << 10

func (l *limits) read(node Node) error {
	*l = limits{Entities: 20_000_000, SignalBytes: 1 << 30, OutboxRecords: 100_000}
	if err := node.Decode(l); err != nil {
		return err
	}
	if l.Entities == 0 {
		return node.Get("entities").Errorf("must be at least 1")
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

var errSpawning = errors.New("is something spawning without end?")

// tooMany stops one shard in the middle of a tick. The whole world's entities are counted only after it.
func (l *limits) tooMany(would uint64) {
	panic(fmt.Errorf("one shard alone would have %d entities, and limits.entities is %d: %w", would, l.Entities, errSpawning))
}

// pastALimit reports whether a panic is the engine's own refusal, which needs no stack to explain it.
func pastALimit(err error) bool {
	return errors.Is(err, errSpawning) || errors.As(err, new(*memlimit.Error))
}

func (l *limits) check(entities, signalBytes uint64) error {
	if entities > l.Entities {
		return fmt.Errorf("the world has %d entities, and limits.entities is %d: %w", entities, l.Entities, errSpawning)
	}
	if signalBytes > l.SignalBytes {
		return fmt.Errorf("%d bytes of signals are waiting, and limits.signal_bytes is %d: is something signalling without end?", signalBytes, l.SignalBytes)
	}
	return nil
}
