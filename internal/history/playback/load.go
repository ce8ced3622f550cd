package playback

import (
	"context"
	"errors"
	"fmt"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
)

// markLead is how far before the target of a seek backwards the player keeps a copy of the world.
// So many single steps back then need no checkpoint.
const markLead = 30

// mark is that copy.
type mark struct {
	place
	program contract.Program
	states  [][]byte
}

func (p *Player) setMark() {
	p.mark = nil
	if states, err := p.world.Save(); err == nil { // Without a mark, a seek is only slower.
		p.mark = &mark{p.place, p.world.World, states}
	}
}

// startBefore loads the world from which to run to a tick: the mark, or the checkpoint of a segment.
// If that is damaged, an earlier one will do.
func (p *Player) startBefore(ctx context.Context, start int, tick uint64) error {
	if m := p.mark; m != nil && m.segment.index >= start && m.tick <= tick {
		return p.replace(m.place, m.program, m.states)
	}
	var first error
	for index := start; ; index-- {
		at := p.source.Segments[index]
		if !at.HasCheckpoint {
			continue
		}
		s, err := p.read(ctx, index)
		if err == nil {
			err = p.load(ctx, s)
		}
		if err == nil {
			_ = p.cross(ctx) // As after a tick.
			return nil
		}
		if first == nil {
			first = err
		}
		if !errors.Is(err, checkpoint.ErrDamaged) {
			return first
		}
		if s != nil {
			p.note(Damaged, at.From, at.From, err.Error())
		}
		// Without its log, a segment still has its first tick, as the last of the one before.
		if !at.Continues || s == nil && tick > at.From {
			return first
		}
	}
}

func (p *Player) load(ctx context.Context, s *segment) error {
	program, err := p.program(s, s.revision())
	if err != nil {
		return err
	}
	var states [][]byte
	err = p.source.States(ctx, s.index, func(_ int, state []byte) error {
		states = append(states, state)
		return context.Cause(ctx)
	})
	if err != nil {
		return err
	}
	if len(states) != program.Shards() {
		return fmt.Errorf("the checkpoint of tick %d has %d shards, and its scenario %d", s.From, len(states), program.Shards())
	}
	return p.replace(place{segment: s, tick: s.From, revision: s.revision(), base: s.From}, program, states)
}

// replace gives the old world up only once the new one is loaded.
func (p *Player) replace(at place, program contract.Program, states [][]byte) error {
	world, err := host.LoadLocal(program, at.tick, states, 1, p.options.Host)
	if err != nil {
		// Without %w: a panic in a migration is no halt of the world.
		return fmt.Errorf("cannot load the checkpoint of tick %d: %s", at.tick, err.Error())
	}
	if p.world != nil {
		world.Watcher = p.world.Watcher
	}
	world.Disabled = at.segment.disabled(at.tick)
	p.Close()
	p.world, p.place = world, at
	p.loads++
	return nil
}
