package ecs_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

func TestOptionalTermsAndFilters(t *testing.T) {
	w := newWorld(t)
	w.spawn(Health{HP: 1}, Limits{1})
	w.spawn(Health{HP: 2}, Limits{1}, Velocity{X: 5}, Red{}, Burn{7})
	w.spawn(Health{HP: 3}, Limits{0})
	q := w.Query()
	health, limits := ecs.Read[Health](q), ecs.Read[Limits](q)
	velocity, burn, red := ecs.Read[Velocity](q, ecs.Optional), ecs.Read[Burn](q, ecs.Optional), ecs.With[Red](q, ecs.Optional)
	q.Filter(func(_ *ecs.Context, c ecs.Chunk) bool { return limits.One(c).Speed > 0 })
	var seen []string
	for c := range q.Chunks(w.Context()) {
		seen = append(seen, fmt.Sprint(health.Of(c)[0].HP, velocity.Of(c), burn.At(c, 0), red.In(c), red.At(c, 0)))
		panics(t, func() { limits.Of(c) }, "One or At")
		panics(t, func() { health.One(c) }, "Of or At")
	}
	slices.Sort(seen)
	prints(t, seen, "[1 [] <nil> false false 2 [{5 0}] &{7} true true]")
	panics(t, func() { ecs.With[Blue](q) }, "already in use")
	panics(t, func() { ecs.Read[Red](w.Query()) }, "no data")
}

// countChanges adds a processor that counts, for each tick, the entities in chunks where T changed.
func countChanges[T any](w *fixture, name string, counts *[]int) {
	w.add(name, func(p *ecs.Processor) {
		q := p.Query()
		ecs.Changed[T](q)
		p.Run(func(ctx *ecs.Context) { *counts = append(*counts, len(q.AppendEntities(ctx, nil))) })
	})
}

func changesOf[T any](t *testing.T) {
	w := newWorld(t)
	var zero T
	e := w.spawn(zero)
	var before, after []int
	countChanges[T](w, "before", &before)
	w.add("writer", func(p *ecs.Processor) {
		col := ecs.Write[T](p.Query())
		p.Run(func(ctx *ecs.Context) {
			switch ctx.Tick {
			case 3:
				col.Find(ctx, e)
			case 5:
				ecs.Add(ctx.Defer(), e, Red{})
			}
		})
	})
	countChanges[T](w, "after", &after)
	for range 7 {
		w.tick()
		ok(t, w.host.Load(w.host.Save(nil), nil))
	}
	equal(t, fmt.Sprint(before, after), "[1 0 0 1 0 1 0] [1 0 1 0 0 1 0]")
}

func TestEachChangeIsSeenOnce(t *testing.T) {
	t.Run("fragment", changesOf[Health])
	t.Run("shared", changesOf[Squad])
	t.Run("chunk", changesOf[Budget])
	t.Run("sparse", changesOf[Burn])
}

func TestResources(t *testing.T) {
	w := newWorld(t)
	var seen []string
	w.add("reader", func(p *ecs.Processor) {
		score := ecs.ReadResource[Score](p)
		p.Run(func(ctx *ecs.Context) { seen = append(seen, fmt.Sprint(score.Get(ctx).Points, score.Changed(ctx))) })
	})
	w.add("writer", func(p *ecs.Processor) {
		score := ecs.WriteResource[Score](p)
		p.Run(func(ctx *ecs.Context) {
			if ctx.Tick == 1 {
				score.Get(ctx).Points = 9
			}
		})
	})
	for range 3 {
		w.tick()
	}
	prints(t, seen, "[0 false 9 true 9 false]")
}

