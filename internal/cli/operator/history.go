package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/scenario"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// replaying is for a call that runs ticks of a replay, which takes as long as they do.
var replaying = callPolicy{}

func parseTick(text string) (uint64, error) {
	tick, err := scenario.ParseWhole(text)
	if err != nil {
		return 0, fmt.Errorf("the tick: %w", err)
	}
	return tick, nil
}

// working shows on a terminal how long a replay has been at a question.
func (a *app) working(ctx context.Context) (stop func()) {
	return a.progress(ctx, func(*pb.Status) string { return "replaying" })
}

func (a *app) seekCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "seek TICK",
		Short:   "Take a replay to a tick, and pause it there",
		Example: "  coordinator seek 5000 && coordinator entity --key alice",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			tick, err := parseTick(args[0])
			if err != nil {
				return err
			}
			stop := a.working(cmd.Context())
			reply, err := call(cmd.Context(), a, replaying, operatorClient.Seek, &pb.SeekRequest{Tick: tick})
			stop()
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(reply)
			}
			t := &table{}
			t.row(fmt.Sprintf("Paused at tick %d.", reply.Tick))
			return a.printWithCaveats(t, reply.Caveats)
		},
	}
}

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history",
		Short: "Ask a replay what happened",
		Long:  "Asks a node that was started with --replay what happened. No question moves the replay.",
		Example: `  coordinator history find gold --above 5000
  coordinator history diff 811 812 --fragments purse
  coordinator history trace --player alice --from 800 --to 812
  coordinator history inputs --player alice --from 800`,
		Args: cobra.ArbitraryArgs,
		RunE: needsSubcommand,
	}
	cmd.AddCommand(a.historyInputsCommand(), a.historyTraceCommand(), a.historyDiffCommand(), a.historyFindCommand())
	return cmd
}

// rangeFlags adds --from and --to. The function returns their values, or nil for one that was left out.
func rangeFlags(cmd *cobra.Command) func() (from, to *uint64) {
	var from, to cli.Count
	cmd.Flags().Var(&from, "from", "the first tick (default the history's first)")
	cmd.Flags().Var(&to, "to", "the last tick (default the history's last)")
	given := func(name string, value cli.Count) *uint64 {
		if !cmd.Flags().Changed(name) {
			return nil
		}
		return new(uint64(value))
	}
	return func() (*uint64, *uint64) { return given("from", from), given("to", to) }
}

// limitFlag adds --limit, and returns the function that gives its value.
func limitFlag(cmd *cobra.Command, what string) func() uint32 {
	limit := cli.Count(100)
	cmd.Flags().Var(&limit, "limit", "list at most N "+what)
	return func() uint32 { return uint32(min(max(limit, 1), math.MaxUint32)) }
}

// keyFlags adds --key and --player, which are two names for one value.
func keyFlags(cmd *cobra.Command, keyUsage, playerUsage string) func() (string, error) {
	key, player := cmd.Flags().String("key", "", keyUsage), cmd.Flags().String("player", "", playerUsage)
	return func() (string, error) {
		if *key != "" && *player != "" {
			return "", errors.New("give --key or --player, not both")
		}
		return cmp.Or(*key, *player), nil
	}
}

func (a *app) historyInputsCommand() *cobra.Command {
	request := &pb.ListInputsRequest{}
	cmd := &cobra.Command{
		Use:     "inputs",
		Short:   "List the inputs of a range of ticks",
		Long:    "Lists the inputs of a range of ticks, as the log has them. It runs no tick, so those that were rejected look like the others.",
		Example: "  coordinator history inputs --from 800 --to 812\n  coordinator history inputs --player alice --name pay",
		Args:    arguments(0, 0),
	}
	ticks, limit := rangeFlags(cmd), limitFlag(cmd, "inputs")
	givenKey := keyFlags(cmd, "only the inputs that name this `KEY`", "only the inputs from or about the player with this `KEY`")
	cmd.Flags().StringVar(&request.Name, "name", "", "only the inputs with this `NAME`, or of this kind, such as join")
	cmd.Flags().Uint32Var(&request.FromIndex, "from-index", 0, "start at this `INDEX` in the first tick, for the next page")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		key, err := givenKey()
		if err != nil {
			return err
		}
		request.From, request.To = ticks()
		request.Player, request.Limit = key, limit()
		reply, err := call(cmd.Context(), a, replaying, operatorClient.ListInputs, request)
		if err != nil {
			return err
		}
		return a.printInputs(reply)
	}
	return cmd
}

