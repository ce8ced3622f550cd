package release

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

func TestBackupsReplayWhole(t *testing.T) {
	needRecordedResults(t)
	t.Parallel()
	eachSample(t, func(t *testing.T, s sample, dir string, want expected) {
		n := harness.Lone(t, self, "--replay", filepath.Join(dir, "backup"), "--workers", "1")
		n.Start()
		first := n.AwaitState("paused").Tick
		start := observe(t, n)
		// The replay ends before the tick that halted.
		want.Stopped.Halt = ""
		said := n.Do("seek", fmt.Sprint(want.Stopped.Report.Tick))
		observe(t, n).expect(t, "at the end", want.Stopped)
		if s.halts {
			return // Its checkpoint is of that tick, so it has no log.
		}
		if !strings.Contains(said, "were run by build") {
			t.Errorf("the seek does not name the release's build: %s", said)
		}
		n.Do("seek", fmt.Sprint(first))
		observe(t, n).expect(t, "back at the start", start)

		if inputs := n.Do("history", "inputs", "--name", "snooze"); !strings.Contains(inputs, `"value":{"key":"boss"}`) {
			t.Errorf("the inputs are %s", inputs)
		}
		if changes := n.Do("history", "trace", "--player", "ann", "--fragments", "wallet"); !strings.Contains(changes, `"name":"earn","key":"ann"`) {
			t.Errorf("the changes of ann's wallet are %s", changes)
		}
	})
}