func TestOrder(t *testing.T) {
	w := newWorld(t)
	var ran []string
	add := func(name string, configure func(*ecs.Processor)) {
		w.add(name, func(p *ecs.Processor) {
			configure(p)
			p.Run(func(*ecs.Context) { ran = append(ran, name) })
		})
	}
	add("last", func(p *ecs.Processor) { p.Phase(ecs.FrameEnd) })
	add("move", func(p *ecs.Processor) { p.After("ai", "draw"); ecs.Write[Position](p.Query()) })
	add("steer", func(p *ecs.Processor) { p.Group("ai/steering") })
	add("think", func(p *ecs.Processor) { p.Group("ai/thinking") })
	add("sense", func(p *ecs.Processor) { p.Before("ai"); ecs.Read[Position](p.Query()) })
	add("draw", func(p *ecs.Processor) { p.Flags(ecs.Client) })
	add("off", func(*ecs.Processor) {})
	w.Pipeline().Order("ai/thinking", "ai/steering")
	ok(t, w.Pipeline().SetEnabled("off", false))
	fails(t, w.Pipeline().SetEnabled("of", false), `"of"`)
	w.Pipeline().Measure(true)
	w.tick()
	prints(t, ran, "[sense think steer move last]")
	graph, err := w.Pipeline().Graph()
	ok(t, err)
	equal(t, fmt.Sprint(graph[3].Wave, graph[4].Wave, graph[3].Writes, graph[3].Runs), "3 3 [position] 1")
	fails(t, graph, "off (off)", "FrameEnd")
}

func TestBadOrdersAreSpelledOut(t *testing.T) {
	for want, configure := range map[string]func(*ecs.Processor){
		"cycle: a -> b -> c -> a":                             func(p *ecs.Processor) { p.After("b"); p.Before("a") },
		`no processor or group is named "x"; there are: a, b`: func(p *ecs.Processor) { p.After("x") },
		`"c" in phase FrameEnd cannot run before "a"`:         func(p *ecs.Processor) { p.Phase(ecs.FrameEnd); p.Before("a") },
	} {
		w := newWorld(t)
		nothing := func(*ecs.Context) {}
		w.do("a", nothing)
		w.add("b", func(p *ecs.Processor) { p.After("a"); p.Run(nothing) })
		w.add("c", func(p *ecs.Processor) { configure(p); p.Run(nothing) })
		fails(t, w.step(), want)
	}
	w := newWorld(t)
	fails(t, w.Pipeline().Add("idle", func(*ecs.Processor) {}), `"idle" does nothing`)
	fails(t, w.step(), `"idle"`)
}

func TestProcessorsThatDoNotClashRunSideBySide(t *testing.T) {
	w := newShard(t, ecs.Config{Executor: ecs.Workers(2), SideBySideFrom: 1}, 0)
	w.spawn()
	var meeting sync.WaitGroup
	meeting.Add(2)
	for _, name := range []string{"a", "b"} {
		w.add(name, func(p *ecs.Processor) {
			ecs.Read[Position](p.Query())
			p.Run(func(*ecs.Context) { meeting.Done(); meeting.Wait() }) // hangs unless both run at once
		})
	}
	w.tick()
}

// backwards runs the highest number first, all at once.
type backwards struct{}

func (backwards) Run(n int, fn func(int)) {
	var all sync.WaitGroup
	for i := n - 1; i >= 0; i-- {
		all.Go(func() { fn(i) })
	}
	all.Wait()
}

func TestResultsDoNotDependOnWorkers(t *testing.T) {
	run := func(executor ecs.Executor) string {
		w := newShard(t, ecs.Config{Executor: executor, Seed: 7}, 3)
		w.spawnMany(9000, Position{}, Velocity{})
		b := w.bundle(Position{}, Velocity{})
		type tally struct {
			sum  float64
			task uint64
		}
		var sum float64
		var tasks []uint64
		tallies := ecs.NewCollector(w.World, func(t *tally) { sum, tasks = sum+t.sum, append(tasks, t.task) }, nil)
		for _, name := range []string{"a", "b", "c"} {
			w.add(name, func(p *ecs.Processor) {
				q := p.Query()
				ecs.Read[Position](q)
				visit := func(ctx *ecs.Context, c ecs.Chunk) {
					tally := tallies.Of(ctx)
					tally.task = ecsaccess.TaskID(ctx)
					for _, e := range c.Entities() {
						r := ctx.Rand(e)
						tally.sum += r.Float64()
						switch r.IntN(100) {
						case 0:
							ecs.Set(ctx.Defer(), ctx.Defer().Create(b), Position{X: float64(e)})
						case 1:
							ctx.Defer().Destroy(e)
						}
					}
				}
				p.Run(func(ctx *ecs.Context) {
					q.Parallel(ctx, visit)
					ctx.Parallel(3, func(ctx *ecs.Context, _ int) { ctx.Defer().Create(nil) })
					ctx.Defer().Create(b)
				})
			})
		}
		for range 5 {
			tasks = tasks[:0]
			w.tick()
			equal(t, slices.IsSorted(tasks) && len(slices.Compact(slices.Clone(tasks))) == 15, true)
		}
		return fmt.Sprintf("%x %x %x", sum, tasks, w.host.Save(nil))
	}
	want := run(ecs.Workers(1))
	for _, executor := range []ecs.Executor{ecs.Workers(2), ecs.Workers(8), backwards{}} {
		equal(t, run(executor) == want, true)
	}
}