func (a *app) historyTraceCommand() *cobra.Command {
	request := &pb.TraceEntityRequest{}
	cmd := &cobra.Command{
		Use:     "trace ENTITY|--key KEY|--player KEY",
		Short:   "List each change of one entity, with the processor or input that made it",
		Example: "  coordinator history trace 4294967301 --from 800 --to 812\n  coordinator history trace --player alice --fragments purse",
		Args:    arguments(0, 1),
	}
	ticks, limit := rangeFlags(cmd), limitFlag(cmd, "changes, and the rest of the last one's tick")
	givenKey := keyFlags(cmd, "follow whichever entity has this `KEY`", "follow the entity of the player with this `KEY`")
	a.changedFragmentsFlag(cmd, &request.Fragments)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := givenKey()
		if err != nil {
			return err
		}
		wanted, err := target(argument(args, 0), key, "by its ID, with --key KEY or with --player KEY")
		if err != nil {
			return err
		}
		request.From, request.To = ticks()
		request.Entity, request.Key, request.Limit = wanted.GetId(), wanted.GetKey(), limit()
		stop := a.working(cmd.Context())
		reply, err := call(cmd.Context(), a, replaying, operatorClient.TraceEntity, request)
		stop()
		if err != nil {
			return err
		}
		return a.printTrace(reply)
	}
	return cmd
}

func (a *app) changedFragmentsFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringSliceVar(names, "fragments", nil, "only the changes of these fragments and tags, as `NAME,...`")
	a.completeFlag(cmd, "fragments", a.fragmentNames)
}

func (a *app) historyDiffCommand() *cobra.Command {
	request := &pb.DiffTicksRequest{}
	cmd := &cobra.Command{
		Use:     "diff [TICK] TICK",
		Short:   "Compare two ticks, or one with the tick before, entity by entity",
		Example: "  coordinator history diff 812 --fragments purse\n  coordinator history diff 100 5000 --entity 4294967301",
		Args:    arguments(1, 2),
	}
	limit := limitFlag(cmd, "entities, those with the lowest IDs")
	cmd.Flags().Uint64Var(&request.Entity, "entity", 0, "compare only this `ENTITY`")
	a.changedFragmentsFlag(cmd, &request.Fragments)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if request.To, err = parseTick(args[len(args)-1]); err != nil {
			return err
		}
		if len(args) == 1 && request.To == 0 {
			return errors.New("tick 0 is the first, so there is none before it to compare with")
		}
		request.From, request.Limit = request.To-1, limit()
		if len(args) == 2 {
			if request.From, err = parseTick(args[0]); err != nil {
				return err
			}
		}
		stop := a.working(cmd.Context())
		reply, err := call(cmd.Context(), a, replaying, operatorClient.DiffTicks, request)
		stop()
		if err != nil {
			return err
		}
		return a.printDiff(reply)
	}
	return cmd
}

func (a *app) historyFindCommand() *cobra.Command {
	request := &pb.FindTickRequest{}
	cmd := &cobra.Command{
		Use:     "find METRIC --above X|--below X",
		Short:   "Find the first tick in which a metric, or the count of entities, is past a bound",
		Example: "  coordinator history find gold --above 5000\n  coordinator history find entities --below 100 --from 3000 --bisect",
		Args:    arguments(1, 1),
	}
	ticks := rangeFlags(cmd)
	cmd.Flags().StringVar(&request.Above, "above", "", "look for a value above this `NUMBER`")
	cmd.Flags().StringVar(&request.Below, "below", "", "look for a value below this `NUMBER`")
	cmd.Flags().BoolVar(&request.Bisect, "bisect", false, "the metric stays past the bound, so search the checkpoints first")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.From, request.To = ticks()
		request.Metric = args[0]
		stop := a.working(cmd.Context())
		reply, err := call(cmd.Context(), a, replaying, operatorClient.FindTick, request)
		stop()
		if err != nil {
			return err
		}
		return a.printFound(reply)
	}
	return cmd
}
