// Package publisher turns a node's shards into feeds: for each gateway, what it wants of each
// shard, and of that only what has changed. It does no I/O, and nothing in it waits for a gateway.
package publisher

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// partSize is the size at which an update, or a batch of them, is cut.
const partSize = 512 << 10

// Publisher serves every gateway from the shards of one node.
type Publisher struct {
	catalog *feed.Catalog
	space   interest.Space
	Options

	mu    sync.Mutex
	heard map[string]*lastInterest

	// The rest belongs to Publish.
	gateways                       map[string]*gateway
	started                        bool
	tick, epoch, history, revision uint64
	shards                         int
	// charged is its share of memory.
	charged int
}

type lastInterest struct {
	interest *throngv1.FeedInterest
	silence  int    // calls of Age since it was last heard
	applied  uint64 // the tick
}

// gateway is a compiled interest, and the feeds that answer it.
type gateway struct {
	interest *throngv1.FeedInterest
	filter   *interest.Filter
	elements []bool
	sparse   []int
	players  map[string]bool
	keys     *keyHomes
	shards   []*shardFeed

	pace    pace
	applied uint64
	// skipped is set if the last tick was, and refused is the version of an interest that did not fit.
	skipped bool
	refused uint64
	// answered is the version of the interest at the last batch.
	answered uint64
	// taken counts the memory that the update under way has added, of which there is so much room.
	taken atomic.Int64
	room  int64
}

func (g *gateway) spent() bool { return g.taken.Load() > g.room }

// restart is zero for a shard that the gateway has yet to hear of.
func (g *gateway) restart(shard int) uint32 {
	if restarts := g.interest.GetRestarts(); shard < len(restarts) {
		return restarts[shard]
	}
	return 0
}

// compareAfresh makes the next update compare every value, even at the same tick. A revision or a move loads
// shards, so their change marks tell nothing. But it changes few values, and the gateway need not get the rest again.
func (g *gateway) compareAfresh() {
	for _, f := range g.shards {
		if f != nil {
			f.filter, f.version, f.answered = nil, 0, 0
		}
	}
}

// keyHomes sorts the wanted keys by their home shards, when the first shard asks.
type keyHomes struct {
	keys   []string
	once   sync.Once
	byHome map[int][]string
}

func (k *keyHomes) at(v contract.View) []string {
	k.once.Do(func() {
		k.byHome = map[int][]string{}
		for _, key := range k.keys {
			home := v.Home(key)
			k.byHome[home] = append(k.byHome[home], key)
		}
	})
	return k.byHome[v.Shard()]
}

// Options say where a publisher runs.
type Options struct {
	Node string
	// Memory counts what the publisher holds, which is up to half of its limit.
	Memory *memlimit.Account
	// Now times the updates. Without it, no tick is ever skipped.
	Now func() time.Time
}

// New returns a publisher that no gateway has spoken to.
func New(c *feed.Catalog, o Options) *Publisher {
	return &Publisher{
		catalog: c, shards: c.Shards, Options: o, space: interest.Space{Size: c.Client.Size, Wrap: c.Client.Wrap},
		heard: map[string]*lastInterest{}, gateways: map[string]*gateway{},
	}
}

// SetInterest takes a gateway's interest, and reports whether it is worth a boundary of its own.
// It may be called at any time.
func (p *Publisher) SetInterest(in *throngv1.FeedInterest) (wake bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.heard[in.GetGateway()]
	if old != nil && old.interest.GetBoot() == in.GetBoot() && old.interest.GetVersion() >= in.GetVersion() {
		old.silence = 0
		return false
	}
	if in.GetIdle() || in.GetCatalog() != p.catalog.Digest {
		delete(p.heard, in.GetGateway())
		return false
	}
	if old == nil || old.interest.GetBoot() != in.GetBoot() {
		old = new(lastInterest)
	}
	p.heard[in.GetGateway()] = &lastInterest{interest: in, applied: old.applied}
	return in.GetUrgent()
}

// Acknowledge takes a gateway's word of what it has applied. It may be called at any time.
func (p *Publisher) Acknowledge(ack *throngv1.FeedAck) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if h := p.heard[ack.GetGateway()]; h != nil && h.interest.GetBoot() == ack.GetBoot() {
		h.applied = ack.GetTick()
	}
}

