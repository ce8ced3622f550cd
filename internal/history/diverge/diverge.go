// Package diverge finds where a simulation is not deterministic. It runs a [Range] of ticks twice, and varies
// what must not matter: the workers, the order of shards, saves and loads, the process, and the tick at which
// that starts. It narrows by hashes to a tick, and then compares that tick stage by stage.
package diverge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/probe"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Range is some ticks under one program.
type Range struct {
	Program contract.Program
	// States are the saved shards at the end of tick From. Without them, the range starts with the set-up.
	From   uint64
	States [][]byte
	// Fresh, if set, returns a command that calls [Serve] with a folder, in a process that has run no tick.
	// Without such a process all runs are in this one, and state that they share may go unseen.
	Fresh func(ctx context.Context, dir string) *exec.Cmd
	// Unlike is set if that process may have set the simulation up in another way than this one.
	// A search then compares new processes only with each other.
	Unlike bool
	// SetUpFirst has a run backwards do the set-up of a range without states first, and drop the result.
	// What the set-up leaves in the process then makes no difference.
	SetUpFirst bool
	// Unchecked is why that process has failed, if it has. No other is started then.
	Unchecked error

	ticks []tick
}

// Add appends a tick, with its inputs and the processors that are switched off.
func (r *Range) Add(inputs []*throngv1.Input, disabled []string) error {
	run, err := proto.Marshal(&throngv1.InputRun{Inputs: inputs})
	r.ticks = append(r.ticks, tick{run, disabled})
	return err
}

// Finding is the first place at which two runs differ, as far as it can be told.
type Finding struct {
	Tick  uint64
	Shard int
	// Parting is nil if the difference did not come again under watch. Its Field is empty for a panic.
	*probe.Parting
	// Detail says which runs these were, and what usually makes such runs differ.
	Detail string
}

// Place names the tick, shard, processor, entity and field.
func (f *Finding) Place() string {
	parts := []string{fmt.Sprintf("tick %d, shard %d", f.Tick, f.Shard)}
	p := cmp.Or(f.Parting, &probe.Parting{})
	if p.Author != "" {
		parts = append(parts, "processor "+p.Author)
	}
	if p.Player != "" {
		parts = append(parts, fmt.Sprintf("an input of the player %q", p.Player))
	}
	if p.Entity != 0 {
		parts = append(parts, fmt.Sprintf("entity %d (%s)", p.Entity, ecs.Entity(p.Entity)))
	}
	if p.Field != "" {
		parts = append(parts, fmt.Sprintf("field %s (%s): %.200s against %.200s", p.Field, p.Kind, cmp.Or(string(p.Before), "none"), cmp.Or(string(p.After), "none")))
	}
	return strings.Join(parts, ", ")
}

// contrast is two ways of running that must agree.
type contrast struct {
	base, other way
	detail      string
}

var (
	straightInFresh  = way{Fresh: true}
	backwardsInFresh = way{Fresh: true, Backwards: true}

	contrasts = []contrast{
		{way{}, way{}, "Two runs in one process differ. The usual causes are the clock, a global random source, the order of a map, a race and a package-level variable."},
		{way{}, way{Moves: moveAll}, "A run differs if its shards are saved, loaded and run in another order. The usual cause is a variable that a processor has captured, or that shards share."},
		{way{}, straightInFresh, "A run differs in a new process. The usual cause is a package-level variable, such as a cache."},
		{straightInFresh, backwardsInFresh, "A run differs if its process has started at another tick. The usual cause is a package-level variable, such as a cache."},
		{way{}, way{Later: true}, "A run differs a second later. The usual cause is the clock."},
	}
)

// Check is a quick test, in two runs: one here with a shard moved before each tick, and one in a new process
// that starts at other ticks. It returns the hash that the first has ended with, and whether the second agrees.
func (r *Range) Check(ctx context.Context) (hash string, agree bool, _ error) {
	here, there, err := r.runBoth(ctx, contrast{base: way{Moves: moveOne}, other: backwardsInFresh}, job{Sparse: true})
	if err != nil {
		return "", false, err
	}
	last := here.Notes[len(here.Notes)-1]
	if last.Halt != nil {
		return "", false, last.Halt
	}
	differing, _ := firstDifference(here, there)
	return last.World, differing == nil, nil
}

