package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/throng-sim/throng/internal/base/durable"
)

const (
	packMagic  = "THRONGPK"
	packSuffix = ".pack"
	// labelBytes is the size of the frame before each file in a pack, which holds its shard and its length.
	labelBytes = 4 + 4 + 8 + 4
)

// Dir is a Store that appends all files of a checkpoint to one pack, so that one sync covers them.
// It also reads and prunes checkpoints that have a folder, with a file for each shard.
type Dir struct {
	path string
	// beforePack, if set, is called before each new pack is begun.
	beforePack func() error

	mu    sync.Mutex
	packs map[uint64]*pack
}

// pack is where each file lies in a pack. Of two for one shard, the later counts.
type pack struct {
	files map[int]extent
	// end is where the sound part ends, and flaw is what is wrong with anything after it.
	end  int64
	flaw error
}

type extent struct{ offset, size int64 }

// NewDir returns the store in a folder, which the first write creates.
func NewDir(path string) *Dir { return &Dir{path: path, packs: map[uint64]*pack{}} }

func (d *Dir) name(id uint64) string { return filepath.Join(d.path, fmt.Sprintf("%012d", id)) }

// index reads the labels of a pack, once.
func (d *Dir) index(id uint64) (*pack, error) {
	if p := d.packs[id]; p != nil {
		return p, nil
	}
	f, err := os.Open(d.name(id) + packSuffix)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	p := &pack{files: map[int]extent{}}
	p.flaw = p.scan(f)
	if p.flaw != nil && !errors.Is(p.flaw, ErrDamaged) {
		return nil, p.flaw
	}
	d.packs[id] = p
	return p, nil
}

func (p *pack) scan(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	buffer := make([]byte, labelBytes)
	if err := readAt(f, buffer[:preambleBytes], 0); err != nil {
		return err
	}
	if err := checkPreamble(buffer, packMagic, "checkpoint", Version); err != nil {
		return err
	}
	for p.end = preambleBytes; p.end < info.Size(); {
		if err := readAt(f, buffer, p.end); err != nil {
			return err
		}
		label, rest, err := cutFrame(buffer)
		if err != nil || len(rest) > 0 {
			return errChecksum
		}
		size := binary.LittleEndian.Uint64(label[4:])
		if size > uint64(info.Size()-p.end-labelBytes) {
			return errTruncated
		}
		p.add(int(binary.LittleEndian.Uint32(label)), int64(size))
	}
	return nil
}

func (p *pack) add(shard int, size int64) {
	p.files[shard] = extent{p.end + labelBytes, size}
	p.end += labelBytes + size
}

func readAt(f *os.File, data []byte, offset int64) error {
	_, err := f.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		return errTruncated
	}
	return err
}

// Write implements [Store]. No file needs to appear at once, since none counts before its manifest is committed.
func (d *Dir) Write(id uint64, shards []int, files [][]byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	p, err := d.index(id)
	if errors.Is(err, fs.ErrNotExist) {
		p, err = d.begin(id)
	}
	if err != nil {
		return err
	}
	f, err := os.OpenFile(d.name(id)+packSuffix, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if p.flaw != nil {
		err = os.Truncate(f.Name(), p.end)
	}
	if err == nil {
		err = p.append(f, shards, files)
	}
	p.flaw = errors.Join(err, f.Close())
	return p.flaw
}

func (d *Dir) begin(id uint64) (*pack, error) {
	if d.beforePack != nil {
		if err := d.beforePack(); err != nil {
			return nil, err
		}
	}
	if err := durable.MakeDir(d.path); err != nil {
		return nil, err
	}
	d.packs[id] = &pack{files: map[int]extent{}}
	return d.packs[id], nil
}

func (p *pack) append(w io.Writer, shards []int, files [][]byte) error {
	if p.end == 0 {
		if _, err := w.Write(appendPreamble(nil, packMagic, Version)); err != nil {
			return err
		}
		p.end = preambleBytes
	}
	for i, shard := range shards {
		label := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(nil, uint32(shard)), uint64(len(files[i])))
		for _, data := range [][]byte{appendFrame(nil, label), files[i]} {
			if _, err := w.Write(data); err != nil {
				return err
			}
		}
		p.add(shard, int64(len(files[i])))
	}
	return nil
}

// Sync implements [Store].
func (d *Dir) Sync(id uint64) error {
	f, err := os.OpenFile(d.name(id)+packSuffix, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close(), durable.SyncDir(d.path))
}

// Read implements [Store].
func (d *Dir) Read(id uint64, shard int) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p, err := d.index(id)
	if errors.Is(err, fs.ErrNotExist) {
		return os.ReadFile(filepath.Join(d.name(id), fmt.Sprintf("%05d.shard", shard)))
	} else if err != nil {
		return nil, err
	}
	at, ok := p.files[shard]
	if !ok && p.flaw != nil {
		return nil, p.flaw
	} else if !ok {
		return nil, fs.ErrNotExist
	}
	f, err := os.Open(d.name(id) + packSuffix)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	file := make([]byte, at.size)
	return file, readAt(f, file, at.offset)
}

// Prune implements [Store].
func (d *Dir) Prune(obsolete func(id uint64) bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.packs, func(id uint64, _ *pack) bool { return obsolete(id) })
	entries, err := os.ReadDir(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if id, notOurs := strconv.ParseUint(strings.TrimSuffix(entry.Name(), packSuffix), 10, 64); notOurs == nil && obsolete(id) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(d.path, entry.Name())))
		}
	}
	return err
}
