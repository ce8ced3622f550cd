package operator_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/testgame"
)

func scrape(t *testing.T, n *nodetest.Node) string {
	response, err := http.Get("http://" + n.Addr + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAnOperatorSplitsAndMerges(t *testing.T) {
	archive := t.TempDir()
	n := nodetest.Start(t, testgame.New(), "--archive", archive, "--set=world.shards=[1,1]", "--set=world.split.max_shards=4").Await("running")
	const whole = `"id":0,[^}]*"box":\[0,0,400,400\][^}]*},{"id":1,[^}]*"box":\[\]`
	n.Do("--json", "status").Prints(t, whole)

	var split struct{ Tick uint64 }
	n.Do("--json", "split", "0").Decode(t, &split)
	n.Do("status").Prints(t, `\n0 .* 0,0 to [\d.,]+\n1 .* to 400,400\nand 2 spares`)
	n.Do("__complete", "merge", "").Prints(t, `^0\n1\n:`)
	if metrics := scrape(t, n); !strings.Contains(metrics, "\nthrong_territories 2\n") || !strings.Contains(metrics, `shard="1"`) || strings.Contains(metrics, `shard="2"`) {
		t.Errorf("with two territories, the metrics are\n%s", metrics)
	}
	n.Do("split", "2").Fails(t, "shard 2 has no territory")
	n.Do("split", "4").Fails(t, "there is no shard 4")
	n.Do("merge", "north").Fails(t, "is not a shard's ID")
	n.Do("merge", "1").Prints(t, `^Shard 1 merges in tick \d+\.`)
	n.Do("--json", "status").Prints(t, whole)
	n.Do("pause").Prints(t, "Paused")
	n.Do("split", "0").Prints(t, "once the paused world runs it")
	if log := n.Log(); !strings.Contains(log, `"command":"split"`) || !strings.Contains(log, `"command":"merge"`) {
		t.Errorf("the log does not say who has cut:\n%s", log)
	}
	n.Stop()

	replay := nodetest.Start(t, testgame.New(), "--replay", archive).Await("paused")
	replay.Do("history", "inputs", "--name=split").Prints(t, fmt.Sprintf(`\n%d +0 +cut +split +- +{"shard":0}`, split.Tick-1))
	replay.Do("seek", fmt.Sprint(split.Tick)).Prints(t, "")
	replay.Do("status").Prints(t, "and 2 spares")
	replay.Do("seek", fmt.Sprint(split.Tick-1)).Prints(t, "")
	replay.Do("--json", "status").Prints(t, whole)
}
