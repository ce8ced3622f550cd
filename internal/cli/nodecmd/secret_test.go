package nodecmd_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/sims/phold"
)

// TestMain lets the test's own binary stand in for a node's.
func TestMain(m *testing.M) {
	if os.Getenv("BE_A_NODE") != "" {
		throng.Main(phold.New())
	}
	os.Exit(m.Run())
}

// clusterAddress returns an address with three free ports, below those that the system hands out.
func clusterAddress() string {
	for {
		port, free := 10_000+rand.IntN(9_000), 0
		for i := range 3 {
			if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+i)); err == nil {
				listener.Close()
				free++
			}
		}
		if free == 3 {
			return fmt.Sprint("127.0.0.1:", port)
		}
	}
}

// spawn starts a node as a process. The function that it returns waits for a match in the node's log, and gives its last group.
func spawn(t *testing.T, args ...string) (await func(pattern string) string) {
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], append(args, "--listen=127.0.0.1:0", "--set=params.entities=100", "--data-dir", filepath.Join(dir, "data"))...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "BE_A_NODE=1"), log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the end of the test has killed it
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%v:\n%s", args, text)
		}
		log.Close()
	})
	return func(pattern string) string {
		t.Helper()
		var match [][]byte
		nodetest.Until(t, "the log has "+pattern, func() bool {
			text, _ := os.ReadFile(log.Name())
			match = regexp.MustCompile(pattern).FindSubmatch(text)
			return match != nil
		})
		return string(match[len(match)-1])
	}
}

func TestOnlyNodesWithTheSecretJoin(t *testing.T) {
	secret, seed := nodetest.SecretFile(t), clusterAddress()
	address := spawn(t, "--name=first", "--cluster-listen", seed, "--secret-file", secret)(`"listen":"([^"]+)"`)
	join := func(name, secret string) func(string) string {
		return spawn(t, "--name", name, "--cluster-listen", clusterAddress(), "--join", seed, "--secret-file="+secret)
	}
	wrong, none := join("wrong", nodetest.SecretFile(t)), join("none", "")
	join("second", secret)
	wrong(`"level":"(warn|error)".*secret`)
	none(`"level":"(warn|error)".*secret`)

	do := func(args ...string) nodetest.Result {
		return nodetest.Coordinator(t, append(args, "--addr", address, "--secret-file", secret)...)
	}
	nodetest.Until(t, "the second node runs shards", func() bool {
		return regexp.MustCompile(`second +alive +\w+ +[1-9]`).MatchString(do("status").Stdout)
	})
	do("step", "5").Prints(t, "Paused")
	do("query", "--limit=100").Prints(t, "100 of 100 matches")
	var status struct{ Nodes []struct{ Name string } }
	do("--json", "status").Decode(t, &status)
	if len(status.Nodes) != 2 {
		t.Errorf("the cluster has %v", status.Nodes)
	}
}
