package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/cli"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// shardsShown is how many shards the table lists unless it is asked for all.
const shardsShown = 16

func (a *app) status(ctx context.Context) (*pb.Status, error) {
	reply, err := call(ctx, a, reading, operatorClient.GetStatus, &pb.GetStatusRequest{})
	return reply.GetStatus(), err
}

func (a *app) statusCommand() *cobra.Command {
	var allShards bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the state of the world, its nodes and its shards",
		Example: "  coordinator status\n  coordinator --json status | jq .state",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := a.status(cmd.Context())
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(status)
			}
			t := &table{}
			summaryRows(t, status)
			nodeRows(t, status)
			shardRows(t, status, allShards)
			stackRows(t, status.GetHalt().GetStack())
			for _, part := range status.GetSlow() {
				stackRows(t, part.Stack)
			}
			return a.printTable(t)
		},
	}
	cmd.Flags().BoolVar(&allShards, "all-shards", false, fmt.Sprintf("list every shard, spares too, and not just the %d that cost most", shardsShown))
	return cmd
}

func stackRows(t *table, stack string) {
	if stack == "" {
		return
	}
	t.gap()
	for line := range strings.Lines(stack) {
		t.row(strings.ReplaceAll(strings.TrimRight(line, "\n"), "\t", "    "))
	}
}

func summaryRows(t *table, s *pb.Status) {
	optional := func(label, text string) {
		if text != "" {
			t.row(label, text)
		}
	}
	times := s.GetTickTimes()
	optional("Simulation", s.GetSimulation())
	optional("World", s.GetClusterId())
	if r := s.GetReplay(); r != nil {
		t.row("Replay", fmt.Sprintf("ticks %d to %d of %s", r.FirstTick, r.LastTick, r.Source))
	}
	for _, caveat := range s.GetReplay().GetCaveats() {
		t.row("Note", caveat.Detail)
	}
	t.row("State", s.GetState()+notes(" (%s)", map[string]bool{
		"degraded": s.GetDegraded(), "overloaded": times.GetOverloaded(), "moving shards": s.GetMoving(), "ended": s.GetEnded(),
		"slow": len(s.GetSlow()) > 0,
	}))
	if !slices.ContainsFunc(s.GetSlow(), func(part *pb.SlowPart) bool { return part.Detail == s.GetDetail() }) {
		optional("Detail", s.GetDetail())
	}
	for _, part := range s.GetSlow() {
		t.row("Slow "+part.Kind, part.Detail)
	}
	optional("Arithmetic", s.GetMixedArithmetic())
	optional("Waiting for", strings.Join(s.GetWaitingFor(), ", "))
	if len(s.GetMissingShards()) > 0 {
		t.row("Missing shards", s.GetMissingShards())
	}
	if halt := s.GetHalt(); halt != nil {
		place := fmt.Sprintf("tick %d", halt.Tick)
		if halt.Shard >= 0 {
			place += fmt.Sprintf(", shard %d, processor %s", halt.Shard, halt.Processor)
		}
		t.row("Halt", place+": "+halt.Message)
	}
	optional("Switched off", strings.Join(s.GetDisabledProcessors(), ", "))
	if s.GetRevision() > 1 {
		t.row("Revision", fmt.Sprint(s.GetRevision()))
	}
	t.row("Tick", fmt.Sprintf("%d (epoch %d, history %d, %s)", s.GetTick(), s.GetEpoch(), s.GetHistory(), counted(s.GetRecoveries(), "recovery", "recoveries")))
	if times.GetFast() {
		t.row("Rate", fmt.Sprintf("%.1f ticks/s, unpaced", times.GetRate()))
	} else if times.GetTargetRate() > 0 {
		t.row("Rate", fmt.Sprintf("%.1f of %v ticks/s, %d behind", times.GetRate(), times.GetTargetRate(), times.GetLagTicks()))
	}
	if times.GetMaxMs() > 0 {
		t.row("Tick time", fmt.Sprintf("median %s, p99 %s, max %s", milliseconds(times.P50Ms), milliseconds(times.P99Ms), milliseconds(times.MaxMs)))
	}
	if c := s.GetCheckpoint(); c != nil {
		t.row("Checkpoint", fmt.Sprintf("tick %d, %.0f s old, %s, %s", c.Tick, c.AgeSeconds, counted(uint64(c.Copies), "copy", "copies"), byteSize(c.Bytes)))
	}
	optional("Checkpoint error", s.GetCheckpointError())
	historyRows(t, s)
}

func historyRows(t *table, s *pb.Status) {
	if d := s.GetDiverged(); d != nil && s.GetReplay() != nil {
		t.row("Diverged", fmt.Sprintf("since tick %d at the latest, first on shards %v", d.Tick, d.Shards))
	} else if d != nil {
		t.row("Diverged", fmt.Sprintf("a replay differed at tick %d, on shards %v (%s in all); --verify finds the cause",
			d.Tick, d.Shards, counted(s.GetDivergences(), "time", "times")))
	}
	a := s.GetArchive()
	if a == nil {
		return
	}
	text := fmt.Sprintf("up to tick %d, written by %s", a.Tick, cmp.Or(a.Writer, "nobody"))
	if a.WaitingSegments > 1 {
		text += fmt.Sprintf("; %d segments of %s wait", a.WaitingSegments, byteSize(a.WaitingBytes))
	}
	t.row("Archive", text)
	if a.Error != "" && a.Error != s.GetDetail() {
		t.row("Archive error", a.Error)
	}
	for _, gap := range a.Gaps {
		t.row("Archive gap", fmt.Sprintf("ticks %d to %d", gap.First, gap.Last))
	}
}

