package release

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cli/operator"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func hasRaftSnapshot(dataDir string) bool {
	return len(must(filepath.Glob(filepath.Join(dataDir, "log", "snapshots", "*[0-9]", "state.bin")))) > 0
}

// field returns a field of a fragment as text, or "" if the entity has no such fragment.
func (e entity) field(fragment, name string) string {
	if fields, ok := e.Fragments[fragment].(map[string]any); ok {
		return fmt.Sprint(fields[name])
	}
	return ""
}

func (e entity) number(fragment, name string) uint64 {
	n, _ := strconv.ParseUint(e.field(fragment, name), 10, 64)
	return n
}

func (s state) some(holds func(entity) bool) bool { return slices.ContainsFunc(s.Entities, holds) }

func (s state) has(fragment string) bool {
	return s.some(func(e entity) bool { return e.Fragments[fragment] != nil })
}

func (s state) under(key string) (found entity) {
	if i := slices.IndexFunc(s.Entities, func(e entity) bool { return e.ID == s.Keys[key] }); i >= 0 {
		found = s.Entities[i]
	}
	return found
}

// elsewhere reports whether the entity with an ID is on another shard than e.
func (s state) elsewhere(id string, e entity) bool {
	return s.some(func(other entity) bool { return other.ID == id && other.Shard != e.Shard })
}

func (s state) recorded(payload string) bool {
	return slices.ContainsFunc(s.Outbox, func(r outboxRecord) bool { return r.Payload == payload })
}

// checkContents fails if a sample lacks something that it is there to guard.
func (s sample) checkContents(t *testing.T, dir string, want expected) {
	var out, log strings.Builder
	if operator.Run(t.Context(), []string{"--json", "snapshot", "inspect", filepath.Join(dir, "backup")}, &out, &log) != 0 {
		t.Fatal(log.String())
	}
	saved := decode[report](out.String()).Tick
	then, end := want.Stopped, want.Folder[len(want.Folder)-1]
	grid := s.scenario != "rooms.yaml"

	contents := map[string]bool{
		"every entity":                 uint64(len(then.Entities)) == then.Report.Entities,
		"inputs after the checkpoint":  s.halts || saved < want.Receipt && want.Receipt < then.Report.Tick,
		"an input that waits":          then.Keys["late"] == "" && end.Keys["late"] != "" && want.Backup[0].Keys["late"] != "",
		"keys":                         then.Keys["boss"] != "" && then.Keys["guest"] != "" && then.Keys["cy"] == "",
		"a file of the scenario":       then.under("boss").field("banner", "text") == "Welcome, Zoë",
		"a player":                     then.under("ann").field("wallet", "coins") == "70" && then.under("ann").field("throng.player", "policy") == "player",
		"a session in its grace":       then.under("bob").Fragments["throng.player"] != nil && end.recorded("map[key:bob reason:timeout]"),
		"a record from the checkpoint": then.recorded("map[key:cy reason:kicked]") && then.Outbox[0].Tick < saved,
		"a global":                     fmt.Sprint(then.Report.Stats["rings"]) != "0",
		"a resource":                   s.reshaped || fmt.Sprint(then.Report.Stats["shard_ticks"]) == fmt.Sprint(4*then.Report.Tick),
		"a timer": then.some(func(e entity) bool {
			return e.number("alarm", "set") < saved && e.number("alarm", "due") > then.Report.Tick
		}),
		"an owner on another shard": then.some(func(e entity) bool { return then.elsewhere(e.field("part", "owner"), e) }) && !end.has("part"),
		"ghosts":                    !grid || then.some(func(e entity) bool { return then.elsewhere(e.field("mote", "near"), e) }),
		"rooms":                     grid || then.has("throng.room"),
		"a halt":                    !s.halts || strings.Contains(then.Halt, "310 fuse1") && slices.Equal(then.Disabled, []string{"fuse0"}),
	}
	for _, counter := range []string{"burn", "herd", "pen"} {
		contents["a changed "+counter] = then.some(func(e entity) bool { return e.number(counter, "ticks") > 0 })
	}
	fragments := []string{"marked", "breed", "throng.access"}
	if grid {
		fragments = append(fragments, kitFragments...)
	}
	if s.reshaped {
		fragments = append(fragments, groundFragments...)
		maps.Copy(contents, newShapeContents(filepath.Join(dir, "backup")))
	}
	for _, name := range fragments {
		contents["the fragment "+name] = then.has(name)
	}
	for i := range s.nodes {
		folder := filepath.Join(dir, fmt.Sprint("n", i+1))
		contents["a checkpoint in "+folder] = len(must(filepath.Glob(filepath.Join(folder, "checkpoints", "*", "*.shard")))) > 0 ||
			len(must(filepath.Glob(filepath.Join(folder, "checkpoints", "*.pack")))) > 0
		contents["a snapshot of the log in "+folder] = !s.raftSnapshot || hasRaftSnapshot(folder)
	}
	for what, there := range contents {
		if !there {
			t.Errorf("the sample lacks %s", what)
		}
	}
}

func openBackup(path string) *checkpoint.BackupReader {
	return must(checkpoint.OpenBackup(bytes.NewReader(must(os.ReadFile(path)))))
}

// newShapeContents tells what a backup has of version 2 of the stored scenario and of a shard's state.
func newShapeContents(path string) map[string]bool {
	backup := openBackup(path)
	var version uint32
	var cuts, rooms, past, ghosts int
	check(backup.Files(func(header *throngv1.CheckpointHeader, file []byte) error {
		saved := must(checkpoint.Decode(backup.Header.Checkpoint, int(header.Shard), file))
		var state throngv1.ShardState
		check(proto.Unmarshal(saved[4:][:binary.LittleEndian.Uint32(saved)], &state))
		version, past, ghosts = max(version, state.Version), past+len(state.Past), ghosts+len(state.Ghosts)
		cuts, rooms = len(state.GetMap().GetCells()), len(state.GetMap().GetRooms())
		return nil
	}))
	return map[string]bool{
		"version 2 of the scenario": decode[struct{ Version int }](string(backup.Header.Scenario)).Version == 2,
		"version 2 of a state":      version == 2,
		"ghosts":                    ghosts > 0,
		"a cut":                     cuts > 0,
		"a room that has moved":     rooms > 0,
		"a neighbourhood's past":    past > 0,
	}
}

// groundFragments has some of each package that the first release's kit lacked, and the engine's own.
var groundFragments = []string{"navigator.agent", "objects.object", "objects.user", "perception.sight", "throng.identity", "throng.room"}

// kitFragments has some of each package of the gameplay kit.
var kitFragments = []string{
	"traits.serial", "velocity", "motion.target", "lod.schedule", "lod.viewer", "lod.dormant", "attributes", "attributes.ledger",
	"statetree.mind", "state", "crowd.walker", "crowd.keeper", "kit.pace",
}
