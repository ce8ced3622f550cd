package shard

import (
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/step/neighbours"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// ghosts holds the copies of other shards' entities that this one can see, end to end as they came
// in the last exchange.
type ghosts struct {
	data []byte
	// owners gives the shard of each ghost. It is filled when it is first needed.
	owners flatmap.Map[int32]
	// identities are those of the ghosts that the tick began with, in a world with identities.
	identities flatmap.Map[uint64]
	need       func(bytes int)
	// stale is set from a migration until the next tick.
	stale bool
}

func (g *ghosts) add(data []byte) {
	if size := len(g.data) + len(data); size > cap(g.data) {
		g.need(2 * size)
	}
	g.data = append(g.data, data...)
	g.owners.Clear()
}

func (g *ghosts) clear() {
	g.data = signalqueue.Recycle(g.data)
	g.owners.Clear()
}

// owner returns the shard that holds an entity of which there is a ghost here.
func (g *ghosts) owner(e ecs.Entity) (int, bool) {
	if g.owners.Len() == 0 {
		for run := g.data; len(run) > 0; {
			ghost := neighbours.FirstGhost(run)
			g.owners.Put(ghost.Entity(), int32(ghost.Owner()))
			run = run[len(ghost):]
		}
	}
	if owner := g.owners.Find(uint64(e)); owner != nil {
		return int(*owner), true
	}
	return 0, false
}

// forget drops the ghosts of some shards, which are sorted.
func (g *ghosts) forget(owners []uint32) {
	kept := g.data[:0]
	for run := g.data; len(run) > 0; {
		ghost := neighbours.FirstGhost(run)
		run = run[len(ghost):]
		if _, found := slices.BinarySearch(owners, uint32(ghost.Owner())); !found {
			kept = append(kept, ghost...)
		}
	}
	g.data = kept
	g.owners.Clear()
}

func (g *ghosts) count() (n int) {
	for run := g.data; len(run) > 0; run = run[len(neighbours.FirstGhost(run)):] {
		n++
	}
	return n
}

// load also gives the sight its past, which is made of ghosts.
func (g *ghosts) load(saved *throngv1.ShardState, m *conversion, sight *neighbours.Sight) (err error) {
	g.stale = saved.StaleGhosts
	var sizes []int
	for _, t := range m.visible.types {
		sizes = append(sizes, t.Type.PackedSize)
	}
	rewrite := func(run []byte) ([]byte, error) { return sight.Format.Rewrite(run, sizes, m.visible.convert) }
	if g.data, err = rewrite(saved.Ghosts); err != nil {
		return err
	}
	return sight.LoadPast(saved.Past, rewrite)
}
