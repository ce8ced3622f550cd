package replay_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/testing/flawed"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	pb "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/shard"
)

func TestWhatMayDifferIsLoggedOnce(t *testing.T) {
	place, _ := recordFlawed(t, flawed.New(), digested, "--set=params.mistake=rand")
	warnings := func(sim *shard.Simulation) string {
		got := nodetest.Run(t, sim, "--replay", place, "--workers=1", "--log-level=warn", "--series", filepath.Join(t.TempDir(), "series.csv"))
		got.Prints(t, `"tick":2200`)
		return got.Stderr
	}
	if got := warnings(flawed.New()); !regexp.MustCompile(`^(.*"warn".*the replay's state differs.*\n){1,3}(.*no digest.*\n)?$`).MatchString(got) {
		t.Errorf("a replay that differs logs %s", got)
	}

	type extra struct{ Unused uint32 }
	wider := flawed.New()
	shard.Fragment[extra](wider, "extra")
	if got := warnings(wider); !regexp.MustCompile(`^.*ticks 1 to 2200 .* has another schema.*\n$`).MatchString(got) {
		t.Errorf("a replay with another schema logs %s", got)
	}
}

func TestATickThatNoDigestCoversIsWarnedOf(t *testing.T) {
	place, _ := recordFlawed(t, flawed.New(), 20)
	source, err := archive.Open(t.Context(), place)
	if err != nil {
		t.Fatal(err)
	}
	segment, err := source.Start(21)
	if err != nil {
		t.Fatal(err)
	}
	log, err := source.Header(t.Context(), segment)
	if err != nil {
		t.Fatal(err)
	}
	// Measured time picks the ticks that have digests.
	covered := slices.ContainsFunc(log.Digests, func(d *pb.ShardDigest) bool { return d.Tick == 21 })
	for ticks, want := range map[string]bool{"20": false, "21": !covered} {
		got := nodetest.Run(t, flawed.New(), "--replay", place, "--ticks", ticks)
		if got.Code != 0 || strings.Contains(got.Stderr, "no digest lies between them") != want {
			t.Errorf("tick %s gives %+v", ticks, got)
		}
	}
}
