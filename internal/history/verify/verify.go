// Package verify replays a stored history against its digests and checkpoints, and looks for the cause if they differ.
package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/history/diverge"
	"github.com/throng-sim/throng/internal/history/playback"
	"github.com/throng-sim/throng/internal/history/probe"
	"github.com/throng-sim/throng/internal/host"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// maxProblems is how many a report lists.
const maxProblems = 100

// Options say how to run the history.
type Options struct {
	playback.Options
	// From starts at the last checkpoint up to that tick. To, if set, is the last tick.
	From uint64
	To   *uint64
	// Fresh is as in [diverge.Range].
	Fresh func(ctx context.Context, dir string) *exec.Cmd
	// Progress, if set, gets each tick that the replay reaches.
	Progress func(tick uint64)
	// Searching, if set, is called when the replay has differed, and the search for the cause begins.
	Searching func()
}

// Report is the outcome.
type Report struct {
	First, Last uint64
	// Digests and Checkpoints count those that were compared.
	Digests, Checkpoints uint64
	// Finding is nil if no difference was found.
	Finding *diverge.Finding
	// Problems are the parts of the history that are missing or cannot be read. Notes are no failure.
	Problems, Notes []string
}

// OK reports whether the history is whole, and the replay agrees with it.
func (r *Report) OK() bool { return r.Finding == nil && len(r.Problems) == 0 }

// mismatch is the first place at which the replay is not what was recorded.
type mismatch struct {
	// All shards have agreed in the tick after or later, and this one does not at tick.
	after, tick uint64
	shard       int
	// hash is what the record has for it.
	hash []byte
}

type verifier struct {
	Report
	options Options
	source  *archive.Source
	player  *playback.Player

	// agreed holds the tick of each shard's latest digest that has agreed, and certain is a tick that has agreed whole.
	agreed  map[uint32]uint64
	certain uint64
	// nextCheckpoint is the index of the first segment whose checkpoint has yet to be compared.
	nextCheckpoint int
	// checked counts the ticks that were run under their own schema.
	checked  uint64
	mismatch *mismatch
	// onlyTheRecord is set if all runs here agree about the finding.
	onlyTheRecord bool
}

