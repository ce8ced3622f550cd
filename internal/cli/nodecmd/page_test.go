package nodecmd_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/shard"
)

func TestASimulationsPageIsServedWithoutAToken(t *testing.T) {
	sim := testgame.New()
	sim.Page(fstest.MapFS{"index.html": {Data: []byte("the game")}, "lib/main.js": {Data: []byte("its code")}})
	n := nodetest.Start(t, sim, "--secret-file", nodetest.SecretFile(t))
	for path, want := range map[string]string{"/play": "the game", "/play/lib/main.js": "its code", "/play/none.js": "404", "/": "<!doctype html>"} {
		response, err := http.Get("http://" + n.Addr + path)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || !strings.HasPrefix(string(body), want) {
			t.Errorf("%s gives %.40q and %v", path, body, err)
		}
	}
	n.Stop().Prints(t, "Play at http://"+n.Addr+"/play/\n")
}

func TestAMistakenPageIsNamed(t *testing.T) {
	nested, late := testgame.New(), testgame.New()
	nested.Page(fstest.MapFS{"web/index.html": {}})
	late.Configure(func(c *shard.Config) error {
		c.Page(fstest.MapFS{"index.html": {}})
		return nil
	})
	for want, sim := range map[string]*shard.Simulation{"needs an index.html at its top": nested, "call Page outside the Configure hook": late} {
		if got := nodetest.Run(t, sim); got.Code == 0 || !strings.Contains(got.Stderr, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}