// notes puts the words that hold into a format, or returns nothing.
func notes(format string, words map[string]bool) string {
	maps.DeleteFunc(words, func(_ string, holds bool) bool { return !holds })
	if len(words) == 0 {
		return ""
	}
	return fmt.Sprintf(format, strings.Join(slices.Sorted(maps.Keys(words)), ", "))
}

func nodeRows(t *table, s *pb.Status) {
	t.gap()
	t.row("NODE", "STATE", "ROLE", "SHARDS", "ENTITIES", "COST", "BUILD", "API")
	for _, n := range s.GetNodes() {
		state, role := "alive", "follower"
		switch {
		case !n.Alive:
			state = "dead"
		case n.Drained:
			state = "drained"
		case n.Draining:
			state = "draining"
		case n.Staged:
			state = "staged"
		case n.Outdated:
			state = "outdated"
		}
		if n.Name == s.Leader {
			role = "leader"
		} else if n.Voter {
			role = "voter"
		} else if n.Role == "gateway" {
			role = n.Role
		}
		t.row(n.Name, state, role, n.Shards, cli.Grouped(n.Entities), milliseconds(n.CostMs), n.Build, n.ApiAddress)
	}
}

func shardRows(t *table, s *pb.Status, all bool) {
	shards := slices.Clone(s.GetShards())
	if len(shards) == 0 {
		return
	}
	// A keyed world has neither territories nor spares.
	territories := slices.ContainsFunc(shards, hasTerritory)
	if territories && !all {
		shards = slices.DeleteFunc(shards, func(shard *pb.ShardStatus) bool { return !hasTerritory(shard) && shard.Entities == 0 })
	}
	used := len(shards)
	if !all && used > shardsShown {
		slices.SortStableFunc(shards, byNeedOfAttention)
		shards = shards[:shardsShown]
	}
	t.gap()
	header := []any{"SHARD", "NODE", "ENTITIES", "COST"}
	if territories {
		header = append(header, "TERRITORY")
	}
	t.row(append(header, "")...)
	for _, shard := range shards {
		row := []any{shard.Id, shard.Node, cli.Grouped(shard.Entities), milliseconds(shard.CostMs)}
		if hasTerritory(shard) {
			row = append(row, fmt.Sprintf("%s,%s to %s,%s", brief(shard.Box[0]), brief(shard.Box[1]), brief(shard.Box[2]), brief(shard.Box[3])))
		} else if territories {
			row = append(row, "-")
		}
		t.row(append(row, notes("%s", map[string]bool{
			"pinned": shard.Pinned, counted(uint64(shard.Rooms), "room", "rooms"): shard.Rooms > 0, "cannot split: " + shard.CannotSplit: shard.CannotSplit != "",
		}))...)
	}
	if hidden := used - len(shards); hidden > 0 {
		t.row(fmt.Sprintf("and %d that cost less; --all-shards lists them", hidden))
	}
	if spares := len(s.Shards) - used; spares > 0 {
		t.row(fmt.Sprintf("and %s, without territory or entities", counted(uint64(spares), "spare", "spares")))
	}
}

// byNeedOfAttention puts the shards that cannot split first, and then those that cost most.
func byNeedOfAttention(a, b *pb.ShardStatus) int {
	return cmp.Or(cmp.Compare(min(len(b.CannotSplit), 1), min(len(a.CannotSplit), 1)), cmp.Compare(b.CostMs, a.CostMs))
}

// brief writes a coordinate with at most two decimals.
func brief(v float64) string { return strconv.FormatFloat(math.Round(100*v)/100, 'f', -1, 64) }

func (a *app) reportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "report",
		Short:   "Show the entity count, the world hash and the stats, all at one tick",
		Example: "  coordinator pause && coordinator --json report",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			reply, err := call(cmd.Context(), a, reading, operatorClient.GetReport, &pb.GetReportRequest{})
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(json.RawMessage(reply.Report))
			}
			var report struct {
				Tick, Entities uint64
				Hash           string
				Stats          map[string]json.RawMessage
			}
			if err := json.Unmarshal([]byte(reply.Report), &report); err != nil {
				return fmt.Errorf("the node's report is unreadable: %w", err)
			}
			t := &table{}
			t.row("tick", report.Tick)
			t.row("entities", report.Entities)
			t.row("hash", report.Hash)
			for _, name := range slices.Sorted(maps.Keys(report.Stats)) {
				t.row("stats."+name, string(report.Stats[name]))
			}
			return a.printTable(t)
		},
	}
}
