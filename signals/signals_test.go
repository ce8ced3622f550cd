package signals_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/signals"
)

type (
	Health struct{ HP int32 }
	Stone  struct{}
	Hit    struct{ Damage int32 }
	Wake   struct{}
)

// rig is a world with a processor that runs a test's function, and after it one that logs hits and wakes.
type rig struct {
	*signals.Post
	t     *testing.T
	hit   signals.Signal[Hit]
	wake  signals.Signal[Wake]
	act   func(*ecs.Context)
	log   []string
	names map[ecs.Entity]string
}

func newRig(t *testing.T) *rig {
	r := &rig{Post: signals.Attach(ecs.NewWorld(ecs.Config{Executor: ecs.Workers(8)}), 30), t: t, names: map[ecs.Entity]string{}}
	r.check(signals.Register[Hit](r.Post, "hit"))
	r.check(signals.Register[Wake](r.Post, "wake"))
	r.hit, r.wake = signals.Of[Hit](r), signals.Of[Wake](r)
	r.check(r.World().Pipeline().Add("act", func(p *ecs.Processor) {
		p.Run(func(ctx *ecs.Context) {
			if r.act != nil {
				r.act(ctx)
			}
		})
	}))
	r.check(r.World().Pipeline().Add("log", r.logger))
	return r
}

func (r *rig) logger(p *ecs.Processor) {
	p.Phase(ecs.PostPhysics)
	q := p.Query()
	ecs.With[Health](q)
	in := signals.NewInbox(p, q)
	hits, wakes, lost := signals.Receive(in, r.hit), signals.Receive(in, r.wake), signals.Returned(in, r.hit)
	p.Run(func(ctx *ecs.Context) {
		for d, hit := range hits.All(ctx) {
			r.log = append(r.log, fmt.Sprintf("%d: %s hit %s for %d at %d", ctx.Tick, r.names[d.From()], r.names[d.Entity()], hit.Damage, d.Sent()))
		}
		for mail := range in.Entities(ctx) {
			if n := wakes.Count(mail); n > 0 {
				r.log = append(r.log, fmt.Sprintf("%d: %s woke %dx", ctx.Tick, r.names[mail.Row.Entity()], n))
			}
		}
		for d, hit := range lost.All(ctx) {
			to, key := d.Address()
			r.log = append(r.log, fmt.Sprintf("%d: %s has %d back from %s/%s", ctx.Tick, r.names[d.Entity()], hit.Damage, r.names[to], key))
		}
		for d, hit := range hits.Broadcasts(ctx) {
			r.log = append(r.log, fmt.Sprintf("%d: %s of %d for all", ctx.Tick, d.Name(), hit.Damage))
		}
	})
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) create(name string, values ...any) ecs.Entity {
	e := r.World().Create(ecs.NewBundle(r.World().Registry(), values...))
	r.names[e] = name
	return e
}

// tick runs one tick in which act runs.
func (r *rig) tick(act func(*ecs.Context)) {
	r.t.Helper()
	r.act = act
	r.check(r.Step())
}

// expect runs some more ticks, and compares the log.
func (r *rig) expect(ticks int, want ...string) {
	r.t.Helper()
	for range ticks {
		r.tick(nil)
	}
	if !slices.Equal(r.log, want) {
		r.t.Errorf("got:\n%s\nwant:\n%s", strings.Join(r.log, "\n"), strings.Join(want, "\n"))
	}
}

