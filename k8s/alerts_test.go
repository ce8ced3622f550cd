package k8s

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/testenv"
)

// The samples lie on a grid of 10 s, and the rules run on the minute.
const (
	slotsPerMinute = 6
	minutes        = 30
)

type object = map[string]any

// world gives each series of a node by the minute. An empty value is a sample that is missing.
type world map[string]func(minute int) string

func constant(value string) func(int) string { return func(int) string { return value } }

// from is zero until a minute.
func from(start int, value string) func(int) string {
	return func(minute int) string {
		if minute < start {
			return "0"
		}
		return value
	}
}

func healthy(changes world) world {
	return world{
		`throng_build_info{role="world",`: constant("1"), `throng_durable{`: constant("1"), `throng_degraded{`: constant("0"), `throng_mixed_arithmetic{`: constant("0"),
		`throng_state{state="running",`: constant("1"), `throng_state{state="halted",`: constant("0"),
		`throng_nodes{`: constant("3"), `throng_nodes_alive{`: constant("3"), `throng_slow{kind="disk",`: constant("0"),
		`throng_checkpoint_age_seconds{`: constant("4"), `throng_checkpoint_age_ticks{`: constant("80"),
		`throng_divergences_total{`: constant("0"), `throng_archive_lost_ticks_total{`: constant("0"),
		`throng_archive_failing{`: constant("0"), `throng_archive_waiting_segments{`: constant("1"),
		`throng_tick{`: func(minute int) string { return fmt.Sprint(1 + 1200*minute) },
	}.with(changes)
}

func gateways() world { return world{`throng_build_info{role="gateway",`: constant("1")} }

func (w world) with(changes world) world {
	maps.Copy(w, changes)
	return w
}

// until keeps a world's series up to a minute, at which its targets vanish.
func (w world) until(end int) world {
	for name, value := range w {
		w[name] = func(minute int) string {
			if minute >= end {
				return "stale"
			}
			return value(minute)
		}
	}
	return w
}

// scrape samples three nodes once a minute, each at a moment of its own, which is never when the rules run.
func (w world) scrape(namespace string) (series []object) {
	for node, offset := range []int{1, 3, 5} {
		for name, value := range w {
			slots := strings.Fields(strings.Repeat("_ ", minutes*slotsPerMinute))
			for minute := range minutes {
				if v := value(minute); v != "" {
					slots[minute*slotsPerMinute+offset] = v
				}
			}
			series = append(series, object{
				"series": fmt.Sprintf(`%sjob="throng",namespace=%q,instance="n%d"}`, name, namespace, node), "values": strings.Join(slots, " "),
			})
		}
	}
	return series
}

func TestAlerts(t *testing.T) {
	promtool := testenv.Tool(t, "promtool")
	none := constant("")
	var tests []object
	// Each world runs beside a healthy one. No other alert may fire at any time.
	for name, c := range map[string]struct {
		world  world
		alert  string
		alerts int
	}{
		"healthy": {world: healthy(nil)},
		"paused": {world: healthy(world{
			`throng_tick{`: constant("7"), `throng_state{state="running",`: constant("0"), `throng_state{state="paused",`: constant("1"),
		})},
		"without a data folder": {world: healthy(world{`throng_durable{`: constant("0"), `throng_checkpoint_age_seconds{`: none, `throng_checkpoint_age_ticks{`: none})},
		"dead":                  {healthy(nil).until(5), "ThrongAbsent", 1},
		"dead but for gateways": {healthy(nil).until(5).with(gateways()), "ThrongAbsent", 1},
		"gateways alone, gone":  {world: gateways().until(5)},
		"stalled":               {healthy(world{`throng_tick{`: constant("7")}), "ThrongStalled", 1},
		"never checkpointed":    {healthy(world{`throng_checkpoint_age_seconds{`: none, `throng_checkpoint_age_ticks{`: none}), "ThrongCheckpointsFailing", 1},
		"old checkpoint":        {healthy(world{`throng_checkpoint_age_seconds{`: constant("900")}), "ThrongCheckpointsFailing", 1},
		"mixed arithmetic":      {healthy(world{`throng_mixed_arithmetic{`: constant("1")}), "ThrongMixedArithmetic", 1},
		"diverged":              {healthy(world{`throng_divergences_total{`: from(9, "1")}), "ThrongDiverged", 1},
		"gap":                   {healthy(world{`throng_archive_lost_ticks_total{`: from(9, "300")}), "ThrongArchiveGap", 1},
		"archive down":          {healthy(world{`throng_archive_failing{`: from(9, "1")}), "ThrongArchiveBehind", 1},
		"archive slow":          {healthy(world{`throng_archive_waiting_segments{`: from(9, "99")}), "ThrongArchiveBehind", 1},
		"slow disks":            {healthy(world{`throng_slow{kind="disk",`: constant("1")}), "ThrongSlow", 3},
	} {
		end := fmt.Sprint(minutes-1, "m")
		expected := fmt.Sprintf(`ALERTS{alertstate="firing",namespace="b",alertname=%q}`, c.alert)
		tests = append(tests, object{
			"name": name, "interval": "10s", "input_series": append(healthy(nil).scrape("a"), c.world.scrape("b")...),
			"promql_expr_test": []object{
				{"eval_time": end, "expr": fmt.Sprintf(`count(%s) or vector(0)`, expected), "exp_samples": []object{{"labels": "{}", "value": c.alerts}}},
				{"eval_time": end, "expr": `count(count_over_time(ALERTS{alertstate="firing"}[1h])) or vector(0)`, "exp_samples": []object{{"labels": "{}", "value": c.alerts}}},
			},
		})
	}
	read(t, "alerts.yaml") // So that a cached result does not outlive a change to the rules.
	file := writeJSON(t, object{"rule_files": []string{filepath.Join(testenv.Root(t), "k8s", "alerts.yaml")}, "evaluation_interval": "1m", "tests": tests})
	if out, err := exec.CommandContext(t.Context(), promtool, "test", "rules", file).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
