package playback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// maxPrograms is how many revisions a reader keeps built.
const maxPrograms = 4

// Reader reads the log of a history, and builds its programs. It runs no tick.
// Calls must not overlap, except those of First and Last.
type Reader struct {
	source  *archive.Source
	options Options

	// latest is the segment that was read last.
	latest *segment
	// programs are the latest that were built, newest last.
	programs []built
	caveats  []caveat
}

// built is a stored scenario with its program, and with the ID of the way in which that packs inputs.
type built struct {
	stored  []byte
	program contract.Program
	packing uint64
}

// NewReader returns a reader of a source.
func NewReader(source *archive.Source, o Options) *Reader {
	r := &Reader{source: source, options: o}
	for _, hole := range source.Holes {
		r.note(Gap, hole.First, hole.Last, hole.Error())
	}
	return r
}

// First is the first tick of the history.
func (r *Reader) First() uint64 { return r.source.First() }

// Last is the last tick of the history.
func (r *Reader) Last() uint64 { return r.source.Last() }

// Within returns an [ErrOutside] for a tick before the first or after the last.
func (r *Reader) Within(tick uint64) error {
	if tick < r.First() || tick > r.Last() {
		return fmt.Errorf("tick %d is %w, which goes from tick %d to %d", tick, ErrOutside, r.First(), r.Last())
	}
	return nil
}

// Checkpoints lists the ticks that can be reached without running any, in order.
func (r *Reader) Checkpoints() (ticks []uint64) {
	for _, s := range r.source.Segments {
		if s.HasCheckpoint {
			ticks = append(ticks, s.From)
		}
	}
	return slices.Compact(ticks)
}

// Check reads the log of a segment, so that Caveats knows of it.
func (r *Reader) Check(ctx context.Context, segment int) error {
	_, err := r.read(ctx, segment)
	return err
}

// Schema returns the one that this build has under the scenario of a tick.
func (r *Reader) Schema(ctx context.Context, tick uint64) (*contract.Schema, error) {
	index := sort.Search(len(r.source.Segments)-1, func(i int) bool { return r.source.Segments[i].To >= tick })
	s, err := r.read(ctx, index)
	if err != nil {
		return nil, err
	}
	program, err := r.program(s, s.revisionIn(max(tick, 1)))
	if err != nil {
		return nil, err
	}
	return program.Schema(), nil
}

func (r *Reader) read(ctx context.Context, index int) (*segment, error) {
	if r.latest != nil && r.latest.index == index {
		return r.latest, nil
	}
	at := r.source.Segments[index]
	log, err := r.source.Header(ctx, index)
	if errors.Is(err, checkpoint.ErrDamaged) {
		r.note(Damaged, min(at.From+1, at.To), at.To, err.Error())
	}
	if err != nil {
		return nil, err
	}
	r.latest = &segment{Segment: at, index: index, log: log}
	r.latest.otherSchema = r.hasOtherSchema(r.latest)
	r.noteOtherCode(r.latest)
	return r.latest, nil
}

func (r *Reader) program(s *segment, revision uint64) (contract.Program, error) {
	stored := s.scenario(revision)
	if i := slices.IndexFunc(r.programs, func(b built) bool { return slices.Equal(b.stored, stored) }); i >= 0 {
		return r.programs[i].program, nil
	}
	program, err := r.build(stored)
	if err != nil {
		return nil, fmt.Errorf("cannot run revision %d of the history's scenario: %w", revision, err)
	}
	r.programs = append(r.programs[max(len(r.programs)+1-maxPrograms, 0):], built{stored, program, program.Schema().Packing().Id})
	return program, nil
}

func (r *Reader) build(stored []byte) (_ contract.Program, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("building it panicked: %v", cause)
		}
	}()
	s, err := scenario.Unmarshal(stored)
	if err != nil {
		return nil, err
	}
	return r.options.Build(s)
}

func (r *Reader) packingOf(program contract.Program) uint64 {
	if i := slices.IndexFunc(r.programs, func(b built) bool { return b.program == program }); i >= 0 {
		return r.programs[i].packing
	}
	return program.Schema().Packing().Id
}

// Inputs calls fn with each input of the ticks from one to another, until it returns false.
// Every input comes with the layouts of its payloads.
func (r *Reader) Inputs(ctx context.Context, from, to uint64, fn func(tick uint64, index int, in *throngv1.Input) bool) error {
	for index, at := range r.source.Segments {
		if at.To < from || at.From >= to || at.From == at.To {
			continue
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		s, err := r.read(ctx, index)
		if err != nil {
			return err
		}
		if more, err := r.inputsOf(s, from, min(to, at.To), fn); !more {
			return err
		}
	}
	return nil
}

func (r *Reader) inputsOf(s *segment, from, to uint64, fn func(uint64, int, *throngv1.Input) bool) (more bool, _ error) {
	for _, run := range s.runsFrom(from) {
		if run.Tick > to {
			break
		}
		id, layouts := s.packingOf(run)
		if id == 0 {
			program, err := r.program(s, s.revisionIn(run.Tick))
			if err != nil {
				return false, err
			}
			layouts = program.Schema().Packing()
		}
		for i, in := range run.Inputs {
			if !fn(run.Tick, int(run.First)+i, ticklog.WithLayouts(in, layouts)) {
				return false, nil
			}
		}
	}
	return true, nil
}
