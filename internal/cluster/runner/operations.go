package runner

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/saving"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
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

// move changes the placement, in a trade among the old peers and the new. So a newcomer also learns that the tick has been run.
func (r *Runner) move(op *throngv1.LogOperation, change *throngv1.LogLayoutChange) {
	after, boots := change.After, ticklog.Boots(change.After)
	for _, p := range change.Before.Peers {
		if ticklog.PeerIndex(after, p.Boot) < 0 {
			boots = append(boots, p.Boot)
		}
	}
	all := party{boots, slices.Index(boots, r.Roster.Boot()), len(after.Peers)}
	leaving := slices.DeleteFunc(r.shards(), func(shard int) bool { return int(after.Owners[shard]) == all.self })
	out := contract.Round{Mail: make([][]byte, len(after.Peers))}
	r.compute(func() error { return r.pack(leaving, after, out.Mail) }, func() {
		r.stats.Moves += uint64(len(leaving))
		r.trade(all, r.key(op.Tick, stepOperations+op.Id), out, func(batches [][]byte) {
			arrived := 0
			r.compute(func() (err error) {
				arrived, err = r.unpack(batches)
				return err
			}, func() {
				r.setPlacement(after)
				r.loaded, r.offerDue, r.reloaded, r.operation = true, true, r.reloaded || arrived > 0, op.Id
				r.Mailbox.Advance(r.key(op.Tick, stepOperations+op.Id+1))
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
