package main

import (
	"fmt"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard/space"
)

const (
	botDamage = 15
	botSight  = 45
	botPace   = 0.45 // of a player's speed
	// A bot shows its aim for aimTime seconds, so a player who keeps moving is not hit. Between shots it waits for about restTime.
	aimTime  = 0.7
	restTime = 1.0
)

// Bot is a foe that the simulation plays. It walks to one goal after another.
type Bot struct{ Goal space.Position }

// addBots needs addCombat.
func addBots(g *game, c *throng.Config) {
	sim := c.Simulation
	throng.Fragment[Bot](sim, "bot")
	throng.Fragment[Aim](sim, "aim", throng.Precision(0.1))
	g.shown = append(g.shown, "aim")
	bot := c.Template("bot", ecs.NewBundle(c.Registry, space.Position{}, Profile{Team: botTeam}, Health{fullHealth}, Life{}, Bot{}, Aim{}))

	sim.Setup(func(s *throng.Setup) error {
		r := s.Context.RandFor(1 << 32) // The streams of small numbers place the loot.
		for i := range g.params.Bots {
			start := g.anywhere(ecs.NewRand(r.Uint64()))
			s.World.Create(bot.With(start, Bot{start}, Profile{Name: ecs.NewText[[24]byte](fmt.Sprint("Bot ", i+1)), Team: botTeam}))
		}
		return nil
	})
	sim.Processor("aim", g.aim)
	sim.Processor("roam", g.roam)
}

// aim picks the place where the nearest player stands, and shoots at it a little later.
func (g *game) aim(p *ecs.Processor) {
	p.Before("roam")
	q := p.Query()
	aims := ecs.Write[Aim](q)
	rifle := g.newRifle(p, q)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for i, me := range chunk.Entities() {
				aim, r := aims.At(chunk, i), ctx.Rand(me)
				if ctx.Tick == aim.Fires {
					row, _ := q.Find(ctx, me)
					rifle.fire(ctx, row, aim.At, float64(ctx.Tick), botDamage)
				}
				if ctx.Tick <= aim.Fires || r.Float64() > ctx.Delta/restTime {
					continue
				}
				at, least := rifle.positions.Of(chunk)[i], float64(botSight*botSight)
				for n := range rifle.near.In(roomOf(rifle.rooms.At(chunk, i))).Circle(at, botSight) {
					if n.Distance2 < least && rifle.targets.Get(n).Team != botTeam {
						*aim, least = Aim{space.Position{X: at.X + n.DX, Y: at.Y + n.DY}, ctx.Tick + g.ticks(aimTime)}, n.Distance2
					}
				}
			}
		}
	})
}

// roam walks the bots that are not aiming.
func (g *game) roam(p *ecs.Processor) {
	q := p.Query()
	positions, bots, aims := ecs.Write[space.Position](q), ecs.Write[Bot](q), ecs.Read[Aim](q)
	stride := botPace * g.params.Speed / g.tickRate

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for i, me := range chunk.Entities() {
				at, bot := positions.At(chunk, i), bots.At(chunk, i)
				dx, dy := bot.Goal.X-at.X, bot.Goal.Y-at.Y
				if distance := portable.Hypot(dx, dy); distance <= stride {
					bot.Goal = g.anywhere(ctx.Rand(me))
				} else if ctx.Tick > aims.At(chunk, i).Fires {
					at.X, at.Y = at.X+dx*stride/distance, at.Y+dy*stride/distance
				}
			}
		}
	})
}
