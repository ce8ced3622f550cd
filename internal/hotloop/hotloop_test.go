package hotloop_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestUnderGoVet runs the real command over testdata/game, as a module of its own. Each finding must
// be expected by a `// want` comment on its line, and each such comment must be met.
func TestUnderGoVet(t *testing.T) {
	root, err := filepath.Abs("../..")
	check(t, err)
	game, tool := t.TempDir(), filepath.Join(t.TempDir(), "hotloop.exe")
	check(t, os.CopyFS(game, os.DirFS("testdata/game")))
	writeModule(t, game, root)
	if out, err := goCommand(root, "build", "-o", tool, "./cmd/hotloop"); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if out, err := exec.Command(tool, "--version").Output(); err != nil || !strings.HasPrefix(string(out), "hotloop version ") {
		t.Errorf("--version: %v\n%s", err, out)
	}
	if out, err := goCommand(game, "vet", "-vettool="+tool, "./clean", "./helpers"); err != nil {
		t.Errorf("clean code: %v\n%s", err, out)
	}
	checkFixes(t, game, tool)
	out, err := goCommand(game, "vet", "-vettool="+tool, ".")
	if err == nil {
		t.Error("go vet succeeded on faulty code")
	}

	found := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^\S*?(\w+\.go:\d+):\d+: (.*)$`).FindAllStringSubmatch(out, -1) {
		found[match[1]] += match[2] + "\n"
	}
	files, err := filepath.Glob(filepath.Join(game, "*.go"))
	check(t, err)
	for _, file := range files {
		source, err := os.ReadFile(file)
		check(t, err)
		for i, line := range strings.Split(string(source), "\n") {
			place := fmt.Sprintf("%s:%d", filepath.Base(file), i+1)
			_, want, wanted := strings.Cut(line, "// want ")
			if got := found[place]; wanted != (got != "") || !strings.Contains(got, strings.TrimSpace(want)) {
				t.Errorf("%s: got %q, want %q", place, got, want)
			}
		}
	}
}

// checkFixes has the tool round the products of package fix.
func checkFixes(t *testing.T, game, tool string) {
	// With -trimpath, go vet would find an earlier run's fixes in its cache and apply them to that run's folder.
	unique := fmt.Sprintf("package fix\n\nconst Folder = %q\n", game)
	check(t, os.WriteFile(filepath.Join(game, "fix", "folder.go"), []byte(unique), 0o600))
	if out, err := goCommand(game, "vet", "-vettool="+tool, "-fix", "./fix"); err != nil {
		t.Errorf("-fix: %v\n%s", err, out)
	}
	got, err := os.ReadFile(filepath.Join(game, "fix", "fix.go"))
	check(t, err)
	want, err := os.ReadFile(filepath.Join(game, "fix", "fixed.txt"))
	check(t, err)
	if string(got) != string(want) {
		t.Errorf("-fix wrote:\n%s", got)
	}
}

// writeModule makes dir a module that uses this checkout, and its versions of all dependencies.
func writeModule(t *testing.T, dir, root string) {
	const engine = "github.com/throng-sim/throng"
	mod, err := os.ReadFile(filepath.Join(root, "go.mod"))
	check(t, err)
	sum, err := os.ReadFile(filepath.Join(root, "go.sum"))
	check(t, err)
	text := strings.Replace(string(mod), "module "+engine, "module game", 1) +
		fmt.Sprintf("\nrequire %s v0.0.0\n\nreplace %s => %q\n", engine, engine, root)
	check(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte(text), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "go.sum"), sum, 0o600))
}

func goCommand(dir string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
