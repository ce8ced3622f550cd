// Package spawn creates entities from templates: so many, in given proportions, at a time or a
// rate, and spread over an area.
//
// A spawner has no state. What its nth entity is, and where, depends only on the seed and on n,
// so every shard grid gets the same population.
package spawn

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

const (
	maxCount = math.MaxInt32
	maxRate  = 1e6
	// endlessRound is the number of entities over which a spawner without a count keeps its proportions.
	endlessRound = 1000
	// numberBits is the part of a serial that counts within one spawner.
	numberBits = 48
)

// Spawner is an order for entities.
type Spawner struct {
	// Templates holds the weight of each template.
	Templates map[string]float64
	// Count is the number of entities in all. With a Rate, zero means no end.
	Count int
	// At is when to start. Without a Rate, all come then.
	At time.Duration
	// Rate is in entities a second.
	Rate float64
	// In places the entities. The default is the whole world.
	In Distribution `throng:"-"`
}

// catalog is a world's spawners, and the distributions that its scenario can name.
type catalog struct {
	install       conf.Once
	distributions map[string]func(shard.Node) (Distribution, error)
	added         []Spawner
	spawners      []spawner
	shards        int
}

// spawner is a compiled Spawner.
type spawner struct {
	Spawner
	firstSerial uint64
	start       uint64
	tickRate    float64
	// Each round of entities is dealt out by stride, and bundle i gets the places below limits[i].
	round, stride uint64
	bundles       []*ecs.Bundle
	limits        []uint64
}

// Install reads the scenario's "spawn" section, and installs package traits. Calling it again does nothing.
func Install(c *shard.Config) error {
	p := shard.Extension[catalog](c)
	return p.install.Do(func() error {
		if err := traits.Install(c); err != nil {
			return err
		}
		registerShapes(c)
		c.Configure(p.compile)
		return nil
	})
}

// Add adds a spawner to those of the scenario. Call it in a Configure hook of the simulation itself.
func Add(c *shard.Config, s Spawner) error {
	p := shard.Extension[catalog](c)
	p.added = append(p.added, s)
	return Install(c)
}

func (p *catalog) compile(c *shard.Config) error {
	for _, s := range p.added {
		if err := p.add(c, s); err != nil {
			return fmt.Errorf("spawner: %w", err)
		}
	}
	var items []shard.Node
	if err := c.Section("spawn").Decode(&items); err != nil {
		return err
	}
	for _, item := range items {
		s, err := p.read(item)
		if err != nil {
			return err
		}
		if err := p.add(c, s); err != nil {
			return item.Errorf("%w", err)
		}
	}
	p.shards = c.World.Shards
	c.SetupShards(func(s *shard.Setup) error { p.spawnDue(s.Context, 0, s.Shard); return nil })
	if slices.ContainsFunc(p.spawners, func(s spawner) bool { return s.start > 0 || s.Rate > 0 }) {
		c.Processor("spawn", p.processor)
	}
	return nil
}

func (p *catalog) read(item shard.Node) (Spawner, error) {
	var written struct {
		Spawner
		Template string
		Area     shard.Node `throng:"in"`
	}
	if err := item.Decode(&written); err != nil {
		return Spawner{}, err
	}
	if !item.Get("count").Present() && !item.Get("rate").Present() {
		return Spawner{}, item.Errorf("needs a count or a rate")
	}
	if written.Template != "" {
		if written.Templates != nil {
			return Spawner{}, item.Errorf("has both template and templates: keep one")
		}
		written.Templates = map[string]float64{written.Template: 1}
	}
	if !written.Area.Present() {
		return written.Spawner, nil
	}
	build, parameters, err := conf.Choice(written.Area, "distribution", p.distributions)
	if err == nil {
		written.In, err = build(parameters)
	}
	return written.Spawner, err
}

func (p *catalog) add(c *shard.Config, given Spawner) error {
	start, err := conf.Ticks(given.At, c.TickRate)
	switch {
	case err != nil:
		return fmt.Errorf("at: %w", err)
	case given.Count < 0 || given.Count > maxCount:
		return fmt.Errorf("count must be from 0 to %d", maxCount)
	case given.Rate < 0 || given.Rate > maxRate || math.IsNaN(given.Rate):
		return fmt.Errorf("rate must be from 0 to %.0f", maxRate)
	}
	s := spawner{
		Spawner: given, start: uint64(start), tickRate: c.TickRate,
		firstSerial: uint64(len(p.spawners)+1) << numberBits, round: uint64(given.Count),
	}
	if s.In == nil {
		s.In = Box(space.Box{MaxX: c.World.Width, MaxY: c.World.Height})
	}
	if s.round == 0 {
		s.round = endlessRound
	}
	// A stride near the golden section that visits every place mixes the templates evenly.
	s.stride = uint64(float64(s.round) / math.Phi)
	for gcd(s.stride, s.round) != 1 {
		s.stride++
	}
	err = s.apportion(c)
	p.spawners = append(p.spawners, s)
	return err
}

func (s *spawner) apportion(c *shard.Config) error {
	var sums []float64
	total := 0.0
	for _, name := range slices.Sorted(maps.Keys(s.Templates)) {
		t, err := traits.Use(c, name)
		if err != nil {
			return err
		}
		total += s.Templates[name]
		if s.Templates[name] < 0 || !vec.Finite(total) {
			return fmt.Errorf("the weight of %q must be finite and not negative", name)
		}
		bundle := t.Bundle()
		if _, placed := ecs.ValueIn[space.Position](bundle); !placed {
			bundle = bundle.With(space.Position{})
		}
		s.bundles, sums = append(s.bundles, bundle), append(sums, total)
	}
	if total == 0 {
		return errors.New("needs a template, or templates with a weight above 0")
	}
	for _, sum := range sums {
		s.limits = append(s.limits, uint64(math.Round(sum/total*float64(s.round))))
	}
	return nil
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// before returns how many entities come before a tick.
func (s *spawner) before(tick uint64) uint64 {
	if tick <= s.start {
		return 0
	}
	if s.Rate == 0 {
		return uint64(s.Count)
	}
	n := uint64(float64(tick-1-s.start) * s.Rate / s.tickRate)
	if s.Count > 0 {
		return min(n, uint64(s.Count))
	}
	return n
}

func (s *spawner) bundle(n uint64) *ecs.Bundle {
	place, i := n%s.round*s.stride%s.round, 0
	for place >= s.limits[i] {
		i++
	}
	return s.bundles[i]
}

// processor runs last, so that each new entity is on its own shard before another processor sees it.
func (p *catalog) processor(proc *ecs.Processor) {
	proc.Phase(ecs.FrameEnd)
	id := shard.ID(proc)
	proc.Run(func(ctx *ecs.Context) { p.spawnDue(ctx, ctx.Tick, id) })
}

// spawnDue creates one shard's share of a tick's entities.
func (p *catalog) spawnDue(ctx *ecs.Context, tick uint64, shardID int) {
	shards := uint64(p.shards)
	for i := range p.spawners {
		s := &p.spawners[i]
		from, to := s.before(tick), s.before(tick+1)
		for n := from + (uint64(shardID)+shards-from%shards)%shards; n < to; n += shards {
			serial := s.firstSerial + n
			e := ctx.Defer().Create(s.bundle(n))
			ecs.Set(ctx.Defer(), e, traits.Serial{Number: serial})
			ecs.Set(ctx.Defer(), e, s.In(n, ctx.RandFor(serial)))
		}
	}
}
