package diverge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/probe"
	"github.com/throng-sim/throng/internal/host"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// legs is the number of parts into which a range is cut for a run backwards.
	legs = 4
	// maxWatched bounds the items that one run records. Past it, the run only takes hashes.
	maxWatched = 4 << 20
)

// way is how to run a range. The zero way goes straight through, on one host with several workers.
type way struct {
	Moves int
	// Fresh runs it in a new process.
	Fresh bool
	// Backwards runs the last leg first, each from its saved state. A cache is then empty, or holds values from later ticks.
	Backwards bool
	// Later waits first, so that a clock of whole seconds has moved on.
	Later bool
	// FMA, if set, is the new process's cpu.fma in GODEBUG.
	FMA string
}

// With moves, the world runs on three hosts of one worker, and shards change hosts before each tick.
const (
	moveOne = iota + 1
	moveAll
	movingHosts = 3
)

// job is one run. Its fields are exported for package gob.
type job struct {
	Way way
	// Sparse takes hashes only at the ends of legs.
	Sparse bool
	// Watch is the first tick to record, and the one after the last.
	Watch [2]uint64
	// SaveStarts keeps the state at the start of each later leg, and Starts passes those to a run backwards.
	SaveStarts bool
	Starts     []start
	// SetUpFirst is as in [Range].
	SetUpFirst bool

	First start
	Ticks []tick
}

type start struct {
	Tick   uint64
	States [][]byte
}

type tick struct {
	// Inputs is an InputRun.
	Inputs   []byte
	Disabled []string
}

type result struct {
	Notes  []note
	Starts []start
}

func (r *result) has(d *throngv1.ShardDigest) bool {
	return slices.ContainsFunc(r.Notes, func(n note) bool {
		return n.Tick == d.Tick && int(d.Shard) < len(n.Shards) && bytes.Equal(n.Shards[d.Shard], d.Hash)
	})
}

// note is the end of a tick: its hashes, or a halt.
type note struct {
	Tick      uint64
	World     string
	Shards    [][]byte
	Halt      *contract.Halt
	Recording probe.Recording
}

// run does a job. One that is meant for a new process is done here if there is none.
func (r *Range) run(ctx context.Context, j job) (*result, error) {
	j.First, j.Ticks, j.SetUpFirst = start{r.From, r.States}, r.ticks, r.SetUpFirst
	if j.Way.Later {
		time.Sleep(time.Second)
	}
	if j.Way.Fresh && r.Fresh != nil && r.Unchecked == nil {
		res, err := r.runFresh(ctx, j)
		if err == nil || ctx.Err() != nil {
			return res, context.Cause(ctx)
		}
		r.Unchecked = err
	}
	res, err := j.do(ctx, r.Program)
	if err == nil && len(j.Starts) > 0 {
		// What a test's processors have noted on the side should be from the last tick.
		err = (&runner{job: j, program: r.Program}).runLeg(ctx, j.Starts[len(j.Starts)-1], j.end())
	}
	return res, err
}

// runner is a job under way.
type runner struct {
	job
	result  result
	program contract.Program
	watched int
}

func (j job) do(ctx context.Context, program contract.Program) (*result, error) {
	r := &runner{job: j, program: program}
	if j.SetUpFirst && j.Way.Backwards && j.First.States == nil {
		world, err := host.LoadLocal(program, 0, nil, 1, host.Options{Workers: 1})
		if err != nil {
			return nil, err
		}
		world.Close()
	}
	end := j.end()
	for _, from := range slices.Backward(append([]start{j.First}, j.Starts...)) {
		if err := r.runLeg(ctx, from, end); err != nil {
			return nil, err
		}
		end = from.Tick
	}
	slices.SortStableFunc(r.result.Notes, func(a, b note) int { return cmp.Compare(a.Tick, b.Tick) })
	return &r.result, nil
}

func (j *job) end() uint64 { return j.First.Tick + uint64(len(j.Ticks)) }

func (j *job) endsLeg(tick uint64) bool {
	length := uint64(max((len(j.Ticks)+legs-1)/legs, 1))
	return tick == j.end() || tick > j.First.Tick && (tick-j.First.Tick)%length == 0
}

func (r *runner) watches(tick uint64) bool {
	return r.Watch[0] <= tick && tick < r.Watch[1] && r.watched < maxWatched
}

func (r *runner) runLeg(ctx context.Context, from start, end uint64) error {
	hosts, workers := 1, max(runtime.GOMAXPROCS(0), 2)
	if r.Way.Moves != 0 {
		hosts, workers = movingHosts, 1
	}
	world, err := host.LoadLocal(r.program, from.Tick, from.States, hosts, host.Options{Workers: workers})
	if err != nil {
		return r.noteHalt(err)
	}
	defer world.Close()
	if from.States == nil || len(r.Ticks) == 0 {
		var recording probe.Recording
		if r.watches(world.Tick) {
			recording = probe.RecordSetUp(world)
		}
		err = r.note(world, recording)
	}
	for err == nil && world.Tick < end {
		err = cmp.Or(context.Cause(ctx), r.step(world))
	}
	return r.noteHalt(err)
}

func (r *runner) step(world *host.Local) (err error) {
	next, inputs := r.Ticks[world.Tick-r.First.Tick], &throngv1.InputRun{}
	if err := errors.Join(proto.Unmarshal(next.Inputs, inputs), r.move(world)); err != nil {
		return err
	}
	world.Disabled = next.Disabled
	step := func() error {
		_, err := world.Step(inputs.Inputs...)
		return err
	}
	var recording probe.Recording
	if r.watches(world.Tick + 1) {
		recording, err = probe.Record(world, step)
		r.watched += recording.Items()
	} else {
		err = step()
	}
	if err != nil {
		return err
	}
	return r.note(world, recording)
}

func (r *runner) move(world *host.Local) error {
	for shard, owner := range world.Owners {
		if r.Way.Moves == moveAll || r.Way.Moves == moveOne && uint64(shard) == world.Tick%uint64(len(world.Owners)) {
			if err := world.Move(shard, (owner+1)%movingHosts); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *runner) note(world *host.Local, recording probe.Recording) error {
	if r.Sparse && !r.endsLeg(world.Tick) {
		return nil
	}
	summaries, err := world.Summarize(true)
	if err != nil {
		return err
	}
	report, err := r.program.Report(world.Tick, summaries)
	if err != nil {
		return err
	}
	n := note{Tick: world.Tick, World: report.Hash, Recording: recording}
	for _, s := range summaries {
		n.Shards = append(n.Shards, s.Hash)
	}
	r.result.Notes = append(r.result.Notes, n)
	if r.SaveStarts && r.endsLeg(world.Tick) && world.Tick < r.end() {
		states, err := world.Save()
		r.result.Starts = append(r.result.Starts, start{world.Tick, states})
		return err
	}
	return nil
}

// noteHalt makes a halt the result of its tick, since the other run may not have it. It returns any other error.
func (r *runner) noteHalt(err error) error {
	halt, ok := errors.AsType[*contract.Halt](err)
	if !ok {
		return err
	}
	r.result.Notes = append(r.result.Notes, note{Tick: halt.Tick, World: halt.Error(), Halt: halt})
	return nil
}
