package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"sync"
)

const (
	extentName    = "extent"
	extentVersion = 1
)

// Raft's names for what it keeps besides entries.
const (
	termKey      = "CurrentTerm"
	voteTermKey  = "LastVoteTerm"
	candidateKey = "LastVoteCand"
)

// extent is how far the log is known to reach. Checksums cannot show that something is missing, and
// Bolt answers some damage by going back one transaction, or by showing fewer entries.
//
// It is written after each transaction and not synced. So it may lag behind the log, and is never ahead.
type extent struct{ Version, Index, Term, VoteTerm uint64 }

// readExtent returns zeros if there is no sound extent, which is what a power cut may leave.
func readExtent(dir string) (e extent) {
	data, _ := os.ReadFile(filepath.Join(dir, extentName))
	n, err := binary.Decode(data, binary.LittleEndian, &e)
	if err != nil || !bytes.Equal(data[n:], checksum(data[:n])) || e.Version != extentVersion {
		return extent{}
	}
	return e
}

type extentFile struct {
	file *os.File

	mu     sync.Mutex
	extent extent
}

// openExtent starts from zeros unless the log that the file describes is still there.
func openExtent(dir string, keep bool) (*extentFile, error) {
	file, err := os.OpenFile(filepath.Join(dir, extentName), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if keep {
		return &extentFile{file: file, extent: readExtent(dir)}, nil
	}
	if err := errors.Join(file.Truncate(0), file.Sync()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &extentFile{file: file}, nil
}

func (f *extentFile) update(change func(*extent)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.extent)
	f.extent.Version = extentVersion
	data, err := binary.Append(nil, binary.LittleEndian, &f.extent)
	if err == nil {
		_, err = f.file.WriteAt(append(data, checksum(data)...), 0)
	}
	return err
}
