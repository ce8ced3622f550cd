package host

import (
	"fmt"
	"sync"

	"github.com/throng-sim/throng/internal/contract"
)

func (h *host) Prepare(program contract.Program) ([]contract.Migrated, error) {
	h.Abort()
	if len(h.shards) > 0 && program.Shards() < len(h.byID) {
		return nil, fmt.Errorf("the revision has %d shards, and the world %d", program.Shards(), len(h.byID))
	}
	h.prepared = program
	results, err := h.ask(h.byCost, &prepare{program})
	if err != nil {
		h.Abort()
		return nil, err
	}
	var sum []contract.Migrated
	for _, result := range results {
		sum = contract.AddMigrated(sum, result.(*prepared).migrated...)
	}
	return sum, nil
}

func (h *host) Commit() {
	// Working reads each actor's shard under this lock. The swap runs none of the simulation's code, so it is quick and cannot fail.
	h.loadsMu.Lock()
	_, _ = h.ask(h.byCost, &swap{})
	for _, s := range h.shards {
		s.copyLoad()
	}
	h.loadsMu.Unlock()
	h.program = h.prepared
	byID := make([]*shardRef, h.program.Shards())
	copy(byID, h.byID)
	h.byID = byID
	h.Abort()
}

// Abort closes the spare shards, which after a swap are the old ones.
func (h *host) Abort() {
	if h.prepared == nil {
		return
	}
	h.prepared = nil
	if _, err := h.ask(h.byCost, &discard{}); err != nil {
		h.env.Log.Warn("a shard did not release all of its local values", "error", err)
	}
}

// saveBuffers spares a revision the fresh memory for each shard's bytes, which costs as much as writing them.
var saveBuffers = sync.Pool{New: func() any { return new([]byte) }}

// prepare loads a copy of the shard under another program, as the spare.
func (a *shardActor) prepare(program contract.Program) *prepared {
	buffer := saveBuffers.Get().(*[]byte)
	defer saveBuffers.Put(buffer)
	*buffer = orFail(a.shard.SaveOver(*buffer))
	spare, err := program.NewShard(a.id, *buffer, a.env)
	if err != nil {
		panic(returned{fmt.Errorf("shard %d: %w", a.id, err)})
	}
	a.spare = spare
	a.spareLoad = contract.ShardLoad{Shard: a.id}
	spare.Measure(&a.spareLoad)
	return &prepared{a.spareLoad.Migrated}
}

// swap puts the spare in charge. The times go on, since placement follows them.
func (a *shardActor) swap() {
	load := &a.worked.load
	a.spareLoad.Last, a.spareLoad.Total, a.spareLoad.Ticks = load.Last, load.Total, load.Ticks
	a.shard, a.spare, *load = a.spare, a.shard, a.spareLoad
	a.worked.migrated = a.shard.Migrated()
}

func (a *shardActor) discard() {
	if spare := a.spare; spare != nil {
		a.spare = nil
		spare.Close()
	}
}

// Revise carries the world over to another program, between two ticks. After an error in a migration it is as it was.
func (l *Local) Revise(program contract.Program) ([]contract.Migrated, error) {
	var sum []contract.Migrated
	for i, h := range l.Hosts {
		migrated, err := h.Prepare(program)
		if err != nil {
			for _, h := range l.Hosts[:i] {
				h.Abort()
			}
			return nil, err
		}
		sum = contract.AddMigrated(sum, migrated...)
	}
	for _, h := range l.Hosts {
		h.Commit()
	}
	l.World = program
	return sum, l.createRest()
}
