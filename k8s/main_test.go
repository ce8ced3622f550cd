package k8s

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// writeJSON returns the path of a new file with a value. JSON is YAML too.
func writeJSON(t testing.TB, value any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "value.yaml")
	text, err := json.Marshal(value)
	if err == nil {
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}
