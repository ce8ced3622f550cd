// Package testenv lets a test say that it needs something which a plain Go installation lacks.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips the test because of what reason names. In CI, which installs everything, it fails instead.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test cannot be skipped in CI: %s", reason)
	}
	t.Skip(reason)
}

// Tool returns the path of a program that .ci/install provides, unless PATH has it.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		path, err = exec.LookPath(filepath.Join(Root(t), ".ci", "tools", "bin", name))
	}
	if err != nil {
		Missing(t, "needs "+name+": run .ci/install")
	}
	return path
}

// Oracle returns the path of a file with answers that the engine did not compute.
// Such files are other people's work, so they live outside the repository, in the
// folder that THRONG_ORACLES names.
func Oracle(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("THRONG_ORACLES")
	if dir == "" {
		dir = filepath.Join(Root(t), "..", "shared", "oracles")
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		Missing(t, "needs the oracle "+name+": set THRONG_ORACLES to the folder that holds it")
	}
	return path
}

// Root returns the folder of the module under test.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			t.Fatal("no go.mod above the working folder")
		}
		dir = parent
	}
}
