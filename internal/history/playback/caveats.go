package playback

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The kinds of caveat.
const (
	// Gap is a range that the history lacks.
	Gap = "gap"
	// OtherBuild is a range that another build ran, and OtherSchema one whose build had another schema too.
	OtherBuild  = "build"
	OtherSchema = "schema"
	// Damaged is a checkpoint or a segment that cannot be read.
	Damaged = "damaged"
	// Diverged is a range in which the replay's state has differed from the recorded digests.
	Diverged = "diverged"
	// Jump is a checkpoint that lies between two ticks that an answer compares, after a state that may not have been the cluster's.
	Jump = "checkpoint"
)

const (
	// maxCaveats is how many are listed at a time.
	maxCaveats = 100
	// maxDiverged is how many such ranges are listed apart. Changed code gives one after each checkpoint.
	maxDiverged = 3
)

// caveat is a range of ticks. The subject is its sentence or a part of that, such as the names of other builds.
type caveat struct {
	kind, subject string
	from, to      uint64
}

// note adds a caveat, and joins it with those of its kind and subject that it touches.
func (r *Reader) note(kind string, from, to uint64, subject string) {
	added := caveat{kind, subject, from, to}
	r.caveats = slices.DeleteFunc(r.caveats, func(c caveat) bool {
		touches := c.kind == kind && c.subject == subject && c.from <= to+1 && from <= c.to+1
		if touches {
			added.from, added.to = min(added.from, c.from), max(added.to, c.to)
		}
		return touches
	})
	at, _ := slices.BinarySearchFunc(r.caveats, added, func(a, b caveat) int { return cmp.Compare(a.from, b.from) })
	r.caveats = slices.Insert(r.caveats, at, added)
}

func (r *Reader) hasOtherSchema(s *segment) bool {
	if s.From == s.To || s.log.Schema == 0 {
		return false
	}
	// If the program cannot be built, that is reported by whoever needs it.
	program, err := r.program(s, ticklog.NumberOf(s.log.Lineage))
	return err == nil && s.log.Schema != program.Schema().Fingerprint()
}

// noteOtherCode notes a segment that this build has not run.
func (r *Reader) noteOtherCode(s *segment) {
	if s.From == s.To {
		return
	}
	own, builds := r.options.BuildID, s.builds()
	names := cmp.Or(strings.Join(builds, " and "), "without a name")
	if s.otherSchema {
		r.note(OtherSchema, s.From+1, s.To, names)
	} else if own != "" && slices.ContainsFunc(builds, func(build string) bool { return build != own }) {
		r.note(OtherBuild, s.From+1, s.To, names)
	}
}

// Caveats lists the first 100 that concern the ticks from one to another. It has all gaps, and
// of the other kinds those in the segments that have been read.
func (r *Reader) Caveats(from, to uint64) (list []*throngv1.HistoryCaveat) {
	var found []caveat
	for _, c := range r.caveats {
		if c.from <= to && c.to >= from {
			found = append(found, c)
		}
	}
	found = joinDiverged(found)
	for _, c := range found[:min(len(found), maxCaveats)] {
		list = append(list, &throngv1.HistoryCaveat{Kind: c.kind, From: c.from, To: c.to, Detail: r.describe(c)})
	}
	return list
}

// joinDiverged makes one caveat of the diverged ranges, if there are many.
func joinDiverged(all []caveat) []caveat {
	diverged := func(c caveat) bool { return c.kind == Diverged }
	ranges := slices.DeleteFunc(slices.Clone(all), func(c caveat) bool { return !diverged(c) })
	if len(ranges) <= maxDiverged {
		return all
	}
	joined := caveat{Diverged, fmt.Sprintf("in %d ranges ", len(ranges)), ranges[0].from, ranges[len(ranges)-1].to}
	first := slices.IndexFunc(all, diverged)
	return slices.Insert(slices.DeleteFunc(all, diverged), first, joined)
}

func (r *Reader) describe(c caveat) string {
	switch c.kind {
	case OtherBuild:
		return fmt.Sprintf("ticks %d to %d were run by build %s, and this is build %s", c.from, c.to, c.subject, r.options.BuildID)
	case OtherSchema:
		return fmt.Sprintf("ticks %d to %d were run by build %s, which has another schema, so the replay converts their state and may differ", c.from, c.to, c.subject)
	case Diverged:
		return fmt.Sprintf("%sfrom tick %d to %d the replay's state differs from the cluster's, to which it jumps back at each checkpoint; --verify looks for the cause", c.subject, c.from, c.to)
	}
	return c.subject
}
