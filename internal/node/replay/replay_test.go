package replay_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/replication/client"
)

type status struct {
	State                   string
	Tick, History, Revision uint64
	Disabled                []string `json:"disabled_processors"`
}

func TestEveryTickIsWhatTheWorldHad(t *testing.T) {
	s := record(t)
	n := replay(t, s.archive).Await("paused")
	n.Do("status").Prints(t, `Replay +ticks 0 to 100 of `)
	s.expectAt(n, 0)
	s.seek(n, rand.New(rand.NewPCG(1, 2)).Perm(lastTick+1)...)

	s.seek(n, 17)
	n.Do("step", "25").Prints(t, "42")
	s.expectAt(n, 42)
	for tick, want := range map[int]uint64{29: 1, 30: 2, 31: 2} {
		s.seek(n, tick)
		if got := ask[struct{ Revision uint64 }](t, n, "scenario", "show").Revision; got != want || ask[status](t, n, "status").Revision != want {
			t.Errorf("tick %d is under revision %d, not %d", tick, got, want)
		}
	}

	s.seek(n, 8)
	n.Do("--json", "entity", "--key", "scout").Prints(t, `"tick":8,.*"shard":0,.*"x":199\.5`)
	n.Do("--json", "query", "--template", "wanderer").Prints(t, `"tick":8,"total":31\b`)
	n.Do("--json", "watch", "--frames", "1").Prints(t, `^\{"tick":8,"enter":\[\{`)
	n.Do("pipeline").Prints(t, "wander")
	s.seek(n, 5)
	n.Do("entity", "--key", "scout").Fails(t, "scout")

	s.seek(n, lastTick-3)
	n.Do("resume").Prints(t, "")
	nodetest.Until(t, "the replay has ended", func() bool { return ask[status](t, n, "status").Tick == lastTick })
	s.expectAt(n.Await("paused"), lastTick)
	n.Do("step").Fails(t, "ends at tick 100")
	n.Do("resume").Fails(t, "ends at tick 100")
	n.Do("seek", "101").Fails(t, "goes from tick 0 to 100")
	n.Do("seek", "soon").Fails(t, "the tick")
	s.expectAt(n, lastTick)

	if got := nodetest.Run(t, game(), "--replay", s.archive, "--ticks=77"); got.Stdout != s.reports[77] {
		t.Errorf("with --ticks the replay gives %+v, and the world had %s", got, s.reports[77])
	}
}

// positions describes all that a subscriber sees.
func positions(t *testing.T, c *client.Client) map[uint64]string {
	seen := map[uint64]string{}
	for e := range c.Mirror().Entities() {
		value, _ := e.Value("position")
		text, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		seen[e.ID()] = string(text)
	}
	return seen
}

