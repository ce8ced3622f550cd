package replication_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/testing/dotnet"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testgame"
)

func TestCSharp(t *testing.T) {
	t.Parallel()
	program := dotnet.Build(t, "Throng.Client.Tests", "csharp/Tests/*.cs")
	for _, runtime := range dotnet.Runtimes {
		t.Run(runtime+"/alone", func(t *testing.T) {
			t.Parallel()
			t.Log(succeed(t, program.Command(t.Context(), t, runtime, "Tests")))
		})
		t.Run(runtime+"/against a node", func(t *testing.T) {
			g := startGame(t, "params.entities=3000", "params.grace=60s")
			silent := must(net.Listen("tcp", "127.0.0.1:0"))
			defer silent.Close()
			cmd := program.Command(g.ctx, t, runtime, "AgainstANode")
			cmd.Env = append(os.Environ(),
				"THRONG_ADDR="+g.address, "THRONG_TOKEN="+g.token(auth.Backend), "FAR_ADDR="+harness.NewLink(t, g.address, roundTrip).Address,
				"DEAD_ADDR="+g.deadAddress(), "LOSSY_ADDR="+g.lossyProxy(), "SILENT_ADDR="+silent.Addr().String())
			t.Log(succeed(t, cmd))
		})
	}
}

// A project outside the checkout has only the package, and walks a player with it.
func TestCSharpPackageWalksAPlayer(t *testing.T) {
	tool, project := dotnet.MSBuild(t), t.TempDir()
	t.Setenv("PATH", filepath.Dir(tool)+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("NUGET_PACKAGES", t.TempDir()) // An earlier package of the same version must not be found.
	if err := os.CopyFS(project, os.DirFS("csharp/pack/testdata/consumer")); err != nil {
		t.Fatal(err)
	}
	succeed(t, exec.CommandContext(t.Context(), "go", "run", "./csharp/pack", filepath.Join(project, "packages")))
	succeed(t, exec.CommandContext(t.Context(), tool, "build", project, "--output", filepath.Join(project, "out")))

	g := newGame(t)
	token := g.admit("ann", testgame.JoinData{X: 10, Y: 20}).GetToken()
	got := succeed(t, exec.CommandContext(g.ctx, tool, filepath.Join(project, "out", "Consumer.dll"), g.address, token))
	if want := "at (15, 20, 0) after 5 steps"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// succeed runs a command, and returns what it has printed.
func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output))
}
