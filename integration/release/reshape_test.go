package release

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/replication/client"
)

// Nothing but the shards of the entities may differ after a new shape, and the world must go on from there.
func TestReleasedWorldsTakeANewShape(t *testing.T) {
	t.Parallel()
	eachSample(t, func(t *testing.T, s sample, dir string, want expected) {
		if s.halts || s.revised || s.cleanStop {
			return
		}
		shape := []string{"--set", "world.shards=[5, 3]", "--set", "world.split={above: 4, every: 2, max_shards: 24}"}
		if s.name == "keyed" {
			shape = []string{"--set", "world.shards=7"}
		}
		reshaped, plain := s.openFolders(t, self, dir), s.openFolders(t, self, dir, "--fast")
		reshaped.Do(append([]string{"scenario", "apply"}, shape...)...)
		got := observe(t, reshaped)
		got.Report.Hash = want.Stopped.Report.Hash
		got.expect(t, "right after the revision", want.Stopped)

		var later [2]state
		for i, n := range []*harness.Node{plain, reshaped} {
			n.Do("step", "1")
			later[i] = observe(t, n)
		}
		moved := 0
		for _, e := range later[1].Entities {
			if i := slices.IndexFunc(later[0].Entities, func(other entity) bool { return other.ID == e.ID }); i >= 0 && later[0].Entities[i].Shard != e.Shard {
				moved++
			}
		}
		if moved == 0 || len(later[0].Entities) != len(later[1].Entities) || !maps.Equal(later[0].Keys, later[1].Keys) {
			t.Errorf("%d entities have changed shard, of %d and %d, with the keys %v and %v", moved, len(later[0].Entities), len(later[1].Entities), later[0].Keys, later[1].Keys)
		}
		if s.name == "keyed" {
			return
		}
		reshaped.Do("scenario", "apply", "--set", "world.size=[900, 700]")
		reshaped.Do("resume")
		ann := must(client.Dial(harness.Context(t), client.Options{Addresses: []string{reshaped.Address}, Token: want.Token}))
		defer ann.Close()
		if coins := earn(t, ann, 5); coins != 75 || fmt.Sprint(ann.Entity()) != want.Stopped.Keys["ann"] {
			t.Errorf("ann is the entity %d, with %d coins", ann.Entity(), coins)
		}
	})
}