func TestEightWorkersCollectInOrder(t *testing.T) {
	w := newShard(t, ecs.Config{Executor: ecs.Workers(8)}, 0)
	entities := w.spawnMany(800)
	var got []ecs.Entity
	targets := ecs.NewCollector(w.World, func(sent *[]ecs.Entity) { got = append(got, *sent...) }, nil)
	w.do("send", func(ctx *ecs.Context) {
		ctx.Parallel(8, func(ctx *ecs.Context, i int) {
			for _, e := range entities[100*i:][:100] {
				*targets.Of(ctx) = append(*targets.Of(ctx), e)
			}
		})
	})
	w.tick()
	equal(t, slices.Equal(got, entities), true)
}

func TestRandomStreams(t *testing.T) {
	draws := map[uint64]bool{}
	for seed := range uint64(2) {
		w := newShard(t, ecs.Config{Seed: seed, Checked: true}, 0)
		for _, name := range []string{"a", "b"} {
			w.do(name, func(ctx *ecs.Context) {
				for _, r := range []ecs.Rand{ctx.Rand(1), ctx.Rand(1), ctx.Rand(2), ctx.RandFor(1)} {
					draws[r.Uint64()] = true
				}
			})
		}
		w.tick()
		w.tick()
	}
	equal(t, len(draws), 2*2*2*3)
}

func TestFlushOrderIgnoresPushOrder(t *testing.T) {
	for _, reversed := range []bool{false, true} {
		w := newWorld(t)
		e, doomed, dead := w.spawn(Red{}), w.spawn(), w.spawn()
		w.Destroy(dead)
		late, custom := w.Reserve(), ""
		pushes := []func(*ecs.Commands){
			func(c *ecs.Commands) { c.Build(late, nil) },
			func(c *ecs.Commands) { ecs.Add(c, late, Health{HP: 1}) },
			func(c *ecs.Commands) { c.Change(late, w.bundle(Health{HP: 2}, Blue{}), nil) },
			func(c *ecs.Commands) { ecs.Set(c, late, Health{HP: 3}) },
			func(c *ecs.Commands) { ecs.Remove[Blue](c, late) },
			func(c *ecs.Commands) { ecs.Set(c, e, Health{HP: 5}) },
			func(c *ecs.Commands) { ecs.Remove[Red](c, e) },
			func(c *ecs.Commands) { c.Destroy(doomed, doomed) },
			func(c *ecs.Commands) { ecs.Add(c, doomed, Burn{}) },
			func(c *ecs.Commands) { ecs.Add(c, dead, Burn{}) },
			func(c *ecs.Commands) { c.Do(func(w *ecs.World) { custom = fmt.Sprint(w.Len(), w.Dropped()) }) },
		}
		if reversed {
			slices.Reverse(pushes)
		}
		for i, push := range pushes {
			w.do(fmt.Sprint(i), func(ctx *ecs.Context) { push(ctx.Defer()) })
		}
		w.add("next phase", func(p *ecs.Processor) {
			p.Phase(ecs.StartPhysics)
			p.Run(func(ctx *ecs.Context) { equal(t, ctx.Alive(late), true) })
		})
		w.tick()
		got := fmt.Sprintln(w.typesOf(e), ecs.Get[Health](w.View(e)).HP, w.typesOf(late), ecs.Get[Health](w.View(late)).HP, custom)
		equal(t, got, "health 5 health 3 2 1\n")
	}
}

