// Package spawn creates entities from templates: so many, in given proportions, at a time or a
// rate, and spread over an area.
//
// What a spawner's nth entity is, and where, depends only on the seed and on n, so every shard grid
// gets the same population.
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
	// Room names the room to fill, as signals.NameKey takes it. The default is the open world.
	Room string
}

// catalog is a world's spawners, and the distributions that its scenario can name.
type catalog struct {
	install       conf.Once
	distributions map[string]func(shard.Node) (Distribution, error)
	added         []Spawner
	spawners      []spawner
	outlines      []outline // in step with spawners
	world         space.World
	tickRate      float64
}

// spawner is a compiled Spawner.
type spawner struct {
	Spawner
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
	p.world, p.tickRate = c.World, c.TickRate
	for _, s := range p.added {
		if err := p.add(c, s, ""); err != nil {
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
		if err := p.add(c, s, conf.Digest(item.Get("in"))); err != nil {
			return item.Errorf("%w", err)
		}
	}
	c.SetupShards(func(s *shard.Setup) error { (&worker{catalog: p, shard: s.Shard}).spawnDue(s.Context); return nil })
	p.declare(c)
	if p.fillsARoom() || slices.ContainsFunc(p.outlines, func(o outline) bool { return o.At > 0 || o.Rate > 0 }) {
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
	if err := written.checkRoom(p.world); err != nil {
		return Spawner{}, item.Get("room").Errorf("%w", err)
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

func (p *catalog) add(c *shard.Config, given Spawner, place string) error {
	start, err := conf.Ticks(given.At, c.TickRate)
	switch {
	case err != nil:
		return fmt.Errorf("at: %w", err)
	case given.Count < 0 || given.Count > maxCount:
		return fmt.Errorf("count must be from 0 to %d", maxCount)
	case given.Rate < 0 || given.Rate > maxRate || math.IsNaN(given.Rate):
		return fmt.Errorf("rate must be from 0 to %.0f", maxRate)
	}
	if err := given.checkRoom(c.World); err != nil {
		return fmt.Errorf("room: %w", err)
	}
	s := spawner{Spawner: given, round: uint64(given.Count)}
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
	o := outline{given.Templates, given.Count, given.Rate, uint64(start), place}
	s.enterRoom(&o)
	p.spawners, p.outlines = append(p.spawners, s), append(p.outlines, o)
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
	proc.Run((&worker{catalog: p, shard: shard.ID(proc)}).spawnDue)
}

// worker spawns on one shard.
type worker struct {
	*catalog
	shard int
	// timetable is read in the first run. Only a migration changes it, and that makes a new worker.
	timetable *timetable
}

// spawnDue creates the shard's share of a tick's entities.
func (w *worker) spawnDue(ctx *ecs.Context) {
	if w.timetable == nil {
		w.timetable = timetableOf(ctx, w.outlines)
	}
	shards := uint64(w.world.Shards)
	for i := range w.spawners {
		s, o, when := &w.spawners[i], &w.outlines[i], &w.timetable.Schedules[i]
		from, to := o.before(when, ctx.Tick, w.tickRate), o.before(when, ctx.Tick+1, w.tickRate)
		for n := from + (uint64(w.shard)+shards-from%shards)%shards; n < to; n += shards {
			serial := when.Number<<numberBits + n
			s.create(ctx, n, serial, s.In(n, ctx.RandFor(serial)))
		}
	}
}

func (s *spawner) create(ctx *ecs.Context, n, serial uint64, at space.Position) {
	e := ctx.Defer().CreateFor(serial, s.bundle(n))
	ecs.Set(ctx.Defer(), e, traits.Serial{Number: serial})
	ecs.Set(ctx.Defer(), e, at)
}
