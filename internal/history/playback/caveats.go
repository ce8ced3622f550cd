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
	// Diverged is a range in which the replay has not had the recorded digests.
	Diverged = "diverged"
)

// maxCaveats is how many are listed at a time.
const maxCaveats = 100

// caveat is a range of ticks. The subject is its sentence or, for another build, the names.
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

// noteOtherCode notes a segment that this build has not run.
func (r *Reader) noteOtherCode(s *segment) {
	if s.From == s.To {
		return
	}
	own, builds := r.options.BuildID, s.builds()
	names := cmp.Or(strings.Join(builds, " and "), "without a name")
	// If the program cannot be built, that is reported by whoever needs it.
	if program, err := r.program(s, ticklog.NumberOf(s.log.Lineage)); err == nil && s.log.Schema != 0 && s.log.Schema != program.Schema().Fingerprint() {
		r.note(OtherSchema, s.From+1, s.To, names)
	} else if own != "" && slices.ContainsFunc(builds, func(build string) bool { return build != own }) {
		r.note(OtherBuild, s.From+1, s.To, names)
	}
}

// Caveats lists the first 100 that concern the ticks from one to another. It has all gaps, and
// of the other kinds those in the segments that have been read.
func (r *Reader) Caveats(from, to uint64) (list []*throngv1.HistoryCaveat) {
	for _, c := range r.caveats {
		if c.from <= to && c.to >= from && len(list) < maxCaveats {
			list = append(list, &throngv1.HistoryCaveat{Kind: c.kind, From: c.from, To: c.to, Detail: r.describe(c)})
		}
	}
	return list
}

func (r *Reader) describe(c caveat) string {
	switch c.kind {
	case OtherBuild:
		return fmt.Sprintf("ticks %d to %d were run by build %s, and this is build %s", c.from, c.to, c.subject, r.options.BuildID)
	case OtherSchema:
		return fmt.Sprintf("ticks %d to %d were run by build %s, which has another schema, so the replay converts their state and may differ", c.from, c.to, c.subject)
	case Diverged:
		return fmt.Sprintf("from tick %d to %d the replay does not have the digests that the cluster recorded; node --verify looks for the cause", c.from, c.to)
	}
	return c.subject
}
