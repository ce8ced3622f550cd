package archive

import (
	"cmp"
	"context"
	"math"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// listsOnce is how many folders are listed side by side.
const listsOnce = 16

// listing is what is known of a world's files. It starts with all but the segments. A year has
// millions of those, so they are added a folder at a time, by whoever needs them.
type listing struct {
	store store
	world string
	files []file
	// others are the names of the scenarios, and of all that is no archive's.
	others []string
	// unread has the first ticks of the folders of segments that have not been listed, in order.
	unread []uint64
}

// listWorlds returns a listing for each world. If the store is itself a world's folder, that world has no name.
func listWorlds(ctx context.Context, st store) (map[string]*listing, error) {
	top, worlds := &listing{store: st}, map[string]*listing{}
	names, err := st.list(ctx, "")
	if err != nil {
		return nil, err
	}
	top.add("", names)
	if len(top.files) > 0 {
		worlds[""] = top
	}
	for _, name := range top.others {
		world, isFolder := strings.CutSuffix(name, "/")
		if !isFolder || !worldName.MatchString(world) {
			continue
		}
		if names, err = st.list(ctx, world); err != nil {
			return nil, err
		}
		l := &listing{store: st, world: world}
		l.add(world, names)
		if len(l.files)+len(l.unread) > 0 {
			worlds[world] = l
		}
	}
	return worlds, nil
}

func (l *listing) add(dir string, names []string) {
	for _, name := range names {
		whole := strings.TrimPrefix(dir+"/"+name, "/")
		if f, ok := parseName(whole); ok {
			l.files = append(l.files, f)
		} else if first, ok := parseSegmentFolder(name); ok && dir == l.world {
			l.unread = append(l.unread, first)
		} else {
			l.others = append(l.others, whole)
		}
	}
	slices.Sort(l.unread)
}

// addSegments adds at least those that start from one tick to another.
func (l *listing) addSegments(ctx context.Context, from, to uint64) error {
	var dirs []string
	l.unread = slices.DeleteFunc(l.unread, func(first uint64) bool {
		wanted := first <= to && first/folderTicks >= from/folderTicks
		if wanted {
			dirs = append(dirs, path.Join(l.world, segmentFolder(first)))
		}
		return wanted
	})
	for some := range slices.Chunk(dirs, listsOnce) {
		var group errgroup.Group
		names := make([][]string, len(some))
		for i, dir := range some {
			group.Go(func() (err error) {
				names[i], err = l.store.list(ctx, dir)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for i, dir := range some {
			l.add(dir, names[i])
		}
	}
	return nil
}

func (l *listing) addAll(ctx context.Context) error { return l.addSegments(ctx, 0, math.MaxUint64) }

// addLeadingTo adds the segments that a replay of one tick can need. The nearest checkpoint
// may be damaged, or a recovery may have gone back over it, so they start two before that.
func (l *listing) addLeadingTo(ctx context.Context, tick uint64) error {
	var from uint64
	if before := slices.DeleteFunc(l.checkpoints(), func(f file) bool { return f.to > tick }); len(before) > 3 {
		from = slices.MinFunc(before[len(before)-3:], func(a, b file) int { return cmp.Compare(a.to, b.to) }).to
	}
	return l.addSegments(ctx, from, tick)
}

// sorted returns the files by ID, and then by age.
func (l *listing) sorted() []file {
	slices.SortFunc(l.files, func(a, b file) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.written, b.written)) })
	return l.files
}

// checkpoints returns a new list with one file for each, in order.
func (l *listing) checkpoints() (files []file) {
	for _, f := range l.sorted() {
		if n := len(files); f.kind == checkpointKind && n > 0 && files[n-1].id == f.id {
			files[n-1] = f
		} else if f.kind == checkpointKind {
			files = append(files, f)
		}
	}
	return files
}
