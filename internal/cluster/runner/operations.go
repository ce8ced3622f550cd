package runner

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/saving"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func (r *Runner) operate(op *throngv1.LogOperation) {
	switch kind := op.Kind.(type) {
	case *throngv1.LogOperation_Place:
		r.move(op, kind.Place)
	case *throngv1.LogOperation_Checkpoint:
		r.checkpoint(kind.Checkpoint)
	case *throngv1.LogOperation_Ask:
		if kind.Ask.Topic == TopicTrial {
			r.try(op.Id, kind.Ask)
		} else {
			r.answer(op.Id, kind.Ask)
		}
	case *throngv1.LogOperation_Revise:
		r.switching = op.Id
		r.advanceSwitch()
	}
}

// move changes the placement. Every old peer sends every new one a batch, with shards or
// without, so a newcomer also learns by it that the tick has been run.
func (r *Runner) move(op *throngv1.LogOperation, change *throngv1.LogLayoutChange) {
	key := parcel.Key{Epoch: r.epoch, Tick: op.Tick, Step: stepOperations + op.Id}
	after := change.After
	leaving := slices.DeleteFunc(r.shards(), func(shard int) bool { return after.Peers[after.Owners[shard]].Boot == r.Roster.Boot() })
	batches := make([][]byte, len(after.Peers))
	r.compute(func() error { return r.pack(leaving, after, batches) }, func() {
		for i, p := range after.Peers {
			if r.self >= 0 && p.Boot != r.Roster.Boot() && !r.put(p.Boot, key, batches[i]) {
				return
			}
		}
		r.stats.Moves += uint64(len(leaving))
		var from []uint64
		if ticklog.PeerIndex(after, r.Roster.Boot()) >= 0 {
			from = slices.DeleteFunc(ticklog.Boots(change.Before), func(boot uint64) bool { return boot == r.Roster.Boot() })
		}
		r.gather(key, from, func(batches [][]byte) {
			arrived := 0
			r.compute(func() (err error) {
				arrived, err = r.unpack(batches)
				return err
			}, func() {
				r.setPlacement(after)
				r.loaded, r.offerDue, r.reloaded, r.operation = true, true, r.reloaded || arrived > 0, op.Id
				key.Step++
				r.Mailbox.Advance(key)
				r.Heartbeat()
			})
		})
	})
}

// pack takes shards off the host, into a batch for each peer of a placement.
func (r *Runner) pack(shards []int, to *throngv1.ClusterLayout, batches [][]byte) error {
	states, err := r.save(shards)
	if err != nil {
		return err
	}
	parts := make([]throngv1.ShardStates, len(batches))
	for i, shard := range shards {
		part := &parts[to.Owners[shard]]
		part.Shards, part.States = append(part.Shards, uint32(shard)), append(part.States, states[i])
		r.host.Drop(shard)
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		batches[i], err = proto.Marshal(&parts[i])
	}
	return err
}

func (r *Runner) unpack(batches [][]byte) (shards int, err error) {
	for _, batch := range batches {
		var part throngv1.ShardStates
		if err := proto.Unmarshal(batch, &part); err != nil || len(part.States) != len(part.Shards) {
			return 0, errors.New("a moved shard arrived damaged")
		}
		for i, shard := range part.Shards {
			if err := r.host.Load(int(shard), part.States[i]); err != nil {
				return 0, fmt.Errorf("cannot load the moved shard %d: %s", shard, err.Error())
			}
			shards++
		}
	}
	return shards, nil
}

// save copies shards. A panic there belongs to no tick, so it does not come back as a halt.
func (r *Runner) save(shards []int) ([][]byte, error) {
	states, err := r.host.Save(shards)
	if err != nil {
		return nil, fmt.Errorf("cannot save the shards: %s", err.Error())
	}
	return states, nil
}

// checkpoint holds the world up only to copy the shards. The saver does the rest.
func (r *Runner) checkpoint(m *throngv1.CheckpointManifest) {
	if r.State.PendingCheckpoint.GetId() != m.Id {
		r.operation = m.Id // Another peer has already failed it.
		r.Advance()
		return
	}
	began, shards := r.Env.Now(), r.shards()
	var (
		states [][]byte
		err    error // It fails the checkpoint and not the node: there may only be no memory for the copy.
	)
	entities := make([]uint64, len(r.owners))
	r.compute(func() error {
		states, err = r.save(shards)
		for _, load := range r.host.Loads() {
			entities[load.Shard] = uint64(load.Entities)
		}
		return nil
	}, func() {
		r.operation = m.Id
		took := r.Env.Now().Sub(began)
		r.stats.CheckpointPause += took
		r.stats.Unsaved = 0
		r.Save(m, saving.Copy{Shards: shards, States: states, Entities: entities, Took: took}, err)
	})
}
