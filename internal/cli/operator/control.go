package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/scenario"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// progress shows on a terminal what describe makes of the status, until stop is called.
func (a *app) progress(ctx context.Context, describe func(*pb.Status) string) (stop func()) {
	if !a.console.Terminal() {
		return func() {}
	}
	// The first call picks the node, and the command itself reports a failure.
	if _, err := a.status(ctx); err != nil {
		return func() {}
	}
	client, start := a.link.operator(), time.Now()
	return a.console.Progress(func() string {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		line := "waiting for the node"
		if reply, err := client.GetStatus(ctx, connect.NewRequest(&pb.GetStatusRequest{})); err == nil {
			line = describe(reply.Msg.GetStatus())
			if detail := reply.Msg.GetStatus().GetDetail(); detail != "" {
				line += "; " + detail
			}
		}
		return fmt.Sprintf("[%s] %s", time.Since(start).Truncate(time.Second), line)
	})
}

func (a *app) pauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "pause",
		Short:   "Stop every shard at the same tick",
		Example: "  coordinator pause",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			reply, err := call(cmd.Context(), a, changing, operatorClient.Pause, &pb.PauseRequest{})
			if err != nil {
				return err
			}
			return a.print(reply, "Paused at tick %d.", reply.Tick)
		},
	}
}

func (a *app) resumeCommand() *cobra.Command {
	request := &pb.ResumeRequest{}
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "Run a paused or halted world",
		Example: "  coordinator resume\n\n  # Get past a halt with the processor that panicked switched off\n  coordinator resume --disable combat",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			reply, err := call(cmd.Context(), a, changing, operatorClient.Resume, request)
			if err != nil {
				return err
			}
			return a.print(reply, "Running from tick %d.", reply.Tick)
		},
	}
	cmd.Flags().StringSliceVar(&request.Disable, "disable", nil, "switch off these processors, as `NAME,...`")
	cmd.Flags().StringSliceVar(&request.Enable, "enable", nil, "switch these processors on again, as `NAME,...`")
	a.completeFlag(cmd, "disable", a.processorNames)
	a.completeFlag(cmd, "enable", a.processorNames)
	return cmd
}

func (a *app) stepCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "step [N]",
		Short:   "Run N ticks, one by default, and stay paused",
		Example: "  coordinator step\n  coordinator step 1000",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ticks := uint64(1)
			if len(args) == 1 {
				if ticks, err = scenario.ParseWhole(args[0]); err != nil {
					return fmt.Errorf("the number of ticks: %w", err)
				}
			}
			var from uint64
			if a.console.Terminal() {
				status, _ := a.status(cmd.Context()) // the step reports a failure
				from = status.GetTick()
			}
			stop := a.progress(cmd.Context(), func(s *pb.Status) string {
				return cli.TickProgress(from, s.GetTick(), from+ticks, s.GetTickTimes().GetRate())
			})
			reply, err := call(cmd.Context(), a, callPolicy{once: true, changes: true}, operatorClient.Step, &pb.StepRequest{Ticks: ticks})
			stop()
			if err != nil {
				return err
			}
			return a.print(reply, "Paused at tick %d.", reply.Tick)
		},
	}
}

func (a *app) moveCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "move SHARD NODE",
		Short:             "Move a shard to a node, while the world runs",
		Example:           "  coordinator move 5 n2",
		Args:              arguments(2, 2),
		ValidArgsFunction: a.completeArgs(a.shardIDs, a.nodeNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			shard, err := parseShard(args[0])
			if err != nil {
				return err
			}
			stop := a.progress(cmd.Context(), func(*pb.Status) string { return fmt.Sprintf("moving shard %d to %s", shard, args[1]) })
			_, err = call(cmd.Context(), a, lengthy, operatorClient.MoveShard, &pb.MoveShardRequest{Shard: shard, Node: args[1]})
			stop()
			if err != nil {
				return err
			}
			return a.print(map[string]any{"shard": shard, "node": args[1]}, "Shard %d runs on %s.", shard, args[1])
		},
	}
}

