package release

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

var record = flag.String("record", "", "run the node of this `commit`, and add what its folder in testdata lacks")

func TestRecord(t *testing.T) {
	if *record == "" {
		t.Skip("it runs only with -record")
	}
	program := "./integration/release/testdata/town"
	if *record == releases[0] {
		program = "./integration/release/testdata/node"
	}
	node := build(t, *record, program)
	check(os.MkdirAll(filepath.Join("testdata", *record), 0o750))
	add := func(name string, content func(t *testing.T, file *os.File)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join("testdata", *record, name)
			if _, err := os.Stat(path); err == nil {
				t.Skip("it is recorded already")
			}
			file := must(os.Create(path + ".partial"))
			defer os.Remove(file.Name())
			content(t, file)
			check(file.Close())
			if !t.Failed() {
				check(os.Rename(file.Name(), path))
			}
		})
	}
	add("reports.json", func(t *testing.T, file *os.File) {
		reports := map[string]report{}
		for name := range builtIn {
			reports[name] = runBuiltIn(t, node, name, 1)[0]
		}
		must(file.Write(must(json.MarshalIndent(reports, "", "  "))))
	})
	for _, s := range samples {
		if s.revised && *record == releases[0] {
			continue // It has neither revisions nor archives.
		}
		add(s.name+".zip", func(t *testing.T, file *os.File) {
			archive := zip.NewWriter(file)
			check(archive.AddFS(os.DirFS(s.record(t, node))))
			check(archive.Close())
		})
	}
}

// record lets a node live through the sample's story, and returns a folder with what it stored and what it makes of that.
func (s sample) record(t *testing.T, node string) (dir string) {
	dir = t.TempDir()
	args := append(s.scenarioArgs(), "--paused", "--checkpoint-every", "1h")
	if s.revised {
		args = append(args, "--archive", filepath.Join(dir, "archive"))
	}
	c := s.cluster(t, node, args...)
	c.Start()
	c.AwaitHealth()
	n := c.Nodes[0]
	if s.raftSnapshot {
		for range 600 { // Each is two entries, and Raft takes a snapshot after 1,024.
			n.Do("pause")
		}
		for _, n := range c.Nodes {
			harness.Await(t, "a snapshot of the log", func() bool { return hasRaftSnapshot(n.DataDir) })
		}
	}

	// Before the checkpoint: ann plays, bob loses his connection, and cy is kicked.
	ctx, backend := harness.Context(t), client.NewBackend(n.Address, "", nil)
	n.Do("resume")
	n.AwaitTicks(20)
	var want expected
	join := func(key string) (*client.Client, string) {
		token := must(backend.Admit(ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: key, TokenSeconds: math.MaxUint32}))).Msg.Token
		player := must(client.Dial(ctx, client.Options{Addresses: []string{c.Nodes[len(c.Nodes)-1].Address}, Token: token, Patience: -1}))
		t.Cleanup(func() { player.Close() })
		earn(t, player, 30)
		return player, token
	}
	ann, token := join("ann")
	want.Token = token
	bob, _ := join("bob")
	check(bob.Close())
	join("cy")
	must(backend.Kick(ctx, connect.NewRequest(&throngv1.KickRequest{Key: "cy"})))
	must(backend.AckOutbox(ctx, connect.NewRequest(&throngv1.AckOutboxRequest{Through: readOutbox(t, n)[0].Cursor})))
	if s.nodes > 1 {
		n.Do("move", "0", "n3")
	}
	var revisedAt uint64
	if s.revised {
		revision := []string{"scenario", "apply", "--set", "attributes.animal.appetite=-5"}
		if s.reshaped {
			revision = append(revision, "--set", "world.shards=[1, 3]", "--set", "world.split.max_shards=8")
		}
		revisedAt = decode[report](n.Do(revision...)).Tick
		n.AwaitTicks(5)
		if s.reshaped {
			n.AwaitTicks(60) // Cuts and rooms settle.
		}
	}
	n.Do("checkpoint")

	// After it, an input of each kind.
	earn(t, ann, 40)
	join("dee")
	want.Receipt = snooze(n, "before the stop")
	n.Do("signal", "ring", "--key", "boss", "--delay", "500")
	n.Do("spawn", "mote", "--at", "49,49", "--key", "guest")
	n.Do("destroy", "--key", "cy")
	n.AwaitTicks(5)
	if s.halts {
		n.AwaitState("halted")
		resumeToNextHalt(n, "fuse0")
	} else {
		n.Do("pause")
	}
	n.Do("spawn", "mote", "--at", "51,51", "--key", "late") // It waits for the next tick.
	if s.revised {
		n.Await("the archive", func(s *throngv1.Status) bool { return s.Archive.GetTick() > revisedAt })
	}
	c.AwaitHealth()
	want.Stopped = observe(t, n)
	n.Do("snapshot", "save", filepath.Join(dir, "backup"))
	if s.cleanStop {
		harness.Terminate(c.Nodes...)
	}
	for _, n := range c.Running() {
		n.Freeze() // So none sees another die.
	}
	for _, n := range c.Nodes {
		n.Kill()
		check(os.CopyFS(filepath.Join(dir, n.Name), os.DirFS(n.DataDir)))
	}

	want.Folder = s.goOn(t, s.openFolders(t, node, dir, "--fast"), want.Stopped)
	want.Backup = s.goOn(t, s.openBackup(t, node, dir), want.Stopped)
	if s.revised {
		for _, tick := range []uint64{0, revisedAt - 1, revisedAt + 2} {
			want.Archive = append(want.Archive, openArchive(t, node, dir, "--restore-to", fmt.Sprint(tick)))
		}
		want.Archive = append(want.Archive, openArchive(t, node, dir))
	}
	check(os.WriteFile(filepath.Join(dir, "expected.json"), must(json.Marshal(want)), 0o600))
	s.checkContents(t, dir, want)
	return dir
}
