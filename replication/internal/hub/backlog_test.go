package hub

import (
	"slices"
	"testing"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func TestOnlyAGatewayThatKeepsFallingBehindSkipsAhead(t *testing.T) {
	for name, c := range map[string]struct{ waits, taken []int }{
		"keeping up":          {[]int{10, 300, 900, 950}, []int{1, 1, 1, 1}},
		"a large first frame": {[]int{5000, 2500, 1200, 10}, []int{1, 1, 1, 1}},
		"overloaded":          {[]int{800, 1200, 1800, 1200, 1800}, []int{1, 1, 0, 1, 0}},
	} {
		var (
			in    inbox
			now   time.Time
			taken []int
		)
		for _, wait := range c.waits {
			in.put(new(throngv1.FeedBatch), 1, now)
			now = now.Add(time.Duration(wait) * time.Millisecond)
			taken = append(taken, len(in.take(now)))
		}
		if !slices.Equal(taken, c.taken) {
			t.Errorf("%s: took %v batches, want %v", name, taken, c.taken)
		}
	}
}

func TestTheInboxIsBounded(t *testing.T) {
	var in inbox
	for range 5 {
		in.put(new(throngv1.FeedBatch), maxInbox/2, time.Time{})
	}
	if n := len(in.take(time.Time{})); n != 2 {
		t.Errorf("it held %d halves of its limit", n)
	}
}