// DependsOnStart reports whether new processes differ by the tick at which they start, and by nothing else.
// The two ways take turns, so a simulation that is set up by the time of day does not count.
func (r *Range) DependsOnStart(ctx context.Context) (bool, error) {
	const rounds = 4
	var first [2]*result
	for range rounds {
		straight, backwards, err := r.runBoth(ctx, contrast{base: straightInFresh, other: backwardsInFresh}, job{Sparse: true})
		if err != nil {
			return false, err
		}
		if differing, _ := firstDifference(straight, backwards); differing == nil {
			return false, nil
		}
		for i, next := range []*result{straight, backwards} {
			first[i] = cmp.Or(first[i], next)
			if differing, _ := firstDifference(first[i], next); differing != nil {
				return false, nil
			}
		}
	}
	return true, nil
}

// Search returns nil if all ways of running the range agree.
func (r *Range) Search(ctx context.Context) (*Finding, error) {
	// A difference that does not come again under watch may have a cause that a later contrast brings out.
	var vague *Finding
	for _, c := range contrasts {
		if r.Unlike && c.base.Fresh != c.other.Fresh {
			continue
		}
		base, other, err := r.runBoth(ctx, c, job{})
		if err != nil {
			return nil, err
		}
		a, b := firstDifference(base, other)
		if a == nil {
			continue
		}
		found, err := r.locate(ctx, c, c.finding(a, b))
		if err != nil || found.Parting != nil {
			return found, err
		}
		vague = cmp.Or(vague, found)
	}
	return vague, nil
}

// SearchFMA runs the range with the CPU's fused multiply-add and without. Such runs may rightly differ where
// all machines are alike, so there is a finding only if one of them has a digest that this process does not get.
func (r *Range) SearchFMA(ctx context.Context, recorded *throngv1.ShardDigest) (*Finding, error) {
	if runtime.GOARCH != "amd64" || r.Fresh == nil {
		return nil, nil
	}
	c := contrast{
		way{Fresh: true, FMA: "on"}, way{Fresh: true, FMA: "off"},
		"A run on a CPU with FMA differs from one without, and only one of them agrees with the record. The usual causes are math.Exp and math.Pow; package portable has both.",
	}
	base, other, err := r.runBoth(ctx, c, job{})
	if err != nil {
		return nil, err
	}
	a, b := firstDifference(base, other)
	if a == nil || !base.has(recorded) && !other.has(recorded) {
		return nil, nil
	}
	return r.locate(ctx, c, c.finding(a, b))
}

// runBoth does a job in both ways of a contrast.
func (r *Range) runBoth(ctx context.Context, c contrast, j job) (base, other *result, err error) {
	j.Way, j.SaveStarts = c.base, c.other.Backwards
	if base, err = r.run(ctx, j); err != nil {
		return nil, nil, err
	}
	j.Way, j.SaveStarts, j.Starts = c.other, false, base.Starts
	other, err = r.run(ctx, j)
	return base, other, err
}

// watchTries is how often a difference gets the chance to come again under watch.
const watchTries = 4

// locate watches the tick of a finding. What comes by chance may not come there again, so further tries watch them all.
func (r *Range) locate(ctx context.Context, c contrast, found *Finding) (*Finding, error) {
	watch := [2]uint64{found.Tick, found.Tick + 1}
	for try := 0; try < watchTries && found.Parting == nil; try++ {
		base, other, err := r.runBoth(ctx, c, job{Watch: watch})
		if err != nil {
			return nil, err
		}
		if a, b := firstDifference(base, other); a != nil {
			if again := c.finding(a, b); again.Parting != nil || again.Tick < found.Tick {
				found = again
			}
		}
		watch = [2]uint64{r.From, r.From + uint64(len(r.ticks)) + 1}
	}
	return found, nil
}

func (c contrast) finding(a, b *note) *Finding {
	f := &Finding{Tick: a.Tick, Detail: c.detail, Parting: probe.Part(a.Recording, b.Recording)}
	if halt := cmp.Or(a.Halt, b.Halt); halt != nil {
		f.Shard, f.Parting = halt.Shard, &probe.Parting{Author: halt.Processor}
		f.Detail += " One of them halts there: " + halt.Message
		return f
	}
	if f.Parting != nil {
		f.Shard = f.Parting.Shard
		return f
	}
	for f.Shard+1 < len(a.Shards) && bytes.Equal(a.Shards[f.Shard], b.Shards[f.Shard]) {
		f.Shard++
	}
	return f
}

// firstDifference returns the notes of the first tick in which two runs differ.
func firstDifference(a, b *result) (x, y *note) {
	// Notes of one job lie at the same ticks, until a run halts.
	for i := range min(len(a.Notes), len(b.Notes)) {
		if a.Notes[i].World != b.Notes[i].World {
			return &a.Notes[i], &b.Notes[i]
		}
	}
	return nil, nil
}
