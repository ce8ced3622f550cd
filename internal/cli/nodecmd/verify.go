package nodecmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/history/diverge"
	"github.com/throng-sim/throng/internal/history/playback"
	"github.com/throng-sim/throng/internal/history/verify"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/node/replay"
)

// verifyRunFlag is hidden. With it, --verify starts this program again for a run in a new process.
const verifyRunFlag = "verify-run"

var errNotVerified = errors.New("the history does not verify")

// playbackOptions says how --verify runs a history. As for a replay, a scenario only tells where assets are.
func (f *flags) playbackOptions(known *catalog) (playback.Options, error) {
	if err := f.check(); err != nil {
		return playback.Options{}, err
	}
	config := node.Config{BuildID: buildID(), Workers: cmp.Or(int(f.workers), runtime.GOMAXPROCS(0)), Log: zerolog.Nop()}
	if err := known.choose(&config, f.scenario, nil); err != nil {
		return playback.Options{}, err
	}
	return replay.PlaybackOptions(config)
}

// verdict is the JSON of --verify.
type verdict struct {
	OK        bool              `json:"ok"`
	Tick      *uint64           `json:"tick,omitempty"`
	Shard     *int              `json:"shard,omitempty"`
	Processor string            `json:"processor,omitempty"`
	Player    string            `json:"player,omitempty"`
	Entity    uint64            `json:"entity,string,omitempty"`
	Field     string            `json:"field,omitempty"`
	Values    []json.RawMessage `json:"values,omitempty"`
	Detail    string            `json:"detail,omitempty"`

	First       uint64   `json:"first_tick"`
	Last        uint64   `json:"last_tick"`
	Digests     uint64   `json:"digests"`
	Checkpoints uint64   `json:"checkpoints"`
	Problems    []string `json:"problems"`
	Notes       []string `json:"notes"`
}

// checkVerify refuses the flags that ask for another job, since --verify would ignore them.
func checkVerify(given func(flag string) bool) error {
	for _, flag := range []string{"set", "restore", "restore-to", "replay", "backup-to", "series", "export"} {
		if given(flag) {
			return fmt.Errorf("--verify replays a history as it was, so it does not go with --%s", flag)
		}
	}
	return nil
}

// verifyHistory is what --verify does in place of running a node.
func verifyHistory(cmd *cobra.Command, f *flags, known *catalog) error {
	if err := checkVerify(cmd.Flags().Changed); err != nil {
		return err
	}
	if f.verify == "" {
		return errors.New("--verify needs an archive or a backup")
	}
	options, err := f.playbackOptions(known)
	if err != nil {
		return err
	}
	if f.verifyRun != "" {
		return diverge.Serve(cmd.Context(), f.verifyRun, options.Build)
	}
	ctx, stdout, console := cmd.Context(), cmd.OutOrStdout(), cli.NewConsole(cmd.ErrOrStderr())
	report := &verify.Report{}
	source, err := archive.Open(ctx, f.verify)
	if err != nil {
		report.Problems = []string{fmt.Sprintf("cannot open %s: %v", f.verify, err)}
	} else {
		var reached atomic.Uint64
		o, last := verify.Options{Options: options, From: uint64(f.from), Fresh: freshProcess, Progress: reached.Store}, source.Last()
		if cmd.Flags().Changed("ticks") {
			last, o.To = min(last, uint64(f.ticks)), new(uint64(f.ticks))
		}
		var searching atomic.Bool
		o.Searching = func() { searching.Store(true) }
		stop := console.Progress(func() string {
			if searching.Load() {
				return "the replay differs from the record; searching for the cause"
			}
			return cli.TickProgress(source.First(), max(reached.Load(), source.First()), last, 0)
		})
		report, err = verify.Run(ctx, source, o)
		stop()
		if err != nil {
			return fmt.Errorf("cannot verify %s: %w", f.verify, err)
		}
	}
	if f.json {
		err = json.NewEncoder(stdout).Encode(verdictOf(report))
	} else {
		err = printReport(stdout, report)
	}
	switch {
	case err != nil || report.OK():
		return err
	case report.Finding != nil:
		return fmt.Errorf("%w: it diverges at tick %d", errNotVerified, report.Finding.Tick)
	}
	return fmt.Errorf("%w: %s", errNotVerified, report.Problems[0])
}

// startArgs is taken before the program's main can change it.
var startArgs = slices.Clone(os.Args)

// freshProcess repeats the arguments, since a program may choose its simulations by them.
func freshProcess(ctx context.Context, dir string) *exec.Cmd {
	self, _ := os.Executable() // Without one the command fails, which the report notes.
	return exec.CommandContext(ctx, self, append(slices.Clone(startArgs[1:]), "--"+verifyRunFlag, dir)...)
}

func verdictOf(r *verify.Report) verdict {
	v := verdict{
		OK: r.OK(), First: r.First, Last: r.Last, Digests: r.Digests, Checkpoints: r.Checkpoints,
		Problems: append([]string{}, r.Problems...), Notes: append([]string{}, r.Notes...),
	}
	f := r.Finding
	if f == nil {
		return v
	}
	v.Tick, v.Shard, v.Detail = &f.Tick, &f.Shard, f.Detail
	if p := f.Parting; p != nil {
		v.Processor, v.Player, v.Entity, v.Field = p.Author, p.Player, p.Entity, p.Field
		if p.Field != "" {
			v.Values = []json.RawMessage{p.Before, p.After}
		}
	}
	return v
}

func printReport(out io.Writer, r *verify.Report) error {
	var lines []string
	switch f := r.Finding; {
	case f != nil:
		lines = append(lines, "Diverges at "+f.Place(), f.Detail)
	case !r.OK():
		if r.Digests+r.Checkpoints > 0 {
			lines = append(lines, fmt.Sprintf("Not all of ticks %d to %d could be checked. Digests that agree: %d. Checkpoints that agree: %d.", r.First, r.Last, r.Digests, r.Checkpoints))
		}
	case r.Digests+r.Checkpoints > 0:
		lines = append(lines, fmt.Sprintf("Ticks %d to %d: the replay agrees with the record. Digests compared: %d. Checkpoints compared: %d.", r.First, r.Last, r.Digests, r.Checkpoints))
	default:
		lines = append(lines, fmt.Sprintf("Ticks %d to %d can be replayed. They have no digest or later checkpoint to compare with.", r.First, r.Last))
	}
	for _, problem := range r.Problems {
		lines = append(lines, "Problem: "+problem)
	}
	for _, note := range r.Notes {
		lines = append(lines, "Note: "+note)
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(out, cli.Printable(line)); err != nil {
			return err
		}
	}
	return nil
}
