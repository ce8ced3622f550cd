package archive

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/throng-sim/throng/internal/checkpoint"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// maxScenarios is how many a source keeps in memory.
const maxScenarios = 8

// Source is a stored history, as it was when it was opened. It is safe for concurrent use.
type Source struct {
	// Segments are in order, and there is at least one. The first has a checkpoint.
	Segments []Segment
	Holes    []Hole

	store store
	world string

	mu        sync.Mutex
	scenarios map[string][]byte
}

// Open reads the names in an archive, or the header of a backup. The place is a file, a folder or s3://BUCKET/PREFIX.
func Open(ctx context.Context, place string) (*Source, error) {
	return open(ctx, place, func(l *listing) error { return l.addAll(ctx) })
}

// OpenFor is Open for one tick, or for the last if that comes sooner. It reads few names, so ticks far from that one may seem to be in holes.
func OpenFor(ctx context.Context, place string, tick uint64) (*Source, error) {
	return open(ctx, place, func(l *listing) error { return l.addLeadingTo(ctx, tick) })
}

func open(ctx context.Context, place string, addSegments func(*listing) error) (*Source, error) {
	st, err := openStore(place)
	if err != nil {
		return nil, err
	}
	if _, local := st.(folder); local {
		info, err := os.Stat(place)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			return openBackup(ctx, folder(filepath.Dir(place)), filepath.Base(place))
		}
	}
	return openArchive(ctx, place, st, addSegments)
}

func openArchive(ctx context.Context, place string, st store, addSegments func(*listing) error) (*Source, error) {
	worlds, err := listWorlds(ctx, st)
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", place, err)
	}
	ids := slices.Sorted(maps.Keys(worlds))
	if len(ids) > 1 {
		return nil, fmt.Errorf("it holds several worlds; add one of their folders to its name: %s", strings.Join(ids, ", "))
	}
	if len(ids) == 0 {
		return nil, errors.New("it holds no archive")
	}
	s := &Source{store: st, world: ids[0], scenarios: map[string][]byte{}}
	if err := addSegments(worlds[s.world]); err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", place, err)
	}
	files := worlds[s.world].sorted()
	all, err := chain(files)
	if err != nil {
		return nil, err
	}
	if len(all) > 0 {
		s.Segments, s.Holes = findHoles(all, files)
	}
	if len(s.Segments) == 0 {
		return nil, errors.New("it holds no checkpoint to start from")
	}
	return s, nil
}

func openBackup(ctx context.Context, st store, name string) (*Source, error) {
	s := &Source{store: st, Segments: []Segment{{HasCheckpoint: true, checkpoint: name}}}
	return s, s.ReadCheckpoint(ctx, 0, func(b *checkpoint.BackupReader) error {
		h := b.Header
		s.Segments[0].From, s.Segments[0].To = h.Checkpoint.Tick, h.Sealed
		if h.Halt != nil {
			s.Segments[0].To = max(h.Checkpoint.Tick, min(h.Sealed, h.Halt.Tick-1))
		}
		return nil
	})
}

// First is the first tick that the source can give.
func (s *Source) First() uint64 { return s.Segments[0].From }

// Last is the last tick that the source can give.
func (s *Source) Last() uint64 { return s.Segments[len(s.Segments)-1].To }

// Start returns the index of the segment with the latest checkpoint from which a tick can be reached.
// If the tick is in a hole, the error is that [Hole].
func (s *Source) Start(tick uint64) (int, error) {
	for _, h := range s.Holes {
		if h.First <= tick && tick <= h.Last {
			return 0, h
		}
	}
	for i, segment := range slices.Backward(s.Segments) {
		if segment.HasCheckpoint && segment.From <= tick && tick <= s.Last() {
			return i, nil
		}
	}
	return 0, fmt.Errorf("there is no tick %d: the history goes from tick %d to %d", tick, s.First(), s.Last())
}

