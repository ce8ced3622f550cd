package kit_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/throng-sim/throng/sims/sandbox"
	"github.com/throng-sim/throng/throngtest"
)

func TestEachPageShowsItsPackagesExample(t *testing.T) {
	examples, err := filepath.Glob("../*/example.yaml")
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, path := range examples {
		name := filepath.Base(filepath.Dir(path))
		page := "../../docs/gameplay/" + name + ".md"
		if name == "kit" {
			page = "../../docs/gameplay.md"
		}
		example, _ := os.ReadFile(path)
		if text, err := os.ReadFile(page); err != nil || !bytes.Contains(text, example) {
			t.Errorf("%s does not show %s: %v", page, path, err)
		}
		// The pages run each example under the whole kit, though its package's Example needs less.
		throngtest.New(t, sandbox.New(), throngtest.Options{File: path}).Step(5)
	}
}
