package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testenv"
)

// run returns the standard output of a program, which must succeed.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var log strings.Builder
	cmd := exec.CommandContext(harness.Context(t), program, args...)
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, log.String())
	}
	return strings.TrimSpace(string(out))
}

// startWithSecret starts this build's nodes on "fair", and returns them with their secret file.
func startWithSecret(t *testing.T, nodes int, args ...string) (c *harness.Cluster, secret string) {
	secret = filepath.Join(t.TempDir(), "secret")
	check(os.WriteFile(secret, []byte("0123456789abcdef0123456789abcdef"), 0o600))
	c = harness.New(t, self, nodes, append(args, "--scenario", "testdata/scenarios/fair.yaml", "--secret-file", secret, "--workers", "1")...)
	for _, n := range c.Nodes {
		n.Token = token(n, secret, "operator")
	}
	c.Start()
	c.AwaitHealth()
	return c, secret
}

func token(n *harness.Node, secret, role string) string {
	return decode[struct{ Token string }](n.Do("token", "--secret-file", secret, "--role", role)).Token
}

// expectPlay runs a program that subscribes, plays and empties the outbox.
func expectPlay(t *testing.T, program string, args ...string) {
	c, secret := startWithSecret(t, 1)
	n := c.Nodes[0]
	const want = `{"Motes":24,"Coins":70,"Position":[70,70,0],"Events":[30,40],"Paid":[30,40],"Reason":"left","Acknowledged":true}`
	if got := run(t, program, append(args, n.Address, token(n, secret, "backend"))...); got != want {
		t.Errorf("it saw %s, not %s", got, want)
	}
}

func eachRelease(t *testing.T, test func(t *testing.T, commit string)) {
	t.Parallel()
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) { test(t, commit) })
	}
}

func TestReleasedGoClientsPlay(t *testing.T) {
	eachRelease(t, func(t *testing.T, commit string) {
		expectPlay(t, build(t, commit, "./integration/release/testdata/player"))
	})
}

func TestReleasedJavaScriptClientsPlay(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		testenv.Missing(t, "needs Node.js")
	}
	eachRelease(t, func(t *testing.T, commit string) {
		args := []string{"testdata/play.mjs", filepath.Join(source(t, commit), "replication", "js", "index.js")}
		if run(t, "node", "--print", "typeof WebSocket") == "undefined" {
			args = append([]string{"--experimental-websocket"}, args...)
		}
		expectPlay(t, "node", args...)
	})
}

func TestReleasedCoordinatorsOperate(t *testing.T) {
	eachRelease(t, func(t *testing.T, commit string) {
		coordinator := build(t, commit, "./cmd/coordinator")
		c, secret := startWithSecret(t, 3, "--paused")
		_, followers := c.Leader()
		backup := filepath.Join(t.TempDir(), "backup")
		// Each command is followed by parts of what it must print.
		for _, step := range [][]string{
			{"status", `"state":"paused"`, `"name":"n3"`},
			{"schema", `"wallet"`, `"snooze"`},
			{"step 5", `"tick":5`},
			{"pipeline", `"name":"watch"`},
			{"entity --key boss", `"template":"mote"`, `"text":"Welcome,Zoë"`},
			{"query --template mote --limit 1", `"total":24`, `"alarm":`},
			{`input snooze {"key":"boss"}`, `"tick":6`},
			{"signal ring --key boss --delay 2", `"tick":6`},
			{"spawn mote --at 10,20 --key guest", `"tick":6`, `"pending":true`},
			{"destroy --key boss", `"tick":6`},
			{"step 4", `"tick":9`},
			{"query --fragments part", `"total":0`},
			{"entity --key guest", `"x":10,"y":20`},
			{"report", `"tick":9`, `"shard_ticks":36`},
			{"move 0 n3", `"shard":0`, `"node":"n3"`},
			{"drain n1", `"node":"n1"`},
			{"rebalance", `"moved":`},
			{"checkpoint", `"tick":9`},
			{"snapshot save BACKUP", `"simulation":"fair"`, `"last_tick":9`},
			{"resume", `"tick":`},
			{"watch --fragments charge --frames 3", `"charge":{"amount":`},
			{"pause", `"tick":`},
		} {
			args := append([]string{"--addr", followers[0].Address, "--secret-file", secret, "--json", "--timeout", harness.Patience.String()}, strings.Fields(step[0])...)
			if i := slices.Index(args, "BACKUP"); i >= 0 {
				args[i] = backup
			}
			got := strings.Join(strings.Fields(run(t, coordinator, args...)), "")
			for _, want := range step[1:] {
				if !strings.Contains(got, want) {
					t.Errorf("%s prints %s, without %s", step[0], got, want)
				}
			}
		}
	})
}
