package metrics

import (
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func hasTerritory(shard *throngv1.ShardStatus) bool { return len(shard.Box) > 0 }

func collectTerritories(out sink, status *throngv1.Status) {
	var territories, stuck float64
	for _, shard := range status.GetShards() {
		territories += truth(hasTerritory(shard))
		stuck += truth(shard.CannotSplit != "")
	}
	out.gauge("territories", "Shards of the world that have a territory.", territories)
	out.gauge("shards_cannot_split", "Shards of the world that are too heavy and cannot split.", stuck)
}

// idleSpares returns this node's shards that have no territory and hold nothing. They get no series
// of their own, since a world may have a thousand.
func idleSpares(status *throngv1.Status, loads []contract.ShardLoad) map[int]bool {
	shards, idle := status.GetShards(), map[int]bool{}
	if !slices.ContainsFunc(shards, hasTerritory) {
		return idle // A keyed world has no spares.
	}
	for _, load := range loads {
		empty := load.Entities == 0 && load.Timers == 0 && load.Records == 0 && load.DroppedRecords == 0
		idle[load.Shard] = empty && (load.Shard >= len(shards) || !hasTerritory(shards[load.Shard]))
	}
	return idle
}
