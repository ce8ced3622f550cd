package release

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/oracle"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

// sample is a stored world. Its zip file has a data folder for each node, a backup and expected.json.
type sample struct {
	name, scenario string
	nodes          int
	// Without cleanStop the nodes were killed. With halts, the world stands at its second halt.
	cleanStop, halts, raftSnapshot bool
	// revised has a revision, and an archive that leads across it.
	revised bool
	// reshaped has another grid from that revision on.
	reshaped bool
}

var samples = []sample{
	{name: "killed", scenario: "fair.yaml", nodes: 1},
	{name: "stopped", scenario: "fair.yaml", nodes: 1, cleanStop: true, raftSnapshot: true},
	{name: "keyed", scenario: "rooms.yaml", nodes: 1},
	{name: "halted", scenario: "fair.yaml", nodes: 1, halts: true},
	{name: "cluster", scenario: "fair.yaml", nodes: 3, raftSnapshot: true},
	{name: "revised", scenario: "fair.yaml", nodes: 1, raftSnapshot: true, revised: true},
	{name: "reshaped", scenario: "town.yaml", nodes: 3, revised: true, reshaped: true},
}

// expected is what the release itself made of a sample.
type expected struct {
	// Stopped is the world before its nodes stopped.
	Stopped state
	// Folder and Backup are the later states, after a start from each.
	Folder, Backup []state
	// Archive has some ticks of the archive.
	Archive []state `json:",omitempty"`
	// Token is the player ann's, and Receipt the tick of an input with an idempotency key.
	Token   string
	Receipt uint64
}

func (s sample) scenarioArgs() []string {
	args := []string{"--scenario", filepath.Join("testdata", "scenarios", s.scenario)}
	if s.halts {
		args = append(args, "--set", "params.fuses=[300, 310, 1000]")
	}
	return args
}

func (s sample) cluster(t *testing.T, node string, args ...string) *harness.Cluster {
	return harness.New(t, node, s.nodes, append(args, "--workers", "1")...)
}

// unpack returns a folder with the files of a release's sample.
func (s sample) unpack(t *testing.T, commit string) (dir string, want expected) {
	archive := must(zip.OpenReader(filepath.Join("testdata", commit, s.name+".zip")))
	defer archive.Close()
	dir = t.TempDir()
	check(os.CopyFS(dir, archive))
	return dir, decode[expected](string(must(os.ReadFile(filepath.Join(dir, "expected.json")))))
}

// openFolders starts nodes on copies of the data folders, which must know the scenario and its files.
func (s sample) openFolders(t *testing.T, node, dir string, args ...string) *harness.Node {
	c := s.cluster(t, node, args...)
	for _, n := range c.Nodes {
		check(os.CopyFS(n.DataDir, os.DirFS(filepath.Join(dir, n.Name))))
	}
	c.Start()
	c.AwaitHealth()
	return c.Nodes[0]
}

// openBackup restores the backup, and passes the scenario file, which must still mean what it did.
func (s sample) openBackup(t *testing.T, node, dir string) *harness.Node {
	n := harness.Lone(t, node, append(s.scenarioArgs(), "--restore", filepath.Join(dir, "backup"), "--paused", "--fast", "--workers", "2")...)
	n.DataDir = t.TempDir()
	n.Start()
	n.Await("the restored world", func(s *throngv1.Status) bool { return s.State == "paused" || s.State == "halted" })
	return n
}

// openArchive restores a tick of the archive, or its last.
func openArchive(t *testing.T, node, dir string, args ...string) state {
	n := harness.Lone(t, node, append(args, "--restore", filepath.Join(dir, "archive"), "--paused")...)
	n.Start()
	n.AwaitState("paused")
	return observe(t, n)
}

// goOn checks that a node has the world as it stopped, runs it until the sessions' grace has ended, and returns states on the way.
func (s sample) goOn(t *testing.T, n *harness.Node, stopped state) (later []state) {
	observe(t, n).expect(t, "when opened", stopped)
	snooze(n, "after the start")
	if s.halts {
		n.Do("destroy", "--key", "boss")
		resumeToNextHalt(n, "fuse1")
		return []state{observe(t, n)}
	}
	n.Do("step", "3")
	later = append(later, observe(t, n))
	n.Do("destroy", "--key", "boss")
	n.Do("step", "700")
	return append(later, observe(t, n))
}

func eachSample(t *testing.T, test func(t *testing.T, s sample, dir string, want expected)) {
	for _, s := range samples {
		files := must(filepath.Glob(filepath.Join("testdata", "*", s.name+".zip")))
		if len(files) == 0 {
			t.Errorf("no commit has the sample %s", s.name)
		}
		for _, file := range files {
			commit := filepath.Base(filepath.Dir(file))
			t.Run(commit+"/"+s.name, func(t *testing.T) {
				t.Parallel()
				dir, want := s.unpack(t, commit)
				test(t, s, dir, want)
			})
		}
	}
}

