package inspector_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/testenv"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/sims/drift"
	"github.com/throng-sim/throng/sims/phold"
)

// asNode makes the test binary a node with the test game.
const asNode = "INSPECTOR_AS_NODE"

func TestMain(m *testing.M) {
	if os.Getenv(asNode) != "" {
		throng.Main(testgame.New())
		return
	}
	harness.Main(m)
}

func needBrowser(t *testing.T) (chromium string) {
	chromium, err := exec.LookPath("chromium")
	if _, noNode := exec.LookPath("node"); err != nil || noNode != nil {
		testenv.Missing(t, "needs node and chromium on PATH")
	}
	if _, err := os.Stat(filepath.Join(testenv.Root(t), "node_modules", "playwright-core")); err != nil {
		testenv.Missing(t, `needs "npm ci" at the root of the repository`)
	}
	return chromium
}

// browse runs a script of testdata/browse.js. When the script prints the name of an action, it does that.
func browse(t *testing.T, script, token string, actions map[string]func(), addresses ...string) {
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "node", append([]string{"testdata/browse.js", script, needBrowser(t), token}, addresses...)...)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start node", err)
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if action := actions[lines.Text()]; action != nil {
			action()
		}
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
}

func TestCityInChromium(t *testing.T) {
	secret := nodetest.SecretFile(t)
	n := nodetest.Start(t, city.New(), "--set=world.size=[100,100]", "--set=params.entities=300", "--secret-file", secret).Await("running", "--secret-file", secret)
	browse(t, "game", nodetest.Token(t, secret, "operator"), nil, n.Addr)
}

func TestDensityAndReconnectionInChromium(t *testing.T) {
	n := nodetest.Start(t, drift.New(), "--set=params.entities=35000", "--paused").Await("paused")
	browse(t, "crowd", "", map[string]func(){"restart": func() {
		n.Stop()
		nodetest.Start(t, drift.New(), "--set=params.entities=77", "--listen", n.Addr)
	}}, n.Addr)
}

func TestThrottledChromium(t *testing.T) {
	n := nodetest.Start(t, drift.New(), "--set=params.entities=5000").Await("running")
	browse(t, "throttled", "", nil, n.Addr)
}

func TestPhoneAndHaltInChromium(t *testing.T) {
	hopping := nodetest.Start(t, phold.New(), "--set=params.entities=300", "--paused").Await("paused")
	halted := nodetest.Start(t, testgame.New(), "--data-dir", t.TempDir(), "--set=params.panic_at=3").Await("halted")
	browse(t, "phone", "", nil, hopping.Addr, halted.Addr)
}

func TestTimelineInChromium(t *testing.T) {
	needBrowser(t)
	archive := t.TempDir()
	n := nodetest.Start(t, testgame.New(), "--archive", archive, "--set=params.entities=60", "--paused", "--fast").Await("paused")
	for _, name := range []string{"<b>ann</b>", "bob", "cy", "dee"} {
		n.Do("step", "49").Prints(t, "")
		n.Do("input", "award", `{"player": "`+name+`", "points": 7}`).Prints(t, "")
		n.Do("step").Prints(t, "")
		n.ArchiveCheckpoint(archive)
	}
	n.Stop()
	nodetest.MakeGap(t, archive, 100, 150)
	browse(t, "timeline", "", nil, nodetest.Start(t, testgame.New(), "--replay", archive).Addr)
}

func TestTerritoriesAndRoomsInChromium(t *testing.T) {
	n := nodetest.Start(t, testgame.New(), "--set=params.entities=60", "--set=world.shards=[1,1]", "--set=world.split.max_shards=3", "--set=world.rooms=true").Await("running")
	for _, room := range []string{"<b>crypt</b>", "<b>crypt</b>", "7"} {
		n.Do("spawn", "wanderer", "--room", room, "--at=200,200").Prints(t, "Spawned")
	}
	browse(t, "territories", "", map[string]func(){
		"resize": func() {
			n.Do("scenario", "apply", "--set=world.size=[800,400]", "--set=world.split.above=5").Prints(t, "")
		},
	}, n.Addr)
}

func TestDeathOfThePagesNodeInChromium(t *testing.T) {
	needBrowser(t)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	secret := nodetest.SecretFile(t)
	token := nodetest.Token(t, secret, "operator")
	cluster := harness.New(t, self, 3, "--secret-file", secret, "--set=params.grace=60s")
	var addresses []string
	for _, n := range cluster.Nodes {
		n.Env, n.Token = []string{asNode + "=1"}, token
		addresses = append(addresses, n.Address)
	}
	cluster.Start()
	cluster.AwaitHealth()
	browse(t, "death", token, map[string]func(){"kill": cluster.Nodes[0].Kill}, addresses...)
}
