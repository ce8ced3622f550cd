// Package hub runs a node's publisher and gateway as actors, gives them a clock and the cluster's
// links, and carries players' inputs to the log.
//
//	shards here --- batch, by reference --------------------> gateway actor ---> subscriptions
//	other nodes --- bytes ---> inlet actor --- batch -------> gateway actor
//	                           inlet actor --- the rest ----> relay ---> publisher
//
// The inlet is an actor of its own so that decoding delays neither the exchange nor the frames,
// and so that a gateway which is busy with frames does not keep the publisher from hearing the others.
package hub

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/base/crash"
	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/gateway"
	"github.com/throng-sim/throng/replication/internal/publisher"
	"github.com/throng-sim/throng/replication/internal/relay"
)

const (
	// MaxSubscribers is the limit for one node.
	MaxSubscribers = 20_000

	// runningGap is the time since the last tick within which the next is soon enough to answer an
	// interest. So subscribers cannot make a running world stop for them between ticks.
	runningGap = 100 * time.Millisecond
	// presenceBatch is the most players in one input.
	presenceBatch = 1000
)

// Why a subscription cannot start or go on.
var (
	ErrClosed  = errors.New("the node is stopping")
	ErrRevised = errors.New("the world's schema has changed; connect again")
	ErrCutOff  = errors.New("this node gets no ticks")
	ErrFull    = errors.New("this node has as many subscribers as it takes")
)

// Link is what a hub needs of its node.
type Link interface {
	contract.Node
	System() *actor.ActorSystem
	// SetGateway names the actor that gets a *contract.GatewayMessage for each SendGateway on another node.
	SetGateway(*actor.PID)
	// SendGateway sends bytes to the hub on another node. They arrive in order, or not at all.
	SendGateway(node string, data []byte) bool
}

// Hub is safe for concurrent use.
type Hub struct {
	Catalog *feed.Catalog
	link    Link
	// cutLog is sampled, since a refused client tries again and again.
	log, cutLog zerolog.Logger
	// open ends when the hub closes.
	open  context.Context
	close context.CancelCauseFunc

	root           *actor.RootContext
	inlet, gateway *actor.PID
	publisher      *publisher.Publisher
	relay          *relay.Relay
	backlog        backlog
	memory         *memlimit.Account

	// These belong to Observe.
	tick, epoch, presenceAt uint64
	agedAt                  time.Time

	// What Observe last saw.
	history  atomic.Uint64
	tickTime atomic.Pointer[time.Time]
	// What the gateway actor last said. It can be read while that is busy.
	summary atomic.Pointer[summary]

	earlier                               Stats
	subscribers, publishTime              atomic.Int64
	feedBytes, frames, frameBytes, inputs atomic.Uint64
}

// Stats are a hub's figures.
type Stats struct {
	gateway.Stats
	FeedBytes, Frames, FrameBytes, Inputs uint64
	PublishTime                           time.Duration
}

// Start returns a running hub. Its figures go on from those of the one before, if that is not nil.
func Start(link Link, c *feed.Catalog, log zerolog.Logger, before *Hub) *Hub {
	h := &Hub{Catalog: c, link: link, log: log, root: link.System().Root, memory: memlimit.Readers}
	h.publisher = publisher.New(c, publisher.Options{Node: link.Name(), Memory: h.memory, Now: time.Now})
	h.relay = relay.New(link.Name(), h.send)
	h.cutLog = log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})
	h.backlog.memory = h.memory
	h.open, h.close = context.WithCancelCause(context.Background())
	if before != nil {
		h.earlier = before.Stats()
		h.history.Store(before.History())
	}
	h.tickTime.Store(new(time.Time))
	h.summary.Store(new(summary))
	g := newGatewayActor(h, gateway.New(c, link.Name(), rand.Uint64(), h.memory))
	h.inlet = h.root.SpawnPrefix(actor.PropsFromFunc(h.receive, crash.Supervised), "inlet")
	h.gateway = h.root.SpawnPrefix(actor.PropsFromFunc(g.Receive, crash.Supervised), "gateway")
	link.SetGateway(h.inlet)
	return h
}

// Close ends every subscription. The publisher goes on serving other nodes' gateways.
func (h *Hub) Close() {
	h.close(ErrClosed)
	h.root.Poison(h.gateway)
}

// Retire ends every subscription and feed, once another hub has taken over. It must not overlap with Observe.
func (h *Hub) Retire() {
	h.close(ErrRevised)
	h.root.Poison(h.gateway)
	h.root.Poison(h.inlet)
	h.publisher.Close()
}

