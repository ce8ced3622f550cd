package archive

import (
	"context"
	"math"
	"path"
	"slices"
	"strings"
	"testing"
	"time"
)

// catalog is a store of names alone, by folder. It counts those that it has listed.
type catalog struct {
	store
	folders map[string]map[string]bool
	listed  chan int
}

func newCatalog() *catalog {
	c := &catalog{folders: map[string]map[string]bool{}, listed: make(chan int, 1)}
	c.listed <- 0
	return c
}

func (c *catalog) add(name string) {
	dir, base := path.Split(strings.TrimSuffix(name, "/"))
	if strings.HasSuffix(name, "/") {
		base += "/"
	}
	if c.folders[dir] == nil {
		c.folders[dir] = map[string]bool{}
		if dir != "" {
			c.add(dir)
		}
	}
	c.folders[dir][base] = true
}

func (c *catalog) list(_ context.Context, dir string) (names []string, _ error) {
	for name := range c.folders[strings.TrimPrefix(dir+"/", "/")] {
		names = append(names, name)
	}
	c.listed <- <-c.listed + len(names)
	return names, nil
}

func (c *catalog) remove(_ context.Context, name string) error {
	dir, base := path.Split(name)
	delete(c.folders[dir], base)
	return nil
}

// cost returns how many names something has listed.
func (c *catalog) cost(of func()) int {
	<-c.listed
	c.listed <- 0
	of()
	n := <-c.listed
	c.listed <- 0
	return n
}

// life is a world at 30 Hz, with a checkpoint at a steady pace.
type life struct {
	*cluster
	names *catalog
	pace  time.Duration
	last  file
}

func newLife(pace, keep time.Duration) *life {
	l := &life{names: newCatalog(), pace: pace}
	l.cluster = newCluster(l.names, keep)
	l.last = file{world: l.world, kind: checkpointKind, id: 1, written: l.clock.Unix()}
	l.names.add(l.last.name())
	return l
}

// pass adds the files of a time, and leaves out the checkpoints that are not at a multiple of every.
func (l *life) pass(span, every time.Duration) {
	for range span / l.pace {
		l.clock = l.clock.Add(l.pace)
		tick := l.last.to + ticksIn(l.pace)
		l.names.add(file{world: l.world, kind: segmentKind, from: l.last.to, to: tick, id: l.last.id + 1, link: l.last.id, written: l.clock.Unix()}.name())
		l.last = file{world: l.world, kind: checkpointKind, from: tick, to: tick, id: l.last.id + 1, link: l.history, written: l.clock.Unix()}
		if l.clock.Unix()%int64(every/time.Second) == 0 {
			l.names.add(l.last.name())
		}
	}
}

func ticksIn(span time.Duration) uint64 { return uint64(30 * span / time.Second) }

// tidy lists the archive once, and deletes all that this has found.
func (l *life) tidy(t testing.TB) (deleted int) {
	err := l.list(l.world)
	for deleted = len(l.old); err == nil && len(l.old) > 0; {
		err = l.prepare(l.world)
	}
	if err != nil {
		t.Fatal(err)
	}
	return deleted
}

