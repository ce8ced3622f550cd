package archive

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The kinds of file, by the ending of their names.
const (
	checkpointKind = ".backup"
	segmentKind    = ".log"
	gapKind        = ".gap"
	scenarioKind   = ".scenario"
)

// worldName matches the folder of a world, which is named for its cluster's ID.
var worldName = regexp.MustCompile(`^[0-9a-f]{16}$`)

// file is what the name of a checkpoint, a segment or a gap says.
type file struct {
	world, kind string
	// from and to are ticks. They are equal for a checkpoint.
	from, to uint64
	// id and stamp are those of the checkpoint, or of the one at which a segment ends. The stamp is
	// random, so that two clusters which were started from copies of one data folder never use the same name.
	id, stamp uint64
	// link is the ID of the checkpoint at which a segment starts. For a checkpoint it is the era,
	// which changes with the history number, the builds and the schema.
	link uint64
	// written is in Unix seconds.
	written int64
}

// folderTicks is how many ticks the segments of one folder start in. At 30 Hz that is nine hours.
const folderTicks = 1_000_000

func segmentFolder(tick uint64) string { return fmt.Sprintf("%06d", tick/folderTicks) }

// parseSegmentFolder takes a name that ends in a slash, and returns the folder's first tick.
func parseSegmentFolder(name string) (first uint64, ok bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, "/"), 10, 64)
	return number * folderTicks, err == nil && segmentFolder(number*folderTicks)+"/" == name
}

func (f file) name() string {
	dir := f.world
	if f.kind == segmentKind {
		dir = path.Join(dir, segmentFolder(f.from))
	}
	return path.Join(dir, fmt.Sprintf("%012d-%012d-%d-%x-%d-%d%s", f.from, f.to, f.id, f.stamp, f.link, f.written, f.kind))
}

// identity is the same for the files that two writers have made of one thing.
func (f file) identity() string {
	return fmt.Sprint(f.world, f.kind, f.id, f.stamp)
}

// parseName leaves the syntax to one check: the file must have that very name.
func parseName(name string) (f file, ok bool) {
	base := path.Base(name)
	f.kind = path.Ext(base)
	if world, _, _ := strings.Cut(name, "/"); worldName.MatchString(world) {
		f.world = world
	}
	fields := strings.Split(strings.TrimSuffix(base, f.kind), "-")
	if len(fields) != 6 || !slices.Contains([]string{checkpointKind, segmentKind, gapKind}, f.kind) {
		return f, false
	}
	number := func(field, radix int) uint64 {
		n, _ := strconv.ParseUint(fields[field], radix, 64)
		return n
	}
	f.from, f.to, f.id, f.stamp, f.link = number(0, 10), number(1, 10), number(2, 10), number(3, 16), number(4, 10)
	f.written = int64(number(5, 10))
	sound := f.from <= f.to && (f.kind != segmentKind || f.link < f.id) && (f.kind != checkpointKind || f.from == f.to)
	return f, sound && f.name() == name
}

func scenarioName(world string, hash []byte) string {
	return path.Join(world, fmt.Sprintf("%x%s", hash, scenarioKind))
}
