package shard

import (
	"log/slog"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

// clock is the tick that a shard is in. It is the one thing that most parts share.
type clock struct {
	tick  uint64
	delta float64
	// replay is set while a tick is run again, and begun once any tick has started.
	replay, begun bool
	log           *slog.Logger
}

var discardLog = slog.New(slog.DiscardHandler)

// logger discards everything in a replay, since it has been said before.
func (c *clock) logger() *slog.Logger {
	if c.replay {
		return discardLog
	}
	return c.log
}

func (c *clock) task(name string, salt uint64) ecsaccess.Task {
	return ecsaccess.Task{Name: name, Tick: c.tick, Delta: c.delta, Salt: salt}
}

// need panics, and so halts the world, if the node cannot spare so much memory. A shard that is being
// loaded is let through: its state has fitted before, and the world cannot go on without it.
func (c *clock) need(bytes int) {
	switch {
	case c.replay:
		memlimit.Need(bytes, memlimit.Replay)
	case c.begun:
		memlimit.Need(bytes, memlimit.Tick)
	}
}
