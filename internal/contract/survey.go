package contract

import (
	"fmt"

	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// DescribeTerritories fills in the territories of a status's shards, which are by ID. Without a survey, they are the cells of the grid.
func DescribeTerritories(shards []*throngv1.ShardStatus, w scenario.World, survey *throngv1.Survey) {
	for _, used := range survey.GetUsed() {
		if int(used.Shard) < len(shards) {
			s := shards[used.Shard]
			s.Box, s.CannotSplit, s.Rooms = used.Box, used.CannotSplit, used.Rooms
		}
	}
	if survey != nil || w.Keyed {
		return
	}
	for cell, s := range shards[:min(len(shards), w.Cells())] {
		column, row := cell%w.Shards[0], cell/w.Shards[0]
		s.Box = []float64{w.Edge(0, column), w.Edge(1, row), w.Edge(0, column+1), w.Edge(1, row+1)}
	}
}

// CannotSplit words the first shard of a status that is too heavy and cannot split, if there is one.
func CannotSplit(shards []*throngv1.ShardStatus) string {
	for _, s := range shards {
		if s.CannotSplit != "" {
			return fmt.Sprintf("shard %d is too heavy and cannot split: %s", s.Id, s.CannotSplit)
		}
	}
	return ""
}
