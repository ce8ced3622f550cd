package operator

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/contract"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// choices asks the node what may be written somewhere. It has none if the node does not answer.
type choices func(context.Context) []string

func (a *app) complete(cmd *cobra.Command, list choices) []string {
	// Cobra runs no hook for a completion, and the address may be in the environment.
	if cmd.Root().PersistentPreRunE(cmd, nil) != nil {
		return nil
	}
	a.timeout = time.Second
	return list(context.Background())
}

// completeArgs completes each argument from its list.
func (a *app) completeArgs(lists ...choices) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(lists) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.complete(cmd, lists[len(args)]), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFlag completes a flag's value, or the last part of one with commas.
func (a *app) completeFlag(cmd *cobra.Command, flag string, list choices) {
	err := cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		done := typed[:strings.LastIndex(typed, ",")+1]
		return namesOf(a.complete(cmd, list), func(name string) string { return done + name }), cobra.ShellCompDirectiveNoFileComp
	})
	if err != nil {
		panic(err) // the command has no such flag
	}
}

func namesOf[T any](items []T, name func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return names
}

func (a *app) nodeNames(ctx context.Context) []string {
	status, _ := a.status(ctx)
	return namesOf(status.GetNodes(), (*pb.NodeStatus).GetName)
}

func (a *app) shardIDs(ctx context.Context) []string {
	status, _ := a.status(ctx)
	return namesOf(status.GetShards(), func(s *pb.ShardStatus) string { return strconv.Itoa(int(s.Id)) })
}

func (a *app) territoryIDs(ctx context.Context) (ids []string) {
	status, _ := a.status(ctx)
	for _, shard := range status.GetShards() {
		if hasTerritory(shard) {
			ids = append(ids, strconv.Itoa(int(shard.Id)))
		}
	}
	return ids
}

func (a *app) roomNames(ctx context.Context) []string {
	reply, _ := call(ctx, a, reading, operatorClient.ListRooms, &pb.ListRoomsRequest{})
	return namesOf(reply.GetRooms(), (*pb.RoomState).GetRoom)
}

func (a *app) schemaIfAny(ctx context.Context) *contract.Schema {
	if schema, _, err := a.schema(ctx); err == nil {
		return schema
	}
	return &contract.Schema{}
}

func messageName(m contract.Message) string { return m.Name }

func (a *app) inputNames(ctx context.Context) []string {
	return namesOf(a.schemaIfAny(ctx).Inputs, messageName)
}

func (a *app) signalNames(ctx context.Context) []string {
	return namesOf(a.schemaIfAny(ctx).Signals, messageName)
}

func (a *app) fragmentNames(ctx context.Context) []string {
	return namesOf(a.schemaIfAny(ctx).Elements, func(e contract.Element) string { return e.Name })
}

func (a *app) templateNames(ctx context.Context) []string {
	return namesOf(a.schemaIfAny(ctx).Templates, func(t contract.Template) string { return t.Name })
}

func (a *app) processorNames(ctx context.Context) []string {
	return namesOf(a.schemaIfAny(ctx).Pipeline, func(p contract.Processor) string { return p.Name })
}
