// Package dotnet builds C# programs against the C# client, and runs them on .NET and on Mono.
// A test that uses it skips without the toolchain.
package dotnet

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/throng-sim/throng/internal/testing/testenv"
)

// Runtimes are the programs that run an assembly.
var Runtimes = []string{"dotnet", "mono"}

// runtimeConfig lets any .NET from version 8 on run a program.
const runtimeConfig = `{"runtimeOptions": {"rollForward": "LatestMajor", "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}}`

// Program is the path of an assembly for netstandard2.0, which both runtimes run.
type Program string

// Build compiles the client, and a program from the files that match the patterns, with warnings as errors.
// It calls the compiler itself, since MSBuild takes several times as long.
func Build(t testing.TB, name string, patterns ...string) Program {
	t.Helper()
	dir := t.TempDir()
	library, program := filepath.Join(dir, "Throng.Client.dll"), filepath.Join(dir, name+".exe")
	compile := compiler(t)
	compile([]string{"-target:library", "-out:" + library}, filepath.Join(testenv.Root(t), "replication", "csharp", "Runtime", "*.cs"))
	compile([]string{"-target:exe", "-out:" + program, "-r:" + library}, patterns...)
	if err := os.WriteFile(filepath.Join(dir, name+".runtimeconfig.json"), []byte(runtimeConfig), 0o600); err != nil {
		t.Fatal(err)
	}
	return Program(program)
}

// Command returns the command that runs the program on one of Runtimes.
func (p Program) Command(ctx context.Context, t testing.TB, runtime string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(ctx, testenv.Tool(t, runtime), append([]string{string(p)}, args...)...)
}

// MSBuild returns the path of dotnet for a test that builds a project. That is slow, so the test skips unless it is asked for.
func MSBuild(t testing.TB) string {
	t.Helper()
	if os.Getenv("THRONG_TEST_MSBUILD") == "" {
		t.Skip("set THRONG_TEST_MSBUILD=1, as .ci/csharp does")
	}
	return testenv.Tool(t, "dotnet")
}

func compiler(t testing.TB) func(flags []string, patterns ...string) {
	t.Helper()
	dotnet := testenv.Tool(t, "dotnet")
	listed, err := exec.CommandContext(t.Context(), dotnet, "--list-sdks").Output()
	found := regexp.MustCompile(`(?m)^(\S+) \[(.+)\]`).FindAllStringSubmatch(string(listed), -1)
	if err != nil || found == nil {
		testenv.Missing(t, "needs the .NET SDK: run .ci/install")
	}
	newest := found[len(found)-1]
	sdk := filepath.Join(newest[2], newest[1])
	return func(flags []string, patterns ...string) {
		t.Helper()
		args := append([]string{
			filepath.Join(sdk, "Roslyn", "bincore", "csc.dll"), "-nologo", "-noconfig", "-nostdlib", "-optimize", "-langversion:9.0",
			"-warn:9999", "-warnaserror", "-r:" + filepath.Join(sdk, "ref", "netstandard.dll"),
		}, flags...)
		if out, err := exec.CommandContext(t.Context(), dotnet, append(args, Sources(t, patterns...)...)...).CombinedOutput(); err != nil {
			t.Fatalf("the C# compiler: %v\n%s", err, out)
		}
	}
}

// Sources returns the files that match the patterns. It looks at each, so that Go runs a cached test again when one changes.
func Sources(t testing.TB, patterns ...string) (files []string) {
	t.Helper()
	for _, pattern := range patterns {
		matches, err := filepath.Glob(pattern)
		if err != nil || matches == nil {
			t.Fatalf("no file matches %s", pattern)
		}
		files = append(files, matches...)
	}
	for _, file := range files {
		if _, err := os.Stat(file); err != nil {
			t.Fatal(err)
		}
	}
	return files
}