// drainProgress describes a node that is giving up its shards.
func drainProgress(name string) func(*pb.Status) string {
	return func(s *pb.Status) string {
		for _, n := range s.GetNodes() {
			if n.Name == name && n.Shards > 0 {
				return fmt.Sprintf("%s has %s left", name, counted(uint64(n.Shards), "shard", "shards"))
			}
		}
		return "waiting for a checkpoint on the other nodes"
	}
}

func (a *app) drainCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "drain NODE",
		Short:             "Move all shards off a node, which keeps its vote",
		Example:           "  coordinator drain n3",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeArgs(a.nodeNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			stop := a.progress(cmd.Context(), drainProgress(args[0]))
			_, err := call(cmd.Context(), a, lengthy, operatorClient.DrainNode, &pb.DrainNodeRequest{Node: args[0]})
			stop()
			if err != nil {
				return err
			}
			verdict := "is drained and can be stopped."
			if status, err := a.status(cmd.Context()); err != nil || neededForQuorum(status, args[0]) {
				verdict = "is drained. Keep it running until a majority of the voters is there without the drained nodes."
			}
			return a.print(map[string]string{"node": args[0]}, "%s %s", args[0], verdict)
		},
	}
}

func (a *app) removeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "remove NODE",
		Short:             "Drain a node, if it lives, and take it out of the cluster",
		Example:           "  coordinator remove n5",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeArgs(a.nodeNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			stop := a.progress(cmd.Context(), drainProgress(args[0]))
			_, err := call(cmd.Context(), a, lengthy, operatorClient.RemoveNode, &pb.RemoveNodeRequest{Node: args[0]})
			stop()
			if err != nil {
				return err
			}
			return a.print(map[string]string{"node": args[0]}, "%s is no longer part of the cluster.", args[0])
		},
	}
}

func (a *app) rebalanceCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rebalance",
		Short:   "Spread the shards over the nodes by their cost",
		Example: "  coordinator rebalance",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			stop := a.progress(cmd.Context(), func(*pb.Status) string { return "moving shards" })
			reply, err := call(cmd.Context(), a, lengthy, operatorClient.Rebalance, &pb.RebalanceRequest{})
			stop()
			if err != nil {
				return err
			}
			return a.print(reply, "Moved %s.", counted(uint64(reply.Moved), "shard", "shards"))
		},
	}
}

func (a *app) checkpointCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "checkpoint",
		Short:   "Take a checkpoint now",
		Example: "  coordinator checkpoint",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			stop := a.progress(cmd.Context(), func(*pb.Status) string { return "writing a checkpoint" })
			reply, err := call(cmd.Context(), a, lengthy, operatorClient.TakeCheckpoint, &pb.TakeCheckpointRequest{})
			stop()
			if err != nil {
				return err
			}
			return a.print(reply, "The checkpoint of tick %d is committed.", reply.Tick)
		},
	}
}

// target returns the entity that an ID or a key names. usage says how to give one.
func target(id, key, usage string) (*pb.EntityTarget, error) {
	if (id == "") == (key == "") {
		return nil, errors.New("name one entity, " + usage)
	}
	if key != "" {
		return &pb.EntityTarget{By: &pb.EntityTarget_Key{Key: key}}, nil
	}
	entity, err := parseEntity(id)
	return &pb.EntityTarget{By: &pb.EntityTarget_Id{Id: entity}}, err
}

// neededForQuorum reports whether the other voters that live are no majority. One that is drained may be stopped at any time.
func neededForQuorum(status *pb.Status, name string) bool {
	voters, others := 0, 0
	for _, n := range status.GetNodes() {
		if n.Voter {
			voters++
		}
		if n.Voter && n.Alive && !n.Draining && n.Name != name {
			others++
		}
	}
	return 2*others <= voters
}
