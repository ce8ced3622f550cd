package main

import (
	"bytes"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/signals"
)

// Score is what a player has achieved.
type Score struct{ Kills int32 }

// Line is one player on the scoreboard.
type Line struct {
	Player Profile
	Kills  int32
}

// Scoreboard is the global that holds the best players of the whole world, best first.
type Scoreboard struct{ Top ecs.List[Line, [5]Line] }

func addScore(g *game, c *throng.Config) {
	sim := c.Simulation
	throng.Fragment[Score](sim, "score", throng.Replicated())
	g.avatar = g.avatar.With(Score{})
	g.shown = append(g.shown, "score")
	throng.Global(sim, "scoreboard", throng.GlobalRule[Scoreboard]{Merge: (*Scoreboard).merge}, throng.Replicated())
	throng.Metric(sim, "kills", throng.Sum, func(s *Score) int { return int(s.Kills) })
	sim.Processor("score", score)
}

// score counts kills, and offers every player who has one to this tick's scoreboard.
func score(p *ecs.Processor) {
	q := p.Query()
	scores := ecs.Write[Score](q)
	profiles := ecs.Read[Profile](q)
	credits := signals.Receive(signals.NewInbox(p, q), signals.Of[Credit](p))
	board := throng.TotalOf[Scoreboard](p)

	p.Run(func(ctx *ecs.Context) {
		for d := range credits.All(ctx) {
			scores.Get(d.Row).Kills++
		}
		var best Scoreboard
		for chunk := range q.Chunks(ctx) {
			for i, s := range scores.Of(chunk) {
				if s.Kills > 0 {
					best.insert(Line{profiles.Of(chunk)[i], s.Kills})
				}
			}
		}
		board.Add(ctx, best)
	})
}

func (b *Scoreboard) merge(part Scoreboard) {
	for _, line := range part.Top.Items() {
		b.insert(line)
	}
}

// insert puts a line in its place. The last one drops off a full board.
func (b *Scoreboard) insert(line Line) {
	top := b.Top.Items()
	for i := range top {
		if line.beats(&top[i]) {
			line, top[i] = top[i], line
		}
	}
	b.Top.Append(line)
}

// beats breaks ties by name, so that the board does not depend on who is on which shard.
func (l *Line) beats(other *Line) bool {
	if l.Kills != other.Kills {
		return l.Kills > other.Kills
	}
	return bytes.Compare(l.Player.Name.Bytes(), other.Player.Name.Bytes()) < 0
}