func TestObserversFireOnceOnEveryPath(t *testing.T) {
	w := newWorld(t)
	var added, removed []int32
	log := func(to *[]int32) func(*ecs.Context, ecs.Entity) {
		return func(ctx *ecs.Context, e ecs.Entity) { *to = append(*to, ecs.Get[Health](ctx.View(e)).HP) }
	}
	w.watch("added", ecs.OnAdd[Health], log(&added))
	w.watch("removed", ecs.OnRemove[Health], log(&removed))
	plain, commands := w.spawnMany(4), w.Context().Defer()
	first := w.spawn(Health{HP: 1})
	batch := w.spawnMany(2, Health{HP: 2})
	ecs.Add(w, plain[0], Health{HP: 3})
	ecs.Set(w, plain[0], Health{HP: 3})
	ecs.AddBatch(w.World, []ecs.Entity{plain[1], plain[1]}, Health{HP: 0}, Health{HP: 4})
	ecs.Add(commands, plain[2], Health{HP: 5})
	overridden := commands.Create(w.bundle(Health{HP: -1}))
	ecs.Set(commands, overridden, Health{HP: 6})
	w.Flush()
	slices.Sort(added)
	prints(t, added, "[1 2 2 3 4 5 6]")

	w.Destroy(first)
	ecs.RemoveBatch[Health](w.World, append(batch, batch...))
	ecs.Remove[Health](w, plain[0])
	w.DestroyBatch(plain[:2])
	ecs.Remove[Health](commands, plain[2])
	commands.Destroy(plain[2], overridden)
	w.Flush()
	prints(t, removed, "[1 2 2 3 4 5 6]")
}

func TestObserversThatNeverStopAreNamed(t *testing.T) {
	w := newWorld(t)
	b := w.bundle(Red{})
	w.watch("breed", ecs.OnAdd[Red], func(ctx *ecs.Context, _ ecs.Entity) { ctx.Defer().Create(b) })
	panics(t, func() { w.Create(b) }, `"breed"`, "1000 rounds")
}

func TestCleanUpProcessorsSeeEachDeathOnce(t *testing.T) {
	w := newWorld(t)
	owner, child := w.spawn(Health{HP: 1}), w.spawn(Health{HP: 2})
	w.SetOwner(child, owner)
	var log []string
	cleanUp := func(name string, configure func(*ecs.Processor)) {
		w.watch(name, func(p *ecs.Processor) *ecs.Query { configure(p); return dyingWith[Health](p) },
			func(ctx *ecs.Context, e ecs.Entity) {
				log = append(log, fmt.Sprint(name, ctx.Tick, ctx.Pass(), ecs.Get[Health](ctx.View(e)).HP))
			})
	}
	cleanUp("pumped", func(*ecs.Processor) {})
	cleanUp("patient", (*ecs.Processor).NoPump)
	cleanUp("later", func(p *ecs.Processor) { p.Phase(ecs.FrameEnd) })
	w.do("kill", func(ctx *ecs.Context) { ctx.Defer().Destroy(owner) })
	w.watch("ordinary", func(p *ecs.Processor) *ecs.Query { p.Phase(ecs.FrameEnd); return p.Query() },
		func(*ecs.Context, ecs.Entity) { t.Error("an ordinary query saw a dying entity") })
	w.tick()
	equal(t, w.State(child), ecs.Dying)
	w.tick()
	equal(t, strings.Join(log, ", "), "later1 0 2, later1 0 1, pumped1 1 2, pumped1 1 1, patient2 0 2, patient2 0 1")
	equal(t, fmt.Sprint(w.Len(), w.Dropped()), "0 0")
}