// Age forgets the gateways that have been silent for limit calls. It may be called at any time.
func (p *Publisher) Age(limit int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.heard, func(_ string, h *lastInterest) bool {
		h.silence++
		return h.silence > limit
	})
}

// Idle reports whether the last boundary had no gateway to serve. It must not overlap with Publish.
func (p *Publisher) Idle() bool { return len(p.gateways) == 0 }

// Publish reads the shards at a boundary, and calls send with what each gateway should get,
// in order. The batches are the receiver's to keep. Calls must not overlap.
func (p *Publisher) Publish(b contract.Boundary, send func(gateway string, batch *throngv1.FeedBatch)) {
	same := p.started && b.History == p.history
	repeat := same && b.Tick == p.tick
	// After a move the node offers the same tick of the same epoch again. The shards that it had are as they were.
	moved := b.Reloaded && repeat && b.Epoch == p.epoch
	// A gateway relies on a feed to account for every tick, so one that skipped any starts again.
	broken := b.Reloaded && !moved || !same || b.Tick > p.tick+1
	revised := b.Revision != p.revision
	p.started, p.tick, p.epoch, p.history, p.revision = true, b.Tick, b.Epoch, b.History, b.Revision
	if b.Program != nil {
		p.shards = b.Program.Shards()
	}

	p.refresh()
	for _, g := range p.gateways {
		if more := p.shards - len(g.shards); more > 0 {
			g.shards = append(g.shards, make([]*shardFeed, more)...)
		}
		if broken {
			clear(g.shards)
			g.pace.unapplied = nil
		} else if revised || moved {
			g.compareAfresh()
		}
		if g.refused != g.interest.GetVersion() {
			p.serve(g, &b, repeat, send)
		}
	}
	p.charge()
}

// charge counts the copies, and the updates that may wait for the network. A gateway on this node counts its own.
func (p *Publisher) charge() {
	bytes := 0
	for name, g := range p.gateways {
		if name != p.Node {
			bytes += g.pace.lacking()
		}
		for _, f := range g.shards {
			if f != nil {
				bytes += f.memory()
			}
		}
	}
	p.Memory.Set(&p.charged, bytes)
}

// Close gives the publisher's memory back to its account. It is the last call.
func (p *Publisher) Close() { p.Memory.Set(&p.charged, 0) }

func (p *Publisher) serve(g *gateway, b *contract.Boundary, repeat bool, send func(string, *throngv1.FeedBatch)) {
	var start time.Time
	due := true
	if p.Now != nil {
		// A repeated boundary may be the last for a long time, so it is never skipped.
		start, due = p.Now(), g.pace.due(b.Tick, g.applied) || repeat
	}
	g.taken.Store(0)
	g.room = p.Memory.Max()/2 - int64(p.charged)
	b.Visit(func(v contract.View) {
		shard := v.Shard()
		f := g.shards[shard]
		if restart := g.restart(shard); f == nil || f.restart != restart {
			f = newShardFeed(p.catalog, g, rand.Uint64(), restart)
			g.shards[shard] = f
		}
		f.visited = true
		f.remember(v, g, !due)
		if due && (!repeat || g.skipped || f.sequence == 0 || f.answered != g.interest.GetVersion()) {
			f.update(v, g, b, p.shards, repeat && !g.skipped)
		}
	})
	g.skipped = !due
	if g.spent() {
		clear(g.shards)
		g.refused = g.interest.GetVersion()
		send(g.interest.GetGateway(), &throngv1.FeedBatch{Boot: g.interest.GetBoot(), Refused: g.refused})
		return
	}
	bytes := g.collect(&throngv1.FeedNotice{
		History: b.History, Epoch: b.Epoch, Tick: b.Tick, Interest: g.interest.GetVersion(), Repeat: repeat, Shards: uint32(p.shards),
	}, send)
	if p.Now != nil && due && (!repeat || bytes > window/16) {
		g.pace.published(b.Tick, bytes, p.Now().Sub(start))
	}
	p.Memory.Set(&p.charged, p.charged+int(g.taken.Load()))
}

