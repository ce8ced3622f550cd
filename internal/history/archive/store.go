// Package archive keeps a world's history in a folder or in S3, and reads it back.
//
// An archive has a folder for its world, with three kinds of file. A checkpoint is an ordinary backup.
// A segment is the log from one checkpoint to the next: a backup's header alone. A scenario is stored
// once for all segments that have it. No file ever changes, and its name says all that is needed to
// find a tick or to thin the archive out, so there is no index to keep true. Segments are in folders by
// their ticks, so that a writer or a restore lists only a few days of them, however old the world is.
//
// A [Writer] adds to an archive. A [Source] reads one, or a lone backup, as a list of segments.
package archive

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/throng-sim/throng/internal/base/durable"
)

// store is where the files are. Names are relative, with slashes.
type store interface {
	// list names what is in a folder, or at the top. A folder's name ends in a slash. One that does not exist is empty.
	list(ctx context.Context, dir string) ([]string, error)
	open(ctx context.Context, name string) (io.ReadCloser, error)
	// put stores all that write gives or nothing. It may call write more than once.
	put(ctx context.Context, name string, write func(io.Writer) error) error
	remove(ctx context.Context, name string) error
}

func openStore(place string) (store, error) {
	// A mistyped address must not become a folder, which a pod would lose.
	if !strings.Contains(place, "://") && !strings.HasPrefix(strings.ToLower(place), "s3:") {
		return folder(place), nil
	}
	return openBucket(place)
}

// folder is a store on a file system.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

func (f folder) list(_ context.Context, dir string) (names []string, err error) {
	entries, err := os.ReadDir(f.path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name()+"/")
		} else {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (f folder) open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.path(name))
}

func (f folder) put(_ context.Context, name string, write func(io.Writer) error) error {
	if err := durable.MakeDir(filepath.Dir(f.path(name))); err != nil {
		return err
	}
	return durable.Replace(f.path(name), func(file *os.File) error {
		w := bufio.NewWriter(file)
		if err := write(w); err != nil {
			return err
		}
		return w.Flush()
	})
}

func (f folder) remove(_ context.Context, name string) error {
	if err := os.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = os.Remove(f.path(path.Dir(name))) // It goes only with its last file.
	return nil
}