func TestPump(t *testing.T) {
	for _, test := range []struct {
		requests int32
		noPump   bool
		want     string
	}{{3, false, "3 0.5 []"}, {99, false, "31 0.5 [countdown]"}, {3, true, "1 0.5 []"}} {
		w := newShard(t, ecs.Config{Logger: slog.New(slog.DiscardHandler)}, 0)
		w.spawn(Burn{test.requests})
		runs, elapsed := 0, 0.0
		w.add("countdown", func(p *ecs.Processor) {
			q := p.Query()
			burn := ecs.Write[Burn](q)
			ecs.Marker[Burn](q)
			if test.noPump {
				p.NoPump()
			}
			p.Run(func(ctx *ecs.Context) {
				runs, elapsed = runs+1, elapsed+ctx.Delta
				for c := range q.Chunks(ctx) {
					burn.At(c, 0).Ticks--
					if burn.At(c, 0).Ticks == 0 {
						ecs.Remove[Burn](ctx.Defer(), c.Entities()[0])
					}
				}
			})
		})
		w.tick()
		equal(t, fmt.Sprint(runs, elapsed, w.Pipeline().Unsettled()), test.want)
	}
}

func TestMistakesNameProcessorTypeAndRemedy(t *testing.T) {
	type scene struct {
		*fixture
		ctx          *ecs.Context
		e            ecs.Entity
		q, other     *ecs.Query
		health       ecs.Column[Health]
		burn         ecs.Column[Burn]
		limits       ecs.Column[Limits]
		fast         ecs.Accessor[Health]
		score        ecs.Resource[Score]
		foreign      *ecs.Query
		sharedWriter *ecs.Query
	}
	each := func(s scene, q *ecs.Query, fn func(ecs.Chunk)) {
		for c := range q.Chunks(s.ctx) {
			fn(c)
		}
	}
	for want, mistake := range map[string]func(scene){
		`add tag "red"|ctx.Defer()`:                 func(s scene) { ecs.Add(s.World, s.e, Red{}) },
		`create {red}|ctx.Defer()`:                  func(s scene) { s.spawn(Red{}) },
		`destroy|ctx.Defer()`:                       func(s scene) { s.Destroy(s.e) },
		`undeclared access|context`:                 func(s scene) { s.fast.Get(s.e) },
		`"position"|ecs.Read[Position]`:             func(s scene) { ecs.Get[Position](s.ctx.View(s.e)) },
		`"health"|ecs.Write[Health]`:                func(s scene) { ecs.Edit[Health](s.ctx.View(s.e)) },
		`"health"|another query`:                    func(s scene) { each(s, s.other, func(c ecs.Chunk) { s.health.Of(c) }) },
		`undeclared access|Query method`:            func(s scene) { s.foreign.Count(s.ctx) },
		`"health" was written|ecs.Write[Health]`:    func(s scene) { each(s, s.q, func(c ecs.Chunk) { s.health.Of(c)[0].HP++ }) },
		`"burn" was written`:                        func(s scene) { s.burn.Find(s.ctx, s.e).Ticks++ },
		`"limits" was written`:                      func(s scene) { s.limits.Find(s.ctx, s.e).Speed++ },
		`"score" was written|WriteResource[Score]`:  func(s scene) { s.score.Get(s.ctx).Points++ },
		`"squad" rules out parallel work|Collector`: func(s scene) { s.sharedWriter.Parallel(s.ctx, nil) },
		`not running|callback`: func(s scene) {
			s.q.Parallel(s.ctx, func(*ecs.Context, ecs.Chunk) { s.ctx.Defer().Destroy(s.e) })
		},
	} {
		s := scene{fixture: newWorld(t)}
		s.e, s.fast, s.foreign = s.spawn(Health{}, Position{}, Burn{}, Limits{}), ecs.Access[Health](s.World), s.Query()
		s.add("culprit", func(p *ecs.Processor) {
			s.q, s.other, s.sharedWriter, s.score = p.Query(), p.Query(), p.Query(), ecs.ReadResource[Score](p)
			s.health, s.burn, s.limits = ecs.Read[Health](s.q), ecs.Read[Burn](s.q), ecs.Read[Limits](s.q)
			ecs.Write[Squad](s.sharedWriter)
			p.Run(func(ctx *ecs.Context) { s.ctx = ctx; mistake(s) })
		})
		fails(t, s.step(), append(strings.Split(want, "|"), `processor "culprit"`)...)
	}
}

