package integration

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/flawed"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/sims/drift"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/sims/life"
	"github.com/throng-sim/throng/sims/phold"
)

// The test binary is the node too, so there is nothing to build, and -race covers the nodes.
const (
	asNode = "INTEGRATION_AS_NODE"
	// variant picks a version of the simulation "fragile".
	variant = "INTEGRATION_VARIANT"
)

var self string

func TestMain(m *testing.M) {
	if sole := soleSimulations[os.Getenv(variant)]; sole != nil {
		throng.Main(sole())
		return
	}
	if os.Getenv(asNode) != "" {
		throng.Main(holdable(phold.New()), drift.New(), flock.New(), life.New(), fragile(os.Getenv(variant)), flawed.New())
		return
	}
	var err error
	if self, err = os.Executable(); err != nil {
		panic(err)
	}
	if err := errors.Join(os.Setenv(asNode, "1"), os.Setenv("GORACE", "atexit_sleep_ms=0")); err != nil {
		panic(err)
	}
	harness.Main(m)
}

// upgrade gives nodes another build: a binary that differs, and a variant of "fragile".
func upgrade(t testing.TB, to string, nodes ...*harness.Node) {
	binary, err := os.ReadFile(self)
	path := filepath.Join(t.TempDir(), "node.exe")
	if err == nil {
		err = os.WriteFile(path, slices.Concat(binary, []byte("another build: "+to)), 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range nodes {
		n.Command, n.Env = []string{path}, []string{variant + "=" + to}
	}
}

type (
	counter      struct{ Ticks uint32 }
	widerCounter struct{ Extra, Ticks uint64 }
)

// fragile counts ticks on ten entities a shard, and fails where its params say. The variant "fixed"
// does not fail, "wider" has another schema, and "unconvertible" has one that refuses the old values.
func fragile(variant string) *throng.Simulation {
	sim := throng.NewSimulation("fragile")
	sim.Defaults("{world: {size: [100, 100], shards: [3, 2]}, params: {panic_at: 0, die_at: 0}}")
	switch variant {
	case "wider":
		count(sim, func(c *widerCounter) uint64 { return c.Ticks }, func(c *widerCounter) { c.Ticks++ })
	case "unconvertible":
		refuse := throng.Migrate(func([]byte) (widerCounter, error) { return widerCounter{}, errors.New("no way to convert") })
		count(sim, func(c *widerCounter) uint64 { return c.Ticks }, func(c *widerCounter) { c.Ticks++ }, refuse)
	default:
		count(sim, func(c *counter) uint64 { return uint64(c.Ticks) }, func(c *counter) { c.Ticks++ })
	}
	sim.Configure(func(c *throng.Config) error {
		var params struct{ PanicAt, DieAt uint64 }
		c.Processor("risky", func(p *ecs.Processor) {
			buggy := shard.ID(p) == 4 && variant != "fixed"
			p.Run(func(ctx *ecs.Context) {
				if buggy && ctx.Tick == params.PanicAt {
					panic("the fragile part broke")
				}
				if buggy && ctx.Tick == params.DieAt {
					os.Exit(3)
				}
			})
		})
		return c.Section("params").Decode(&params)
	})
	return sim
}

func count[T any](sim *throng.Simulation, read func(*T) uint64, raise func(*T), options ...throng.Option) {
	throng.Fragment[T](sim, "counter", options...)
	throng.Metric(sim, "ticks", throng.Sum, read)
	sim.Processor("count", func(p *ecs.Processor) {
		q := p.Query()
		counters := ecs.Write[T](q)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				for i, all := 0, counters.Of(chunk); i < len(all); i++ {
					raise(&all[i])
				}
			}
		})
	})
	sim.Configure(func(c *throng.Config) error {
		bundle := ecs.NewBundle(c.Registry, *new(T))
		c.SetupShards(func(s *throng.Setup) error {
			s.World.CreateBatch(bundle, 10, func(ecs.Chunk, int) {})
			return nil
		})
		return nil
	})
}
