package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/checkpoint"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// deletesOnce is how many files are deleted before one write, so that a large clean-up does not hold the writing up.
const deletesOnce = 256

// Writer adds to the archive of one world. Calls must not overlap, except for Close.
//
// Two writers do not collide. A name stands for one content, and the stamp in it is unique to its cluster.
type Writer struct {
	place string
	store store
	keep  time.Duration
	log   zerolog.Logger
	now   func() time.Time

	ctx    context.Context
	cancel func()

	// present has the scenarios and the checkpoints that the archive had when it was listed, or has got since.
	present map[string]bool
	listed  time.Time
	// old names the files that are yet to be deleted.
	old []string
}

// NewWriter does not touch the place yet. What is older than keep is deleted, unless that is zero.
func NewWriter(place string, keep time.Duration, log zerolog.Logger) (*Writer, error) {
	st, err := openStore(place)
	if err != nil {
		return nil, err
	}
	w := &Writer{place: place, store: st, keep: keep, log: log, now: time.Now}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	return w, nil
}

// Close ends what is under way.
func (w *Writer) Close() { w.cancel() }

// CheckFree returns an error if the archive is seen to hold a world other than this one, which may be empty.
// One that does not answer in time passes, since a world must be able to start without it.
func (w *Writer) CheckFree(world string, wait time.Duration) error {
	ctx, cancel := context.WithTimeout(w.ctx, wait)
	defer cancel()
	worlds, _ := listWorlds(ctx, w.store)
	return w.checkWorlds(worlds, world)
}

func (w *Writer) checkWorlds(worlds map[string]*listing, own string) error {
	others := slices.Sorted(maps.Keys(worlds))
	if len(others) == 0 || worlds[own] != nil {
		return nil
	}
	if others[0] == "" {
		return fmt.Errorf("%s is the folder of a world within an archive; give --archive the folder above it, or an empty one", w.place)
	}
	return fmt.Errorf("the archive %s holds another world, %s; give this one an empty folder or another prefix", w.place, others[0])
}

// prepare lists the archive when that is due, and thins it out. That comes before a write, which may need the room.
func (w *Writer) prepare(world string) error {
	if w.present == nil || len(w.old) == 0 && w.now().Sub(w.listed) >= tidyEvery(w.keep) {
		if err := w.list(world); err != nil {
			return err
		}
	}
	for n := 0; n < deletesOnce && len(w.old) > 0; n++ {
		err := w.store.remove(w.ctx, w.old[0])
		w.old = w.old[1:]
		if err != nil {
			w.log.Warn().Err(err).Msg("cannot delete an old file of the archive")
			w.old = nil
		}
	}
	return nil
}

func (w *Writer) list(world string) error {
	now := w.now()
	worlds, err := listWorlds(w.ctx, w.store)
	l := cmp.Or(worlds[world], &listing{})
	if err == nil {
		err = l.addExpiring(w.ctx, now, w.keep)
	}
	if err != nil {
		return fmt.Errorf("cannot list %s: %w", w.place, err)
	}
	if err := w.checkWorlds(worlds, world); err != nil {
		return err
	}
	w.present, w.listed = map[string]bool{}, now
	for _, name := range l.others {
		w.present[name] = true
	}
	for _, f := range l.files {
		if f.kind == checkpointKind {
			w.present[f.identity()] = true
		}
	}
	w.old = append(leftovers(l.others, now), expired(l.sorted(), now, w.keep)...)
	return nil
}

// AddCheckpoint stores a backup.
func (w *Writer) AddCheckpoint(h *throngv1.BackupHeader, read func(shard int) ([]byte, error)) error {
	m := h.Checkpoint
	era := xxhash.Sum64String(fmt.Sprint(h.History, h.Builds, h.Schema)) % 1e6
	f := file{world: h.ClusterId, kind: checkpointKind, from: m.Tick, to: m.Tick, id: m.Id, stamp: m.Stamp, link: era}
	if err := w.prepare(f.world); err != nil || w.present[f.identity()] {
		return err
	}
	return w.add(f, func(out io.Writer) error { return checkpoint.WriteBackup(out, h, read) })
}

// AddSegment stores a segment of the log, after any scenario of it that the archive lacks.
func (w *Writer) AddSegment(h *throngv1.BackupHeader) error {
	if err := w.prepare(h.ClusterId); err != nil {
		return err
	}
	h = proto.CloneOf(h)
	h.CreatedUnix = w.now().Unix()
	for _, field := range scenarioFields(h) {
		hash := sha256.Sum256(*field)
		if name := scenarioName(h.ClusterId, hash[:]); !w.present[name] {
			if err := w.store.put(w.ctx, name, writeAll(checkpoint.EncodeScenario(*field))); err != nil {
				return err
			}
			w.present[name] = true
		}
		*field = hash[:]
	}
	data, err := checkpoint.EncodeSegment(h)
	if err != nil {
		return err
	}
	from, until := h.Checkpoint, h.Until
	return w.add(file{world: h.ClusterId, kind: segmentKind, from: from.Tick, to: until.Tick, id: until.Id, stamp: until.Stamp, link: from.Id}, writeAll(data))
}

// AddGap records that the archive will never have some ticks. The file's name says it all, and its text is for whoever opens it.
func (w *Writer) AddGap(world string, gap *throngv1.TickRange) error {
	if err := w.prepare(world); err != nil {
		return err
	}
	text := Hole{First: gap.First, Last: gap.Last, Recorded: true}.Error()
	return w.add(file{world: world, kind: gapKind, from: gap.First, to: gap.Last}, writeAll([]byte(text+"\n")))
}

func (w *Writer) add(f file, write func(io.Writer) error) error {
	f.written = w.now().Unix()
	return w.store.put(w.ctx, f.name(), write)
}

func writeAll(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}