func TestSignalsArriveOnTimeInOrderAndUnmerged(t *testing.T) {
	r := newRig(t)
	a, b, rock := r.create("a", Health{}), r.create("b", Health{}), r.create("rock", Stone{})
	r.Bind(signals.NameKey("bee"), b)
	r.tick(func(ctx *ecs.Context) {
		r.hit.Send(ctx, signals.Envelope{From: a, To: b, Delay: 2}, Hit{9})
		r.hit.Send(ctx, signals.Envelope{From: a, To: b}, Hit{1})
		r.hit.Send(ctx, signals.Envelope{From: a, Key: signals.NameKey("bee")}, Hit{1})
		r.wake.SendMany(ctx, signals.Envelope{}, []ecs.Entity{b, rock, a, b}, Wake{})
		r.hit.Send(ctx, signals.Envelope{EveryShard: true, Delay: 3}, Hit{5})
	})
	r.tick(func(ctx *ecs.Context) { r.hit.Send(ctx, signals.Envelope{From: b, To: b}, Hit{2}) })
	r.expect(3, "2: a hit b for 1 at 1", "2: a hit b for 1 at 1", "2: b woke 2x", "2: a woke 1x",
		"3: a hit b for 9 at 1", "3: b hit b for 2 at 2", "4: hit of 5 for all")
	if r.DeadLetters() != 0 {
		t.Errorf("%d dead letters, though the rock is alive", r.DeadLetters())
	}
}

func TestDurationsRoundUp(t *testing.T) {
	r := newRig(t)
	r.tick(func(ctx *ecs.Context) {
		for after, ticks := range map[time.Duration]uint64{
			0: 1, 1: 1, time.Second / 30: 1, 34 * time.Millisecond: 2, 100 * time.Millisecond: 3, 100*time.Millisecond + 1: 4, 24 * time.Hour: 2_592_000,
		} {
			if due := r.wake.Send(ctx, signals.Envelope{After: after}, Wake{}).Due(); due != 1+ticks {
				t.Errorf("%v is %d ticks, want %d", after, due-1, ticks)
			}
		}
	})
}

func TestCancel(t *testing.T) {
	r := newRig(t)
	a := r.create("a", Health{})
	var timers [4]signals.Timer
	r.tick(func(ctx *ecs.Context) {
		for i := range timers {
			timers[i] = r.hit.Send(ctx, signals.Envelope{From: a, To: a, Delay: 3}, Hit{int32(i)})
		}
		r.hit.Cancel(ctx, timers[0])
	})
	r.tick(func(ctx *ecs.Context) {
		r.hit.Cancel(ctx, timers[1])
		if !r.hit.Cancel(ctx, timers[1]) || r.hit.Cancel(ctx, signals.Timer{}) {
			t.Error("a cancel in time must count, and one of no timer must not")
		}
	})
	r.tick(func(ctx *ecs.Context) {
		if r.hit.Cancel(ctx, timers[2]) {
			t.Error("a cancel in the tick before must be too late")
		}
	})
	r.expect(2, "4: a hit a for 2 at 1", "4: a hit a for 3 at 1")
}

func TestDeadLettersAreCountedAndComeBack(t *testing.T) {
	r := newRig(t)
	a, b := r.create("a", Health{}), r.create("b", Health{})
	r.tick(func(ctx *ecs.Context) {
		r.hit.Send(ctx, signals.Envelope{From: a, To: b, Return: true}, Hit{1})
		r.hit.Send(ctx, signals.Envelope{From: a, Key: signals.NameKey("42"), Return: true}, Hit{2})
		r.hit.Send(ctx, signals.Envelope{From: a, To: b}, Hit{3})
	})
	r.tick(func(ctx *ecs.Context) { ctx.Defer().Destroy(b) }) // In the tick of arrival, before b's processor runs.
	r.expect(2, "3: a has 1 back from b/(no key)", "3: a has 2 back from /42")
	if r.DeadLetters() != 3 {
		t.Errorf("%d dead letters, want 3", r.DeadLetters())
	}
}

func TestKeysAreUniqueUntilDeath(t *testing.T) {
	r := newRig(t)
	a, b, key := r.create("a", Health{}), r.create("b", Health{}), signals.NumberKey(7)
	if !r.Bind(key, a) || r.Bind(signals.NameKey("7"), b) || r.Bind(signals.NameKey("07"), a) || !r.World().Destroy(a) || !r.Bind(key, b) {
		t.Error("a key must have one entity at a time, and an entity one key")
	}
}

