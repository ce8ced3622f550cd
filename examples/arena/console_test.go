package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/dotnet"
	"github.com/throng-sim/throng/internal/testing/harness"
)

func TestCSharpConsolePlays(t *testing.T) {
	tool, out := dotnet.MSBuild(t), t.TempDir()
	if output, err := exec.CommandContext(t.Context(), tool, "build", "console", "--artifacts-path", out).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	n := harness.Lone(t, must(os.Executable()), "--set", "params.bots=0", "--set", "params.loot=0")
	n.Env = nodeEnv
	n.Start()
	n.AwaitState("running")
	joinFromAfar(t, n, "bob", "red")

	program := filepath.Join(out, "bin", "ArenaConsole", "debug", "ArenaConsole.dll")
	cmd := exec.CommandContext(harness.Context(t), tool, program, "ann", harness.NewLink(t, n.Address, roundTrip).Address)
	cmd.Stdin = strings.NewReader("q dddddddddd sss") // She starts at 195, 50, and crosses the border at 200.
	output, err := cmd.CombinedOutput()
	if got := string(output); err != nil || !strings.Contains(got, "You have no gem\n") || !strings.Contains(got, "at 205, 53 ") || !strings.HasSuffix(got, "corrections 0\n") {
		t.Errorf("%v\n%s", err, got)
	}
}
