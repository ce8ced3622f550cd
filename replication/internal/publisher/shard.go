package publisher

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// maxRefusals is how many one update has. The rest are lost, as events can be.
const maxRefusals = 4096

// shardFeed is the feed of one shard to one gateway.
type shardFeed struct {
	gateway  *gateway
	id       uint64
	restart  uint32
	sequence uint64
	answered uint64 // the version of the interest
	visited  bool
	// unchanged is set if this boundary needs only a notice. unchangedTicks counts the ticks in a row that had one.
	unchanged      bool
	unchangedTicks uint32

	entities
	// controlled holds the entities of the gateway's players here, which controlledList lists.
	controlled     interest.Set
	controlledList []uint64
	sessions       []*throngv1.FeedPlayer
	globals        [][]byte
	keys           []*throngv1.FeedKey
	// These wait here while ticks are skipped.
	departures []*throngv1.FeedDeparture
	refusals   []*throngv1.FeedRefusal

	parts   []*throngv1.FeedUpdate
	records []byte
}

func newShardFeed(c *feed.Catalog, g *gateway, id uint64, restart uint32) *shardFeed {
	return &shardFeed{gateway: g, id: id, restart: restart, entities: entities{chunks: map[uint64]*chunkState{}, reader: reader{catalog: c}}}
}

func (f *shardFeed) memory() int {
	return 8<<10 + f.bytes + f.members.bytes() + chunkStateBytes*len(f.chunks) + 4*(cap(f.free)+cap(f.rows)) + cap(f.records) +
		32*(f.destroyed.Len()+f.handedOff.Len())
}

// remember notes what only this tick tells, for the next update.
func (f *shardFeed) remember(v contract.View, g *gateway, skipping bool) {
	if f.handles > 0 {
		for _, entity := range v.Destroyed() {
			f.destroyed.Add(entity)
		}
	}
	if f.handles > 0 && skipping {
		for _, entity := range v.HandedOff() {
			f.handedOff.Add(entity)
		}
	}
	for _, r := range v.Refusals() {
		if g.players[r.Key] && len(f.refusals) < maxRefusals {
			f.refusals = append(f.refusals, &throngv1.FeedRefusal{Key: r.Key, Session: r.Session, Sequence: r.Sequence, Reason: r.Reason})
		}
	}
	for _, d := range v.Departures() {
		if g.players[d.Key] {
			f.departures = append(f.departures, &throngv1.FeedDeparture{Key: d.Key, Session: d.Session, Reason: d.Reason})
		}
	}
}

// update leaves in f.parts what the gateway lacks, or sets f.unchanged.
func (f *shardFeed) update(v contract.View, g *gateway, b *contract.Boundary, shards int, repeat bool) {
	players, moved := f.players(v, g)
	f.scan(v, g, moved)
	if !repeat {
		f.events(v, g, b.Tick)
	}

	sameKeys := !f.resolveKeys(v, g) && f.sequence > 0
	var globals []*throngv1.CompactGlobal
	if v.Shard() == 0 {
		globals = f.changedGlobals(v)
	}
	f.answered = g.interest.GetVersion()
	// After skipped ticks it is always an update: a late notice could cost the one tick that all nodes have in common.
	f.unchanged = sameKeys && !g.skipped && len(f.parts)+len(f.records)+len(f.departures)+len(f.refusals)+len(globals) == 0 &&
		slices.EqualFunc(players, f.sessions, sameSession)
	if f.unchanged {
		return
	}

	last := f.cut()
	if len(f.parts) > 1 {
		f.records = nil // Each shard would otherwise keep a buffer of the largest size.
	}
	last.Players, last.Departures, last.Globals, last.Skipped, last.SameKeys = players, f.departures, globals, g.skipped, sameKeys
	if !sameKeys {
		last.Keys = f.keys
	}
	if !g.skipped {
		f.parts[0].UnchangedTicks = f.unchangedTicks
	}
	last.Refusals = f.refusals
	f.sessions, f.departures, f.refusals, f.unchangedTicks = players, nil, nil, 0
	for _, u := range f.parts {
		u.Shard, u.History, u.Epoch, u.Tick, u.Repeat = uint32(v.Shard()), b.History, b.Epoch, b.Tick, repeat
		u.Feed, u.Sequence, u.More = f.id, f.sequence, u != last
		u.Interest, u.Restart, u.Shards = f.answered, f.restart, uint32(shards)
		f.sequence++
	}
}

func sameSession(a, b *throngv1.FeedPlayer) bool { return proto.Equal(a, b) }

// addTo names the shard in a notice.
func (f *shardFeed) addTo(n *throngv1.FeedNotice, shard int) {
	n.Unchanged = append(n.Unchanged, uint32(shard))
	n.Marks = append(n.Marks, feed.Mark(f.id, f.sequence-1))
	n.UnchangedTicks = append(n.UnchangedTicks, f.unchangedTicks)
	if !n.GetRepeat() {
		f.unchangedTicks = min(f.unchangedTicks+1, feed.MaxUnchangedTicks)
	}
	f.unchanged = false
}

// resolveKeys brings f.keys up to date, and reports whether they have changed.
func (f *shardFeed) resolveKeys(v contract.View, g *gateway) (changed bool) {
	n := 0
	for _, key := range g.keys.at(v) {
		entity, ok := v.Resolve(key)
		if !ok {
			continue
		}
		if !changed && (n == len(f.keys) || f.keys[n].GetEntity() != entity || f.keys[n].GetKey() != key) {
			changed, f.keys = true, slices.Clone(f.keys[:n]) // The gateway may hold the old list.
		}
		if changed {
			f.keys = append(f.keys, &throngv1.FeedKey{Key: key, Entity: entity})
		}
		n++
	}
	changed = changed || n < len(f.keys)
	f.keys = f.keys[:n]
	return changed
}

func (f *shardFeed) cutIfFull() {
	if len(f.records) >= partSize {
		f.cut()
	}
}

// cut ends a part with the records so far.
func (f *shardFeed) cut() *throngv1.FeedUpdate {
	f.gateway.taken.Add(int64(len(f.records)))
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
					Groups: groupsOf(&p),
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

func groupsOf(p *contract.Player) (groups []uint32) {
	for _, group := range p.Groups {
		if group != 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

// events passes on those that a subscriber may get. That includes all that are about an entity: it
// may have been on another shard in the tick before, so only the gateway knows who saw it.
func (f *shardFeed) events(v contract.View, g *gateway, tick uint64) {
	var part *throngv1.FeedUpdate
	size := 0
	for _, e := range v.Events() {
		if e.Entity == 0 && e.HasPosition && !g.filter.Hears(e.Room, e.Position[0], e.Position[1]) && len(g.interest.GetTemplates()) == 0 && !g.interest.GetAllEvents() {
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
		out := &throngv1.FeedEvent{Event: event, Player: e.Player, Group: e.Group}
		if f.catalog.Room >= 0 {
			out.RoomHigh, out.RoomLow, out.Shard = e.Room[0], e.Room[1], uint32(v.Shard()+1)
		}
		part.Events = append(part.Events, out)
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
