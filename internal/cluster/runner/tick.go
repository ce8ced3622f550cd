package runner

import (
	"slices"

	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// begin starts a tick. Its rounds follow until the host has an outcome.
func (r *Runner) begin() {
	tick := contract.Tick{
		Number: r.next, Inputs: r.State.Inputs(r.next), Peers: len(r.peerNames), Self: r.self, Owners: r.owners,
		Replay: r.published != nil && r.next <= *r.published, Disabled: r.State.Disabled(r.next), Idle: r.placement.Peers[r.self].Idle,
	}
	r.began, r.rewrites, r.ran = r.Env.Now(), false, &attempt{r.next, r.revision, tick.Disabled}
	var out contract.Round
	r.compute(r.marked(func() (err error) {
		out, err = r.host.Begin(tick)
		return err
	}), func() { r.round(0, out) })
}

// marked leaves a trace if the process dies in a tick that it has tried before. Only
// replayed ticks pay for that, so the first of three deaths in one tick goes uncounted.
func (r *Runner) marked(run func() error) func() error {
	if r.epoch == 1 || r.next > r.sealed {
		return run
	}
	epoch, tick := r.epoch, r.next
	return func() error {
		r.Observer.Mark(epoch, tick)
		err := run()
		r.Observer.Mark(0, 0)
		return err
	}
}

// round trades one round of the exchange, and hands it to the host.
func (r *Runner) round(step uint64, out contract.Round) {
	if known := r.takeHeld(); known != nil {
		r.compare(r.next, known, func() { r.round(step, out) })
		return
	}
	// From here on, a peer may finish this tick even if this node does not.
	r.rewrites = len(r.boots) > 1
	r.trade(party{r.boots, r.self, len(r.boots)}, r.key(r.next, step), out, func(in [][]byte) {
		var outcome *contract.Outcome
		r.compute(r.marked(func() (err error) {
			out, outcome, err = r.host.Exchange(in)
			return err
		}), func() {
			if outcome == nil {
				r.round(step+1, out)
			} else {
				r.finish(outcome)
			}
		})
	})
}

func (r *Runner) finish(outcome *contract.Outcome) {
	tick := r.next
	r.next, r.offerDue, r.ticked, r.ended = tick+1, true, true, outcome.Ended
	r.stats.ticked(r.Env.Now().Sub(r.began), r.published != nil && tick <= *r.published)
	r.stats.Ended, r.stats.EndedIn = r.Env.Now(), r.epoch
	r.earn(r.Env.Now().Sub(r.began))
	if runs := r.State.RunsAfter(max(tick, 1) - 1); len(runs) > 0 && runs[0].Tick == tick {
		r.results.Remember(tick, outcome.Results)
		r.tellGateways(tick, runs, outcome.Results)
	}
	// The leader waits for the end of the run and of a replay, so it is told at once.
	if r.ended || tick == r.sealed {
		r.Heartbeat()
	}
	r.series(tick)
}

// tellGateways sends a tick's results to the gateways that had inputs in it. One peer does that for each.
func (r *Runner) tellGateways(tick uint64, runs []*throngv1.InputRun, results []*throngv1.InputResult) {
	var told []uint64
	for _, run := range runs {
		if run.Tick > tick {
			return
		}
		node := r.Roster.ByBoot(run.Origin)
		if node != nil && node.Gateway && run.Origin%uint64(len(r.boots)) == uint64(r.self) && !slices.Contains(told, run.Origin) {
			told = append(told, run.Origin)
			r.Env.Send(run.Origin, &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Results{Results: &throngv1.TickResults{Tick: tick, Results: results}}})
		}
	}
}

// halted reports a panic to the leader, which starts an epoch that stops before the tick.
func (r *Runner) halted(h *contract.Halt) {
	if !r.Durable || h.Tick == 0 {
		r.Fail(h) // There is no tick before to go back to.
		return
	}
	r.halt = &throngv1.Halt{
		Tick: h.Tick, Shard: int32(h.Shard), Processor: h.Processor, Node: r.Roster.Self().Name,
		Message: ticklog.Clip(h.Message, 4<<10), Stack: ticklog.Clip(h.Stack, 32<<10),
	}
	r.Heartbeat()
}

// offer shows the boundary to the observers, unless they have seen a later one.
func (r *Runner) offer() {
	tick, ticked, began := r.Tick(), r.ticked, r.Env.Now()
	r.offerDue, r.ticked = false, false
	if r.published != nil && tick < *r.published {
		r.woken = false // The end of the replay brings a boundary anyway.
		r.Advance()
		return
	}
	boundary := r.boundary()
	r.offered, r.woken, r.reloaded = &tick, false, false
	r.compute(func() error {
		r.Observer.Observe(boundary)
		return nil
	}, func() {
		if ticked {
			r.stats.observed(r.Env.Now().Sub(began))
		}
	})
}

func (r *Runner) boundary() contract.Boundary {
	return contract.Boundary{
		Tick: r.Tick(), Epoch: r.epoch, History: r.history, Revision: r.revision, Program: r.Served(r.world),
		Owners: r.ownerNames, Nodes: r.peerNames, Reloaded: r.reloaded, Visit: r.host.Visit,
	}
}

// series sends the summaries of a tick to the peers that want them. It does so in replay too,
// since a crash may have come between a tick and its report.
func (r *Runner) series(tick uint64) {
	var readers []uint64
	for _, p := range r.placement.Peers {
		if p.SeriesEvery > 0 && tick%p.SeriesEvery == 0 {
			readers = append(readers, p.Boot)
		}
	}
	if len(readers) == 0 {
		return
	}
	key := r.key(tick, stepSeries)
	var part []byte
	r.compute(func() (err error) {
		part, err = r.summarize(false)
		return err
	}, func() {
		for _, boot := range readers {
			r.Mailbox.Put(boot, key, part)
		}
		if !slices.Contains(readers, r.Roster.Boot()) {
			r.Mailbox.Advance(key)
			return
		}
		r.gather(key, key, r.boots, func(parts [][]byte) {
			if r.lastSeries == nil || tick > *r.lastSeries {
				r.lastSeries = &tick
				boundary := r.boundary()
				r.compute(func() error { return r.emit(boundary, parts) }, nil)
			}
		})
	})
}

func (r *Runner) emit(b contract.Boundary, parts [][]byte) error {
	var report contract.Report
	summaries, err := JoinSummaries(parts)
	if err == nil {
		report, err = b.Program.Report(b.Tick, summaries.Summaries)
	}
	if err != nil {
		return err
	}
	return r.Observer.Series(b, report)
}
