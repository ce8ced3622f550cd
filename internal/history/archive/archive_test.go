package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/checkpoint"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

type memory map[string][]byte

func (m memory) list(_ context.Context, dir string) ([]string, error) {
	names, prefix := map[string]bool{}, strings.TrimPrefix(dir+"/", "/")
	for name := range m {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			names[rest[:cmp.Or(strings.IndexByte(rest, '/')+1, len(rest))]] = true
		}
	}
	return slices.Collect(maps.Keys(names)), nil
}

func (m memory) open(_ context.Context, name string) (io.ReadCloser, error) {
	if data, ok := m[name]; ok {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	return nil, fs.ErrNotExist
}

func (m memory) put(_ context.Context, name string, write func(io.Writer) error) error {
	var b bytes.Buffer
	err := write(&b)
	m[name] = b.Bytes()
	return err
}

func (m memory) remove(_ context.Context, name string) error {
	delete(m, name)
	return nil
}

// find names the file of a kind that ends at a tick.
func (m memory) find(kind string, tick uint64) string {
	for name := range m {
		if f, ok := parseName(name); ok && f.kind == kind && f.to == tick {
			return name
		}
	}
	return ""
}

// cluster writes a checkpoint of two shards every ten ticks.
type cluster struct {
	*Writer
	world   string
	clock   time.Time
	history uint64
	stamps  uint64
}

func newCluster(st store, keep time.Duration) *cluster {
	c := &cluster{world: "00000000000000aa", clock: time.Unix(1_800_000_000, 0), history: 1}
	c.Writer = &Writer{place: "here", store: st, keep: keep, log: zerolog.Nop(), ctx: context.Background(), now: func() time.Time { return c.clock }}
	return c
}

func (c *cluster) header(tick uint64) *throngv1.BackupHeader {
	return &throngv1.BackupHeader{
		Id: "id", ClusterId: c.world, History: c.history, Scenario: []byte("the scenario"), Shards: 2, Sealed: tick,
		Checkpoint: &throngv1.CheckpointManifest{Id: 1 + tick/10, Tick: tick, Stamp: c.stamps + tick},
	}
}

func (c *cluster) write(tick uint64) error {
	h := c.header(tick)
	err := c.AddCheckpoint(h, func(shard int) ([]byte, error) {
		return checkpoint.Encode(h.Checkpoint, shard, 1, fmt.Append(nil, tick, shard))
	})
	if err != nil || tick == 0 {
		return err
	}
	segment := c.header(tick - 10)
	segment.Until, segment.Sealed = h.Checkpoint, tick
	return c.AddSegment(segment)
}

func (c *cluster) run(t testing.TB, from, to uint64, pace time.Duration) {
	t.Helper()
	for tick := from; tick <= to; tick += 10 {
		c.clock = c.clock.Add(pace)
		if err := c.write(tick); err != nil {
			t.Fatal(err)
		}
	}
}

func written(t testing.TB) memory {
	m := memory{}
	newCluster(m, 0).run(t, 0, 50, time.Second)
	return m
}

// readWhole reads every file that a replay could need.
func readWhole(m memory) (*Source, error) {
	ctx := context.Background()
	s, err := openArchive(ctx, "here", m, func(l *listing) error { return l.addAll(ctx) })
	if err != nil {
		return nil, err
	}
	for i, segment := range s.Segments {
		if _, err := s.Header(ctx, i); err != nil {
			return s, err
		}
		if !segment.HasCheckpoint {
			continue
		}
		err := s.States(ctx, i, func(shard int, state []byte) error {
			if want := fmt.Sprint(segment.From, shard); string(state) != want {
				panic(fmt.Sprintf("the state is %q, not %q", state, want))
			}
			return nil
		})
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

func expectError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want an error with %q", err, word)
		}
	}
}