func (l *life) open(t testing.TB, addSegments func(*listing) error) *Source {
	s, err := openArchive(t.Context(), "here", l.names, addSegments)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (l *life) openWhole(t testing.TB) *Source {
	s := l.open(t, func(l *listing) error { return l.addAll(t.Context()) })
	if len(s.Holes) > 0 || s.Last() != l.last.to {
		t.Fatalf("the archive ends at tick %d of %d, and lacks %v", s.Last(), l.last.to, s.Holes)
	}
	return s
}

// checkpointsAged counts those that are older than from, up to to.
func (l *life) checkpointsAged(s *Source, from, to time.Duration) (n int) {
	for _, segment := range s.Segments {
		if age := l.last.to - segment.From; segment.HasCheckpoint && age > ticksIn(from) && age <= ticksIn(to) {
			n++
		}
	}
	return n
}

func TestOldCheckpointsThinOutAndEveryTickStaysInReach(t *testing.T) {
	for _, keep := range []time.Duration{0, 3 * time.Hour} {
		l := newLife(time.Minute, keep)
		var rewritten uint64
		for round := range 50 {
			if round == 2 {
				rewritten, l.history = l.last.to, 2
			}
			l.pass(37*time.Minute, l.pace)
			l.tidy(t)
		}
		s := l.openWhole(t)
		if span := s.Last() - s.First(); keep == 0 && s.First() != 0 || keep > 0 && (span < ticksIn(keep) || span > ticksIn(keep+6*time.Minute)) {
			t.Errorf("with %v to keep, the archive goes back %d ticks", keep, span)
		}
		got := []int{l.checkpointsAged(s, 0, 15*time.Minute), l.checkpointsAged(s, time.Hour, 2*time.Hour), l.checkpointsAged(s, 25*time.Hour, 27*time.Hour)}
		if want := []int{15, 12, map[bool]int{true: 2}[keep == 0]}; !slices.Equal(got, want) {
			t.Errorf("of the last 15 minutes, the second hour, and the 26th and 27th there are %v checkpoints, not %v", got, want)
		}
		for _, tick := range []uint64{rewritten, rewritten + ticksIn(l.pace)} {
			if start, _ := s.Start(tick); keep == 0 && s.Segments[start].From != tick {
				t.Errorf("the checkpoint of tick %d is gone, beside a change of history", tick)
			}
		}
	}
}

func TestTheCheckpointAfterAGapStays(t *testing.T) {
	l := newLife(time.Minute, 0)
	l.pass(2*time.Minute, l.pace)
	l.last.id++
	l.last.to += 100
	l.pass(time.Minute, l.pace)
	after := l.last.to
	l.pass(2*day, time.Hour)
	l.tidy(t)
	s := l.open(t, func(l *listing) error { return l.addAll(t.Context()) })
	if _, err := s.Start(after); err != nil || len(s.Holes) != 1 {
		t.Errorf("%v, with the holes %v", err, s.Holes)
	}
}

func TestNeitherAWriterNorARestoreListsAllOfAnOldArchive(t *testing.T) {
	const days = 90
	l := newLife(10*time.Minute, 0)
	l.pass((days-31)*day, day)
	l.pass(31*day, time.Hour)
	l.tidy(t)
	l.pass(2*time.Hour, l.pace)
	var s *Source
	all := l.names.cost(func() { s = l.openWhole(t) })
	if got := l.names.cost(func() { l.tidy(t) }); got > all/5 {
		t.Errorf("the writer has listed %d names of %d", got, all)
	}
	s = l.openWhole(t)
	if got := l.checkpointsAged(s, 31*day, 61*day); got != 30 {
		t.Errorf("the second month has %d checkpoints", got)
	}
	for _, tick := range []uint64{0, 1, ticksIn(40*day) + 7, ticksIn(80*day) - 1, l.last.to - 1, math.MaxUint64} {
		var part *Source
		if got := l.names.cost(func() { part = l.open(t, func(l *listing) error { return l.addLeadingTo(t.Context(), tick) }) }); got > all/5 {
			t.Errorf("for tick %d, %d names of %d were listed", tick, got, all)
		}
		want, _ := s.Start(min(tick, s.Last()))
		if got, err := part.Start(min(tick, part.Last())); err != nil || part.Segments[got].From != s.Segments[want].From || part.Last() != s.Last() {
			t.Errorf("tick %d starts at %+v, not %+v: %v", tick, part.Segments[got], s.Segments[want], err)
		}
	}

	l.keep = 10 * day
	for deleted := 1; deleted > 0; {
		deleted = l.tidy(t)
	}
	if left := l.names.cost(func() { s = l.openWhole(t) }); left > all/5 || s.Last()-s.First() < ticksIn(l.keep) {
		t.Errorf("with a shorter keep, %d names of %d are left, from tick %d on", left, all, s.First())
	}
}

// A month has a segment for every 10 s. The store is in memory, so this leaves out the time of the listing itself.
func BenchmarkOpenAMonth(b *testing.B) {
	l := newLife(10*time.Second, 0)
	l.pass(30*day, time.Hour)
	b.ReportAllocs()
	for b.Loop() {
		l.openWhole(b)
	}
}
