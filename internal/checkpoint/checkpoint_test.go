package checkpoint

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

var (
	manifest = &throngv1.CheckpointManifest{Id: 3, Tick: 40, Stamp: 99}
	state    = bytes.Repeat([]byte("entities"), 50)
)

func sampleFile(t testing.TB, shard int) []byte {
	file, err := Encode(manifest, shard, 50, state)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func sampleHeader() *throngv1.BackupHeader {
	run := &throngv1.InputRun{Tick: 41, Inputs: []*throngv1.Input{{}}, Numbers: []uint64{1}}
	return &throngv1.BackupHeader{Id: "b", Shards: 2, Checkpoint: manifest, Sealed: 42, Runs: []*throngv1.InputRun{run}}
}

func sampleBackup(t testing.TB, header *throngv1.BackupHeader) []byte {
	var b bytes.Buffer
	read := func(shard int) ([]byte, error) {
		if shard >= 2 {
			return nil, fs.ErrNotExist
		}
		return sampleFile(t, shard), nil
	}
	if err := WriteBackup(&b, header, read); err != nil && header.Shards == 2 {
		t.Fatal(err)
	}
	return b.Bytes()
}

func readFile(file []byte) error {
	_, err := Decode(manifest, 1, file)
	return err
}

func readBackup(data []byte) error {
	b, err := OpenBackup(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return b.Files(func(*throngv1.CheckpointHeader, []byte) error { return nil })
}

func TestAFileGivesBackItsState(t *testing.T) {
	for _, want := range [][]byte{nil, {1}, state} {
		file, _ := Encode(manifest, 1, 0, want)
		if got, err := Decode(manifest, 1, file); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d: %v", len(want), len(got), err)
		}
	}
}

func TestEveryCutAndEveryFlippedBitIsNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		data    []byte
		read    func([]byte) error
		version uint32
	}{"file": {sampleFile(t, 1), readFile, Version}, "backup": {sampleBackup(t, sampleHeader()), readBackup, BackupVersion}} {
		if err := c.read(c.data); err != nil {
			t.Fatalf("a sound %s: %v", name, err)
		}
		damaged := [][]byte{append(slices.Clone(c.data), 0)}
		for bit := range 8 * len(c.data) {
			flipped := slices.Clone(c.data)
			flipped[bit/8] ^= 1 << (bit % 8)
			damaged = append(damaged, flipped, c.data[:bit/8])
		}
		for i, data := range damaged {
			if err := c.read(data); !errors.Is(err, ErrDamaged) {
				t.Fatalf("damage %d to a %s gave %v", i, name, err)
			}
		}
		newer := append(appendPreamble(nil, string(c.data[:8]), c.version+1), c.data[preambleBytes:]...)
		if err := c.read(newer); !errors.Is(err, ErrNewerFormat) {
			t.Errorf("a newer %s gave %v", name, err)
		}
	}
}

func TestAFileOfAnotherShardOrCheckpointIsRefused(t *testing.T) {
	other, _ := Encode(&throngv1.CheckpointManifest{Id: 3, Tick: 40, Stamp: 100}, 1, 0, state)
	for _, file := range [][]byte{sampleFile(t, 0), other} {
		if err := readFile(file); !errors.Is(err, ErrDamaged) {
			t.Error(err)
		}
	}
}

func TestABackupThatContradictsItselfIsRefused(t *testing.T) {
	for i, spoil := range []func(*throngv1.BackupHeader){
		func(h *throngv1.BackupHeader) { h.Checkpoint = nil },
		func(h *throngv1.BackupHeader) { h.Sealed = 39 },
		func(h *throngv1.BackupHeader) { h.Shards = 1 << 31 },
		func(h *throngv1.BackupHeader) { h.Runs[0].Tick = 44 },
		func(h *throngv1.BackupHeader) { h.Runs[0].Numbers = nil },
	} {
		header := sampleHeader()
		spoil(header)
		if err := readBackup(sampleBackup(t, header)); !errors.Is(err, ErrDamaged) {
			t.Errorf("case %d gave %v", i, err)
		}
	}
}

