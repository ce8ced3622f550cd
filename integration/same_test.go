package integration

import (
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

func TestOneProcessAndThreeGiveTheSameWorld(t *testing.T) {
	for name, set := range map[string]string{"life": "seed=2", "phold": "params.entities=500", "drift": "params.entities=2000", "flock": "params.entities=500"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := []string{"--scenario", name, "--set", set, "--ticks", "60", "--fast"}
			c := harness.New(t, self, 3, args...)
			nodes := append(c.Nodes, harness.Lone(t, self, args...), harness.Lone(t, self, args...))
			series := make([]string, len(nodes))
			for i, n := range nodes {
				series[i] = filepath.Join(t.TempDir(), "series.csv")
				n.Args = append(n.Args, "--workers", strconv.Itoa(1+i%2), "--series", series[i], "--every", "7")
				n.Start()
			}
			want := finalReport(t, nodes[4])
			rows, _ := os.ReadFile(series[4])
			if want.Tick != 60 || want.Entities == 0 || strings.Count(string(rows), "\n") != 10 {
				t.Fatalf("a lone node gives %v and the series %s", want, rows)
			}
			for i, n := range nodes[:4] {
				if got := finalReport(t, n); !reflect.DeepEqual(got, want) {
					t.Errorf("%s gives %v, not %v", n.Name, got, want)
				}
				if got, _ := os.ReadFile(series[i]); string(got) != string(rows) {
					t.Errorf("%s wrote the series %s, not %s", n.Name, got, rows)
				}
			}
		})
	}
}

func TestABusyClusterPortIsNamed(t *testing.T) {
	t.Parallel()
	for offset, use := range []string{"gossip", "actors", "Raft"} {
		n := harness.New(t, self, 1).Nodes[0]
		host, portText, _ := net.SplitHostPort(n.Gossip)
		port, _ := strconv.Atoi(portText)
		address := net.JoinHostPort(host, strconv.Itoa(port+offset))
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		expectFailure(t, n, use, address)
		listener.Close()
	}
}

func TestStrangersAreRefusedAndTheWorldRunsOn(t *testing.T) {
	w := startWorld(t)
	stranger := w.Add()
	stranger.Args = append(stranger.Args, "--set", "seed=8")
	expectFailure(t, stranger, "scenario", "seed is 8, not 7")

	stranger.Name, stranger.Args = "n2", pholdArgs
	expectFailure(t, stranger, "already named n2")

	other := harness.Lone(t, self, append(pholdArgs, "--ticks", "1")...)
	other.DataDir = t.TempDir()
	other.Start()
	finalReport(t, other)
	stranger.Name, stranger.DataDir = "n4", other.DataDir
	expectFailure(t, stranger, "another cluster")

	w.goesOn()
	if status := w.verify(); status.Recoveries > 0 || len(status.Nodes) != 3 {
		t.Errorf("the strangers left a mark: %v", status)
	}
}

func TestANodeSaysWhomItCannotReach(t *testing.T) {
	t.Parallel()
	c := harness.New(t, self, 2, pholdArgs...)
	n := c.Nodes[0]
	n.Start()
	harness.Await(t, "the message", func() bool { return strings.Contains(n.Log(), "cannot join "+c.Nodes[1].Gossip) })
	if status := n.AwaitState("forming"); !strings.Contains(status.Detail, "waiting for 2 nodes") || n.Ready() {
		t.Errorf("it says %q", status.Detail)
	}
	c.Start()
	c.AwaitHealth()
}
