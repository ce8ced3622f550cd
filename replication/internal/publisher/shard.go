package publisher

import (
	"bytes"
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// shardFeed is the feed of one shard to one gateway.
type shardFeed struct {
	catalog  *feed.Catalog
	id       uint64
	restart  uint32
	sequence uint64
	answered uint64 // the version of the interest
	visited  bool

	entities
	// controlled holds the entities of the gateway's players here, which controlledList lists.
	controlled     interest.Set
	controlledList []uint64
	globals        [][]byte

	parts   []*throngv1.FeedUpdate
	records []byte
}

func newShardFeed(c *feed.Catalog, id uint64, restart uint32) *shardFeed {
	return &shardFeed{
		catalog: c, id: id, restart: restart,
		entities: entities{handles: map[uint64]int32{}, chunks: map[uint64]*chunkState{}},
	}
}

// update leaves in f.parts what the gateway lacks.
func (f *shardFeed) update(v contract.View, g *gateway, b *contract.Boundary, repeat bool) {
	players, moved := f.players(v, g)
	f.scan(v, g, moved)
	f.sweep(v)
	if !repeat {
		f.events(v, g, b.Tick)
	}

	last := f.cut()
	last.Players = players
	for _, key := range g.interest.GetKeys() {
		if entity, ok := v.Resolve(key); ok {
			last.Keys = append(last.Keys, &throngv1.FeedKey{Key: key, Entity: entity})
		}
	}
	for _, d := range v.Departures() {
		if g.players[d.Key] {
			last.Departures = append(last.Departures, &throngv1.FeedDeparture{Key: d.Key, Session: d.Session, Reason: d.Reason})
		}
	}
	if v.Shard() == 0 {
		last.Globals = f.changedGlobals(v)
	}

	f.answered = g.interest.GetVersion()
	for _, u := range f.parts {
		u.Shard, u.History, u.Tick, u.Repeat = uint32(v.Shard()), b.History, b.Tick, repeat
		u.Feed, u.Sequence, u.More = f.id, f.sequence, u != last
		u.Interest, u.Restart = f.answered, f.restart
		f.sequence++
	}
}

// cut ends a part with the records so far.
func (f *shardFeed) cut() *throngv1.FeedUpdate {
	u := &throngv1.FeedUpdate{Records: bytes.Clone(f.records)}
	f.parts, f.records = append(f.parts, u), f.records[:0]
	return u
}

// players lists the gateway's players here, and reports whether their entities are others than before.
func (f *shardFeed) players(v contract.View, g *gateway) (players []*throngv1.FeedPlayer, changed bool) {
	if len(g.players) > 0 {
		for _, p := range v.Players() {
			if g.players[p.Key] {
				players = append(players, &throngv1.FeedPlayer{
					Key: p.Key, Entity: p.Entity, Session: p.Session, Connection: p.Connection,
					Policy: uint32(p.Policy), Follow: p.Follow, Group: p.Group, Applied: p.Applied, Received: p.Received,
				})
			}
		}
	}
	if slices.EqualFunc(players, f.controlledList, func(p *throngv1.FeedPlayer, e uint64) bool { return p.GetEntity() == e }) {
		return players, false
	}
	f.controlled.Clear()
	f.controlledList = f.controlledList[:0]
	for _, p := range players {
		f.controlled.Add(p.GetEntity())
		f.controlledList = append(f.controlledList, p.GetEntity())
	}
	return players, true
}

// events passes on those that a subscriber may get. That includes all that are about an entity: it
// may have been on another shard in the tick before, so only the gateway knows who saw it.
func (f *shardFeed) events(v contract.View, g *gateway, tick uint64) {
	var part *throngv1.FeedUpdate
	size := 0
	for _, e := range v.Events() {
		if e.Entity == 0 && e.HasPosition && !g.filter.Covers(e.Position[0], e.Position[1]) && len(g.interest.GetTemplates()) == 0 {
			continue
		}
		event := &throngv1.CompactEvent{Type: uint32(e.Type), Tick: tick, Entity: e.Entity, Payload: bytes.Clone(packed.Trim(e.Payload))}
		if e.HasPosition {
			event.Position = slices.Clone(e.Position[:])
		}
		size += feed.EventWeight(event)
		if part == nil || size >= partSize {
			part, size = f.cut(), 0
		}
		part.Events = append(part.Events, &throngv1.FeedEvent{Event: event, Player: e.Player, Group: e.Group})
	}
}

func (f *shardFeed) changedGlobals(v contract.View) (changed []*throngv1.CompactGlobal) {
	first := f.globals == nil
	if first {
		f.globals = make([][]byte, len(f.catalog.Globals))
	}
	for i, global := range f.catalog.Globals {
		f.scratch = v.Global(f.scratch[:0], global)
		if value := packed.Trim(f.scratch); first || !bytes.Equal(value, f.globals[i]) {
			f.globals[i] = bytes.Clone(value)
			changed = append(changed, &throngv1.CompactGlobal{Index: uint32(i), Payload: f.globals[i]})
		}
	}
	return changed
}
