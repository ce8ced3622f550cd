package operator_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/testgame"
)

// The package integration/clients compiles and runs what is generated.
func TestGenerateReplacesOnlyItsOwnFiles(t *testing.T) {
	n := nodetest.Start(t, testgame.New(), "--paused").Await("paused")
	dir := filepath.Join(t.TempDir(), "new", "game")
	generate := func(language string, more ...string) nodetest.Result {
		return n.Do(append([]string{"--json", "generate", "--lang", language, "--out", dir}, more...)...)
	}
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name)) // A missing file is empty.
		return string(text)
	}

	var printed struct{ Files []string }
	generate("go").Decode(t, &printed)
	if text := read("throng_schema.go"); !slices.Equal(printed.Files, []string{filepath.Join(dir, "throng_schema.go")}) ||
		!strings.Contains(text, "\npackage game\n") || strings.Contains(text, "Velocity") || strings.Contains(text, "Award") {
		t.Errorf("%v holds what players cannot see or send, or has the wrong package:\n%s", printed.Files, text)
	}
	n.Do("scenario", "apply", "--set", "params.dash=true").Prints(t, ".")
	n.Do("step").Prints(t, ".")
	nodetest.Until(t, "the new input is generated", func() bool {
		generate("go", "--package", "other").Prints(t, "files")
		return strings.Contains(read("throng_schema.go"), "\npackage other\n") && strings.Contains(read("throng_schema.go"), "type DashInput struct")
	})

	if err := os.WriteFile(filepath.Join(dir, "throng-schema.mjs"), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	generate("typescript").Fails(t, "throng-schema.mjs is there already")
	if read("throng-schema.mjs") != "mine" || read("throng-schema.ts") != "" {
		t.Error("a refused command has written a file")
	}
	if os.Symlink("throng_schema.go", filepath.Join(dir, "ThrongSchema.cs")) == nil {
		generate("csharp").Fails(t, "ThrongSchema.cs is there already")
	}

	generate("typscript").Fails(t, `"typescript"`)
	generate("go", "--package", "func").Fails(t, "not the name of a Go package")
	generate("csharp", "--package", "A {}").Fails(t, "not a C# namespace")
	n.Do("generate", "--lang", "go").Fails(t, "--out is missing")
}