func subscribe(t *testing.T, n *nodetest.Node, selection client.Selection) *client.Client {
	c, err := client.Dial(harness.Context(t), client.Options{Addresses: []string{n.Addr}, Exact: true, Selection: selection})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func frameAt(t *testing.T, c *client.Client, tick uint64) *client.Frame {
	t.Helper()
	for ctx := harness.Context(t); ; {
		frame, err := c.Next(ctx)
		if err != nil {
			t.Fatalf("no frame of tick %d: %v", tick, err)
		}
		if frame.Tick == tick {
			return frame
		}
	}
}

func TestASeekBackwardsIsANewHistoryForSubscribers(t *testing.T) {
	n := replay(t, record(t).archive)
	c, before := subscribe(t, n, client.Selection{}), uint64(0)
	history := frameAt(t, c, 0).History
	// These cross the scout's birth and death, and the revision, in both directions.
	for _, tick := range []uint64{12, 65, 64, 75, 50, 3, 31, 29, 30, 0} {
		do(n, "seek %d", tick).Prints(t, "")
		frame := frameAt(t, c, tick)
		if rose := frame.History > history; rose != (tick < before) {
			t.Errorf("from tick %d to %d, the history goes from %d to %d", before, tick, history, frame.History)
		}
		history, before = frame.History, tick

		newcomer := subscribe(t, n, client.Selection{})
		frameAt(t, newcomer, tick)
		total := ask[struct{ Total int }](t, n, "query").Total
		if got, want := positions(t, c), positions(t, newcomer); !maps.Equal(got, want) || len(got) != total {
			t.Errorf("at tick %d of %d entities, a subscriber has %v and a newcomer %v", tick, total, got, want)
		}
		newcomer.Close()
	}
	n.Do("step", "2").Prints(t, "")
	if frame := frameAt(t, c, 2); frame.History != history {
		t.Errorf("a step has changed the history to %d", frame.History)
	}
}

func TestASeekBringsEveryBandUpToDate(t *testing.T) {
	n := replay(t, record(t).archive)
	plain := client.Selection{Area: client.Circle{X: 200, Y: 200, Radius: 180}}
	banded := plain
	banded.Bands = []client.Band{{Beyond: 40, Every: 3}, {Beyond: 90, Every: 8}}
	viewers := []*client.Client{subscribe(t, n, plain), subscribe(t, n, banded), subscribe(t, n, banded)}
	// Each seek goes backwards, or farther than the slowest band waits.
	for _, tick := range []uint64{12, 20, 65, 64, 75, 3, 31, 29, 37} {
		do(n, "seek %d", tick).Prints(t, "")
		for _, c := range viewers {
			frameAt(t, c, tick)
			if got, want := positions(t, c), positions(t, viewers[0]); !maps.Equal(got, want) || len(got) < 10 {
				t.Errorf("at tick %d, a subscriber with bands has %v and one without %v", tick, got, want)
			}
		}
	}
}

func TestAReplayRefusesToChangeAnything(t *testing.T) {
	s := record(t)
	n := replay(t, s.archive)
	s.seek(n, 10)
	for _, command := range []string{
		"input award", "spawn wanderer --at 1,1", "destroy --key scout", "scenario apply --set weather.wind=5", "resume --disable wander",
		"checkpoint", "move 0 replay", "rebalance", "drain replay", "remove replay", "bots 1", "snapshot save " + filepath.Join(t.TempDir(), "backup"),
	} {
		do(n, "%s", command).Fails(t, "a replay is read-only")
	}
	n.Do("checkpoint").Fails(t, "--restore-to TICK")
	s.expectAt(n, 10)

	for _, flag := range []string{"--set=seed=1", "--restore=x", "--archive=x", "--data-dir=x", "--cluster-listen=127.0.0.1:1"} {
		name, _, _ := strings.Cut(flag, "=")
		nodetest.Run(t, game(), "--replay", s.archive, flag).Fails(t, "does not go with "+name)
	}
	nodetest.Run(t, game(), "--replay", t.TempDir()).Fails(t, "holds no archive")
	nodetest.Run(t, game(), "--replay", nodetest.File(t, "notes.txt", "hello")).Fails(t, "notes.txt")

	dir := t.TempDir()
	living := nodetest.Start(t, game(), append([]string{"--data-dir", dir}, smallWorld...)...).Await("paused")
	nodetest.Run(t, game(), "--replay", dir).Fails(t, "--backup-to FILE")
	for _, command := range []string{"seek 0", "history inputs", "history trace 1", "history diff 1", "history find steps --above 0"} {
		do(living, "%s", command).Fails(t, "start another with --replay")
	}
}

func TestProcessorsThatWereSwitchedOffStayOff(t *testing.T) {
	t.Parallel()
	archive, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	n := nodetest.Start(t, game(), "--archive", archive, "--data-dir", t.TempDir(), "--set=params.entities=30", "--set=params.panic_at=5").Await("halted")
	n.Do("resume", "--disable", "bomb,wander").Prints(t, "")
	nodetest.Until(t, "the world is past the bomb", func() bool { return ask[status](t, n, "status").Tick > 6 })
	last := ask[status](t, n, "pause").Tick
	want := n.Do("--json", "report").Stdout
	n.Do("snapshot", "save", backup).Prints(t, "")
	n.Stop()

	for _, source := range []string{archive, backup} {
		n = replay(t, source)
		do(n, "seek %d", last).Prints(t, "")
		if got := n.Do("--json", "report").Stdout; got != want {
			t.Errorf("the replay reports %s, and the world had %s", got, want)
		}
		if got := fmt.Sprint(ask[status](t, n, "status").Disabled); got != "[bomb wander]" {
			t.Errorf("the processors that are off are %s", got)
		}
	}
}
