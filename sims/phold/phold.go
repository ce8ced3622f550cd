// Package phold is the PHOLD benchmark with moving entities: a fixed number of delayed signals
// hop between entities that keep changing shard. A signal that is lost, doubled, early or late
// changes the checksum.
package phold

import (
	"math"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

const defaults = `
world: {size: [1024, 1024], wrap: true, shards: [4, 4]}
params: {entities: 10000, events: 2, speed: 40, max_delay: 20}
`

// model holds the scenario's params, and what else the rules need.
type model struct {
	params struct {
		Entities uint32
		// Events is how many signals each entity sends during set-up.
		Events uint32
		// Speed is the largest step along one axis in one tick.
		Speed    uint32
		MaxDelay uint32
	}
	seed, size uint64
}

type (
	// Step is how far an entity moves in each tick.
	Step struct{ X, Y int32 }
	// Tally is an entity's number, and what it has received.
	Tally struct{ Number, Received, Checksum uint64 }
	// Hop is the signal, and the input that starts one more. Its token names its target and its delay.
	Hop struct{ Token uint64 }
)

// New returns the simulation.
func New() *throng.Simulation {
	sim := throng.NewSimulation("phold")
	sim.Defaults(defaults)
	throng.Fragment[Step](sim, "step")
	throng.Fragment[Tally](sim, "tally", throng.Replicated())
	throng.Signal[Hop](sim, "hop")
	throng.Metric(sim, "received", throng.Sum, func(t *Tally) uint64 { return t.Received })
	throng.Metric(sim, "checksum", throng.Sum, func(t *Tally) uint64 { return t.Checksum })
	sim.Configure(configure)
	return sim
}

func configure(c *throng.Config) error {
	m := &model{seed: c.Seed, size: uint64(c.World.Width)}
	p, section, w := &m.params, c.Section("params"), c.World
	switch err := section.Decode(p); {
	case err != nil:
		return err
	case !w.Wrap || w.Keyed || w.Width != w.Height || w.Width != float64(m.size) || m.size > math.MaxInt32:
		return c.Section("world").Errorf("phold needs a square grid that wraps, whose side is a whole number below 2^31")
	case p.Entities == 0:
		return section.Get("entities").Errorf("must be at least 1")
	case p.MaxDelay == 0 || p.MaxDelay > signals.MaxDelay:
		return section.Get("max_delay").Errorf("must be from 1 to %d", signals.MaxDelay)
	}
	hopper := c.Template("hopper", nil)
	c.SetupShards(func(s *throng.Setup) error {
		m.setup(s, hopper)
		return nil
	})
	c.Processor("move", m.move)
	c.Processor("receive", m.receive)
	throng.Input(c.Simulation, "inject", func(call *throng.Call[Hop]) error {
		m.send(call.Context, signals.Of[Hop](call.Context), 0, call.Value.Token)
		return nil
	})
	return nil
}

func (m *model) setup(s *throng.Setup, hopper *ecs.Bundle) {
	hop := signals.Of[Hop](s.Context)
	speed := uint64(m.params.Speed)
	// Steps are taken modulo the size, which leads to the same places.
	step := func(r uint64) int32 { return int32((int64(r%(2*speed+1)) - int64(speed)) % int64(m.size)) }
	first, count := s.Share(int(m.params.Entities))
	for i := uint64(first); i < uint64(first+count); i++ {
		a := mix(m.seed<<32 + i)
		b := mix(a)
		c := mix(b)
		d := mix(c)
		at := space.Position{X: float64(a % m.size), Y: float64(b % m.size)}
		throng.SpawnUnder(s.Context, signals.NumberKey(i), hopper.With(at, Step{step(c), step(d)}, Tally{Number: i}), 0)
		for j := range uint64(m.params.Events) {
			m.send(s.Context, hop, 0, mix(d+j))
		}
	}
}

func (m *model) move(p *ecs.Processor) {
	q := p.Query()
	positions, steps := ecs.Write[space.Position](q), ecs.Read[Step](q)
	each := func(_ *ecs.Context, chunk ecs.Chunk) {
		at := positions.Of(chunk)
		for i, step := range steps.Of(chunk)[:len(at)] {
			at[i].X += float64(step.X)
			at[i].Y += float64(step.Y)
		}
	}
	p.Run(func(ctx *ecs.Context) { q.Parallel(ctx, each) })
}

func (m *model) receive(p *ecs.Processor) {
	p.After("move")
	q := p.Query()
	positions, tallies := ecs.Read[space.Position](q), ecs.Write[Tally](q)
	hop := signals.Of[Hop](p)
	hops := signals.Receive(signals.NewInbox(p, q), hop)

	p.Run(func(ctx *ecs.Context) {
		for d, got := range hops.All(ctx) {
			at, tally := positions.Get(d.Row), tallies.Get(d.Row)
			tally.Received++
			tally.Checksum += mix(got.Token^(m.wrap(at.X)<<32|m.wrap(at.Y))) * (2*tally.Number + 1)
			m.send(ctx, hop, d.Entity(), mix(got.Token+ctx.Tick))
		}
	})
}

// wrap does for a coordinate what the engine will do at the end of the tick.
func (m *model) wrap(v float64) uint64 {
	switch whole := int64(v); {
	case whole < 0:
		return uint64(whole) + m.size
	case uint64(whole) >= m.size:
		return uint64(whole) - m.size
	default:
		return uint64(whole)
	}
}

func (m *model) send(ctx *ecs.Context, hop signals.Signal[Hop], from ecs.Entity, token uint64) {
	hop.Send(ctx, signals.Envelope{
		From:  from,
		Key:   signals.NumberKey(token % uint64(m.params.Entities)),
		Delay: 1 + int(uint32(token>>32)%m.params.MaxDelay),
	}, Hop{token})
}

// mix is one step of SplitMix64.
func mix(z uint64) uint64 {
	z += 0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}