func TestACutOrDamagedFileIsNamed(t *testing.T) {
	sound := memory{}
	newCluster(sound, 0).run(t, 0, 20, time.Second)
	if s, err := readWhole(sound); err != nil || s.First() != 0 || s.Last() != 20 || len(s.Holes) > 0 {
		t.Fatal(s, err)
	}
	for name, data := range sound {
		for at := range data {
			flipped := slices.Clone(data)
			flipped[at] ^= 4
			for _, bad := range [][]byte{flipped, data[:at]} {
				m := maps.Clone(sound)
				m[name] = bad
				_, err := readWhole(m)
				expectError(t, err, name)
			}
		}
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	m := written(t)
	delete(m, m.find(checkpointKind, 10)) // The log leads past it.
	delete(m, m.find(segmentKind, 30))
	s, err := readWhole(m)
	if err != nil {
		t.Fatal(err)
	}
	for tick := range uint64(51) {
		if _, err := s.Start(tick); tick > 20 && tick < 30 {
			expectError(t, err, "lacks ticks 21 to 29")
		} else if err != nil {
			t.Error(err)
		}
	}
	_, err = s.Start(51)
	expectError(t, err, "from tick 0 to 50")

	if err := newCluster(m, 0).AddGap("00000000000000aa", &throngv1.TickRange{First: 21, Last: 30}); err != nil {
		t.Fatal(err)
	}
	s, _ = readWhole(m)
	_, err = s.Start(25)
	expectError(t, err, "gap from tick 21 to 29", "could not be written")

	m[m.find(segmentKind, 20)] = m[m.find(segmentKind, 10)]
	_, err = readWhole(m)
	expectError(t, err, "ticks 11 to 20", "what its name says")
	maps.DeleteFunc(m, func(name string, _ []byte) bool { return strings.HasSuffix(name, scenarioKind) })
	_, err = readWhole(m)
	expectError(t, err, scenarioKind, "unreadable")
}

func TestTwoWritersOrTwoClustersOverwriteNothing(t *testing.T) {
	m := written(t)
	before := maps.Clone(m)
	newCluster(m, 0).run(t, 30, 70, 2*time.Second)
	if s, err := readWhole(m); err != nil || s.Last() != 70 || len(s.Holes) > 0 {
		t.Errorf("after a second writer: %v, %v", s, err)
	}

	stranger := newCluster(m, time.Nanosecond)
	stranger.world = "00000000000000bb"
	expectError(t, stranger.write(0), "holds another world")
	expectError(t, stranger.CheckFree("", time.Minute), "holds another world")

	// This one was started from a copy of the first one's data folder.
	twin := newCluster(m, 0)
	twin.stamps = 1000
	twin.run(t, 40, 50, time.Second)
	_, err := readWhole(m)
	expectError(t, err, "two clusters")
	for name, data := range before {
		if !bytes.Equal(m[name], data) {
			t.Errorf("%s has changed", name)
		}
	}
}

func TestPlacesThatAreNoArchive(t *testing.T) {
	dir := t.TempDir()
	for place, want := range map[string]string{dir: "no archive", "gs://bucket/world": "neither a folder nor s3://", "s3://": "neither", "s3:/bucket/world": "neither", "S3:bucket": "neither"} {
		_, err := Open(t.Context(), place)
		expectError(t, err, want)
	}
	if _, err := Open(t.Context(), dir+"/missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
}

// FuzzReader puts any name and content in the place of one file. With seal, the content is a segment's header with a true checksum.
func FuzzReader(f *testing.F) {
	sound := written(f)
	names := slices.Sorted(maps.Keys(sound))
	for i, name := range names {
		f.Add(uint8(i), name, sound[name], false)
		f.Add(uint8(i), names[(i+1)%len(names)], sound[name], false)
		if h, err := checkpoint.DecodeSegment(sound[name]); err == nil {
			header, _ := proto.Marshal(h)
			f.Add(uint8(i), name, header, true)
		}
	}
	f.Fuzz(func(t *testing.T, replaced uint8, name string, data []byte, seal bool) {
		if h := new(throngv1.BackupHeader); seal && proto.Unmarshal(data, h) == nil {
			data, _ = checkpoint.EncodeSegment(h)
		}
		m := maps.Clone(sound)
		delete(m, names[int(replaced)%len(names)])
		m[name] = data
		later := newCluster(maps.Clone(m), time.Hour)
		later.clock = later.clock.Add(time.Hour + 3*time.Second)
		_ = later.prepare(later.world) // It may refuse.
		s, _ := readWhole(m)
		for i := 0; s != nil && i < len(s.Segments); i++ {
			at := s.Segments[i]
			if at.From > at.To || !at.Continues && !at.HasCheckpoint || i == 0 && at.Continues || i > 0 && at.From < s.Segments[i-1].To {
				t.Fatalf("the segments are %+v", s.Segments)
			}
		}
	})
}
