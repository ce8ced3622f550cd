package archive

import (
	"context"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

// thinning gives the time between the checkpoints that are kept, once they have an age. Younger ones all stay.
// Each interval is a multiple of the one before, so a checkpoint that a later rule wants is still there.
var thinning = []struct{ age, interval time.Duration }{{30 * day, day}, {day, time.Hour}, {15 * time.Minute, 5 * time.Minute}}

// tidyEvery is how often the archive is listed and thinned out.
func tidyEvery(keep time.Duration) time.Duration {
	const usual = 5 * time.Minute
	if keep == 0 {
		return usual
	}
	return min(usual, keep/10)
}

// judge returns the checkpoint at which the history can start, which is the latest that is old enough, or a zero one.
// It also says of each whether it is spare, provided that a replay can run up to it.
func judge(checkpoints []file, now time.Time, keep time.Duration) (first file, spare []bool) {
	age := func(f file) time.Duration { return now.Sub(time.Unix(f.written, 0)) }
	for _, f := range checkpoints {
		if keep == 0 || age(f) <= keep {
			break
		}
		first = f
	}
	spare = make([]bool, len(checkpoints))
	for i := 1; i < len(checkpoints)-1; i++ {
		f, before := checkpoints[i], checkpoints[i-1]
		// A replay may not give the same ticks across a change of era, so both sides of it stay.
		spare[i] = f.id > first.id && f.link == before.link && f.link == checkpoints[i+1].link && sameInterval(before, f, age(f))
	}
	return first, spare
}

// addExpiring adds the segments that can go, and those that lead to a checkpoint which may be spare. Past
// a number of names it leaves the rest for a later time. That is safe, since a hole only keeps checkpoints.
func (l *listing) addExpiring(ctx context.Context, now time.Time, keep time.Duration) (err error) {
	const enough = 20_000
	checkpoints := l.checkpoints()
	first, spare := judge(checkpoints, now, keep)
	leadingTo := func(i int) error {
		return l.addSegments(ctx, min(checkpoints[max(i-1, 0)].to, checkpoints[i].to), checkpoints[i].to)
	}
	if i := slices.Index(checkpoints, first); i >= 0 {
		err = leadingTo(i) // They show if a recovery has gone back over it.
		for limit := len(l.files) + enough; err == nil && len(l.files) < limit && len(l.unread) > 0 && l.unread[0] < first.to; {
			err = l.addSegments(ctx, 0, l.unread[0])
		}
	}
	// Each rule has its own share, so that none is starved by the one before.
	shares := map[time.Duration]int{}
	for i, f := range slices.Backward(checkpoints) {
		if rule, had := intervalAt(now.Sub(time.Unix(f.written, 0))), len(l.files); err == nil && spare[i] && shares[rule] < enough {
			err = leadingTo(i)
			shares[rule] += len(l.files) - had
		}
	}
	return err
}

// expired names the files of a world that can go, oldest first. The ticks of the last keep stay within reach.
func expired(files []file, now time.Time, keep time.Duration) (names []string) {
	all, err := chain(files)
	if err != nil {
		return nil // Somebody must look at this archive first.
	}
	// checkpoints are those in the chain, and continued says of each whether a replay can run up to it.
	var (
		checkpoints []file
		continued   []bool
		runnable    bool
	)
	for _, s := range all {
		runnable = runnable && s.Continues
		if s.HasCheckpoint {
			f, _ := parseName(s.checkpoint)
			checkpoints, continued, runnable = append(checkpoints, f), append(continued, runnable), true
		}
	}
	first, spare := judge(checkpoints, now, keep)
	thinned := map[uint64]bool{}
	for i, f := range checkpoints {
		thinned[f.id] = spare[i] && continued[i]
	}
	for _, f := range files {
		if precedes(f, first) || f.kind == checkpointKind && thinned[f.id] {
			names = append(names, f.name())
		}
	}
	return names
}

// intervalAt returns the time between the checkpoints of an age, or zero if all stay.
func intervalAt(age time.Duration) time.Duration {
	for _, rule := range thinning {
		if age > rule.age {
			return rule.interval
		}
	}
	return 0
}

func sameInterval(a, b file, age time.Duration) bool {
	seconds := int64(intervalAt(age) / time.Second)
	return seconds > 0 && a.written/seconds == b.written/seconds
}

// precedes reports whether a file is only about the time before a checkpoint.
func precedes(f, checkpoint file) bool {
	switch f.kind {
	case gapKind:
		return f.to < checkpoint.to
	case segmentKind:
		return f.id <= checkpoint.id
	}
	return f.id < checkpoint.id
}

// leftovers names the files that a writer was killed in the middle of, a day ago or more.
func leftovers(names []string, now time.Time) (old []string) {
	for _, name := range names {
		whole, _, partial := strings.Cut(name, ".partial-")
		if f, ok := parseName(whole); partial && ok && now.Sub(time.Unix(f.written, 0)) > day {
			old = append(old, name)
		}
	}
	return old
}
