// Package flawed is a small simulation into which a test can plant one mistake against determinism.
package flawed

import (
	"fmt"
	"math"
	"math/rand"
	"os"
	"sync"
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// Where a mistake shows: in the ticks from params.from on, in the field of one entity on the last shard.
const (
	Processor = "gamble"
	Field     = "purse.luck"
	Shard     = 2
	Entity    = 1<<40 | Shard<<26 | 1
)

// Variable is in the environment. The mistake "outside" reads it, so all processes of one machine agree.
const Variable = "FLAWED_LUCK"

// Purse is the fragment of every entity.
type Purse struct{ Gold, Luck, Spent uint64 }

// receiver is the first entity of shard 0, where a backend's inputs are applied.
const receiver = 1 << 40

// Gift is the input "gift", which replaces the receiver's purse.
type Gift struct{ Gold uint64 }

var (
	cacheMu sync.Mutex
	// cache holds the gold that an entity had when this process first saw it.
	cache = map[ecs.Entity]uint64{}
)

// mistakes make the function that draws an entity's luck, once for each shard that is loaded.
var mistakes = map[string]func() func(e ecs.Entity, gold uint64) uint64{
	"none": func() func(ecs.Entity, uint64) uint64 { return func(_ ecs.Entity, gold uint64) uint64 { return gold } },
	"rand": func() func(ecs.Entity, uint64) uint64 {
		return func(ecs.Entity, uint64) uint64 { return rand.Uint64() }
	},
	"clock": func() func(ecs.Entity, uint64) uint64 {
		return func(ecs.Entity, uint64) uint64 { return uint64(time.Now().UnixNano()) }
	},
	"seconds": func() func(ecs.Entity, uint64) uint64 {
		return func(ecs.Entity, uint64) uint64 { return uint64(time.Now().Unix()) }
	},
	"exp": func() func(ecs.Entity, uint64) uint64 { return exponentials },
	"outside": func() func(ecs.Entity, uint64) uint64 {
		return func(ecs.Entity, uint64) uint64 { return uint64(1 + len(os.Getenv(Variable))) }
	},
	"map":       mapOrder,
	"cache":     func() func(ecs.Entity, uint64) uint64 { return cached },
	"captured":  captured,
	"refreshed": func() func(ecs.Entity, uint64) uint64 { return refreshed },
}

// exponentials takes enough of them that some differ on a CPU without FMA.
func exponentials(_ ecs.Entity, gold uint64) (luck uint64) {
	for i := range 256 {
		luck = 31*luck + math.Float64bits(math.Exp(float64(gold+uint64(i))/49))
	}
	return luck
}

func mapOrder() func(ecs.Entity, uint64) uint64 {
	return func(ecs.Entity, uint64) (luck uint64) {
		prizes := map[uint64]bool{}
		for prize := range uint64(64) {
			prizes[prize] = true
		}
		for prize := range prizes {
			luck = 31*luck + prize
		}
		return luck
	}
}

func cached(e ecs.Entity, gold uint64) uint64 {
	cacheMu.Lock()
	defer cacheMu.Unlock()
	if _, known := cache[e]; !known {
		cache[e] = gold
	}
	return cache[e]
}

// refreshed fills the cache anew at every seventh piece of gold, so runs from the start agree in any process.
func refreshed(e ecs.Entity, gold uint64) uint64 {
	cacheMu.Lock()
	defer cacheMu.Unlock()
	if gold%7 == 1 {
		cache[e] = gold
	}
	return cache[e]
}

func captured() func(ecs.Entity, uint64) uint64 {
	var calls uint64
	return func(ecs.Entity, uint64) uint64 {
		calls++
		return calls
	}
}

// New returns the simulation. A sound processor runs before the flawed one, and another spreads its result.
func New() *shard.Simulation {
	sim := shard.NewSimulation("flawed")
	sim.Defaults("{world: {size: [90, 90], shards: [3, 1]}, params: {mistake: none, from: 1, rooms: false}}")
	shard.Fragment[Purse](sim, "purse", shard.Replicated())
	shard.Input(sim, "gift", func(call *shard.Call[Gift]) error {
		ecs.Set(call.Context.Defer(), receiver, Purse{Gold: call.Value.Gold})
		return nil
	})
	sim.SetupShards(func(s *shard.Setup) error {
		s.World.CreateBatch(ecs.NewBundle(s.World.Registry(), Purse{}), 3, func(ecs.Chunk, int) {})
		return nil
	})
	sim.Configure(func(c *shard.Config) error {
		var params struct {
			Mistake string
			From    uint64
			Rooms   bool
		}
		if err := c.Section("params").Decode(&params); err != nil {
			return err
		}
		if mistakes[params.Mistake] == nil {
			return fmt.Errorf("there is no mistake %q", params.Mistake)
		}
		c.Processor("earn", func(p *ecs.Processor) { each(p, func(_ uint64, _ ecs.Entity, purse *Purse) { purse.Gold++ }) })
		c.Processor(Processor, func(p *ecs.Processor) {
			draw := mistakes[params.Mistake]()
			each(p, func(tick uint64, e ecs.Entity, purse *Purse) {
				if e == Entity && tick >= params.From {
					purse.Luck += draw(e, purse.Gold)
				}
			})
		})
		if params.Rooms {
			c.Processor("wander", wander)
		}
		c.Processor("spend", func(p *ecs.Processor) {
			each(p, func(_ uint64, _ ecs.Entity, purse *Purse) { purse.Spent += purse.Luck })
		})
		return nil
	})
	return sim
}

// wander is for a keyed world. It sends all but the receiver to another room in every third tick.
func wander(p *ecs.Processor) {
	q := p.Query()
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			for _, e := range c.Entities() {
				if e != receiver {
					ecs.Set(ctx.Defer(), e, space.Room{Key: signals.NameKey(fmt.Sprint((uint64(e) + ctx.Tick/3) % 5))})
				}
			}
		}
	})
}

func each(p *ecs.Processor, do func(tick uint64, e ecs.Entity, purse *Purse)) {
	q := p.Query()
	purses := ecs.Write[Purse](q)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			for i, e := range c.Entities() {
				do(ctx.Tick, e, &purses.Of(c)[i])
			}
		}
	})
}
