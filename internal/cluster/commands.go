package cluster

import (
	"errors"
	"slices"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/cluster/runner"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Ask sets Tick and Answers, as [contract.Node.Ask] says.
func (r *Request) Ask(topic string, question []byte) {
	if len(question) > MaxInputBytes {
		r.finish(refuse("the question has %d bytes, and the limit is %d", len(question), MaxInputBytes))
		return
	}
	r.ask(topic, question, nil)
}

// Pause sets Tick to where every shard has stopped.
func (r *Request) Pause() {
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Pause{Pause: true}}, func(*throngv1.LogOrigin) { r.barrier(r.succeed) })
}

// Resume ends a pause or a halt, and sets Tick. It fails if the world halts again at once.
func (r *Request) Resume(disable, enable []string) {
	r.started(func() {
		var known []string
		for _, p := range r.queue.world().Schema().Pipeline {
			known = append(known, p.Name)
		}
		// A processor that is off may be gone from this build, and must still be able to come off the list.
		off := r.queue.state.Disabled(r.queue.state.Sealed + 1)
		for i, name := range slices.Concat(disable, enable) {
			if !slices.Contains(known, name) && (i < len(disable) || !slices.Contains(off, name)) {
				r.finish(refuse("there is no processor %q; %s", name, suggest.Hint(name, known)))
				return
			}
		}
		resume := &throngv1.LogResume{Disable: disable, Enable: enable}
		r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Resume{Resume: resume}}, func(*throngv1.LogOrigin) {
			r.barrier(func() { r.finish(haltError(r.queue.state.Halt)) })
		})
	})
}

func haltError(h *throngv1.Halt) error {
	switch {
	case h == nil:
		return nil
	case h.Shard < 0:
		return refuse("the world has halted in tick %d: %s", h.Tick, h.Message)
	}
	return refuse("the world has halted in tick %d, shard %d, processor %s: %s", h.Tick, h.Shard, h.Processor, h.Message)
}

// Step pauses the world, runs some ticks, and sets Tick to the last.
func (r *Request) Step(ticks uint64) {
	q := r.queue
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Step{Step: ticks}}, func(result *throngv1.LogOrigin) {
		target := result.Tick
		r.await(func() bool { return q.state.Sealed >= target || q.state.StepTo < target || q.roster.RunOver() }, func() {
			r.barrier(func() {
				if r.Tick >= target || q.roster.RunOver() {
					r.succeed()
				} else if err := haltError(q.state.Halt); err != nil {
					r.finish(err)
				} else {
					r.finish(refuse("another command ended the step at tick %d", r.Tick))
				}
			})
		})
	})
}

// MakeReport sets Report.
func (r *Request) MakeReport() {
	r.ask(runner.TopicReport, nil, func() {
		summaries, err := runner.JoinSummaries(r.Answers)
		if err != nil {
			r.finish(err)
			return
		}
		r.withRevision(summaries.ScenarioRevision, func(world contract.Program) {
			r.Report, err = r.queue.served(world).Report(r.Tick, summaries.Summaries)
			r.finish(err)
		})
	})
}

// Move is done when a shard runs on a node.
func (r *Request) Move(shard uint32, node string) {
	q := r.queue
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Move{Move: &throngv1.LogMove{Shard: shard, Node: node}}}, func(*throngv1.LogOrigin) {
		there := func() bool { return int(shard) < len(q.state.Layout.Owners) && q.state.Owner(int(shard)) == node }
		r.await(func() bool { return there() || q.state.Pins[shard] != node }, func() {
			r.barrier(func() {
				if there() {
					r.succeed()
				} else {
					r.finish(refuse("shard %d did not reach %s: the node has left, or another command came between", shard, node))
				}
			})
		})
	})
}

// Drain is done when a node has no shards, and a checkpoint has its copies on the others.
func (r *Request) Drain(node string) {
	q := r.queue
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Drain{Drain: node}}, func(*throngv1.LogOrigin) {
		undone := func() bool { return q.state.Peer(node) != nil && !q.state.Draining(q.state.Peer(node)) }
		r.await(func() bool {
			return undone() || q.roster.Drained(node)
		}, func() {
			if undone() {
				r.finish(refuse("%s is no longer draining: it has restarted, or a shard was moved to it", node))
			} else {
				r.succeed()
			}
		})
	})
}

// Remove is done when a node is drained, is no member and has no vote.
func (r *Request) Remove(node string) {
	q := r.queue
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Remove{Remove: node}}, func(*throngv1.LogOrigin) {
		id := q.state.Member(node).GetId()
		r.await(func() bool {
			member := q.state.MemberByID(id)
			return q.dismissed() || member == nil && q.roster.Log().Role(id) == Absent || member != nil && !member.Removing
		}, func() {
			member := q.state.MemberByID(id)
			if member == nil || member.Removing {
				r.succeed()
			} else if err := q.roster.CheckRemoval(member, q.roster.Live); err != nil {
				r.finish(refuse("the removal was called off: %v", err))
			} else {
				r.finish(refuse("the removal of %s was called off, because the nodes changed meanwhile; try again", node))
			}
		})
	})
}

// Rebalance frees the pinned shards, evens out the load, and sets Moved.
func (r *Request) Rebalance() {
	q := r.queue
	r.started(func() {
		before := q.state.OwnerNames()
		r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Rebalance{Rebalance: true}}, func(*throngv1.LogOrigin) {
			r.await(func() bool { return !q.state.Unbalanced }, func() {
				for shard, owner := range q.state.OwnerNames() {
					if shard < len(before) && owner != before[shard] { // A revision may have added shards meanwhile.
						r.Moved++
					}
				}
				r.barrier(r.succeed)
			})
		})
	})
}

// Checkpoint sets Tick to that of a new checkpoint, once it is committed.
func (r *Request) Checkpoint() {
	if !r.queue.durable {
		r.finish(refuse("a node without a data folder keeps no checkpoint"))
		return
	}
	r.checkpoint(r.succeed)
}

func (r *Request) checkpoint(then func()) {
	q := r.queue
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Checkpoint{Checkpoint: true}}, func(result *throngv1.LogOrigin) {
		after := result.Operation
		r.await(func() bool { return max(q.state.Checkpoint().GetId(), q.state.FailedCheckpoint.GetId()) > after }, func() {
			if m := q.state.Checkpoint(); m.GetId() > after {
				r.Tick = m.Tick
				then()
			} else {
				r.finish(errors.New(q.state.FailedCheckpoint.Error))
			}
		})
	})
}
