package replay

import (
	"context"
	"fmt"
	"io"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/scenario"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// command ends whatever was moving the replay, calls fn if it is not nil, and returns the tick after that.
func (n *Node) command(ctx context.Context, fn func(context.Context) error) (tick uint64, _ error) {
	err := n.withTurn(ctx, func(ctx context.Context) (err error) {
		n.running = false
		n.commands++
		if fn != nil {
			err = fn(ctx)
		}
		tick = n.player.Tick()
		if n.life.Err() == nil {
			n.note()
		}
		notify(n.stirred)
		return err
	})
	return tick, err
}

// Pause returns the tick at which the replay has stopped.
func (n *Node) Pause(ctx context.Context) (uint64, error) { return n.command(ctx, nil) }

// Resume plays the history at the world's pace, until it ends or has a gap.
func (n *Node) Resume(ctx context.Context, disable, enable []string) (from uint64, _ error) {
	if len(disable)+len(enable) > 0 {
		return 0, readOnly("switch processors")
	}
	_, err := n.command(ctx, func(ctx context.Context) error {
		from, n.running = n.player.Tick(), true
		return n.advance(ctx)
	})
	return from, err
}

// Step runs some ticks, unpaced, and shows each. It stops early at the end of the history, or for another command.
func (n *Node) Step(ctx context.Context, ticks uint64) (uint64, error) {
	var mine, left uint64
	tick, err := n.command(ctx, func(ctx context.Context) error {
		mine, left = n.commands, ticks-1
		return n.advance(ctx)
	})
	for ; left > 0 && err == nil && tick < n.player.Last(); left-- {
		err = n.withTurn(ctx, func(ctx context.Context) error {
			if n.commands != mine {
				return fmt.Errorf("%w: another command has ended the step at tick %d", node.ErrRefused, tick)
			}
			defer func() { tick = n.player.Tick() }()
			return n.advance(ctx)
		})
	}
	return tick, err
}

// Seek goes to a tick and pauses. If ctx ends on the way, the replay stays at the tick that it has got to.
func (n *Node) Seek(ctx context.Context, tick uint64) (*pb.SeekResponse, error) {
	if n.cfg.Series != nil {
		return nil, fmt.Errorf("%w: this replay writes its ticks to a file, and a seek would leave some out", node.ErrRefused)
	}
	response := &pb.SeekResponse{Tick: tick}
	_, err := n.command(ctx, func(ctx context.Context) error {
		n.seeking.Store(&tick)
		defer n.seeking.Store(nil)
		err := n.settle(n.player.Seek(ctx, tick))
		response.Caveats = n.player.Caveats(min(n.player.Base()+1, tick), tick)
		return err
	})
	return response, err
}

// Report returns the report of the present tick, with its hash.
func (n *Node) Report(ctx context.Context) (report contract.Report, _ error) {
	err := n.withTurn(ctx, func(context.Context) (err error) {
		report, err = n.player.World().Report(true)
		return err
	})
	return report, err
}

// Ask implements [contract.Node].
func (n *Node) Ask(ctx context.Context, topic string, question []byte) (tick uint64, answers [][]byte, _ error) {
	err := n.withTurn(ctx, func(context.Context) error {
		answer := n.handlers[topic]
		if answer == nil {
			return fmt.Errorf("nothing answers questions about %q", topic)
		}
		tick, answers = n.player.Tick(), [][]byte{answer(n.boundary(), question)}
		return nil
	})
	return tick, answers, err
}

func readOnly(what string) error {
	return fmt.Errorf("%w: a replay is read-only, so it cannot %s; --restore SOURCE --restore-to TICK starts a living world from its history", node.ErrRefused, what)
}

// Submit refuses.
func (*Node) Submit(contract.Submission, func(contract.Receipt, error)) error {
	return readOnly("take inputs")
}

// Propose refuses.
func (*Node) Propose(context.Context, scenario.Edit) (node.Proposal, error) {
	return node.Proposal{}, readOnly("change its scenario")
}

// Try refuses.
func (*Node) Try(context.Context, uint64, contract.Program) ([]contract.Migrated, error) {
	return nil, readOnly("change its scenario")
}

// Revise refuses.
func (*Node) Revise(context.Context, uint64, contract.Program) (_, _ uint64, _ []contract.Migrated, _ error) {
	return 0, 0, nil, readOnly("change its scenario")
}

// Move refuses.
func (*Node) Move(context.Context, int, string) error { return readOnly("move shards") }

// Rebalance refuses.
func (*Node) Rebalance(context.Context) (int, error) { return 0, readOnly("move shards") }

// Drain refuses.
func (*Node) Drain(context.Context, string) error { return readOnly("drain nodes") }

// Remove refuses.
func (*Node) Remove(context.Context, string) error { return readOnly("remove nodes") }

// Checkpoint refuses.
func (*Node) Checkpoint(context.Context) (uint64, error) { return 0, readOnly("take checkpoints") }

// Backup refuses.
func (*Node) Backup(context.Context, io.Writer) error { return readOnly("make backups") }