func TestWritingAResourceRulesOutParallelWorkUnlessConcurrent(t *testing.T) {
	for _, options := range [][]ecs.Option{nil, {ecs.Concurrent()}} {
		r := ecs.NewRegistry()
		ecs.MustRegister[Score](r, "score", ecs.KindResource, options...)
		w := newShard(t, ecs.Config{Registry: r}, 0)
		w.add("count", func(p *ecs.Processor) {
			ecs.WriteResource[Score](p)
			p.Run(func(ctx *ecs.Context) { ctx.Parallel(2, func(*ecs.Context, int) {}) })
		})
		equal(t, w.step() == nil, options != nil)
	}
}

func TestExclusiveProcessorsChangeTheWorldOutsideLoops(t *testing.T) {
	w := newWorld(t)
	w.add("boss", func(p *ecs.Processor) {
		p.Exclusive()
		q := p.Query()
		health := ecs.Read[Health](q)
		p.Run(func(ctx *ecs.Context) {
			e := w.spawn(Health{})
			var kept ecs.Chunk
			for kept = range q.Chunks(ctx) {
				panics(t, func() { w.Destroy(e) }, "outside its loops")
				break
			}
			w.Destroy(e)
			panics(t, func() { health.Of(kept) }, `"health"`, "kept past")
		})
	})
	w.tick()
}

func TestAPanicOnAWorkerFailsOnlyItsTick(t *testing.T) {
	w := newShard(t, ecs.Config{Executor: ecs.Workers(4)}, 0)
	boom := errors.New("boom")
	var promised ecs.Entity
	w.do("fragile", func(ctx *ecs.Context) {
		promised = ctx.Defer().Create(nil)
		ctx.Parallel(8, func(ctx *ecs.Context, i int) {
			if ctx.Tick == 1 && i >= 3 {
				panic(fmt.Errorf("task %d: %w", i, boom))
			}
			ctx.Defer().Create(nil)
		})
	})
	err := w.step()
	var crash *ecs.PanicError
	equal(t, errors.As(err, &crash) && errors.Is(err, boom), true)
	fails(t, crash.Error()+string(crash.Stack), `"fragile": task 3`, "processing_test.go")
	equal(t, fmt.Sprint(w.Len(), w.State(promised)), "0 absent")
	w.tick()
	equal(t, w.Len(), 9)
}

func TestAWarmTickDoesNotAllocate(t *testing.T) {
	w := standalone(t, ecs.NewWorld(ecs.Config{Registry: newRegistry(), Executor: inOrder{}}))
	b := w.bundle(Position{}, Health{}, Limits{1})
	w.CreateBatch(b, 5000, nil)
	count := 0
	counter := ecs.NewCollector(w.World, func(n *int) { count += *n }, nil)
	for name, query := range map[string]func(*ecs.Processor) *ecs.Query{"born": ecs.OnAdd[Health], "clean-up": dyingWith[Health]} {
		w.add(name, func(p *ecs.Processor) {
			q := query(p)
			p.Run(func(ctx *ecs.Context) {
				for c := range q.Chunks(ctx) {
					*counter.Of(ctx) += c.Len()
				}
			})
		})
	}
	w.add("churn", func(p *ecs.Processor) {
		q := p.Query()
		ecs.Write[Position](q)
		visit := func(ctx *ecs.Context, c ecs.Chunk) {
			commands := ctx.Defer()
			commands.Destroy(c.Entities()[0])
			e := commands.Create(b)
			ecs.Set(commands, e, Health{HP: ecs.Get[Health](ctx.View(c.Entities()[1])).HP})
			ecs.Add(commands, e, Burn{})
			ecs.Remove[Burn](commands, e)
		}
		ecs.Read[Health](q)
		p.Run(func(ctx *ecs.Context) {
			q.Parallel(ctx, visit)
			for c := range q.Chunks(ctx) {
				count += c.Len() - len(c.Entities())
			}
		})
	})
	for range 5 {
		w.tick()
	}
	equal(t, testing.AllocsPerRun(20, func() { _ = w.step() }), 0)
	equal(t, count, 26*6)
}

type inOrder struct{}

func (inOrder) Run(n int, fn func(int)) {
	for i := range n {
		fn(i)
	}
}