// Run verifies a history. Its error is for what has kept it from doing so.
func Run(ctx context.Context, source *archive.Source, o Options) (*Report, error) {
	v := &verifier{options: o, source: source, player: playback.New(source, o.Options)}
	defer v.player.Close()
	if err := v.chooseTicks(); err != nil {
		return nil, err
	}
	v.readFiles(ctx)
	for _, c := range v.player.Caveats(v.First+1, v.Last) {
		switch c.Kind {
		case playback.OtherBuild:
			v.Notes = append(v.Notes, c.Detail)
		case playback.OtherSchema:
			v.Notes = append(v.Notes, c.Detail+"; those ticks are not compared")
		}
	}
	err := v.check(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return &v.Report, err
}

func (v *verifier) chooseTicks() error {
	from := v.options.From
	v.First, v.Last = v.source.First(), v.source.Last()
	if to := v.options.To; to != nil {
		if from > *to {
			return fmt.Errorf("the first tick that was asked for, %d, is after the last, %d", from, *to)
		}
		if *to > v.Last {
			v.Notes = append(v.Notes, fmt.Sprintf("the history ends at tick %d, which is before tick %d", v.Last, *to))
		}
		v.Last = min(v.Last, *to)
	}
	if max(from, v.First) > v.Last {
		return fmt.Errorf("the history goes from tick %d to %d, so it has none of the ticks that were asked for", v.First, v.source.Last())
	}
	for _, tick := range v.player.Checkpoints() {
		if tick <= from {
			v.First = tick
		}
	}
	return nil
}

// check looks for the first divergence. One that only an older build's code explains must not hide
// a mistake in this one, so the check goes on after that build's ticks.
func (v *verifier) check(ctx context.Context) error {
	var foreign []*diverge.Finding
	for from := v.First; ; {
		if err := v.checkFrom(ctx, from); err != nil || ctx.Err() != nil {
			return err
		}
		end, other := v.endOfOtherBuild()
		if !other {
			break
		}
		foreign = append(foreign, v.Finding)
		from, v.Finding, v.mismatch, v.onlyTheRecord = end, nil, nil, false
	}
	if v.Finding == nil && len(foreign) > 0 {
		v.Finding, foreign = foreign[0], foreign[1:]
	}
	for _, f := range foreign {
		v.problem(fmt.Errorf("the replay differs from what another build has recorded at %s", f.Place()))
	}
	return nil
}

func (v *verifier) checkFrom(ctx context.Context, from uint64) error {
	v.replay(ctx, from)
	switch {
	case ctx.Err() != nil || v.Finding != nil:
	case v.mismatch != nil:
		return v.explain(ctx, *v.mismatch)
	case v.checked > 0:
		return v.sample(ctx)
	case v.Last > v.First:
		v.problem(errors.New("no tick could be checked with this build"))
	}
	return nil
}

// endOfOtherBuild returns the last tick of the other build in whose ticks only the record differs, if later ones can be run.
func (v *verifier) endOfOtherBuild() (tick uint64, ok bool) {
	if !v.onlyTheRecord {
		return 0, false
	}
	for _, c := range v.player.Caveats(v.Finding.Tick, v.Finding.Tick) {
		if c.Kind == playback.OtherBuild {
			return c.To, slices.ContainsFunc(v.player.Checkpoints(), func(tick uint64) bool { return c.To <= tick && tick < v.Last })
		}
	}
	return 0, false
}

func (v *verifier) problem(err error) {
	if err != nil && len(v.Problems) < maxProblems && !slices.Contains(v.Problems, err.Error()) {
		v.Problems = append(v.Problems, err.Error())
	}
}

// readFiles names all that is missing or damaged, even after the tick at which the replay will stop.
func (v *verifier) readFiles(ctx context.Context) {
	for _, hole := range v.source.Holes {
		if max(hole.First, hole.Last) > v.First && hole.First <= v.Last || v.options.From == 0 && v.options.To == nil {
			v.problem(hole)
		}
	}
	for i, s := range v.source.Segments {
		if s.From < v.First || s.From > v.Last {
			continue
		}
		v.problem(v.player.Check(ctx, i))
		if s.HasCheckpoint {
			v.problem(v.source.States(ctx, i, func(int, []byte) error { return ctx.Err() }))
		}
	}
}

// replay runs all that can be run from a tick on, up to the first difference. After a failure it goes on from the next checkpoint.
func (v *verifier) replay(ctx context.Context, next uint64) {
	v.player.AfterTick = func(world *host.Local) { v.compare(ctx, world) }
	defer func() { v.player.AfterTick = nil }()
	for i, s := range v.source.Segments {
		if !s.HasCheckpoint || s.From < next || s.From > v.Last || v.mismatch != nil || v.Finding != nil {
			continue
		}
		v.certain, v.agreed, v.nextCheckpoint = s.From, map[uint32]uint64{}, i+1
		err := v.player.Seek(ctx, s.From)
		for err == nil && v.player.Tick() < v.Last && v.mismatch == nil {
			err = v.step(ctx)
		}
		next = v.player.Tick() + 1
		if halt, ok := errors.AsType[*contract.Halt](err); ok && !v.otherSchema(halt.Tick) {
			v.Finding = &diverge.Finding{
				Tick: halt.Tick, Shard: halt.Shard, Parting: &probe.Parting{Author: halt.Processor},
				Detail: "The replay halts there, and the cluster did not: " + halt.Message,
			}
		} else if !v.otherSchema(next) { // This build need not be able to run another schema's ticks. Damage has been named.
			v.problem(err)
		}
	}
}

func (v *verifier) step(ctx context.Context) error {
	if _, err := v.player.Step(ctx); err != nil {
		return err
	}
	world := v.player.World()
	// A checkpoint that follows a revision can only be compared after that.
	v.compareCheckpoints(ctx, world)
	v.certain = max(v.certain, v.player.Base())
	if v.options.Progress != nil {
		v.options.Progress(world.Tick)
	}
	return nil
}

// otherSchema reports whether a tick was run under another schema. Its hashes are then bound to differ.
func (v *verifier) otherSchema(tick uint64) bool {
	for _, c := range v.player.Caveats(tick, tick) {
		if c.Kind == playback.OtherSchema {
			return true
		}
	}
	return false
}

// compare looks at the end of a tick.
func (v *verifier) compare(ctx context.Context, world *host.Local) {
	if v.otherSchema(world.Tick) {
		return
	}
	v.checked++
	if d := v.player.Diverged(); d != nil && !v.otherSchema(d.Tick) {
		for _, recorded := range v.player.Recorded() {
			if recorded.Shard == d.Shards[0] {
				v.differs(world, recorded)
			}
		}
	}
	for _, d := range v.player.Recorded() {
		v.agreed[d.Shard] = d.Tick
		v.Digests++
	}
	v.compareCheckpoints(ctx, world)
}

func (v *verifier) differs(world *host.Local, recorded *throngv1.ShardDigest) {
	if v.mismatch != nil {
		return
	}
	v.mismatch = &mismatch{after: v.certain, tick: world.Tick, shard: int(recorded.Shard), hash: recorded.Hash}
	if len(v.agreed) == len(world.Owners) {
		v.mismatch.after = max(v.certain, slices.Min(slices.Collect(maps.Values(v.agreed))))
	}
	// A checkpoint can differ from a digest of its own tick only through a revision, which is then run again too.
	v.mismatch.after = min(v.mismatch.after, world.Tick-1)
}

func (v *verifier) compareCheckpoints(ctx context.Context, world *host.Local) {
	for ; v.mismatch == nil && v.nextCheckpoint < len(v.source.Segments); v.nextCheckpoint++ {
		s := v.source.Segments[v.nextCheckpoint]
		if s.From < world.Tick || v.otherSchema(world.Tick) && s.From == world.Tick {
			continue
		}
		if s.From > world.Tick {
			return
		}
		shards, err := v.differingShards(ctx, v.nextCheckpoint, world, nil)
		switch {
		case errors.Is(err, errLaterRevision):
			return
		case errors.Is(err, errIncomparable):
		case err != nil:
			v.problem(err)
		case len(shards) > 0:
			v.Checkpoints++
			v.differs(world, shards[0])
		default:
			v.Checkpoints++
			v.certain = world.Tick
		}
	}
}

func (m mismatch) String() string {
	return fmt.Sprintf("The replay agrees with the record up to tick %d, and shard %d differs from it at tick %d.", m.after, m.shard, m.tick)
}