// tell sends the gateway actor a message, unless the hub has closed.
func (h *Hub) tell(message any) {
	if h.open.Err() == nil {
		h.root.Send(h.gateway, message)
	}
}

// Stats returns the current figures.
func (h *Hub) Stats() Stats {
	s, e := h.summary.Load().stats, &h.earlier
	s.Restarts, s.Stalls, s.Cuts, s.SkippedTicks = s.Restarts+e.Restarts, s.Stalls+e.Stalls, s.Cuts+e.Cuts, s.SkippedTicks+e.SkippedTicks
	return Stats{
		s, e.FeedBytes + h.feedBytes.Load(), e.Frames + h.frames.Load(), e.FrameBytes + h.frameBytes.Load(), e.Inputs + h.inputs.Load(),
		e.PublishTime + time.Duration(h.publishTime.Load()),
	}
}

// History returns the world's history number, as of this node's last boundary.
func (h *Hub) History() uint64 { return h.history.Load() }

// Observe publishes a boundary. Calls must not overlap.
func (h *Hub) Observe(b contract.Boundary) {
	h.history.Store(b.History)
	start := time.Now()
	recovered := b.Epoch != h.epoch
	if recovered {
		h.tickTime.Store(new(time.Time)) // No tick need follow, so an urgent interest gets a boundary of its own.
	} else if b.Tick != h.tick {
		h.tickTime.Store(&start)
	}
	h.tick, h.epoch = b.Tick, b.Epoch
	// A node that has restarted under its old name shows only in the epoch.
	if h.relay.SetNodes(b.Nodes) || recovered {
		h.tell(nodesChanged{})
	}
	// Silence counts only while boundaries come. So the interests outlast a recovery, even that from a dead collector.
	if start.Sub(h.agedAt) >= pulsePeriod {
		h.agedAt = start
		h.publisher.Age(silentPulses)
	}
	h.relay.Publish(h.publisher, b)
	h.publishTime.Add(int64(time.Since(start)))
	// Four signs of presence in each grace period leave room for some to be late.
	if rules := h.Catalog.World.Sessions; rules != nil && b.Tick-h.presenceAt >= max(rules.GraceTicks/4, 1) && h.open.Err() == nil {
		h.presenceAt = b.Tick
		h.showPresence()
	}
}

func (h *Hub) showPresence() {
	for batch := range slices.Chunk(h.summary.Load().players, presenceBatch) {
		input := &throngv1.Input{Kind: &throngv1.Input_Presence{Presence: &throngv1.PresenceInput{Players: batch}}}
		if err := h.link.Submit(contract.Submission{Input: input}, nil); err != nil {
			h.log.Debug().Err(err).Msg("cannot log the presence of players")
		}
	}
}

// send gives a message to the hubs of some nodes. It is encoded only for other nodes.
func (h *Hub) send(m *throngv1.FeedMessage, nodes ...string) {
	m.Format = feed.Format
	size := proto.Size(m)
	if m.GetBatch() != nil {
		h.feedBytes.Add(uint64(size))
	}
	var data []byte
	for _, node := range nodes {
		if node == h.link.Name() {
			h.route(m, size)
			continue
		}
		if data == nil {
			var err error
			if data, err = proto.Marshal(m); err != nil {
				h.log.Error().Err(err).Msg("cannot encode a feed message")
				return
			}
		}
		h.link.SendGateway(node, data)
	}
}

// receive is the inlet actor. It decodes what the hubs of other nodes have sent.
func (h *Hub) receive(ctx actor.Context) {
	in, ok := ctx.Message().(*contract.GatewayMessage)
	if !ok {
		return
	}
	m := new(throngv1.FeedMessage)
	if err := proto.Unmarshal(in.Data, m); err != nil || m.GetFormat() != feed.Format {
		h.log.Debug().Err(err).Str("from", in.From).Uint32("format", m.GetFormat()).Msg("dropped a feed message that this build cannot read")
		return
	}
	h.route(m, len(in.Data))
}

// route gives a batch to the gateway actor, and anything else to the relay.
func (h *Hub) route(m *throngv1.FeedMessage, size int) {
	if batch := m.GetBatch(); batch != nil {
		if h.backlog.admit(size) {
			h.tell(&fed{batch, size, time.Now()})
		}
	} else if h.relay.Receive(h.publisher, m) && time.Since(*h.tickTime.Load()) >= runningGap {
		h.link.Wake()
	}
}