// refresh brings the compiled interests up to date.
func (p *Publisher) refresh() {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.gateways, func(name string, g *gateway) bool {
		return p.heard[name] == nil || p.heard[name].interest.GetBoot() != g.interest.GetBoot()
	})
	for name, h := range p.heard {
		g := p.gateways[name]
		if g == nil {
			g = new(gateway)
			g.pace.period = time.Duration(float64(time.Second) / p.catalog.Client.TickRate)
			p.gateways[name] = g
		}
		if g.interest == nil || g.interest != h.interest && !sameEntities(g.interest, h.interest) {
			p.compile(g, h.interest)
		}
		if g.interest == nil || g.interest != h.interest && !slices.Equal(g.interest.GetKeys(), h.interest.GetKeys()) {
			g.keys = &keyHomes{keys: h.interest.GetKeys()}
		}
		g.interest, g.applied = h.interest, h.applied
	}
}

// sameEntities reports whether two interests ask for the same values of the same entities.
func sameEntities(a, b *throngv1.FeedInterest) bool {
	return a.GetEverything() == b.GetEverything() && a.GetSample() == b.GetSample() && slices.Equal(a.GetElements(), b.GetElements()) &&
		slices.Equal(a.GetTemplates(), b.GetTemplates()) && slices.Equal(a.GetBoxes(), b.GetBoxes()) &&
		slices.Equal(a.GetEntities(), b.GetEntities()) && slices.Equal(a.GetGroups(), b.GetGroups()) &&
		slices.Equal(a.GetPlayers(), b.GetPlayers()) && a.GetUnplaced() == b.GetUnplaced() &&
		slices.EqualFunc(a.GetRooms(), b.GetRooms(), sameOfRoom)
}

func sameOfRoom(a, b *throngv1.FeedRoom) bool {
	return a.GetKeyHigh() == b.GetKeyHigh() && a.GetKeyLow() == b.GetKeyLow() && a.GetEverything() == b.GetEverything() &&
		a.GetSample() == b.GetSample() && slices.Equal(a.GetBoxes(), b.GetBoxes())
}

func (p *Publisher) compile(g *gateway, in *throngv1.FeedInterest) {
	g.filter = interest.NewFilter(in, &p.space, len(p.catalog.World.Templates), p.catalog.OpenWorld)
	g.elements, g.sparse = make([]bool, len(p.catalog.Sizes)), nil
	for e, size := range p.catalog.Sizes {
		g.elements[e] = e != feed.Position && size >= 0 && slices.Contains(in.GetElements(), uint32(e))
		if g.elements[e] && p.catalog.Sparse(e) {
			g.sparse = append(g.sparse, e)
		}
	}
	g.players = make(map[string]bool, len(in.GetPlayers()))
	for _, key := range in.GetPlayers() {
		g.players[key] = true
	}
}

// collect sends the updates of this boundary, and returns their size. The unchanged shards go into the notice,
// which is in the last batch. It drops the feeds of shards that have left the node.
func (g *gateway) collect(notice *throngv1.FeedNotice, send func(string, *throngv1.FeedBatch)) (total int) {
	batch, size := new(throngv1.FeedBatch), 0
	flush := func() {
		if len(batch.Updates)+len(batch.Notices) > 0 {
			batch.Boot, batch.Direct = g.interest.GetBoot(), g.interest.GetDirect() && g.answered != g.interest.GetVersion()
			g.answered = g.interest.GetVersion()
			send(g.interest.GetGateway(), batch)
			batch, size, total = new(throngv1.FeedBatch), 0, total+size
		}
	}
	for shard, f := range g.shards {
		if f == nil || !f.visited {
			g.shards[shard] = nil
			continue
		}
		if f.unchanged {
			f.addTo(notice, shard)
		}
		for _, u := range f.parts {
			batch.Updates = append(batch.Updates, u)
			size += feed.Weight(u)
			if size >= partSize {
				flush()
			}
		}
		clear(f.parts)
		f.parts, f.visited = f.parts[:0], false
	}
	if len(notice.Unchanged) > 0 {
		batch.Notices = []*throngv1.FeedNotice{notice}
	}
	flush()
	return total
}
