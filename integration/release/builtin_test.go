package release

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

// builtIn has the overrides that make each built-in simulation small, and keep it on several shards.
var builtIn = map[string][]string{
	"city":    {"params.entities=300", "world.size=[200, 200]"},
	"drift":   {"params.entities=1000"},
	"flock":   {"params.entities=500"},
	"life":    {},
	"phold":   {"params.entities=300"},
	"sandbox": {"world.size=[40, 40]", "world.shards=[2, 2]", "templates={cart: {traits: {motion: {velocity: [1, 1]}}}}", "spawn=[{template: cart, count: 100}]"},
}

func builtInArgs(name, scenario string, ticks int) []string {
	args := []string{"--scenario", scenario, "--ticks", fmt.Sprint(ticks), "--fast"}
	for _, set := range builtIn[name] {
		args = append(args, "--set", set)
	}
	return args
}

func recordedReports(commit string) map[string]report {
	return decode[map[string]report](string(must(os.ReadFile(filepath.Join("testdata", commit, "reports.json")))))
}

// runBuiltIn returns the report of each node.
func runBuiltIn(t *testing.T, node, name string, count int) (reports []report) {
	scenario := name
	if name == "city" && node == self { // A new city has buildings, so this build is given the release's scenario.
		scenario = must(filepath.Abs(filepath.Join("testdata", "scenarios", "city.yaml")))
	}
	args := builtInArgs(name, scenario, 60)
	nodes := []*harness.Node{harness.Lone(t, node, args...)}
	if count > 1 {
		nodes = harness.New(t, node, count, args...).Nodes
	}
	for _, n := range nodes {
		n.Start()
	}
	for _, n := range nodes {
		code, stdout := n.Wait()
		if code != 0 {
			t.Fatalf("%s exited with code %d", n.Name, code)
		}
		reports = append(reports, decode[report](stdout))
	}
	return reports
}

func TestBuiltInSimulationsKeepTheirHashes(t *testing.T) {
	t.Parallel()
	for _, commit := range releases {
		for name, want := range recordedReports(commit) {
			for _, nodes := range []int{1, 3} {
				t.Run(fmt.Sprintf("%s/%s/%d", commit, name, nodes), func(t *testing.T) {
					t.Parallel()
					for _, got := range runBuiltIn(t, self, name, nodes) {
						if !reflect.DeepEqual(got, want) {
							t.Errorf("the report is %v, not %v", got, want)
						}
					}
				})
			}
		}
	}
}

// A new city has buildings and benches, and a stored one must not gain them.
func TestAStoredCityGoesOnAsItWas(t *testing.T) {
	needRecordedResults(t)
	eachRelease(t, func(t *testing.T, commit string) {
		dir, stdout := t.TempDir(), ""
		for i, node := range []string{build(t, commit, "./integration/release/testdata/node"), self} {
			n := harness.Lone(t, node, builtInArgs("city", "city", 30*(i+1))...)
			n.DataDir = dir
			n.Start()
			var code int
			if code, stdout = n.Wait(); code != 0 {
				t.Fatalf("%s exited with code %d", node, code)
			}
		}
		if got, want := decode[report](stdout), recordedReports(commit)["city"]; !reflect.DeepEqual(got, want) {
			t.Errorf("the report is %v, not %v", got, want)
		}
	})
}
