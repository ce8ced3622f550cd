package membership

import (
	"slices"
	"time"
)

const (
	// leastPatience is the shortest silence that counts as a failure. It outlasts two lost packets in a row on a TCP connection.
	leastPatience = 700 * time.Millisecond
	// gapMemory is how long it takes for a long gap between heartbeats to count half.
	gapMemory = time.Minute
)

// vitals is what tells that a process has failed, before the grace period is over.
type vitals struct {
	// ended is when its port was found closed, and zero unless it was.
	ended time.Time
	// gap is the longest between two of its heartbeats of late, as of gapAt.
	gap   time.Duration
	gapAt time.Time
}

func (v *vitals) recentGap(now time.Time) time.Duration {
	return v.gap >> min(now.Sub(v.gapAt)/gapMemory, 32)
}

func (v *vitals) noteGap(gap time.Duration, now time.Time) {
	if gap = min(gap, Grace); gap > v.recentGap(now) {
		v.gap, v.gapAt = gap, now
	}
}

// revive takes a sign of life. One that comes soon after the end may have been on its way.
func (v *vitals) revive(now time.Time, after time.Duration) {
	if !v.ended.IsZero() && now.Sub(v.ended) > after {
		v.ended = time.Time{}
	}
}

// End notes that a process refuses connections, and reports whether that is news.
func (r *Roster) End(boot uint64) bool {
	node := r.byBoot[boot]
	if node == nil || node == r.own || !node.ended.IsZero() {
		return false
	}
	node.ended = r.env.Now()
	return true
}

// Ended reports whether a process is known to be dead.
func (r *Roster) Ended(boot uint64) bool {
	node := r.byBoot[boot]
	return node != nil && !node.ended.IsZero()
}

// Vanished reports whether a process has been silent for much longer than it or the cluster has been of late, and no other node hears it.
// One that did not use to call this node gets that time from since on.
func (r *Roster) Vanished(boot uint64, since time.Time) bool {
	node, now := r.byBoot[boot], r.env.Now()
	if node == nil {
		return false
	}
	silence := r.Silence(boot)
	if node.Heard.Sub(node.called) > HearsFor {
		silence = min(silence, now.Sub(since))
	}
	return silence > max(leastPatience, 2*node.recentGap(now)) && silence > 3*r.strain(now) && !slices.ContainsFunc(r.all, func(other *Contact) bool {
		return other != node && now.Sub(other.called) < LiveFor && other.Heard.After(node.Heard.Add(HearsFor/2)) && slices.Contains(other.Hears, boot)
	})
}

// strain is the longest gap that two processes have had of late. One alone may have had a fault of its own.
func (r *Roster) strain(now time.Time) time.Duration {
	var longest, second time.Duration
	for _, node := range r.all {
		if gap := node.recentGap(now); node.ended.IsZero() {
			longest, second = max(longest, gap), max(second, min(longest, gap))
		}
	}
	return second
}
