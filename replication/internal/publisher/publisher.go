// Package publisher turns a node's shards into feeds: for each gateway, what it wants of each
// shard, and of that only what has changed. It does no I/O, and nothing in it waits for a gateway.
package publisher

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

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

	mu    sync.Mutex
	heard map[string]*lastInterest

	// The rest belongs to Publish.
	gateways      map[string]*gateway
	started       bool
	tick, history uint64
}

type lastInterest struct {
	interest *throngv1.FeedInterest
	silence  int // calls of Age since it was last heard
}

// gateway is a compiled interest, and the feeds that answer it.
type gateway struct {
	interest *throngv1.FeedInterest
	filter   *interest.Filter
	elements []bool
	sparse   []int
	players  map[string]bool
	shards   []*shardFeed
}

// New returns a publisher that no gateway has spoken to.
func New(c *feed.Catalog) *Publisher {
	return &Publisher{
		catalog: c, space: interest.Space{Size: c.Client.Size, Wrap: c.Client.Wrap},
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
	if in.GetIdle() || len(in.GetRestarts()) != p.catalog.Shards {
		delete(p.heard, in.GetGateway())
		return false
	}
	p.heard[in.GetGateway()] = &lastInterest{interest: in}
	return in.GetUrgent()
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

// Publish reads the shards at a boundary, and calls send with what each gateway should get,
// in order. The batches are the receiver's to keep. Calls must not overlap.
func (p *Publisher) Publish(b contract.Boundary, send func(gateway string, batch *throngv1.FeedBatch)) {
	same := p.started && b.History == p.history
	repeat := same && b.Tick == p.tick
	// A gateway relies on a feed to account for every tick, so one that skipped any starts again.
	broken := b.Reloaded || !same || b.Tick > p.tick+1
	p.started, p.tick, p.history = true, b.Tick, b.History

	p.refresh()
	if len(p.gateways) == 0 {
		return
	}
	gateways := slices.Collect(maps.Values(p.gateways))
	if broken {
		for _, g := range gateways {
			clear(g.shards)
		}
	}
	b.Visit(func(v contract.View) {
		for _, g := range gateways {
			shard := v.Shard()
			f := g.shards[shard]
			if restart := g.interest.GetRestarts()[shard]; f == nil || f.restart != restart {
				f = newShardFeed(p.catalog, rand.Uint64(), restart)
				g.shards[shard] = f
			}
			f.visited = true
			if !repeat || f.sequence == 0 || f.answered != g.interest.GetVersion() {
				f.update(v, g, &b, repeat)
			}
		}
	})
	for _, g := range gateways {
		g.collect(send)
	}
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
			g = &gateway{shards: make([]*shardFeed, p.catalog.Shards)}
			p.gateways[name] = g
		}
		if g.interest == nil || g.interest != h.interest && !sameEntities(g.interest, h.interest) {
			p.compile(g, h.interest)
		}
		g.interest = h.interest
	}
}

// sameEntities reports whether two interests ask for the same values of the same entities.
func sameEntities(a, b *throngv1.FeedInterest) bool {
	return a.GetEverything() == b.GetEverything() && slices.Equal(a.GetElements(), b.GetElements()) &&
		slices.Equal(a.GetTemplates(), b.GetTemplates()) && slices.Equal(a.GetBoxes(), b.GetBoxes()) &&
		slices.Equal(a.GetEntities(), b.GetEntities()) && slices.Equal(a.GetGroups(), b.GetGroups()) &&
		slices.Equal(a.GetPlayers(), b.GetPlayers())
}

func (p *Publisher) compile(g *gateway, in *throngv1.FeedInterest) {
	g.filter = interest.NewFilter(in, &p.space, len(p.catalog.World.Templates))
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

// collect sends the updates of this boundary, and drops the feeds of shards that have left the node.
func (g *gateway) collect(send func(string, *throngv1.FeedBatch)) {
	var updates []*throngv1.FeedUpdate
	size := 0
	flush := func() {
		if len(updates) > 0 {
			send(g.interest.GetGateway(), &throngv1.FeedBatch{Boot: g.interest.GetBoot(), Updates: updates})
			updates, size = nil, 0
		}
	}
	for shard, f := range g.shards {
		if f == nil || !f.visited {
			g.shards[shard] = nil
			continue
		}
		for _, u := range f.parts {
			updates = append(updates, u)
			size += feed.Weight(u)
			if size >= partSize {
				flush()
			}
		}
		clear(f.parts)
		f.parts, f.visited = f.parts[:0], false
	}
	flush()
}
