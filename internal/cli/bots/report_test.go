package bots

import (
	"testing"
	"time"
)

func TestSpreadIsWithinOnePercentAndNeverLow(t *testing.T) {
	var h histogram
	if got := h.spread(1000); got != (Spread{}) {
		t.Errorf("an empty histogram gives %+v", got)
	}
	for ms := 1; ms <= 1000; ms++ {
		h.add(time.Duration(ms) * time.Millisecond)
	}
	got := h.spread(1000)
	for _, c := range [][2]float64{{got.Median, 500}, {got.P99, 990}, {got.Max, 1000}} {
		if c[0] < c[1] || c[0] > c[1]*1.0101 {
			t.Errorf("got %g ms, want %g", c[0], c[1])
		}
	}
}