func TestStores(t *testing.T) {
	for _, store := range []Store{NewDir(t.TempDir() + "/new"), &Memory{}} {
		err := errors.Join(
			store.Prune(func(uint64) bool { return true }),
			store.Write(1, []int{0}, [][]byte{{1}}),
			store.Write(2, []int{0, 5}, [][]byte{{2}, {3}}),
			store.Sync(2),
			store.Prune(func(id uint64) bool { return id == 1 }))
		_, pruned := store.Read(1, 0)
		if kept, _ := store.Read(2, 5); err != nil || !errors.Is(pruned, fs.ErrNotExist) || !bytes.Equal(kept, []byte{3}) {
			t.Errorf("%T: %v; the pruned file gave %v, and the kept one %v", store, err, pruned, kept)
		}
	}
}

func TestAFolderIsLockedAndRemembers(t *testing.T) {
	dir, want := t.TempDir(), &throngv1.NodeIdentity{Id: "a", Name: "n1"}
	f, err := OpenFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := OpenFolder(dir); err == nil || !strings.Contains(err.Error(), "locked") {
		t.Errorf("a second opening gave %v", err)
	}
	f.Mark(2, 30)
	if err := errors.Join(f.SetIdentity(want), f.Close()); err != nil {
		t.Fatal(err)
	}
	if f, err = OpenFolder(dir); err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	got, err := f.Identity()
	if epoch, tick := f.Marked(); err != nil || !proto.Equal(got, want) || epoch != 2 || tick != 30 {
		t.Errorf("it has %v (%v), and a mark of tick %d in epoch %d", got, err, tick, epoch)
	}
}

// The fuzzers try the bytes as they are, and under valid checksums, which is how they get past those.

func FuzzFile(f *testing.F) {
	file := sampleFile(f, 1)
	header, rest, _ := cutFrame(file[preambleBytes:])
	packed, _, _ := cutFrame(rest)
	f.Add(header, packed)
	f.Add(file, []byte{})
	f.Fuzz(func(t *testing.T, header, packed []byte) {
		for _, file := range [][]byte{header, appendFrame(appendFrame(appendPreamble(nil, fileMagic, Version), header), packed)} {
			state, err := Decode(manifest, 1, file)
			if h, _ := Verify(manifest, 1, file); err == nil && uint64(len(state)) != h.GetSize() {
				t.Errorf("%d bytes came from a file with the header %v", len(state), h)
			} else if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewerFormat) {
				t.Error(err)
			}
		}
	})
}

func FuzzBackup(f *testing.F) {
	backup := sampleBackup(f, sampleHeader())
	header, files, _ := cutFrame(backup[preambleBytes:])
	f.Add(header, files)
	f.Add(backup, []byte{})
	f.Fuzz(func(t *testing.T, header, files []byte) {
		for _, data := range [][]byte{header, append(appendFrame(appendPreamble(nil, backupMagic, Version), header), files...)} {
			if err := readBackup(data); err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewerFormat) {
				t.Error(err)
			}
		}
	})
}

func TestABackupsRevisionsMustLeadFromItsCheckpointToItsScenario(t *testing.T) {
	earlier := func(number, until uint64) []*throngv1.EarlierRevision {
		return []*throngv1.EarlierRevision{{Number: number, Until: until, Scenario: []byte("s")}}
	}
	for i, list := range [][]*throngv1.EarlierRevision{earlier(1, 41), nil, earlier(2, 41), earlier(1, 39), append(earlier(1, 41), earlier(2, 41)...)} {
		header := sampleHeader()
		header.Lineage, header.Earlier = &throngv1.RevisionLineage{Number: 2}, list
		if err := readBackup(sampleBackup(t, header)); errors.Is(err, ErrDamaged) != (i > 0) {
			t.Errorf("case %d gave %v", i, err)
		}
	}
}
