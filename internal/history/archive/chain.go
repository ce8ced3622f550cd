package archive

import (
	"fmt"
	"math"
	"slices"
)

// Segment is a stretch of a world's history: the ticks after From, up to To. One without ticks holds
// only a checkpoint, or only revisions that were made while the world stood still.
type Segment struct {
	From, To uint64
	// HasCheckpoint is set if the shards of tick From are stored. Otherwise the segment can only be run after the one before.
	HasCheckpoint bool
	// Continues is set if it starts where the one before ends. Otherwise it is the first, or follows a [Hole].
	Continues bool

	// The names of its files. Either may be empty.
	log, checkpoint string
}

// Hole is a range of ticks that an archive cannot give, though it has later ones or their log.
type Hole struct {
	First, Last uint64
	// Recorded is set if the cluster gave the range up, because the archive could not be written for too long.
	Recorded bool
}

// Error names the range and the cause.
func (h Hole) Error() string {
	switch {
	case h.Recorded:
		return fmt.Sprintf("the archive has a gap from tick %d to %d, since it could not be written for too long", h.First, h.Last)
	case h.First > h.Last:
		return fmt.Sprintf("the archive's segment after tick %d is missing", h.First-1)
	}
	return fmt.Sprintf("the archive lacks ticks %d to %d: a segment or a checkpoint is missing", h.First, h.Last)
}

// chain puts the files of a world in order, from the last back. Each segment names the checkpoint at which it
// starts, so what a recovery has gone back over is left out. The result may start with segments that cannot be run.
func chain(files []file) (segments []Segment, err error) {
	logs, checkpoints, stamps := map[uint64]file{}, map[uint64]file{}, map[uint64]uint64{}
	var ids []uint64
	for _, f := range files {
		stamp, seen := stamps[f.id]
		switch {
		case f.kind == gapKind:
			continue
		case seen && stamp != f.stamp:
			return nil, fmt.Errorf("two clusters with one ID have written it from tick %d on, so a data folder was copied; move the files of one away, such as %s", f.from, f.name())
		case f.kind == segmentKind:
			logs[f.id] = f
		default:
			checkpoints[f.id] = f
		}
		if !seen {
			stamps[f.id], ids = f.stamp, append(ids, f.id)
		}
	}
	// The segment that was added last starts at this checkpoint and tick.
	start, tick := uint64(math.MaxUint64), uint64(math.MaxUint64)
	for _, id := range slices.Backward(ids) {
		log, hasLog := logs[id]
		checkpoint, hasCheckpoint := checkpoints[id]
		if id > start || max(log.to, checkpoint.to) > tick {
			continue
		}
		if hasCheckpoint && (id != start || checkpoint.to != tick || len(segments) == 0) {
			segments = append(segments, Segment{From: checkpoint.to, To: checkpoint.to})
			start, tick = id, checkpoint.to
		}
		if id == start && len(segments) > 0 {
			next := &segments[len(segments)-1]
			next.HasCheckpoint, next.Continues = hasCheckpoint, hasLog && log.to == tick
			if hasCheckpoint {
				next.checkpoint = checkpoint.name()
			}
		}
		if hasLog {
			segments = append(segments, Segment{From: log.from, To: log.to, log: log.name()})
			start, tick = log.link, log.from
		}
	}
	slices.Reverse(segments)
	return segments, nil
}

// findHoles takes out the segments that no checkpoint leads to.
func findHoles(all []Segment, files []file) (segments []Segment, holes []Hole) {
	// next is the first tick that the segments so far do not give.
	next, runnable := all[0].From, false
	for i, s := range all {
		s.Continues = s.Continues && runnable
		runnable = s.Continues || s.HasCheckpoint
		if !runnable {
			continue
		}
		if !s.Continues && i > 0 && (s.From > 0 || len(segments) > 0) {
			// With only one tick or none between the two, the range is empty, and the log is still missing.
			holes = append(holes, Hole{First: min(next, s.From+1), Last: max(s.From, 1) - 1})
		}
		segments, next = append(segments, s), s.To+1
	}
	if last := all[len(all)-1]; !runnable {
		holes = append(holes, Hole{First: next, Last: last.To})
	}
	for _, f := range files {
		for i := 0; f.kind == gapKind && i < len(holes); i++ {
			holes[i].Recorded = holes[i].Recorded || f.from <= holes[i].Last+1 && f.to >= holes[i].First
		}
	}
	return segments, holes
}
