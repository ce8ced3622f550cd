package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/scenario"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	territoryPoll = 20 * time.Millisecond
	// territoryPatience outlasts the status's lag. It runs out if the status never differs: the cut was undone
	// at once, or it was made before under the same idempotency key.
	territoryPatience = 3 * time.Second
)

func (a *app) splitCommand() *cobra.Command {
	return a.cutCommand(&cobra.Command{
		Use:     "split SHARD",
		Short:   "Cut a shard's territory in two, and give one part to a spare shard",
		Example: "  coordinator split 3",
	}, "splits", func(shard uint32) *pb.ApplyRequest {
		return &pb.ApplyRequest{Kind: &pb.ApplyRequest_Split{Split: shard}}
	})
}

func (a *app) mergeCommand() *cobra.Command {
	return a.cutCommand(&cobra.Command{
		Use:   "merge SHARD",
		Short: "Join a shard's territory with what it was cut from",
		Long: `Joins a shard's territory with what it was cut from, and the shard becomes a spare.

A shard of the grid is never emptied. It takes the territories across its last cut instead,
so "merge 0" after "split 0" keeps shard 0 and empties the other.`,
		Example: "  coordinator merge 17",
	}, "merges", func(shard uint32) *pb.ApplyRequest {
		return &pb.ApplyRequest{Kind: &pb.ApplyRequest_Merge{Merge: shard}}
	})
}

// cutCommand makes cmd send a request about a shard, and wait until the status has its new territory.
func (a *app) cutCommand(cmd *cobra.Command, verb string, request func(shard uint32) *pb.ApplyRequest) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = arguments(1, 1), a.completeArgs(a.territoryIDs)
	var shard uint32
	var before []float64
	return a.inputSender(cmd, func(args []string) (_ *pb.ApplyRequest, err error) {
		if shard, err = parseShard(args[0]); err != nil {
			return nil, err
		}
		status, err := a.status(cmd.Context())
		before = territoryOf(status, shard)
		return request(shard), err
	}, func(reply *pb.ApplyResponse) error {
		reply.Tick++ // The territory changes in the tick after the one that applies the input.
		if !reply.Pending {
			a.awaitTerritory(cmd.Context(), shard, before, reply.Tick)
		}
		return a.print(map[string]any{"tick": reply.Tick, "pending": reply.Pending}, "Shard %d %s %s.", shard, verb, describeTick(reply))
	})
}

// awaitTerritory reports no failure, since the input has been applied whatever the status says.
func (a *app) awaitTerritory(ctx context.Context, shard uint32, before []float64, tick uint64) {
	var deadline time.Time
	for {
		status, err := a.status(ctx)
		if err != nil {
			return
		}
		reached := status.Tick >= tick
		if reached && !slices.Equal(territoryOf(status, shard), before) {
			return
		}
		if deadline.IsZero() && (reached || status.State != "running") {
			deadline = time.Now().Add(territoryPatience)
		}
		if !deadline.IsZero() && time.Now().After(deadline) {
			return
		}
		time.Sleep(territoryPoll)
	}
}

func parseShard(text string) (uint32, error) {
	shard, err := scenario.ParseWhole(text)
	if err != nil || shard >= scenario.MaxShards {
		return 0, fmt.Errorf(`%q is not a shard's ID, as "status" lists them`, text)
	}
	return uint32(shard), nil
}

func hasTerritory(shard *pb.ShardStatus) bool { return len(shard.Box) == 4 }

func territoryOf(status *pb.Status, shard uint32) []float64 {
	if shards := status.GetShards(); int(shard) < len(shards) {
		return shards[shard].Box
	}
	return nil
}
