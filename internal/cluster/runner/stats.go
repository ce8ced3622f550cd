package runner

import (
	"cmp"
	"slices"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Stats are a runner's figures since the process started.
type Stats struct {
	// Ticks includes ReplayedTicks, and TickTime is their sum.
	Ticks, ReplayedTicks uint64
	TickTime             time.Duration
	// Moves counts the shards that left this node.
	Moves uint64
	// CheckpointPause is how long checkpoints have held the world up, and DigestTime how long digests have.
	CheckpointPause, DigestTime time.Duration
	// Recent is a moving mean of the ticks' durations, and Unsaved their sum since the last checkpoint.
	Recent, Unsaved time.Duration
	// Ended is when the latest tick did, and EndedIn its epoch.
	Ended   time.Time
	EndedIn uint64

	times [256]time.Duration // a ring
}

// Times returns the durations of the latest ticks, shortest first.
func (s *Stats) Times() []time.Duration {
	return slices.Sorted(slices.Values(s.times[:min(s.Ticks, uint64(len(s.times)))]))
}

func (s *Stats) ticked(took time.Duration, replayed bool) {
	s.times[s.Ticks%uint64(len(s.times))] = took
	s.Ticks++
	if replayed {
		s.ReplayedTicks++
	}
	s.TickTime += took
	s.Unsaved += took
	s.Recent += (took - s.Recent) / 8
	if s.Ticks <= 2 {
		s.Recent = took // Set-up says little about the ticks after it.
	}
}

// observed adds the observers' time to the latest tick, since the next waits for them. A replay has none, so Unsaved stays.
func (s *Stats) observed(took time.Duration) {
	s.times[(s.Ticks-1)%uint64(len(s.times))] += took
	s.TickTime += took
	s.Recent += took / 8
}

// shardCost is a shard's recent working time in a tick. It is read off the wall clock, so a thread
// that was once kept waiting must not pass for an expensive shard.
type shardCost struct {
	mean, total time.Duration
	ticks       uint64
	readings    int
	// entities is how many the shard had at the last reading.
	entities int
}

// read takes the shard's totals so far.
func (c *shardCost) read(total time.Duration, ticks uint64, entities int) {
	if ticks > c.ticks && total >= c.total {
		recent := (total - c.total) / time.Duration(ticks-c.ticks)
		c.readings++
		switch {
		// The first reading may be that of set-up. After a split or a merge, the old mean says nothing.
		case c.ticks <= 1, 4*max(entities-c.entities, c.entities-entities) > max(entities, c.entities, 256):
			c.mean, c.readings = recent, 1
		case c.readings <= 3:
			c.mean = min(c.mean, recent)
		default: // A lasting rise is still followed, a hundredfold in fifteen readings.
			c.mean += (min(recent, 4*c.mean+10*time.Microsecond) - c.mean) / 8
		}
		c.entities = entities
	}
	c.total, c.ticks = total, ticks
}

func (r *Runner) describeLoads(h *throngv1.NodeHeartbeat) {
	loads := r.host.Loads()
	if r.costs == nil || len(r.costs) > len(loads) {
		r.costs = map[int]shardCost{}
	}
	h.Shards, h.Entities, h.CostNs = make([]uint32, 0, len(loads)), make([]uint64, 0, len(loads)), make([]uint64, 0, len(loads))
	for _, load := range loads {
		cost := r.costs[load.Shard]
		cost.read(load.Total, load.Ticks, load.Entities)
		r.costs[load.Shard] = cost
		h.Shards = append(h.Shards, uint32(load.Shard))
		h.Entities = append(h.Entities, uint64(load.Entities))
		h.CostNs = append(h.CostNs, uint64(cost.mean))
		h.Survey = cmp.Or(h.Survey, load.Survey)
	}
}