// Header returns a new copy of a segment's log. It may go on after To with inputs that were waiting for a tick.
// Its Checkpoint gives the tick and the revision at which it starts. An error names the file.
func (s *Source) Header(ctx context.Context, segment int) (h *throngv1.BackupHeader, err error) {
	at := s.Segments[segment]
	if at.log == "" {
		err = s.ReadCheckpoint(ctx, segment, func(b *checkpoint.BackupReader) error {
			h = b.Header
			return nil
		})
		return h, err
	}
	file, err := s.readAll(ctx, at.log)
	if err == nil {
		h, err = checkpoint.DecodeSegment(file)
	}
	if err == nil && (h.Checkpoint.Tick != at.From || h.Sealed != at.To) {
		err = errMisnamed
	}
	if err != nil {
		return nil, fmt.Errorf("the segment of ticks %d to %d, %s, is %w", at.From+1, at.To, at.log, err)
	}
	for _, field := range scenarioFields(h) {
		if *field, err = s.scenario(ctx, *field); err != nil {
			return nil, err
		}
	}
	return h, nil
}

var errMisnamed = fmt.Errorf("%w: it does not hold what its name says", checkpoint.ErrDamaged)

// scenarioFields lists where a header has scenarios. A stored segment has their hashes there.
func scenarioFields(h *throngv1.BackupHeader) []*[]byte {
	fields := []*[]byte{&h.Scenario}
	for _, e := range h.Earlier {
		fields = append(fields, &e.Scenario)
	}
	return fields
}

func (s *Source) scenario(ctx context.Context, hash []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := scenarioName(s.world, hash)
	if text, ok := s.scenarios[name]; ok {
		return text, nil
	}
	text, err := s.readAll(ctx, name)
	if err == nil {
		text, err = checkpoint.DecodeScenario(text)
	}
	if sum := sha256.Sum256(text); err == nil && !bytes.Equal(sum[:], hash) {
		err = errMisnamed
	}
	if err != nil {
		return nil, fmt.Errorf("the archive's scenario %s is %w", name, err)
	}
	if len(s.scenarios) >= maxScenarios {
		clear(s.scenarios)
	}
	s.scenarios[name] = text
	return text, nil
}

func (s *Source) readAll(ctx context.Context, name string) (data []byte, err error) {
	r, err := s.store.open(ctx, name)
	if err == nil {
		defer r.Close()
		data, err = io.ReadAll(r)
	}
	if err != nil {
		return nil, fmt.Errorf("unreadable: %w", err)
	}
	return data, nil
}

// ReadCheckpoint opens the checkpoint of a segment that has one, as a backup. An error of the file's names it.
func (s *Source) ReadCheckpoint(ctx context.Context, segment int, read func(*checkpoint.BackupReader) error) error {
	at := s.Segments[segment]
	r, err := s.store.open(ctx, at.checkpoint)
	if err != nil {
		return fmt.Errorf("the checkpoint of tick %d cannot be opened: %w", at.From, err)
	}
	defer r.Close()
	b, err := checkpoint.OpenBackup(bufio.NewReader(r))
	if err == nil && s.isArchive() && b.Header.Checkpoint.Tick != at.From {
		err = errMisnamed
	}
	if err == nil {
		err = read(b)
		if !errors.Is(err, checkpoint.ErrDamaged) && !errors.Is(err, checkpoint.ErrNewerFormat) {
			return err
		}
	}
	if s.isArchive() {
		return fmt.Errorf("the checkpoint of tick %d, %s, is %w", at.From, at.checkpoint, err)
	}
	return fmt.Errorf("%s is %w", path.Base(at.checkpoint), err)
}

func (s *Source) isArchive() bool { return s.scenarios != nil }

// States calls fn with the saved state of each shard at a segment's checkpoint, in order.
func (s *Source) States(ctx context.Context, segment int, fn func(shard int, state []byte) error) error {
	return s.ReadCheckpoint(ctx, segment, func(b *checkpoint.BackupReader) error {
		return b.Files(func(header *throngv1.CheckpointHeader, file []byte) error {
			state, err := checkpoint.Decode(b.Header.Checkpoint, int(header.Shard), file)
			if err != nil {
				return err
			}
			return fn(int(header.Shard), state)
		})
	})
}