func TestSamplesHoldAllThatAWorldCan(t *testing.T) {
	eachSample(t, func(t *testing.T, s sample, dir string, want expected) { s.checkContents(t, dir, want) })
}

func TestDataFoldersOpenWhole(t *testing.T) {
	needRecordedResults(t)
	t.Parallel()
	eachSample(t, func(t *testing.T, s sample, dir string, want expected) {
		n := s.openFolders(t, self, dir, "--fast")
		if tick := snooze(n, "before the stop"); tick != want.Receipt {
			t.Errorf("a repeated input has a receipt for tick %d, not %d", tick, want.Receipt)
		}
		for i, got := range s.goOn(t, n, want.Stopped) {
			got.expect(t, "later", want.Folder[i])
		}
	})
}

func TestBackupsVerify(t *testing.T) {
	t.Parallel()
	eachSample(t, func(t *testing.T, _ sample, dir string, _ expected) {
		n := harness.Lone(t, self, "--verify", filepath.Join(dir, "backup"))
		n.Start()
		want := "can be replayed"
		if len(openBackup(filepath.Join(dir, "backup")).Header.Digests) > 0 {
			want = "the replay agrees"
		}
		if code, stdout := n.Wait(); code != 0 || !strings.Contains(stdout, want) || strings.Contains(stdout, "not checked") {
			t.Errorf("exit code %d: %s", code, stdout)
		}
	})
}

func TestBackupsOpenWhole(t *testing.T) {
	needRecordedResults(t)
	t.Parallel()
	eachSample(t, func(t *testing.T, s sample, dir string, want expected) {
		for i, got := range s.goOn(t, s.openBackup(t, self, dir), want.Stopped) {
			got.expect(t, "later", want.Backup[i])
		}
	})
}

func TestArchivesOpenWhole(t *testing.T) {
	needRecordedResults(t)
	t.Parallel()
	eachSample(t, func(t *testing.T, s sample, dir string, want expected) {
		if s.revised != (len(want.Archive) > 0) {
			t.Errorf("it has %d ticks of an archive", len(want.Archive))
		}
		for _, then := range want.Archive {
			openArchive(t, self, dir, "--restore-to", fmt.Sprint(then.Report.Tick)).expect(t, "when restored", then)
		}
	})
}

func TestAPlayerComesBackWithTheOldToken(t *testing.T) {
	t.Parallel()
	for _, commit := range releases {
		dir, want := samples[0].unpack(t, commit)
		n := samples[0].openFolders(t, self, dir)
		n.Do("resume")
		ann := must(client.Dial(harness.Context(t), client.Options{Addresses: []string{n.Address}, Token: want.Token}))
		defer ann.Close()
		if coins := earn(t, ann, 5); coins != 75 || fmt.Sprint(ann.Entity()) != want.Stopped.Keys["ann"] {
			t.Errorf("%s: ann is the entity %d, with %d coins", commit, ann.Entity(), coins)
		}
	}
}

// The sample in testdata/phold is checked against the oracle, so on any architecture. It was left as a crash
// would: paused at tick 15, with a checkpoint of tick 10, and inputs in the log for ticks 11 and 16.
func TestThePholdSampleOpens(t *testing.T) {
	t.Parallel()
	model := oracle.DefaultPhold
	model.Entities = 20
	received, checksum := model.Run(60, oracle.Injection{Tick: 11, Token: 7}, oracle.Injection{Tick: 16, Token: 7})

	folder := harness.Lone(t, self, "--fast")
	folder.Name, folder.DataDir = "n1", t.TempDir()
	check(os.CopyFS(folder.DataDir, os.DirFS("testdata/phold/folder")))
	for _, n := range []*harness.Node{folder, harness.Lone(t, self, "--fast", "--paused", "--restore", "testdata/phold/backup")} {
		n.Start()
		n.AwaitState("paused")
		if n == folder {
			if r := decode[report](n.Do("input", "inject", `{"token": 7}`, "--idempotency-key", "first")); r.Tick != 11 {
				t.Errorf("a repeated input has a receipt for tick %d", r.Tick)
			}
		}
		n.Do("step", "45")
		got := decode[report](n.Do("report"))
		if want := decode[map[string]any](fmt.Sprintf(`{"received": %d, "checksum": %d}`, received, checksum)); got.Tick != 60 || !reflect.DeepEqual(got.Stats, want) {
			t.Errorf("%v: tick %d has the stats %v, not %v", n.Args, got.Tick, got.Stats, want)
		}
	}
}
