package playback

import (
	"strings"
	"testing"
)

func TestManyDivergedRangesAreOneCaveat(t *testing.T) {
	t.Parallel()
	r := &Reader{}
	for from := uint64(10); from < 2000; from += 10 {
		r.note(Diverged, from, from+5, "")
	}
	r.note(Gap, 1997, 1999, "a gap")
	all := r.Caveats(0, 2000)
	if len(all) != 2 || !strings.HasPrefix(all[0].Detail, "in 199 ranges from tick 10 to 1995 ") || all[1].Kind != Gap {
		t.Errorf("all caveats are %v", all)
	}
	if few := r.Caveats(20, 45); len(few) != 3 {
		t.Errorf("those of three ranges are %v", few)
	}
}
