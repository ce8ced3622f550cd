package inspector_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/testenv"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/sims/drift"
)

// browse runs a script of testdata/browse.js. When the script prints "restart", it calls restart.
func browse(t *testing.T, script, address, token string, restart func()) {
	chromium, err := exec.LookPath("chromium")
	if _, noNode := exec.LookPath("node"); err != nil || noNode != nil {
		testenv.Missing(t, "needs node and chromium on PATH")
	}
	if _, err := os.Stat(filepath.Join(testenv.Root(t), "node_modules", "playwright-core")); err != nil {
		testenv.Missing(t, `needs "npm ci" at the root of the repository`)
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "node", "testdata/browse.js", script, chromium, "http://"+address+"/", token)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start node", err)
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if lines.Text() == "restart" {
			restart()
		}
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
}

func TestCityInChromium(t *testing.T) {
	secret := nodetest.SecretFile(t)
	n := nodetest.Start(t, city.New(), "--set=world.size=[100,100]", "--set=params.entities=300", "--secret-file", secret).Await("running", "--secret-file", secret)
	browse(t, "game", n.Addr, nodetest.Token(t, secret, "operator"), nil)
}

func TestDensityAndReconnectionInChromium(t *testing.T) {
	n := nodetest.Start(t, drift.New(), "--set=params.entities=35000", "--paused").Await("paused")
	browse(t, "crowd", n.Addr, "", func() {
		n.Stop()
		nodetest.Start(t, drift.New(), "--set=params.entities=77", "--listen", n.Addr)
	})
}
