package cli

import (
	"errors"
	"strings"
	"testing"
)

func TestErrorsCannotSteerTheTerminal(t *testing.T) {
	var out strings.Builder
	Fail(&out, "p", errors.New("zoë \x1b[2J\u202e\n\tline"))
	if want := "p: zoë \\u001b[2J\\u202e\n    line\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestTickProgress(t *testing.T) {
	for got, want := range map[string]string{
		TickProgress(1000, 1999, 2000, 0):    "tick 1,999 of 2,000 (99%)",
		TickProgress(0, 250, 1_000_000, 1e4): "tick 250 of 1,000,000 (0%), 10000 ticks/s, 1m40s left",
		TickProgress(0, 0, 0, 30):            "tick 0 of 0",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
