package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/base/textfile"
	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/scenario"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

func (a *app) scenarioCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "scenario",
		Short:   "Show or change the scenario of the running world",
		Example: "  coordinator scenario show >world.yaml\n  coordinator scenario diff world.yaml\n  coordinator scenario apply world.yaml",
		Args:    cobra.ArbitraryArgs,
		RunE:    needsSubcommand,
	}
	cmd.AddCommand(
		&cobra.Command{
			Use:     "show",
			Short:   "Print the scenario in force, as a file that can be edited and applied",
			Example: "  coordinator scenario show >world.yaml",
			Args:    arguments(0, 0),
			RunE:    func(cmd *cobra.Command, _ []string) error { return a.showScenario(cmd.Context()) },
		},
		a.reviseCommand("diff", "Say what a change would do, by trying it on a copy of the world"),
		a.reviseCommand("apply", "Change the scenario, at one tick on every node"),
	)
	return cmd
}

func (a *app) showScenario(ctx context.Context) error {
	reply, err := call(ctx, a, reading, operatorClient.GetScenario, &pb.GetScenarioRequest{})
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(map[string]any{"revision": reply.Revision, "scenario": json.RawMessage(reply.Json), "defaults": changesJSON(reply.Defaults)})
	}
	head := fmt.Sprintf("# Revision %d.\n", reply.Revision)
	if n := len(reply.Defaults); n > 0 {
		head += fmt.Sprintf("# The build's defaults differ in %s: see \"coordinator scenario diff --defaults\".\n", counted(uint64(n), "place", "places"))
	}
	_, err = fmt.Fprint(a.out, head, reply.Yaml) // The encoder has escaped what a terminal would act on.
	return err
}

func changesJSON(changes []*pb.ScenarioChange) []json.RawMessage {
	list := []json.RawMessage{}
	for _, c := range changes {
		list = append(list, appendMessage(nil, c.ProtoReflect()))
	}
	return list
}

func (a *app) reviseCommand(verb, short string) *cobra.Command {
	request := &pb.ReviseScenarioRequest{DryRun: verb == "diff", Texts: map[string][]byte{}}
	cmd := &cobra.Command{
		Use:   verb + " [FILE]",
		Short: short,
		Long: short + `.

A file replaces the scenario, and is laid over the build's defaults as at a start.
Without one, the flags change the scenario in force.`,
		Example: fmt.Sprintf("  coordinator scenario %[1]s world.yaml\n  coordinator scenario %[1]s --set params.speed=2\n  coordinator scenario %[1]s --defaults", verb),
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args)+len(request.Set)+len(request.Unset) == 0 && !request.Defaults {
				return errors.New("name a change: a FILE, --set, --unset or --defaults")
			}
			if len(args) == 1 {
				request.FileName = args[0]
				if request.File, err = textfile.ReadRaw(args[0], scenario.MaxBytes); err != nil {
					return err
				}
			}
			reply, err := a.revise(cmd.Context(), request)
			if err != nil {
				return err
			}
			return a.printRevision(reply, request.DryRun)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&request.Set, "set", nil, "change one value, as `PATH=VALUE`; repeatable")
	flags.StringArrayVar(&request.Unset, "unset", nil, "remove the key or item at `PATH`; repeatable")
	flags.BoolVar(&request.Defaults, "defaults", false, "take the build's defaults for all that you have not written yourself")
	flags.Uint64Var(&request.BaseRevision, "if-revision", 0, "refuse unless revision `N` is in force")
	return cmd
}

// revise sends a change, and then each text file that the node finds it to name.
func (a *app) revise(ctx context.Context, request *pb.ReviseScenarioRequest) (_ *pb.ReviseScenarioResponse, err error) {
	if request.AssetDir, err = filepath.Abs(filepath.Dir(request.FileName)); err != nil {
		return nil, err
	}
	if request.BaseRevision == 0 { // A retry must not undo what someone else has applied meanwhile.
		status, err := a.status(ctx)
		if err != nil {
			return nil, err
		}
		request.BaseRevision = status.GetRevision()
	}
	policy := lengthy
	policy.changes = !request.DryRun
	defer a.progress(ctx, func(*pb.Status) string { return "trying the change on every node" })()
	for room := scenario.MaxFileBytes; ; {
		reply, err := call(ctx, a, policy, operatorClient.ReviseScenario, request)
		path := reply.GetNeedsText()
		if err != nil || path == "" {
			return reply, err
		}
		if _, sent := request.Texts[path]; sent || slices.Contains(request.Lacking, path) {
			return nil, fmt.Errorf("the node asks for the file %q twice", path)
		}
		// The node says which file to send, so it must be one that the change names.
		text, err := []byte(nil), fs.ErrNotExist
		if names(request, path) {
			text, err = textfile.Read(scenario.Place(request.AssetDir, path, request.Set), scenario.MaxFileBytes)
		}
		room -= len(text)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			request.Lacking = append(request.Lacking, path)
		case err != nil:
			return nil, err
		case room < 0:
			return nil, fmt.Errorf("with %s the scenario's files pass the limit of %s in all; read large data as an asset", path, textfile.Size(scenario.MaxFileBytes))
		default:
			request.Texts[path] = text
		}
	}
}

// names reports whether a change may mean a path: it lies below the scenario's folder, or is written in the change.
func names(request *pb.ReviseScenarioRequest, path string) bool {
	text, _ := textfile.Normalize(request.FileName, request.File) // The node reports a file that is no text.
	return request.FileName != "" && filepath.IsLocal(path) || bytes.Contains(text, []byte(path)) ||
		slices.ContainsFunc(request.Set, func(set string) bool { return strings.Contains(set, path) })
}

func (a *app) printRevision(reply *pb.ReviseScenarioResponse, dryRun bool) error {
	if a.json {
		effects := []map[string]any{}
		for _, e := range reply.Effects {
			effects = append(effects, map[string]any{"entities": e.Entities, "what": e.What})
		}
		return a.printJSON(map[string]any{"revision": reply.Revision, "tick": reply.Tick, "changes": changesJSON(reply.Changes), "effects": effects})
	}
	if len(reply.Changes) == 0 {
		return a.print(nil, "Nothing differs from revision %d.", reply.Revision)
	}
	var t table
	t.row("CHANGE", "FROM", "TO")
	for _, c := range reply.Changes {
		t.row(c.Path, c.From, c.To)
	}
	t.gap()
	if len(reply.Effects) == 0 {
		t.row("The migration reports no effect on entities.")
	} else {
		t.row("ENTITIES", "")
	}
	for _, e := range reply.Effects {
		t.row(cli.Grouped(e.Entities), e.What)
	}
	t.gap()
	if dryRun {
		t.row(fmt.Sprintf("Nothing was changed. To apply just this, add --if-revision %d.", reply.Revision))
	} else {
		t.row(fmt.Sprintf("Revision %d holds after tick %d.", reply.Revision, reply.Tick))
	}
	return a.printTable(&t)
}
