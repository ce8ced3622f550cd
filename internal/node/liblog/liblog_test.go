package liblog

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

func TestALineHasOneTimeAndOnlyASimulationKeepsItsLevel(t *testing.T) {
	var out strings.Builder
	log := zerolog.New(&out).Hook(zerolog.HookFunc(func(e *zerolog.Event, _ zerolog.Level, _ string) { e.Str("time", "now") }))
	Simulation(log).With("a", 1).Warn("mine")
	Slog(log, "actors").Error("theirs")
	want := `{"level":"warn","a":1,"time":"now","message":"mine"}` + "\n" + `{"level":"debug","library":"actors","time":"now","message":"theirs"}` + "\n"
	if out.String() != want {
		t.Errorf("the log is %s", &out)
	}
}
