package inquiry

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/history/playback"
	"github.com/throng-sim/throng/internal/history/probe"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// maxCompared is the most entities in a world that is compared whole, since both ticks are held in memory.
const maxCompared = 1_000_000

// entitiesMetric is the name under which the count of entities stands beside the metrics.
const entitiesMetric = "entities"

// side is one of the two ticks.
type side struct {
	// base is the tick of the checkpoint that it was run from.
	base    uint64
	report  contract.Report
	state   probe.State
	caveats []*pb.HistoryCaveat
}

func diff(ctx context.Context, p *playback.Player, r *pb.DiffTicksRequest) (*pb.DiffTicksResponse, error) {
	room, err := newQuota(r.Limit)
	if err != nil {
		return nil, err
	}
	if err := checkTicks(p.Reader, r); err != nil {
		return nil, err
	}
	earlier := min(r.From, r.To)
	players, sides := map[uint64]string{}, map[uint64]side{}
	ticks := &pb.HistoryRange{From: r.From, To: r.To}
	for _, tick := range []uint64{earlier, max(r.From, r.To)} {
		if sides[tick], err = capture(ctx, p, tick, r); err != nil {
			return nil, err
		}
		notePlayers(p.World(), players)
		ticks.Caveats = append(ticks.Caveats, sides[tick].caveats...)
	}
	slices.Reverse(ticks.Caveats) // Of two that start alike, the later one has the longer range.
	ticks.Caveats = append(distinct(ticks.Caveats), jumpAfter(p, sides[earlier].base, earlier)...)
	before, after := sides[r.From], sides[r.To]
	if r.Entity != 0 && len(before.state)+len(after.state) == 0 {
		return nil, fmt.Errorf("there is no entity %d in tick %d or in tick %d", r.Entity, r.From, r.To)
	}
	c := comparison{DiffTicksResponse: &pb.DiffTicksResponse{Range: ticks}, wanted: r.Fragments, players: players, room: room}
	if r.Entity == 0 {
		c.Stats = diffReports(before.report, after.report)
	}
	for d := range probe.Differences(before.state, after.state) {
		c.add(d)
	}
	c.endEntity()
	return c.DiffTicksResponse, nil
}

// checkTicks starts with the tick that the user is sure to have named.
func checkTicks(history *playback.Reader, r *pb.DiffTicksRequest) error {
	if r.To == history.First() && r.From+1 == r.To {
		return fmt.Errorf("tick %d is the first of the history, so there is none before it to compare with", r.To)
	}
	for _, tick := range []uint64{r.To, r.From} {
		if err := history.Within(tick); err != nil {
			return err
		}
		for _, c := range history.Caveats(tick, tick) {
			if c.Kind == playback.Gap && c.From > history.First() && c.To < history.Last() {
				return fmt.Errorf("%s; to compare across the gap, name ticks %d and %d", c.Detail, c.From-1, c.To+1)
			}
		}
	}
	return nil
}

func distinct(caveats []*pb.HistoryCaveat) (list []*pb.HistoryCaveat) {
	for _, c := range caveats {
		if !slices.ContainsFunc(list, func(have *pb.HistoryCaveat) bool { return have.Kind == c.Kind && have.From == c.From }) {
			list = append(list, c)
		}
	}
	slices.Reverse(list)
	return list
}

func capture(ctx context.Context, p *playback.Player, tick uint64, r *pb.DiffTicksRequest) (s side, err error) {
	if err := p.Seek(ctx, tick); err != nil {
		return s, err
	}
	world, wanted := p.World(), fragments(r.Fragments)
	if err := wanted.check(world.World.Schema()); err != nil {
		return s, err
	}
	if s.report, err = world.Report(false); err != nil {
		return s, err
	}
	if r.Entity == 0 && s.report.Entities > maxCompared {
		return s, fmt.Errorf("tick %d has %d entities, and at most %d are compared at once; name one entity", tick, s.report.Entities, maxCompared)
	}
	s.state = slices.Clone(slices.DeleteFunc(probe.CaptureWorld(world, r.Entity), func(item stages.Item) bool {
		switch item.Kind {
		case stages.Entity:
			return false
		case stages.Element, stages.Resource:
			return !wanted.has(item.Name)
		}
		return item.Kind != stages.Global || item.Shard != 0 || len(wanted) > 0 // All shards agree on a global.
	}))
	s.base = p.Base()
	s.caveats = p.Caveats(min(p.Base()+1, tick), tick)
	return s, nil
}

func diffReports(before, after contract.Report) (changes []*pb.FieldChange) {
	names := slices.Concat(slices.Collect(maps.Keys(before.Stats)), slices.Collect(maps.Keys(after.Stats)), []string{entitiesMetric})
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if from, to := showMetric(metric(before, name)), showMetric(metric(after, name)); from != to {
			changes = append(changes, &pb.FieldChange{Field: name, From: from, To: to})
		}
	}
	return changes
}

// metric returns an int64, a uint64 or a float64, or nil if there is no such value.
func metric(report contract.Report, name string) any {
	if value, ok := report.Stats[name]; ok || name != entitiesMetric {
		return value
	}
	return report.Entities
}

func showMetric(value any) string {
	text, _ := json.Marshal(value) // A report's values are finite.
	return string(text)
}

// comparison gathers differences, which come entity by entity.
type comparison struct {
	*pb.DiffTicksResponse
	wanted  fragments
	players map[uint64]string
	room    *quota
	// pending are those of the latest entity.
	pending []probe.Difference
}

func (c *comparison) add(d probe.Difference) {
	if len(c.pending) > 0 && c.pending[0].Entity != d.Entity {
		c.endEntity()
	}
	switch {
	case d.Kind <= stages.Element:
		c.pending = append(c.pending, d)
	case len(c.Stats) >= defaultLimit:
		c.Range.More = true
	case d.Kind == stages.Resource:
		c.Stats = append(c.Stats, fieldChange(fmt.Sprintf("%s on shard %d", d.Field, d.Shard), d))
	default:
		c.Stats = append(c.Stats, fieldChange(d.Field, d))
	}
}

func (c *comparison) endEntity() {
	change := c.wanted.describe(c.pending)
	c.pending = c.pending[:0]
	if change == nil {
		return
	}
	c.Total++
	if c.room.full() {
		c.Range.More = true
		return
	}
	change.Tick, change.Player = c.Range.To, c.players[change.Entity]
	c.Changes = append(c.Changes, change)
	c.room.take(change)
}
