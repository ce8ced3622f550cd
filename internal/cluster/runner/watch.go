package runner

import (
	"fmt"
	"time"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// stuckAfter is how long a job may run before the shards that are at work in it are named.
	stuckAfter = 10 * time.Second
	// maxStuck and maxStack keep the heartbeats small. The log gets the whole stack.
	maxStuck = 8
	maxStack = 8 << 10
)

// watch times the jobs on the simulation's lane.
type watch struct {
	// worked is the time of the jobs that have ended.
	worked time.Duration

	// The rest describes the latest job. Looked is when it began or was last looked into.
	began, looked time.Time
	tick          uint64
	stuck         []*throngv1.SlowPart
}

func (w *watch) begin(now time.Time, tick uint64) { w.began, w.looked, w.tick = now, now, tick }

func (w *watch) end(now time.Time) { w.worked, w.stuck = w.worked+now.Sub(w.began), nil }

// Worked is the time that the simulation's jobs have taken so far, the present one included.
func (r *Runner) Worked() time.Duration {
	if r.computing {
		return r.watch.worked + r.Env.Now().Sub(r.watch.began)
	}
	return r.watch.worked
}

// Watch names the shards and processors of a job that does not end. It stops nothing: the tick may only be long.
func (r *Runner) Watch(now time.Time) {
	w := &r.watch
	if !r.computing || now.Sub(w.looked) < stuckAfter || now.Sub(r.Roster.Awake()) < time.Second {
		return
	}
	w.looked = now
	began := w.began
	var (
		working []contract.Working
		stack   string
	)
	r.Env.Background(func() { working, stack = r.host.Working() }, func() {
		if !r.computing || !w.began.Equal(began) {
			return
		}
		logged, name := len(w.stuck) > 0, r.Roster.Self().Name
		w.stuck = nil
		for _, at := range working[:min(len(working), maxStuck)] {
			detail := fmt.Sprintf("tick %d has not ended on %s after %v: shard %d is in processor %s",
				w.tick, name, now.Sub(began).Round(time.Second), at.Shard, at.Processor)
			if !logged {
				r.Logger.Error().Str("slow", membership.SlowProcessor).Int("shard", at.Shard).Str("processor", at.Processor).Str("stack", stack).Msg(detail)
			}
			w.stuck = append(w.stuck, &throngv1.SlowPart{Kind: membership.SlowProcessor, Node: name, Detail: detail, Stack: ticklog.Clip(stack, maxStack)})
			stack = "" // It covers them all.
		}
	})
}
