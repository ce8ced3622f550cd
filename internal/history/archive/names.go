package archive

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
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

const nameFormat = "%012d-%012d-%d-%x-%d-%d"

func (f file) name() string {
	return path.Join(f.world, fmt.Sprintf(nameFormat, f.from, f.to, f.id, f.stamp, f.link, f.written)+f.kind)
}

// identity is the same for the files that two writers have made of one thing.
func (f file) identity() string {
	return fmt.Sprint(f.world, f.kind, f.id, f.stamp)
}

func parseName(name string) (f file, ok bool) {
	dir, base := path.Split(name)
	f.world, f.kind = strings.TrimSuffix(dir, "/"), path.Ext(base)
	_, err := fmt.Sscanf(strings.TrimSuffix(base, f.kind), "%d-%d-%d-%x-%d-%d", &f.from, &f.to, &f.id, &f.stamp, &f.link, &f.written)
	known := slices.Contains([]string{checkpointKind, segmentKind, gapKind}, f.kind)
	sound := f.from <= f.to && (f.kind != segmentKind || f.link < f.id) && (f.kind != checkpointKind || f.from == f.to)
	return f, err == nil && known && sound && f.name() == name
}

func scenarioName(world string, hash []byte) string {
	return path.Join(world, fmt.Sprintf("%x%s", hash, scenarioKind))
}

// byWorld sorts the files of a store by world and ID, and leaves out all that are not an archive's.
func byWorld(names []string) map[string][]file {
	worlds := map[string][]file{}
	for _, name := range names {
		if f, ok := parseName(name); ok {
			worlds[f.world] = append(worlds[f.world], f)
		}
	}
	for _, files := range worlds {
		slices.SortFunc(files, func(a, b file) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.written, b.written)) })
	}
	return worlds
}
