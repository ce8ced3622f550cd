package replay_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/nodetest"
)

var harms = map[string]func([]byte) []byte{
	"cut":     func(data []byte) []byte { return data[:len(data)-10] },
	"emptied": func([]byte) []byte { return nil },
	"flipped": func(data []byte) []byte { return slices.Replace(data, len(data)/2, len(data)/2+1, ^data[len(data)/2]) },
}

// harm changes a file of the archive, and returns its name.
func (s *story) harm(tick uint64, kind string, change func([]byte) []byte) string {
	path := nodetest.ArchiveFile(s.t, s.archive, tick, kind)
	data, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, change(data), 0o600)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return filepath.Base(path)
}

func TestWhatAnArchiveLacksIsNamed(t *testing.T) {
	whole := record(t)
	t.Run("a missing segment", func(t *testing.T) { testGap(whole.copy(t), false) })
	t.Run("a series past a gap", func(t *testing.T) { testFrom(whole.copy(t)) })
	t.Run("a change within a gap", func(t *testing.T) {
		s := whole.copy(t)
		nodetest.MakeGap(t, s.archive, 60, 80)
		do(replay(t, s.archive), "history find entities --below 31 --from 6").Prints(t, `^Between ticks 60 and 80, entities goes from 31 to 30\.`)
	})
	t.Run("a recorded gap", func(t *testing.T) { testGap(whole.copy(t), true) })
	for name, change := range harms {
		t.Run("a segment that is "+name, func(t *testing.T) {
			s := whole.copy(t)
			file := s.harm(60, ".log", change)
			nodetest.RemoveFiles(t, s.archive, 41, 59, ".backup")
			n := replay(t, s.archive)
			s.seek(n, 39, 40, 60, 70, 40)
			n.Do("seek", "59").Fails(t, file)
			s.seek(n, 40)
			n.Do("step", "20").Fails(t, file)
			s.expectAt(n, int(ask[status](t, n, "status").Tick))
			if stepped := n.Do("step"); !regexp.MustCompile(`the segment of ticks \d+ to 60, `).MatchString(stepped.Stderr) {
				t.Errorf("a step into the segment gives %+v", stepped)
			}
			n.Do("status").Prints(t, "Note .*"+regexp.QuoteMeta(file))
			n.Do("history", "inputs").Fails(t, file)
			n.Do("history", "trace", "--key", "scout").Fails(t, file)
			do(n, "history trace --key scout --from 61").Prints(t, "destroyed")
			s.seek(n, 61)
		})
		t.Run("a checkpoint that is "+name, func(t *testing.T) {
			s := whole.copy(t)
			file := s.harm(60, ".backup", change)
			n := replay(t, s.archive)
			n.Do("seek", "65").Prints(t, "Note: the checkpoint of tick 60, .*"+regexp.QuoteMeta(file))
			s.expectAt(n, 65)
		})
	}
	t.Run("a damaged beginning", func(t *testing.T) {
		s := whole.copy(t)
		file := s.harm(0, ".backup", harms["cut"])
		nodetest.RemoveFiles(t, s.archive, 1, 19, ".backup")
		n := replay(t, s.archive)
		s.expectAt(n, 20)
		n.Do("seek", "5").Fails(t, file)
		if !strings.Contains(n.Log(), file) {
			t.Errorf("the log does not name %s", file)
		}
		if got := nodetest.Run(t, game(), "--replay", s.archive, "--ticks=5"); got.Code == 0 || !strings.Contains(got.Stderr, file) {
			t.Errorf("a run to a tick that is lost gives %+v", got)
		}
	})
}

func testFrom(s *story) {
	t, file := s.t, filepath.Join(s.t.TempDir(), "series.csv")
	nodetest.MakeGap(t, s.archive, 40, 60)
	run := func(args ...string) nodetest.Result {
		return nodetest.Run(t, game(), append([]string{"--replay", s.archive, "--workers=1", "--series", file, "--every=10"}, args...)...)
	}
	if got := run(); got.Code == 0 || !strings.Contains(got.Stderr, "--from 60 starts after the gap") {
		t.Errorf("a series up to the gap gives %+v", got)
	}
	run("--from=50").Fails(t, "--from 60 starts after the gap")
	run("--from=101").Fails(t, "tick 101 is outside the history")
	run("--from=70", "--ticks=65").Fails(t, "--from 70 is after --ticks 65")
	got := run("--from=65", "--ticks=90")
	rows, err := os.ReadFile(file)
	if got.Stdout != s.reports[90] || !regexp.MustCompile(`\n30,.*\n40,.*\n70,.*\n80,.*\n90,.*\n$`).Match(rows) {
		t.Errorf("the replay gives %+v, and has written %q: %v", got, rows, err)
	}
	s.expectAt(replay(t, s.archive, "--from=65"), 65)
	nodetest.Run(t, game(), "--from=5").Fails(t, "--from needs --replay")
}

func testGap(s *story, recorded bool) {
	t, named := s.t, "lacks ticks 41 to 59"
	if recorded {
		named = "has a gap from tick 41 to 59"
		world := filepath.Dir(nodetest.ArchiveFile(t, s.archive, 0, ".backup"))
		if err := os.WriteFile(filepath.Join(world, "000000000041-000000000060-0-0-0-1.gap"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	nodetest.MakeGap(t, s.archive, 40, 60)
	n := replay(t, s.archive, "--fast")
	n.Do("status").Prints(t, "Note .*"+named)
	s.seek(n, 60, 40, 99, 35)
	n.Do("seek", "50").Fails(t, named)
	s.expectAt(n, 35)

	n.Do("resume").Prints(t, "")
	nodetest.Until(t, "the replay stands before the gap", func() bool { return strings.Contains(n.Do("status").Stdout, "a step goes past it") })
	s.expectAt(n, 40)
	n.Do("step").Prints(t, "60")
	s.expectAt(n, 60)

	for _, question := range []string{"inputs", "trace --key scout", "find entities --below 31 --from 6"} {
		do(n, "history %s", question).Prints(t, `(?s)\b70\b.*Note: .*`+named)
	}
	for _, question := range []string{"inputs", "trace --key scout"} {
		do(n, "history %s --from 60 --to 60", question).Prints(t, `^0 \w+ in tick 60\.\nNote: .*`+named+`.*\n$`)
		do(n, "history %s --from 61 --to 61", question).Prints(t, `in tick 61\.\n$`)
	}
	do(n, "history diff 50").Fails(t, named)
	do(n, "history diff 60").Fails(t, "name ticks 40 and 60")
}
