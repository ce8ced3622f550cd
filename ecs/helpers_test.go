package ecs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

// One type of each kind.
type (
	Position struct{ X, Y float64 }
	Velocity struct{ X, Y float64 }
	Health   struct {
		Poisoned bool // followed by padding
		HP       int32
	}
	Red      struct{}
	Blue     struct{}
	Squad    struct{ ID, Morale int32 } // shared
	Limits   struct{ Speed int32 }      // const shared
	Budget   struct{ Left int32 }       // chunk
	Burn     struct{ Ticks int32 }      // sparse
	Selected struct{}                   // sparse tag
	Path     struct{ Steps []byte }     // with a codec
	Score    struct{ Points int64 }     // resource
)

var pathCodec = ecs.WithCodec(ecs.Codec[Path]{
	Append: func(dst []byte, p *Path) []byte { return append(dst, p.Steps...) },
	Decode: func(p *Path, data []byte) error { p.Steps = slices.Clone(data); return nil },
})

func newRegistry() *ecs.Registry {
	r := ecs.NewRegistry()
	ecs.MustRegister[Position](r, "position", ecs.KindFragment)
	ecs.MustRegister[Velocity](r, "velocity", ecs.KindFragment)
	ecs.MustRegister[Health](r, "health", ecs.KindFragment)
	ecs.MustRegister[Red](r, "red", ecs.KindTag)
	ecs.MustRegister[Blue](r, "blue", ecs.KindTag)
	ecs.MustRegister[Squad](r, "squad", ecs.KindShared)
	ecs.MustRegister[Limits](r, "limits", ecs.KindConstShared)
	ecs.MustRegister[Budget](r, "budget", ecs.KindChunk)
	ecs.MustRegister[Burn](r, "burn", ecs.KindSparse)
	ecs.MustRegister[Selected](r, "selected", ecs.KindSparseTag)
	ecs.MustRegister[Path](r, "path", ecs.KindFragment, pathCodec)
	ecs.MustRegister[Score](r, "score", ecs.KindResource)
	return r
}

// fixture is a world whose invariants are checked when the test ends.
type fixture struct {
	*ecs.World
	t    testing.TB
	host ecsaccess.Store
	now  uint64
}

func newWorld(t testing.TB) *fixture { return newShard(t, ecs.Config{Checked: true}, 0) }

func newShard(t testing.TB, config ecs.Config, shard int) *fixture {
	if config.Registry == nil {
		config.Registry = newRegistry()
	}
	host := ecsaccess.New(config, shard)
	t.Cleanup(func() { ok(t, host.Check()) })
	return &fixture{World: host.World(), t: t, host: host}
}

func (w *fixture) bundle(values ...any) *ecs.Bundle { return ecs.NewBundle(w.Registry(), values...) }

func (w *fixture) spawn(values ...any) ecs.Entity { return w.Create(w.bundle(values...)) }

func (w *fixture) spawnMany(n int, values ...any) (entities []ecs.Entity) {
	w.CreateBatch(w.bundle(values...), n, func(c ecs.Chunk, _ int) { entities = append(entities, c.Entities()...) })
	return entities
}

func (w *fixture) add(name string, build func(*ecs.Processor)) {
	w.t.Helper()
	ok(w.t, w.Pipeline().Add(name, build))
}

// do adds a processor that declares nothing.
func (w *fixture) do(name string, run func(*ecs.Context)) {
	w.t.Helper()
	w.add(name, func(p *ecs.Processor) { p.Run(run) })
}

func (w *fixture) step() error {
	w.now++
	return w.Pipeline().Run(w.now, 0.5)
}

func (w *fixture) tick() {
	w.t.Helper()
	ok(w.t, w.step())
}

// watch adds an observer that calls fn for each entity.
func (w *fixture) watch(name string, on func(*ecs.Processor) *ecs.Query, fn func(*ecs.Context, ecs.Entity)) {
	w.t.Helper()
	w.add(name, func(p *ecs.Processor) {
		q := on(p)
		p.Run(func(ctx *ecs.Context) {
			for _, e := range q.AppendEntities(ctx, nil) {
				fn(ctx, e)
			}
		})
	})
}

func (w *fixture) typesOf(e ecs.Entity) string {
	var names []string
	for _, t := range w.View(e).Types() {
		names = append(names, t.Name)
	}
	return strings.Join(names, " ")
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// prints compares a value by how it prints.
func prints(t testing.TB, got any, want string) {
	t.Helper()
	equal(t, fmt.Sprint(got), want)
}

func fails(t testing.TB, err any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(fmt.Sprint(err), part) {
			t.Fatalf("got failure %v, want one that says %q", err, part)
		}
	}
}

func panics(t testing.TB, fn func(), parts ...string) {
	t.Helper()
	var value any
	func() {
		defer func() { value = recover() }()
		fn()
	}()
	fails(t, value, parts...)
}

// standalone wraps a world that has no host, and so takes the fastest paths.
func standalone(t testing.TB, w *ecs.World) *fixture {
	host := ecsaccess.Of(w)
	t.Cleanup(func() { ok(t, host.Check()) })
	return &fixture{World: w, t: t, host: host}
}
