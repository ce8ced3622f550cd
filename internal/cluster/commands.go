package cluster

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/checkpoint"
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
		for _, p := range r.c.world.Schema().Pipeline {
			known = append(known, p.Name)
		}
		// A processor that is off may be gone from this build, and must still be able to come off the list.
		off := r.c.state.Disabled(r.c.state.Sealed + 1)
		for i, name := range slices.Concat(disable, enable) {
			if !slices.Contains(known, name) && (i < len(disable) || !slices.Contains(off, name)) {
				r.finish(refuse("there is no processor %q; %s", name, suggest.Hint(name, known)))
				return
			}
		}
		resume := &throngv1.LogResume{Disable: disable, Enable: enable}
		r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Resume{Resume: resume}}, func(*throngv1.LogOrigin) {
			r.barrier(func() { r.finish(r.c.haltError()) })
		})
	})
}

func (c *Core) haltError() error {
	h := c.state.Halt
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
	c := r.c
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Step{Step: ticks}}, func(result *throngv1.LogOrigin) {
		target := result.Tick
		r.await(func() bool { return c.state.Sealed >= target || c.state.StepTo < target || c.runOver() }, func() {
			r.barrier(func() {
				if r.Tick >= target || c.runOver() {
					r.succeed()
				} else if err := c.haltError(); err != nil {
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
	r.ask(topicReport, nil, func() {
		summaries, err := joinSummaries(r.Answers)
		if err == nil {
			r.Report, err = r.c.world.Report(r.Tick, summaries)
		}
		r.finish(err)
	})
}

// Move is done when a shard runs on a node.
func (r *Request) Move(shard uint32, node string) {
	c := r.c
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Move{Move: &throngv1.LogMove{Shard: shard, Node: node}}}, func(*throngv1.LogOrigin) {
		there := func() bool { return c.owner(int(shard)) == node }
		r.await(func() bool { return there() || c.state.Pins[shard] != node }, func() {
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

func (c *Core) owner(shard int) string {
	return c.state.Layout.Peers[c.state.Layout.Owners[shard]].Name
}

// placed names the owner of each shard.
func (c *Core) placed() []string {
	owners := make([]string, len(c.state.Layout.GetOwners()))
	for shard := range owners {
		owners[shard] = c.owner(shard)
	}
	return owners
}

// Drain is done when a node has no shards, and a checkpoint has its copies on the others.
func (r *Request) Drain(node string) {
	c := r.c
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Drain{Drain: node}}, func(*throngv1.LogOrigin) {
		undone := func() bool { return c.state.Peer(node) != nil && !c.state.Draining(c.state.Peer(node)) }
		r.await(func() bool { return undone() || c.settled() && c.safe() && !slices.Contains(c.placed(), node) }, func() {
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
	c := r.c
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Remove{Remove: node}}, func(*throngv1.LogOrigin) {
		id := c.state.Member(node).GetId()
		r.await(func() bool {
			member := c.state.MemberByID(id)
			return c.dismissed || member == nil && c.log.role(id) == Absent || member != nil && !member.Removing
		}, r.succeed)
	})
}

// Rebalance frees the pinned shards, evens out the load, and sets Moved.
func (r *Request) Rebalance() {
	c := r.c
	r.started(func() {
		before := c.placed()
		r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Rebalance{Rebalance: true}}, func(*throngv1.LogOrigin) {
			r.await(func() bool { return !c.state.Unbalanced }, func() {
				for shard, owner := range c.placed() {
					if owner != before[shard] {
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
	if !r.c.cfg.Durable {
		r.finish(refuse("a node without a data folder keeps no checkpoint"))
		return
	}
	r.checkpoint(r.succeed)
}

func (r *Request) checkpoint(then func()) {
	c := r.c
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Checkpoint{Checkpoint: true}}, func(result *throngv1.LogOrigin) {
		after := result.Operation
		r.await(func() bool { return max(c.state.Checkpoint().GetId(), c.state.FailedCheckpoint.GetId()) > after }, func() {
			if m := c.state.Checkpoint(); m.GetId() > after {
				r.Tick = m.Tick
				then()
			} else {
				r.finish(errors.New(c.state.FailedCheckpoint.Error))
			}
		})
	})
}

// MakeBackup sets Backup and Files. It holds every input that was acknowledged before the call.
func (r *Request) MakeBackup() {
	c := r.c
	if !c.cfg.Durable {
		r.backupFromMemory()
		return
	}
	// If the latest checkpoint is damaged, or is pruned meanwhile, a new one will do.
	again := func() {
		r.checkpoint(func() {
			r.collectBackup(func() { r.finish(errors.New("no sound copy of the checkpoint could be fetched")) })
		})
	}
	r.barrier(func() {
		if c.state.Checkpoint() == nil {
			again()
		} else {
			r.collectBackup(again)
		}
	})
}

func (r *Request) collectBackup(failed func()) {
	c, m := r.c, r.c.state.Checkpoint()
	r.Backup = c.backupHeader(m)
	shards := make([]int, c.world.Shards())
	for i := range shards {
		shards[i] = i
	}
	c.fetch(m, shards, c.holders(m), func() bool { return !r.over }, func(files [][]byte) {
		r.Files = files
		if slices.ContainsFunc(files, func(file []byte) bool { return file == nil }) {
			failed()
		} else {
			r.succeed()
		}
	})
}

// backupFromMemory makes the checkpoint that a lone node without a data folder lacks.
func (r *Request) backupFromMemory() {
	c := r.c
	r.ask(topicStates, nil, func() {
		m := &throngv1.CheckpointManifest{Id: 1, Tick: r.Tick, Stamp: c.env.Random()}
		r.Backup = c.backupHeader(m)
		loads, states := slices.Clone(c.loads), r.Answers[0]
		var (
			saved throngv1.ShardStates
			err   error
		)
		c.background(func() {
			err = proto.Unmarshal(states, &saved)
			for shard := 0; shard < len(saved.States) && err == nil; shard++ {
				saved.States[shard], err = checkpoint.Encode(m, shard, loads[shard].entities, saved.States[shard])
			}
		}, func() {
			if !r.over {
				r.Files = saved.States
				r.finish(err)
			}
		})
	})
}

func (c *Core) backupHeader(m *throngv1.CheckpointManifest) *throngv1.BackupHeader {
	s := c.state
	return &throngv1.BackupHeader{
		Id: fmt.Sprintf("%016x", c.env.Random()), ClusterId: s.ClusterId, Simulation: c.world.Schema().Simulation,
		Build: c.cfg.Self.Build, CreatedUnix: c.env.Now().Unix(), History: s.History, Scenario: s.Scenario, Shards: uint32(c.world.Shards()),
		Checkpoint: &throngv1.CheckpointManifest{Id: m.Id, Tick: m.Tick, Stamp: m.Stamp, Bytes: m.Bytes},
		Sealed:     s.Sealed, Runs: slices.Clone(s.RunsAfter(m.Tick)), Switches: slices.Clone(s.Switches), Halt: s.Halt, Ended: s.Ended,
	}
}

// World returns the world once the node has joined or founded its cluster, and nil before.
func (c *Core) World() contract.Program {
	if c.host == nil {
		return nil
	}
	return c.world
}
