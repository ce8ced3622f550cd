package throngtest

import (
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/shard/space"
)

// Territories returns each shard's part of the plane, by the shard's number. A shard without one has the zero box.
func (w *World) Territories() []space.Box {
	shards := make([]*throngv1.ShardStatus, w.program.Shards())
	for id := range shards {
		shards[id] = &throngv1.ShardStatus{}
	}
	contract.DescribeTerritories(shards, w.program.Scenario().World, w.local.Hosts[0].Loads()[0].Survey)
	boxes := make([]space.Box, len(shards))
	for id, s := range shards {
		if b := s.Box; b != nil {
			boxes[id] = space.Box{MinX: b[0], MinY: b[1], MaxX: b[2], MaxY: b[3]}
		}
	}
	return boxes
}

// Split runs two ticks, in the second of which a shard gives half of its weight to a spare, as after "coordinator split".
// If that is refused, it runs one and returns the reason.
func (w *World) Split(shard int) error { return w.cut(&throngv1.CutInput{Shard: uint32(shard)}) }

// Merge is like [World.Split], for "coordinator merge".
func (w *World) Merge(shard int) error {
	return w.cut(&throngv1.CutInput{Shard: uint32(shard), Merge: true})
}

func (w *World) cut(order *throngv1.CutInput) error {
	w.t.Helper()
	if _, err := w.apply(&throngv1.Input{Kind: &throngv1.Input_Cut{Cut: order}}); err != nil {
		return err
	}
	w.Step(1)
	return nil
}
