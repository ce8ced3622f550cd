package probe_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/probe"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

func start(t *testing.T, sim *shard.Simulation, hosts int) *host.Local {
	t.Helper()
	definition := contract.Unwrap(sim)
	s := must(scenario.Parse("test.yaml", nil, scenario.Options{Defaults: map[string]string{definition.Name(): definition.Defaults()}}))
	world := must(host.NewLocal(must(definition.Build(s)), hosts, host.Options{Workers: 2}))
	t.Cleanup(world.Close)
	return world
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type (
	purse struct {
		Gold  int32
		Slots [2]uint8
	}
	mark  struct{ Seen int32 }
	bank  struct{ Gold int32 }
	tally struct{ Gold int32 }
	poke  struct{ Force int32 }
	sale  struct{ Price int32 }
)

// first is the handle of the first entity of shard 0.
const first = 1 << 40

// market does one thing to its one entity in each tick, through another kind of stage.
func market() *shard.Simulation {
	sim := shard.NewSimulation("market")
	sim.Defaults("world: {size: [100, 100], shards: [2, 1]}")
	shard.Fragment[purse](sim, "purse")
	shard.Fragment[mark](sim, "mark")
	shard.Resource[bank](sim, "bank")
	shard.Signal[poke](sim, "poke")
	shard.Record[sale](sim, "sale")
	shard.Global(sim, "tally", shard.GlobalRule[tally]{Merge: func(t *tally, part tally) { t.Gold += part.Gold }})
	shard.Input(sim, "grant", func(call *shard.Call[bank]) error {
		ecs.Set(call.Context.Defer(), first, purse{Gold: call.Value.Gold})
		return nil
	})
	sim.Setup(func(s *shard.Setup) error {
		if s.Shard == 0 {
			s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{X: 1}, purse{}))
		}
		return nil
	})
	at := func(tick uint64, name string, do func(*ecs.Context, *purse, *space.Position)) {
		sim.Processor(name, func(p *ecs.Processor) {
			q := p.Query()
			purses, positions := ecs.Write[purse](q), ecs.Write[space.Position](q)
			p.Run(func(ctx *ecs.Context) {
				for c := range q.Chunks(ctx) {
					if ctx.Tick == tick {
						do(ctx, &purses.Of(c)[0], &positions.Of(c)[0])
					}
				}
			})
		})
	}
	at(1, "defers", func(ctx *ecs.Context, _ *purse, _ *space.Position) { ecs.Set(ctx.Defer(), first, mark{1}) })
	at(1, "writes", func(_ *ecs.Context, p *purse, _ *space.Position) { p.Slots[1] = 7 })
	at(3, "moves", func(_ *ecs.Context, _ *purse, at *space.Position) { at.X = 60 })
	at(4, "sends", func(ctx *ecs.Context, _ *purse, _ *space.Position) {
		ecs.SetResource(ctx.Defer(), bank{2})
		shard.OutboxOf[sale](ctx).Put(ctx, sale{3})
		shard.TotalOf[tally](ctx).Add(ctx, tally{4})
		signals.Of[poke](ctx).Send(ctx, signals.Envelope{From: first, To: first}, poke{5})
		signals.Of[poke](ctx).Send(ctx, signals.Envelope{From: first, To: first, Delay: 9}, poke{6})
	})
	at(5, "bystander", func(ctx *ecs.Context, _ *purse, _ *space.Position) { ctx.Defer().Destroy(ctx.Defer().Create(nil)) })
	at(5, "kills", func(ctx *ecs.Context, _ *purse, _ *space.Position) { ctx.Defer().Destroy(first) })
	sim.Processor("observes", func(p *ecs.Processor) {
		ecs.OnAdd[mark](p)
		p.Run(func(ctx *ecs.Context) { ecs.Edit[purse](ctx.View(first)).Gold = 3 })
	})
	return sim
}

func TestTraceNamesTheAuthorOfEachChange(t *testing.T) {
	world := start(t, market(), 2)
	var got []string
	probe.Trace(world, first, func(stage probe.Stage, differences []probe.Difference) {
		d := differences[0]
		got = append(got, fmt.Sprintf("%d %s/%s%s %s: %s > %s", stage.Tick, stage.Author(first), stage.Deferred, stage.Input.GetWorld().GetName(), d.Field, d.Before, d.After))
	})
	must(world.Step())
	must(world.Step(&throngv1.Input{Kind: &throngv1.Input_World{World: &throngv1.WorldInput{Name: "grant", Payload: []byte{9}}}}))
	for range 4 {
		must(world.Step())
	}
	want := []string{
		"1 writes/ purse.slots[1]: 0 > 7",
		`1 defers/set mark:  > {"seen":1}`,
		"1 observes/ purse.gold: 0 > 3",
		"2 grant/grant purse.gold: 3 > 9",
		"3 moves/ position.x: 1 > 60",
		"3 (exchange)/ entity.shard: 0 > 1",
		`5 kills/destroy entity: {"shard":1,"owner":"0","dying":false} > `,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestDiffNamesWhatBelongsToNoEntity(t *testing.T) {
	world := start(t, market(), 1)
	for range 3 {
		must(world.Step())
	}
	before := probe.CaptureWorld(world, 0)
	must(world.Step())
	var got []string
	for _, d := range probe.Diff(before, probe.CaptureWorld(world, 0)) {
		got = append(got, fmt.Sprintf("%s %d %s %s", d.Kind, d.Shard, d.Field, d.After))
	}
	const poked = `{"from":"1099511627776","to":"1099511627776","to_key":["0","0"],`
	want := []string{
		"resource 1 bank.gold 2", "global 0 tally.gold 4", "global 1 tally.gold 4",
		"signal 1 poke " + poked + `"delay":1,"payload":{"force":5}}`,
		"timer 1 poke " + poked + `"delay":9,"payload":{"force":6}}`,
		`record 1 sale {"price":3}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWatchingChangesNoResultAndMissesNoChange(t *testing.T) {
	for _, sim := range []func() *shard.Simulation{market, testgame.New} {
		plain, watched := start(t, sim(), 1), start(t, sim(), 3)
		last := probe.CaptureShards(watched, 0)
		probe.Watch(watched, func(stage probe.Stage, shard probe.Shard) { last[stage.Shard] = probe.Capture(shard, 0) })
		for tick := range 20 {
			inputs := []*throngv1.Input{
				{Kind: &throngv1.Input_Join{Join: &throngv1.JoinInput{Key: fmt.Sprint("p", tick)}}},
				{Kind: &throngv1.Input_Player{Player: &throngv1.PlayerInput{Key: "p0", Session: 1<<20 | 1, Sequence: uint64(tick), Name: "score", Payload: []byte{byte(tick)}}}},
			}
			must(plain.Step(inputs...))
			must(watched.Step(inputs...))
			if a, b := must(plain.Report(true)), must(watched.Report(true)); a.Hash != b.Hash {
				t.Fatalf("tick %d: the hash is %s, and %s if watched", a.Tick, a.Hash, b.Hash)
			}
			for shard, state := range probe.CaptureShards(plain, 0) {
				if d := probe.Diff(state, last[shard]); len(d) > 0 {
					t.Fatalf("tick %d: after its last stage, shard %d differs in %s", plain.Tick, shard, d[0].Field)
				}
			}
			shard := tick % len(watched.Owners)
			if err := watched.Move(shard, (watched.Owners[shard]+1)%3); err != nil {
				t.Fatal(err)
			}
		}
	}
}
