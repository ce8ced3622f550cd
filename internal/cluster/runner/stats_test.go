package runner

import (
	"testing"
	"time"
)

func TestACostIgnoresAStallAndFollowsARise(t *testing.T) {
	const usual = 100 * time.Microsecond
	for stall := range 8 {
		var c shardCost
		read := func(tick time.Duration) { c.read(c.total+3*tick, c.ticks+3, 0) }
		for i := range 8 {
			if i == stall {
				read(500 * usual)
			} else {
				read(usual)
			}
			if i > 0 && c.mean > 3*usual/2 {
				t.Fatalf("a stall in reading %d makes the cost %v in reading %d", stall, c.mean, i)
			}
		}
		for range 30 {
			read(100 * usual)
		}
		if c.mean < 90*usual {
			t.Errorf("the cost has only risen to %v", c.mean)
		}
	}
}
