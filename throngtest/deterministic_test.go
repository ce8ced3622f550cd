package throngtest_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/flawed"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// verdict returns what AssertDeterministic says after some ticks.
func verdict(t *testing.T, sim *shard.Simulation, ticks int, set ...string) string {
	r := &recorder{TB: t}
	w := throngtest.New(r, sim, throngtest.Options{Set: set})
	w.Step(ticks)
	w.AssertDeterministic()
	return strings.Join(r.errors, "\n")
}

func TestAssertDeterministicLocatesEachKindOfMistake(t *testing.T) {
	// A captured variable is first lost between the ticks 5 and 6.
	for mistake, tick := range map[string]int{"rand": 5, "clock": 5, "map": 5, "cache": 5, "captured": 6} {
		t.Run(mistake, func(t *testing.T) {
			got := verdict(t, flawed.New(), 20, "params.from=5", "params.mistake="+mistake)
			want := fmt.Sprintf("tick %d, shard 2, processor gamble, entity %d (2:1.1), field purse.luck ", tick, uint64(flawed.Entity))
			if !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

type coin struct{ Side uint64 }

// tossing has 64 entities on each shard, and a processor between two that defer sound commands.
func tossing(toss func(ctx *ecs.Context, e ecs.Entity)) *shard.Simulation {
	sim := shard.NewSimulation("tossing")
	shard.Fragment[coin](sim, "coin")
	shard.Signal[coin](sim, "call")
	shard.Record[coin](sim, "bet")
	sim.SetupShards(func(s *shard.Setup) error {
		s.World.CreateBatch(ecs.NewBundle(s.World.Registry()), 64, func(ecs.Chunk, int) {})
		return nil
	})
	sound := func(p *ecs.Processor) {
		p.Run(func(ctx *ecs.Context) {
			ctx.Defer().Destroy(ctx.Defer().Create(ecs.NewBundle(ctx.World().Registry(), coin{})))
		})
	}
	sim.Processor("before", sound)
	sim.Processor("toss", func(p *ecs.Processor) {
		q := p.Query()
		p.Run(func(ctx *ecs.Context) {
			for c := range q.Chunks(ctx) {
				for _, e := range c.Entities() {
					toss(ctx, e)
				}
			}
		})
	})
	sim.Processor("after", sound)
	return sim
}

func TestAssertDeterministicBlamesWhoeverDeferredIt(t *testing.T) {
	for field, toss := range map[string]func(*ecs.Context, ecs.Entity){
		"coin.side (fragment)": func(ctx *ecs.Context, e ecs.Entity) { ecs.Set(ctx.Defer(), e, coin{rand.Uint64()}) },
		"bet.side (record)":    func(ctx *ecs.Context, _ ecs.Entity) { shard.OutboxOf[coin](ctx).Put(ctx, coin{rand.Uint64()}) },
		"call.payload.side (timer)": func(ctx *ecs.Context, e ecs.Entity) {
			signals.Of[coin](ctx).Send(ctx, signals.Envelope{To: e, Delay: 5}, coin{rand.Uint64()})
		},
		"entity (entity)": func(ctx *ecs.Context, e ecs.Entity) {
			if rand.IntN(2) == 0 {
				ctx.Defer().Destroy(e)
			}
		},
	} {
		t.Run(field, func(t *testing.T) {
			got := verdict(t, tossing(toss), 2, "world.shards=[1,1]")
			if !strings.Contains(got, "tick 1, shard 0, processor toss,") || !strings.Contains(got, "field "+field) {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestAssertDeterministicBlamesAnInputAndItsPlayer(t *testing.T) {
	sim := tossing(func(*ecs.Context, ecs.Entity) {})
	sim.Sessions(shard.Sessions{Join: func(*shard.Join) error { return nil }})
	shard.PlayerInput(sim, "flip", func(call *shard.Call[coin]) error {
		ecs.Set(call.Context.Defer(), call.Entity, coin{rand.Uint64()})
		return nil
	})
	r := &recorder{TB: t}
	w := throngtest.New(r, sim, throngtest.Options{Set: []string{"world.shards=[1,1]"}})
	w.Join("ann", nil).Send("flip", coin{})
	w.Step(3)
	w.AssertDeterministic()
	if got := strings.Join(r.errors, "\n"); !strings.Contains(got, "flip") || !strings.Contains(got, `the player "ann"`) || !strings.Contains(got, "field coin") {
		t.Errorf("got %q", got)
	}
}

func TestAssertDeterministicBlamesTheSetUp(t *testing.T) {
	sim := tossing(func(*ecs.Context, ecs.Entity) {})
	sim.SetupShards(func(s *shard.Setup) error {
		s.World.Create(ecs.NewBundle(s.World.Registry(), coin{rand.Uint64()}))
		return nil
	})
	if got := verdict(t, sim, 0); !strings.Contains(got, "tick 0, shard 0, processor (setup), entity") {
		t.Errorf("got %q", got)
	}
}

func TestATestThatDiffersInEachProcessRaisesNoAlarm(t *testing.T) {
	pid := uint64(os.Getpid())
	sim := tossing(func(ctx *ecs.Context, e ecs.Entity) { ecs.Set(ctx.Defer(), e, coin{pid}) })
	if got := verdict(t, sim, 2, "world.shards=[1,1]"); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestWithoutANewProcessACacheThatIsRefreshedIsStillFound(t *testing.T) {
	t.Setenv("THRONGTEST_PROCESS", "off")
	if got := verdict(t, flawed.New(), 20, "params.mistake=refreshed"); !strings.Contains(got, "shard 2, processor gamble,") {
		t.Errorf("got %q", got)
	}
}

func TestWhatATestDoesAroundItsWorldRaisesNoAlarm(t *testing.T) {
	var side, lastTick uint64
	sim := tossing(func(ctx *ecs.Context, e ecs.Entity) {
		ecs.Set(ctx.Defer(), e, coin{side})
		lastTick = ctx.Tick
	})
	w := throngtest.New(t, sim, throngtest.Options{Set: []string{"world.shards=[1,1]"}})
	side = 7 // A new process never gets here.
	w.Step(9)
	w.AssertDeterministic()
	t.Setenv("THRONGTEST_PROCESS", "off")
	w.AssertDeterministic()
	if lastTick != 9 {
		t.Errorf("the processor has last seen tick %d", lastTick)
	}
}

// logging keeps what a test writes to its output.
type logging struct {
	testing.TB
	log strings.Builder
}

func (l *logging) Output() io.Writer { return &l.log }

func TestAVariableThatTheSetUpFillsIsOnlyMentioned(t *testing.T) {
	var first ecs.Entity
	sim := tossing(func(ctx *ecs.Context, e ecs.Entity) { ecs.Set(ctx.Defer(), e, coin{uint64(first)}) })
	sim.Setup(func(s *shard.Setup) error {
		first = s.World.Create(ecs.NewBundle(s.World.Registry()))
		return nil
	})
	l := &logging{TB: t}
	w := throngtest.New(l, sim, throngtest.Options{Set: []string{"world.shards=[1,1]"}})
	w.Step(8)
	w.AssertDeterministic()
	if !strings.Contains(l.log.String(), "a variable that its set-up fills") {
		t.Errorf("the log is %q", l.log.String())
	}
}

func TestANewProcessLeavesTheFilesOfTheFirstAlone(t *testing.T) {
	const name = "throngtest-fixture"
	// The first has the same path in every process, and the second would have without a temporary folder for each.
	paths := []string{name, filepath.Join(os.TempDir(), name)}
	for _, path := range paths {
		if err := os.WriteFile(path, fmt.Append(nil, os.Getpid()), 0o600); err != nil {
			t.Skip(err)
		}
		t.Cleanup(func() { os.Remove(path) })
	}
	t.Run("group", func(t *testing.T) {
		for _, name := range []string{"a (b)/c", "a (b)/c"} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				if got := verdict(t, flawed.New(), 20, "params.mistake=cache"); !strings.Contains(got, "processor gamble") {
					t.Errorf("got %q", got)
				}
			})
		}
	})
	_, err := os.Stat(paths[0])
	if text, _ := os.ReadFile(paths[1]); err != nil || string(text) != fmt.Sprint(os.Getpid()) {
		t.Errorf("%v, and the temporary file holds %q", err, text)
	}
}

// standIn has only the methods that the first release called, as in an example.
type standIn struct{ logging }

func (*standIn) Helper()        {}
func (*standIn) Cleanup(func()) {}

func TestAssertDeterministicWorksOutsideATest(t *testing.T) {
	s := &standIn{}
	w := throngtest.New(s, flawed.New(), throngtest.Options{})
	w.Step(5)
	w.AssertDeterministic()
	if !strings.Contains(s.log.String(), "may miss a package-level cache: only a test") {
		t.Errorf("the log is %q", s.log.String())
	}
}

func FuzzASoundWorldPassesInAFuzzTest(f *testing.F) {
	f.Add(uint8(6))
	f.Fuzz(func(t *testing.T, ticks uint8) {
		if got := verdict(t, flawed.New(), int(ticks)); got != "" {
			t.Error(got)
		}
	})
}
