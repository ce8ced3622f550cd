package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/throng-sim/throng/internal/base/durable"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const identityMagic = "THRONGID"

// Folder is a node's data folder, locked against other processes.
type Folder struct {
	path string
	lock *flock.Flock
	mark *os.File
	// version is that of the identity on disk, and zero until one has been read or written.
	version uint32
}

func identityPath(folder string) string { return filepath.Join(folder, "identity") }

// CheckFolder returns an error unless a node has used a path as its data folder. It creates nothing.
func CheckFolder(path string) error {
	if _, err := os.Stat(identityPath(path)); err != nil {
		return fmt.Errorf("%s is not a data folder: %w", path, err)
	}
	return nil
}

// OpenFolder creates a data folder if need be, and locks it.
func OpenFolder(path string) (*Folder, error) {
	if err := durable.MakeDir(path); err != nil {
		return nil, fmt.Errorf("cannot create the data folder: %w", err)
	}
	f := &Folder{path: path, lock: flock.New(filepath.Join(path, "lock"))}
	switch locked, err := f.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock the data folder %s: %w", path, err)
	case !locked:
		return nil, fmt.Errorf("the data folder %s is locked: another node is using it", path)
	}
	var err error
	_ = os.RemoveAll(f.spoolDir()) // What a crash has left there only takes room.
	if f.mark, err = os.OpenFile(filepath.Join(path, "replaying"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot write to the data folder: %w", err), f.lock.Unlock())
	}
	return f, nil
}

// Close unlocks the folder.
func (f *Folder) Close() error { return errors.Join(f.mark.Close(), f.lock.Unlock()) }

// Store holds the folder's checkpoints.
func (f *Folder) Store() Store {
	d := NewDir(filepath.Join(f.path, "checkpoints"))
	d.beforePack = f.upgrade
	return d
}

// upgrade raises the folder's version. That waits for the first pack, so that a
// node which was refused for its build can still go back to the build before.
func (f *Folder) upgrade() error {
	if f.version == 0 || f.version == FolderVersion {
		return nil
	}
	identity, err := f.Identity()
	if err != nil {
		return err
	}
	return f.SetIdentity(identity)
}

func (f *Folder) spoolDir() string { return filepath.Join(f.path, "spool") }

// Spool returns an empty store in which to gather a backup. Pruning it frees its room.
func (f *Folder) Spool(slot int) Store {
	return NewDir(filepath.Join(f.spoolDir(), strconv.Itoa(slot)))
}

// LogDir is where the log belongs.
func (f *Folder) LogDir() string { return filepath.Join(f.path, "log") }

// Identity says whose the folder is. It is empty for a new folder.
func (f *Folder) Identity() (*throngv1.NodeIdentity, error) {
	identity, path := &throngv1.NodeIdentity{}, identityPath(f.path)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return identity, nil
	} else if err != nil {
		return nil, err
	}
	if err = checkPreamble(data, identityMagic, "identity", FolderVersion); err == nil {
		f.version = binary.LittleEndian.Uint32(data[8:])
		_, err = cutMessage(data[preambleBytes:], identity)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is %w", path, err)
	}
	return identity, nil
}

// SetIdentity replaces the identity, all or nothing.
func (f *Folder) SetIdentity(identity *throngv1.NodeIdentity) error {
	path := identityPath(f.path)
	data, err := appendMessage(appendPreamble(nil, identityMagic, FolderVersion), identity)
	if err == nil {
		err = durable.WriteFile(path, data)
	}
	if err != nil {
		return fmt.Errorf("cannot write to the data folder: %w", err)
	}
	f.version = FolderVersion
	return nil
}

// Mark notes that the simulation's code is replaying a tick, or with zeros that it has returned.
// The note need only outlive the process, so it is not synced, and losing it costs one more try.
func (f *Folder) Mark(epoch, tick uint64) {
	note := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, epoch), tick)
	_, _ = f.mark.WriteAt(appendFrame(nil, note), 0)
}

// Marked returns the last note. It is not zero if a process died in that tick.
func (f *Folder) Marked() (epoch, tick uint64) {
	data, _ := io.ReadAll(io.NewSectionReader(f.mark, 0, 24))
	if note, _, err := cutFrame(data); err == nil && len(note) == 16 {
		return binary.LittleEndian.Uint64(note), binary.LittleEndian.Uint64(note[8:])
	}
	return 0, 0
}
