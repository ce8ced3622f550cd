package hub

import (
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/base/memlimit"
)

func TestOnlyAGatewayThatKeepsFallingBehindSkipsAhead(t *testing.T) {
	for name, c := range map[string]struct {
		waits []int
		kept  []bool
	}{
		"keeping up":          {[]int{10, 300, 900, 950}, []bool{true, true, true, true}},
		"a large first frame": {[]int{5000, 2500, 1200, 10}, []bool{true, true, true, true}},
		"overloaded":          {[]int{800, 1200, 1800, 1200, 1800}, []bool{true, true, false, true, false}},
	} {
		var l lag
		var kept []bool
		for _, wait := range c.waits {
			kept = append(kept, l.keep(time.Duration(wait)*time.Millisecond))
			if l.keep(0) != kept[len(kept)-1] {
				t.Errorf("%s: a round was applied in part", name)
			}
			l.endRound()
		}
		if !slices.Equal(kept, c.kept) {
			t.Errorf("%s: kept %v, want %v", name, kept, c.kept)
		}
	}
}

func TestTheBacklogIsBounded(t *testing.T) {
	b := backlog{memory: memlimit.Unlimited()}
	if !b.admit(maxBacklog-1) || !b.admit(1) || b.admit(1) {
		t.Error("it does not hold its limit, and no more")
	}
	b.release(maxBacklog / 2)
	if !b.admit(1) {
		t.Error("it has no room after a release")
	}
}
