package shard_test

import (
	"errors"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/throngtest"
)

type ballast struct{ Bytes [1024]byte }

// runaway returns a world in which a step is repeated for ever: by a processor in tick 1, or by the handler of "go".
func runaway(t testing.TB, inHandler bool, step func(*ecs.Context, *ecs.Bundle), set ...string) *throngtest.World {
	sim := shard.NewSimulation("runaway")
	shard.Fragment[ballast](sim, "ballast")
	shard.Signal[ballast](sim, "ballast")
	shard.Event[ballast](sim, "ballast")
	loop := func(ctx *ecs.Context) {
		for heavy := ecs.NewBundle(ctx.World().Registry(), ballast{}); ; {
			step(ctx, heavy)
		}
	}
	shard.Input(sim, "go", func(call *shard.Call[struct{}]) error {
		loop(call.Context)
		return nil
	})
	if !inHandler {
		sim.Processor("loop", func(p *ecs.Processor) {
			p.Exclusive()
			p.Run(loop)
		})
	}
	return throngtest.New(t, sim, throngtest.Options{Set: set})
}

// capMemory leaves the process about 64 MiB more than it uses. The test cannot be a parallel one.
func capMemory(t *testing.T) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	before := debug.SetMemoryLimit(int64(2*stats.HeapAlloc) + 64<<20)
	t.Cleanup(func() { debug.SetMemoryLimit(before) })
}

func TestALoopWithoutEndHaltsBeforeMemoryRunsOut(t *testing.T) {
	for name, step := range map[string]func(*ecs.Context, *ecs.Bundle){
		"create": func(ctx *ecs.Context, b *ecs.Bundle) { ctx.World().Create(b) },
		"defer":  func(ctx *ecs.Context, b *ecs.Bundle) { ctx.Defer().Create(b) },
		"set":    func(ctx *ecs.Context, _ *ecs.Bundle) { ecs.Set(ctx.Defer(), 0, ballast{}) },
		"signal": func(ctx *ecs.Context, _ *ecs.Bundle) {
			signals.Of[ballast](ctx).Send(ctx, signals.Envelope{}, ballast{})
		},
		"emit": func(ctx *ecs.Context, _ *ecs.Bundle) {
			shard.EmitterOf[ballast](ctx).Emit(ctx, shard.Notice{}, ballast{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			capMemory(t)
			wantError(t, runaway(t, false, step).TryStep(1), "tick 1", "loop", "running out of memory")
		})
	}
}

func TestAWorldThatIsTooLargeHaltsBeforeMemoryRunsOut(t *testing.T) {
	for name, set := range map[string][]string{
		"shards":     {"world.shards=[128, 128]", "params.entities=0"},
		"ghosts":     {"world.shards=[16, 16]", "world.margin=500", "params.entities=20000"},
		"neighbours": {"world.shards=[1, 1]", "world.size=[1e5, 1e5]", "params.entities=5e5"},
	} {
		t.Run(name, func(t *testing.T) {
			capMemory(t)
			_, err := throng.Run(t.Context(), flock.New(), throng.RunOptions{Ticks: 2, Set: set})
			wantError(t, err, "running out of memory")
		})
	}
}

// fatal turns the failure of a test into a panic with its message.
type fatal struct{ testing.TB }

func (fatal) Fatal(args ...any) { panic(args[0]) }

func TestALackOfMemoryHaltsAndDoesNotRejectAnInput(t *testing.T) {
	capMemory(t)
	w := runaway(fatal{t}, true, func(ctx *ecs.Context, _ *ecs.Bundle) { ecs.Set(ctx.Defer(), 0, ballast{}) })
	defer func() {
		halt, _ := recover().(string)
		wantError(t, errors.New(halt), "tick 1, shard 0", "running out of memory")
	}()
	t.Errorf("the world went on, with %v", w.Send("go", nil))
}

func TestTheLimitOnEntitiesHoldsWithinATick(t *testing.T) {
	create := func(ctx *ecs.Context, _ *ecs.Bundle) { ctx.Defer().Create(nil) }
	err := runaway(t, false, create, "limits.entities=1000").TryStep(1)
	wantError(t, err, "1001 entities", "limits.entities is 1000")
	if halt := (*contract.Halt)(nil); !errors.As(err, &halt) || halt.Stack != "" {
		t.Errorf("want a halt without a stack, got %#v", err)
	}
}