func TestEightWorkersSignalAtOnce(t *testing.T) {
	r := newRig(t)
	var targets []ecs.Entity
	var want []string
	for i := range 800 {
		targets = append(targets, r.create(fmt.Sprint(i), Health{}))
		want = append(want, fmt.Sprintf("2:  hit %d for %d at 1", i, i/100))
	}
	r.tick(func(ctx *ecs.Context) {
		ctx.Parallel(8, func(ctx *ecs.Context, i int) {
			r.hit.SendMany(ctx, signals.Envelope{}, targets[100*i:100*i+100], Hit{int32(i)})
		})
	})
	r.expect(1, want...)
}

func TestManyNamesAndCallbacks(t *testing.T) {
	r := newRig(t)
	a, gone := r.create("a", Health{}), r.create("gone")
	r.World().Destroy(gone)
	for i := range 300 {
		r.check(signals.Register[Wake](r.Post, fmt.Sprint("name", i)))
	}
	var unsubscribe func()
	unsubscribe = signals.Subscribe(r.World(), "name299", func(name string, entities []ecs.Entity) {
		r.log = append(r.log, fmt.Sprint(name, len(entities), entities[0] == a))
		unsubscribe()
	})
	for range 2 {
		r.tick(func(ctx *ecs.Context) {
			signals.Named[Wake](ctx, "name299").SendMany(ctx, signals.Envelope{}, []ecs.Entity{a, gone, a}, Wake{})
		})
	}
	r.expect(1, "name2992 true")
}

func TestAPumpPassDeliversNothingTwice(t *testing.T) {
	r := newRig(t)
	a, got, passes := r.create("a", Health{}, Stone{}), 0, 0
	r.check(r.World().Pipeline().Add("pumped", func(p *ecs.Processor) {
		q := p.Query()
		ecs.Marker[Stone](q)
		hits := signals.Receive(signals.NewInbox(p, q), r.hit)
		p.Run(func(ctx *ecs.Context) {
			for range hits.All(ctx) {
				got++
			}
			passes++
			if ctx.Pass() == 2 {
				ecs.Remove[Stone](ctx.Defer(), a)
			}
		})
	}))
	r.hit.Send(r.World().Context(), signals.Envelope{To: a}, Hit{})
	r.tick(nil)
	if got != 1 || passes != 3 {
		t.Errorf("%d deliveries in %d passes, want 1 in 3", got, passes)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	send := func(e signals.Envelope) func(*rig, *ecs.Context) {
		return func(r *rig, ctx *ecs.Context) { r.hit.Send(ctx, e, Hit{}) }
	}
	for want, mistake := range map[string]func(*rig, *ecs.Context){
		"two addresses":      send(signals.Envelope{To: 1, Key: signals.NumberKey(1)}),
		"set one of":         send(signals.Envelope{To: 1, EveryShard: true}),
		"no sender":          send(signals.Envelope{To: 1, Return: true}),
		"two delays":         send(signals.Envelope{Delay: 1, After: 1}),
		"delay of -1":        send(signals.Envelope{Delay: -1}),
		"is not registered":  func(_ *rig, ctx *ecs.Context) { signals.Of[Stone](ctx) },
		`"hit"`:              func(_ *rig, ctx *ecs.Context) { signals.Named[Hit](ctx, "hitt") },
		"carries":            func(_ *rig, ctx *ecs.Context) { signals.Named[Wake](ctx, "hit") },
		"call signals.Attac": func(*rig, *ecs.Context) { signals.Subscribe(ecs.NewWorld(ecs.Config{}), "hit", nil) },
	} {
		r := newRig(t)
		r.act = func(ctx *ecs.Context) { mistake(r, ctx) }
		if err := r.Step(); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), `"act"`) {
			t.Errorf("got %v, want the processor and %q", err, want)
		}
	}
	if err := signals.Register[struct{ Text string }](newRig(t).Post, "chat"); err == nil || !strings.Contains(err.Error(), "Text") {
		t.Errorf("a payload with a string: %v", err)
	}
}
