package conf

import (
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
)

// Span is the shortest and the longest of a random time, in ticks.
type Span [2]int

// ReadSpan reads a duration, or a list of the shortest and the longest.
func ReadSpan(n shard.Node, tickRate float64) (ticks Span, err error) {
	var span [2]time.Duration
	if n.Items() != nil {
		err = n.Decode(&span)
	} else {
		err = n.Decode(&span[0])
		span[1] = span[0]
	}
	if err != nil {
		return ticks, err
	}
	for i, d := range span {
		if ticks[i], err = Ticks(d, tickRate); err != nil {
			return ticks, n.Errorf("%w", err)
		}
	}
	if span[1] < span[0] {
		return ticks, n.Errorf("the shorter duration must come first")
	}
	return ticks, nil
}

// Draw returns a number of ticks within the span.
func (s Span) Draw(r *ecs.Rand) int { return s[0] + r.IntN(s[1]-s[0]+1) }
