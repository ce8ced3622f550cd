package hub

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

// cluster has real hubs on a fake world, with a shard for each node. Its gateways run no ticks.
type cluster struct {
	*fake.World
	t      *testing.T
	system *actor.ActorSystem
	links  []*testLink
	// inlets holds the actors of the live nodes, by name.
	inlets        sync.Map
	nodes, owners []string
	epoch         uint64
	messages      atomic.Int64
	// seen is the tick of the last frame at each gateway.
	seen []*atomic.Uint64
}

type testLink struct {
	contract.Node
	cluster *cluster
	name    string
	hub     *Hub
	woken   atomic.Bool
}

func (l *testLink) Name() string               { return l.name }
func (l *testLink) Wake()                      { l.woken.Store(true) }
func (l *testLink) System() *actor.ActorSystem { return l.cluster.system }
func (l *testLink) SetGateway(pid *actor.PID)  { l.cluster.inlets.Store(l.name, pid) }

func (l *testLink) SendGateway(node string, data []byte) bool {
	l.cluster.messages.Add(1)
	inlet, _ := l.cluster.inlets.Load(node)
	pid, ok := inlet.(*actor.PID)
	if ok {
		l.cluster.system.Root.Send(pid, &contract.GatewayMessage{From: l.name, Data: data})
	}
	return ok
}

func startCluster(t *testing.T, nodes, gateways int) *cluster {
	c := &cluster{World: fake.NewWorld(false), t: t, epoch: 1}
	c.system = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	t.Cleanup(func() {
		for _, l := range c.links {
			l.hub.Retire()
		}
	})
	c.AddShards(nodes - fake.Shards)
	for i := range nodes {
		c.nodes = append(c.nodes, c.start(fmt.Sprint("node", i)).name)
	}
	c.owners = slices.Clone(c.nodes)
	for i := range gateways {
		walker := uint64(i + 1)
		c.Entities[walker] = fake.Entity{Position: &fake.Position{X: float64(10*i + 5)}}
		c.follow(c.start(fmt.Sprint("gateway", i)).hub, walker)
	}
	c.Commit()
	c.Commit() // A frame of tick 0 would look like none.
	c.offer(true)
	for range 3 {
		c.tick()
	}
	return c
}

func (c *cluster) start(name string) *testLink {
	l := &testLink{cluster: c, name: name}
	l.hub = Start(l, c.Catalog, zerolog.Nop(), nil)
	c.links = append(c.links, l)
	return l
}

func (c *cluster) kill(name string) {
	c.inlets.Delete(name)
	i := slices.IndexFunc(c.links, func(l *testLink) bool { return l.name == name })
	c.links[i].hub.Retire()
	c.links = slices.Delete(c.links, i, i+1)
}

func (c *cluster) follow(h *Hub, entity uint64) {
	area := &throngv1.Selection_Follow{Follow: &throngv1.Follow{Entity: entity, Radius: 3}}
	selection, err := gateway.NewSelection(c.Catalog, &throngv1.Selection{Area: area}, false)
	if err != nil {
		c.t.Fatal(err)
	}
	s, err := h.Subscribe(context.Background(), gateway.Options{Selection: selection})
	if err != nil {
		c.t.Fatal(err)
	}
	seen := new(atomic.Uint64)
	c.seen = append(c.seen, seen)
	go func() {
		for d, err := s.Next(); err == nil; d, err = s.Next() {
			seen.Store(d.Frame.GetTick())
		}
	}()
}

func (c *cluster) observe(l *testLink, reloaded bool) {
	shards := []int{}
	for shard, owner := range c.owners {
		if owner == l.name {
			shards = append(shards, shard)
		}
	}
	b := c.Boundary(shards...)
	b.Epoch, b.Nodes, b.Reloaded = c.epoch, c.nodes, reloaded
	l.hub.Observe(b)
}

// offer shows the boundary to all, and again to those that ask, until each gateway has made a frame of it.
func (c *cluster) offer(reloaded bool) {
	for _, l := range c.links {
		c.observe(l, reloaded)
	}
	behind := func(seen *atomic.Uint64) bool { return seen.Load() < c.Now.Tick }
	for start := time.Now(); slices.ContainsFunc(c.seen, behind); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			c.t.Fatalf("some gateway has no frame of tick %d", c.Now.Tick)
		}
		for _, l := range c.links {
			if l.woken.Swap(false) {
				c.observe(l, false)
			}
		}
	}
}

// tick has every entity walk a step, so that interests keep changing.
func (c *cluster) tick() {
	for id, e := range c.Entities {
		c.Change(id, func(next *fake.Entity) { next.Position = &fake.Position{X: e.Position.X, Y: e.Position.Y + 0.05} })
	}
	c.Commit()
	c.offer(false)
}

func TestMessagesFollowTheChangesRatherThanTheNodes(t *testing.T) {
	const nodes, gateways, ticks = 48, 8, 100
	c := startCluster(t, nodes, gateways)
	before := c.messages.Load()
	for range ticks {
		c.tick()
	}
	each := (c.messages.Load() - before) / ticks
	t.Logf("%d messages a tick", each)
	if each > nodes*gateways/2 {
		t.Errorf("%d messages a tick for %d nodes and %d gateways", each, nodes, gateways)
	}
}

func TestFramesGoOnAfterALoss(t *testing.T) {
	for _, nodes := range []int{4, 20} {
		c := startCluster(t, nodes, 3)
		c.kill("gateway2")
		c.seen = c.seen[:2]
		c.tick()

		// The first node is a collector. A new one takes its shard, and another starts again under its old name.
		c.kill("node0")
		c.nodes = append(c.nodes[1:], c.start("new").name)
		c.owners[0], c.epoch = "new", 2
		c.Commit()
		c.offer(true)
		c.kill("node2")
		c.start("node2")
		c.epoch++
		c.Commit()
		c.offer(true)
		c.tick()
	}
}
