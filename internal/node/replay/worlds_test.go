package replay_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/flawed"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/signals"
)

// digested is a segment in which each of the three shards has a digest. Measured time picks their ticks,
// and after a stall only one in 512 has one.
const digested = 1100

// recordFlawed archives a world of two segments, and returns its reports by tick.
func recordFlawed(t *testing.T, sim *shard.Simulation, segment int, args ...string) (archive string, reports map[int]string) {
	t.Parallel()
	archive, reports = t.TempDir(), map[int]string{}
	n := nodetest.Start(t, sim, append(args, "--archive", archive, "--paused", "--fast", "--workers=1")...).Await("paused")
	for _, tick := range []int{segment, 2 * segment} {
		do(n, "step %d", segment-1).Prints(t, "")
		reports[tick-1] = n.Do("report").Stdout
		n.Do("step").Prints(t, "")
		reports[tick] = n.Do("report").Stdout
		n.ArchiveCheckpoint(archive)
	}
	n.Stop()
	return archive, reports
}

func expectReport(t *testing.T, n *nodetest.Node, want string) {
	t.Helper()
	if got := n.Do("report"); got.Stdout != want {
		t.Errorf("the replay reports %+v, and the world had %s", got, want)
	}
}

func TestATraceFollowsAnEntityThroughRooms(t *testing.T) {
	archive, reports := recordFlawed(t, flawed.New(), 10, "--set=world.partition=keyed", "--set=world.shards=3", "--set=params.rooms=true")
	n := nodetest.Start(t, flawed.New(), "--replay", archive)
	for _, tick := range []int{19, 9, 20} {
		do(n, "seek %d", tick).Prints(t, "")
		expectReport(t, n, reports[tick])
	}
	do(n, "history trace %d --fragments purse", flawed.Entity).Prints(t, `(?s)\n20 +\d +processor earn +purse.gold: "19" -> "20"\n.*\n60 changes in`)
	do(n, "history trace %d --from 3", flawed.Entity).Prints(t, `(?s)processor wander +throng.room.key.*exchange +handed off`)
}

func TestAReplayThatDiffersSaysSo(t *testing.T) {
	archive, reports := recordFlawed(t, flawed.New(), digested, "--set=params.mistake=rand")
	nodetest.RemoveFiles(t, archive, 1, digested-1, ".backup")
	n := nodetest.Start(t, flawed.New(), "--replay", archive)
	const note = `Note: from tick \d+ to 1099 the replay's state differs from the cluster's`
	n.Do("seek", "1099").Prints(t, note)
	n.Do("--json", "status").Prints(t, fmt.Sprintf(`"diverged":\{"tick":\d+,"shards":\[%d\]\}`, flawed.Shard))
	n.Do("status").Prints(t, `Diverged +since tick \d+ at the latest, first on shards \[2\]\n`)
	n.Do("step").Prints(t, "1100")
	expectReport(t, n, reports[digested])
	n.Do("--json", "status").Prints(t, `"diverged":null`)
	n.Do("history", "diff", "1099").Prints(t, note+`.*\n$`)
	n.Do("history", "diff", "1100").Prints(t, "Note: tick 1099 is as this replay ran it, and in tick 1100 it took the cluster's checkpoint")
}

func TestATraceNamesTheSignalsThatAProcessorWasGiven(t *testing.T) {
	const sender = 1 << 40
	sim := func() *shard.Simulation {
		sim := flawed.New()
		shard.Signal[flawed.Gift](sim, "tip")
		sim.Processor("book", func(p *ecs.Processor) {
			q, tip := p.Query(), signals.Of[flawed.Gift](p)
			purses, tips := ecs.Write[flawed.Purse](q), signals.Receive(signals.NewInbox(p, q), tip)
			p.Run(func(ctx *ecs.Context) {
				if _, here := q.Find(ctx, sender); here && ctx.Tick == 2 {
					tip.Send(ctx, signals.Envelope{From: sender, To: flawed.Entity, Delay: 3}, flawed.Gift{Gold: 13})
					tip.Send(ctx, signals.Envelope{To: flawed.Entity + 1, Delay: 3}, flawed.Gift{Gold: 1})
				}
				for d, gift := range tips.All(ctx) {
					purses.Get(d.Row).Gold += gift.Gold
				}
			})
		})
		return sim
	}
	archive, _ := recordFlawed(t, sim(), 4)
	n := nodetest.Start(t, sim(), "--replay", archive)
	got := do(n, "history trace %d", flawed.Entity)
	got.Prints(t, `\n5 +2 +processor book +given signal tip \{"gold":"13"\}, sent in tick 2 by 1099511627776\n +purse.gold: `)
	if strings.Count(got.Stdout, "signal") != 1 {
		t.Errorf("other changes name a signal too: %s", got.Stdout)
	}
	do(n, "history trace %d --json", flawed.Entity).Prints(t, `"signals":\[\{"name":"tip","sender":"1099511627776","sent_tick":2,"value":\{"gold":"13"\}\}\]`)
}

func TestAPanicInAReplayLeavesItAtTheTickBefore(t *testing.T) {
	var armed atomic.Bool
	touchy := func() *shard.Simulation {
		sim := flawed.New()
		sim.Processor("touchy", func(p *ecs.Processor) {
			p.Run(func(ctx *ecs.Context) {
				if ctx.Tick == 10 && armed.Load() {
					panic("a new bug")
				}
			})
		})
		return sim
	}
	archive, reports := recordFlawed(t, touchy(), 10)
	armed.Store(true)
	n := nodetest.Start(t, touchy(), "--replay", archive)
	if got := n.Do("step", "15"); got.Code == 0 {
		t.Errorf("a step through the panic gives %+v", got)
	}
	n.Do("status").Prints(t, `(?s)halted.*tick 10, shard \d, processor touchy: .*a new bug`)
	expectReport(t, n, reports[9])
	do(n, "history trace %d", flawed.Entity).Fails(t, "a new bug")
	do(n, "history trace %d --to 2", flawed.Entity).Prints(t, "processor earn")
	n.Do("seek", "19").Prints(t, "")
	expectReport(t, n.Await("paused"), reports[19])
}

func TestAssetsThatHaveMovedAreFoundByAScenario(t *testing.T) {
	sim := func() *shard.Simulation {
		sim := flawed.New()
		sim.Configure(func(c *shard.Config) error {
			_, err := c.ReadAsset("terrain.bin")
			return err
		})
		return sim
	}
	old, moved := filepath.Dir(nodetest.File(t, "terrain.bin", "hills")), filepath.Join(t.TempDir(), "moved")
	if err := os.WriteFile(filepath.Join(old, "world.yaml"), []byte("simulation: flawed"), 0o600); err != nil {
		t.Fatal(err)
	}
	archive, reports := recordFlawed(t, sim(), 2, "--scenario", filepath.Join(old, "world.yaml"))
	if err := os.Rename(old, moved); err != nil {
		t.Fatal(err)
	}
	nodetest.Run(t, sim(), "--replay", archive).Fails(t, "terrain.bin")
	n := nodetest.Start(t, sim(), "--replay", archive, "--scenario", filepath.Join(moved, "world.yaml"))
	n.Do("seek", "3").Prints(t, "")
	expectReport(t, n, reports[3])
}
