package archive

import (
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
		if f, ok := parseName(s.checkpoint); ok {
			checkpoints, continued, runnable = append(checkpoints, f), append(continued, runnable), true
		}
	}
	age := func(f file) time.Duration { return now.Sub(time.Unix(f.written, 0)) }
	// The history starts at the latest checkpoint that is old enough.
	var first file
	for _, f := range checkpoints {
		if keep == 0 || age(f) <= keep {
			break
		}
		first = f
	}
	thinned := map[uint64]bool{}
	for i := 1; i < len(checkpoints)-1; i++ {
		f, before := checkpoints[i], checkpoints[i-1]
		// A replay may not give the same ticks across a change of era, so both sides of it stay.
		needed := !continued[i] || f.id == first.id || f.link != before.link || f.link != checkpoints[i+1].link
		thinned[f.id] = !needed && sameInterval(before, f, age(f))
	}
	for _, f := range files {
		if precedes(f, first) || f.kind == checkpointKind && thinned[f.id] {
			names = append(names, f.name())
		}
	}
	return names
}

func sameInterval(a, b file, age time.Duration) bool {
	for _, rule := range thinning {
		if seconds := int64(rule.interval / time.Second); age > rule.age {
			return a.written/seconds == b.written/seconds
		}
	}
	return false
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
func leftovers(names []string, world string, now time.Time) (old []string) {
	for _, name := range names {
		whole, _, partial := strings.Cut(name, ".partial-")
		if f, ok := parseName(whole); partial && ok && f.world == world && now.Sub(time.Unix(f.written, 0)) > day {
			old = append(old, name)
		}
	}
	return old
}
