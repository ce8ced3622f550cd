// Package playback runs a stored history again, on a [host.Local].
//
// A [Player] goes to any tick from the nearest checkpoint, and steps on from there with the inputs, revisions
// and switched-off processors that the cluster had. It compares the recorded digests as it passes them.
//
// The state at a tick includes the revisions that took hold right after it, as it does for --restore.
package playback

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
)

// ErrOutside marks the failure to reach a tick that lies before or after the history.
var ErrOutside = errors.New("outside the history")

// Options say how to run a history.
type Options struct {
	// Build makes a program of a stored scenario.
	Build func(*scenario.Scenario) (contract.Program, error)
	// BuildID names this build. If it is empty, no range is said to be another build's.
	BuildID string
	Host    host.Options
}

// Player is a world at one tick of a history. Calls must not overlap, except those of First and Last.
type Player struct {
	*Reader
	// AfterTick, if set, is called at the end of each tick that the player runs, after the digests and before any revision.
	AfterTick func(*host.Local)

	world *host.Local
	place
	// loads counts the times that the shards were replaced.
	loads    uint64
	compared uint64
	mark     *mark
}

// place is all that describes a player's world, besides its shards.
type place struct {
	segment        *segment
	tick, revision uint64
	// base is the tick of the checkpoint that the world comes from, and diverged what has differed since.
	base     uint64
	diverged *Divergence
	// lastCompared is the latest tick since then that had a digest, or 0. Converted is set once one was of another schema.
	lastCompared uint64
	converted    bool
}

// New returns a player that has no world until its first Seek.
func New(source *archive.Source, o Options) *Player {
	return &Player{Reader: NewReader(source, o)}
}

// World returns the shards. Step and Seek may replace them. It is nil before the first Seek, and after a tick has failed.
func (p *Player) World() *host.Local { return p.world }

// Tick is the last one that has run whole.
func (p *Player) Tick() uint64 { return p.tick }

// Revision numbers the scenario that the shards are under.
func (p *Player) Revision() uint64 { return p.revision }

// Base is the tick of the checkpoint from which the world was run.
func (p *Player) Base() uint64 { return p.base }

// Loads changes whenever the shards are replaced, which voids all that was remembered about them.
func (p *Player) Loads() uint64 { return p.loads }

// Diverged returns the first digest that has differed since Base, or nil.
// The player then takes the next checkpoint that it comes to, and so returns to what the cluster had.
func (p *Player) Diverged() *Divergence { return p.diverged }

// Close releases the world.
func (p *Player) Close() {
	if p.world != nil {
		p.world.Close()
		p.world = nil
	}
}

// Seek goes to a tick. For one in a gap the error is an [archive.Hole]. After a failure the player is where
// it was, or at a tick on the way.
func (p *Player) Seek(ctx context.Context, tick uint64) error {
	if err := p.Within(tick); err != nil {
		return err
	}
	start, err := p.source.Start(tick)
	if err != nil {
		return err
	}
	backwards := tick < p.tick
	if p.world == nil || backwards || p.segment.index < start {
		if err := p.startBefore(ctx, start, tick); err != nil {
			return err
		}
	}
	// Whoever goes back tends to go a little further back next.
	if backwards && tick-p.tick > 2*markLead {
		if err := p.runTo(ctx, tick-markLead); err != nil {
			return err
		}
		p.setMark()
	}
	return p.runTo(ctx, tick)
}

func (p *Player) runTo(ctx context.Context, tick uint64) error {
	for p.tick < tick {
		if _, err := p.step(ctx, true); err != nil {
			return err
		}
	}
	return nil
}

// Step runs the next tick. The error is [ErrOutside] at the end, an [archive.Hole] before a gap, and a
// [contract.Halt] if the simulation panics. After a halt only Seek gives the player a world again.
func (p *Player) Step(ctx context.Context) (*contract.Outcome, error) { return p.step(ctx, false) }

// Skip is Step, except that at a gap it goes to the first tick after that, and reports so.
func (p *Player) Skip(ctx context.Context) (skipped bool, err error) {
	if _, err = p.Step(ctx); !errors.As(err, new(archive.Hole)) {
		return false, err
	}
	return true, p.Seek(ctx, p.source.Segments[p.segment.index+1].From)
}

func (p *Player) step(ctx context.Context, silent bool) (*contract.Outcome, error) {
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case p.world == nil:
		return nil, errors.New("the replay has no tick to go on from")
	case p.tick >= p.Last():
		return nil, fmt.Errorf("tick %d is %w, which ends at tick %d", p.tick+1, ErrOutside, p.tick)
	}
	if err := p.cross(ctx); err != nil {
		return nil, err
	}
	world, tick := p.world, p.tick+1
	world.Disabled, world.Replay = p.segment.disabled(tick), silent
	outcome, err := world.Step(p.segment.inputs(tick, p.packingOf(world.World))...)
	if err == nil {
		err = p.compareDigests(tick)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	p.tick = tick
	if p.AfterTick != nil {
		p.AfterTick(world)
	}
	_ = p.cross(ctx) // This tick is whole anyway. The next step meets the failure again.
	return outcome, nil
}

// cross does all that happened at the boundary after the present tick: it takes revisions, and enters the next segments.
func (p *Player) cross(ctx context.Context) error {
	for {
		if err := p.revise(); err != nil {
			return err
		}
		next := p.segment.index + 1
		if p.tick < p.segment.To || next == len(p.source.Segments) {
			return nil
		}
		if from := p.source.Segments[next].From; from > p.tick {
			return p.holeBefore(from)
		}
		if err := p.enter(ctx, next); err != nil {
			return err
		}
	}
}

func (p *Player) holeBefore(tick uint64) archive.Hole {
	for _, hole := range slices.Backward(p.source.Holes) {
		if hole.Last < tick {
			return hole
		}
	}
	return archive.Hole{First: p.tick + 1, Last: tick - 1}
}

func (p *Player) revise() error {
	for p.segment.endsBy(p.revision, p.tick) {
		program, err := p.program(p.segment, p.revision+1)
		if err != nil {
			return err
		}
		if _, err := p.world.Revise(program); err != nil {
			return fmt.Errorf("cannot replay revision %d after tick %d: %s", p.revision+1, p.tick, err.Error())
		}
		p.revision++
		p.loads++
	}
	return nil
}

// enter goes on with a segment that starts at the present tick. Where its checkpoint may not be what
// the player has, as after a divergence or a change of schema, that counts.
func (p *Player) enter(ctx context.Context, index int) error {
	next, err := p.read(ctx, index)
	switch {
	case err != nil:
		return err
	case next.HasCheckpoint && (p.diverged != nil || p.converted || next.revision() != p.revision || !next.follows(p.segment)):
		return p.load(ctx, next)
	case next.revision() != p.revision:
		return fmt.Errorf("the history lacks the change from revision %d to %d after tick %d", p.revision, next.revision(), p.tick)
	}
	p.segment = next
	return nil
}
