package release

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/throng-sim/throng/integration/release/internal/town"
	"github.com/throng-sim/throng/internal/testing/testenv"
)

// releases are the released commits. Each has a folder of that name in testdata.
var releases = []string{"3b2c528"}

// asNode makes the test binary a node, so that go test sees all the code that these tests depend on.
const asNode = "RELEASE_AS_NODE"

// self is this build's node.
var self string

func TestMain(m *testing.M) {
	if os.Getenv(asNode) != "" {
		town.Main()
		return
	}
	self = must(os.Executable())
	check(os.Setenv(asNode, "1"))
	check(os.Setenv("GORACE", "atexit_sleep_ms=0"))
	testenv.Overlap()
	m.Run()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// decode reads JSON, and keeps all 64 bits of its integers.
func decode[T any](text string) (v T) {
	decoder := json.NewDecoder(bytes.NewBufferString(text))
	decoder.UseNumber()
	check(decoder.Decode(&v))
	return v
}

// needRecordedResults skips a test that compares results, where floats may round otherwise than in the recording.
func needRecordedResults(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the results were recorded on amd64")
	}
}

// source returns a folder with a commit's files. It lasts from run to run, since Go's build cache goes by path.
func source(t *testing.T, commit string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = t.TempDir()
	}
	dir := filepath.Join(cache, "throng-releases", commit)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	archive, err := exec.Command("git", "-C", testenv.Root(t), "archive", "--format=zip", commit).Output()
	if err != nil {
		testenv.Missing(t, "needs git, and a clone with the commit "+commit)
	}
	check(os.MkdirAll(filepath.Dir(dir), 0o700))
	partial := must(os.MkdirTemp(filepath.Dir(dir), "partial"))
	defer os.RemoveAll(partial)
	check(os.CopyFS(partial, must(zip.NewReader(bytes.NewReader(archive), int64(len(archive))))))
	if err := os.Rename(partial, dir); err != nil {
		must(os.Stat(dir)) // Another test may have been first.
	}
	return dir
}

// build compiles a program in a commit's source, with this package's game and programs laid over it.
func build(t *testing.T, commit, pkg string) string {
	dir, out := source(t, commit), t.TempDir()
	files := map[string]string{}
	for _, pattern := range []string{"internal/*/*.go", "testdata/*/*.go"} {
		for _, file := range must(filepath.Glob(pattern)) {
			files[filepath.Join(dir, "integration", "release", file)] = must(filepath.Abs(file))
		}
	}
	overlay, binary := filepath.Join(out, "overlay.json"), filepath.Join(out, "program.exe")
	check(os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": files})), 0o600))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-overlay", overlay, "-o", binary, pkg)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building %s at %s: %v\n%s", pkg, commit, err, output)
	}
	return binary
}
