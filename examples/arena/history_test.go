package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/doctest"
	"github.com/throng-sim/throng/internal/testing/testenv"
)

// asNode makes the test binary the game.
const asNode = "ARENA_AS_NODE"

func TestMain(m *testing.M) {
	switch os.Getenv(asNode) {
	case "":
		testenv.Overlap()
		m.Run()
	case "staged":
		throng.Main(stagedGame())
	default:
		main()
	}
}

// The numbers of the guide that differ from run to run.
const (
	tickOnPage       = "412"
	tickBeforeOnPage = "411"
	entityOnPage     = "4429185037"
	shardOnPage      = "2"
)

func TestTheGuideFindsTheDuplication(t *testing.T) {
	t.Parallel()
	blocks := doctest.Transcript(t, "../../docs/history.md")
	if len(blocks) < 2 || len(blocks[1]) > 5 {
		t.Fatal("the guide should plant the bug in its first block, and find it in a second of at most five commands")
	}
	sh := &shell{t: t, dir: t.TempDir(), addresses: map[string]string{}, figures: doctest.Figures{}}
	sh.run(blocks[0])
	if sh.recoveries == 0 {
		t.Error("no node was lost")
	}
	sh.figures = doctest.Figures{tickOnPage: "", tickBeforeOnPage: "", entityOnPage: "", shardOnPage: ""}
	sh.run(slices.Concat(blocks[1:]...))

	tick, _ := strconv.Atoi(sh.figures[tickOnPage])
	later, _ := filepath.Glob(filepath.Join(sh.dir, "archive", "*", "*.backup"))
	later = slices.DeleteFunc(later, func(path string) bool { return filepath.Base(path) < fmt.Sprintf("%012d", tick) })
	if len(later) < 5 {
		t.Errorf("only %d checkpoints follow tick %d", len(later), tick)
	}
	if said := sh.coordinator(t.Context(), "--json", "history", "inputs", "--name", "pay", "--limit", "1"); !strings.Contains(said, fmt.Sprintf(`"tick":%d,`, tick)) {
		t.Errorf("the guide has found tick %d, and the first payment is %s", tick, said)
	}
}
