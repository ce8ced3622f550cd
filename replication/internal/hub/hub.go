// Package hub runs a node's publisher and gateway: it gives them a goroutine, a clock and
// the cluster's links, and carries players' inputs to the log.
package hub

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/gateway"
	"github.com/throng-sim/throng/replication/internal/publisher"
)

const (
	// MaxSubscribers is the limit for one node.
	MaxSubscribers = 20_000

	pulsePeriod = 250 * time.Millisecond
	// silentPulses without a word from a gateway end its feeds.
	silentPulses = 20
	// cheapFlush is the cost of a round of frames up to which a gateway that is behind still makes one for every tick.
	cheapFlush = 2 * time.Millisecond
	// runningGap is the time since the last tick within which the next is soon enough to answer an
	// interest. So subscribers cannot make a running world stop for them between ticks.
	runningGap = 100 * time.Millisecond
	// cutOffTime without a whole tick, not even a paused one, sends players to another node before their grace runs out.
	cutOffTime = 10 * time.Second
	// presenceBatch is the most players in one input.
	presenceBatch = 1000
)

// Why a subscription cannot start or go on.
var (
	ErrClosed = errors.New("the node is stopping")
	ErrCutOff = errors.New("this node gets no ticks")
	ErrFull   = errors.New("this node has as many subscribers as it takes")
)

// Link is what a hub needs of its node.
type Link interface {
	contract.Node
	// SendGateway sends bytes to the hub on a node. They arrive in order, or not at all.
	SendGateway(node string, data []byte) bool
}

// Hub is safe for concurrent use.
type Hub struct {
	Catalog *feed.Catalog
	link    Link
	log     zerolog.Logger

	// These belong to Observe.
	publisher  *publisher.Publisher
	presenceAt uint64

	gateway *gateway.Gateway // belongs to run
	wake    chan struct{}
	stop    chan struct{}
	stopped chan struct{}

	mu            sync.Mutex
	closed        bool
	nodes         []string
	newNodes      bool
	tick, history uint64
	tickTime      time.Time
	inbox         inbox
	calls         []func()
	subscriptions map[*Subscription]struct{}
	gatewayStats  gateway.Stats

	feedBytes, frames, frameBytes, inputs atomic.Uint64
}

// Stats are a hub's figures.
type Stats struct {
	gateway.Stats
	FeedBytes, Frames, FrameBytes, Inputs uint64
}

// Start returns a running hub.
func Start(link Link, c *feed.Catalog, log zerolog.Logger) *Hub {
	h := &Hub{
		Catalog: c, link: link, log: log, publisher: publisher.New(c), gateway: gateway.New(c, link.Name(), rand.Uint64()),
		wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}),
		subscriptions: map[*Subscription]struct{}{},
	}
	go h.run()
	return h
}

// Close ends every subscription. The publisher goes on serving other nodes' gateways.
func (h *Hub) Close() {
	h.mu.Lock()
	first, all := !h.closed, h.subscriptions
	h.closed, h.subscriptions, h.inbox = true, nil, inbox{}
	h.mu.Unlock()
	for s := range all {
		s.Close(ErrClosed)
	}
	if first {
		close(h.stop)
	}
	<-h.stopped
}

// Stats returns the current figures.
func (h *Hub) Stats() Stats {
	h.mu.Lock()
	defer h.mu.Unlock()
	return Stats{h.gatewayStats, h.feedBytes.Load(), h.frames.Load(), h.frameBytes.Load(), h.inputs.Load()}
}

// History returns the world's history number, as of this node's last boundary.
func (h *Hub) History() uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.history
}

// Observe publishes a boundary. Calls must not overlap.
func (h *Hub) Observe(b contract.Boundary) {
	h.mu.Lock()
	if b.Tick != h.tick {
		h.tickTime = time.Now()
	}
	h.tick, h.history = b.Tick, b.History
	if !slices.Equal(h.nodes, b.Nodes) {
		h.nodes, h.newNodes = slices.Clone(b.Nodes), true
		h.signal()
	}
	h.mu.Unlock()

	h.publisher.Publish(b, func(node string, batch *throngv1.FeedBatch) {
		h.feedBytes.Add(uint64(h.send(&throngv1.FeedMessage{Kind: &throngv1.FeedMessage_Batch{Batch: batch}}, node)))
	})
	// Four signs of presence in each grace period leave room for some to be late.
	if rules := h.Catalog.World.Sessions; rules != nil && b.Tick-h.presenceAt >= max(rules.GraceTicks/4, 1) {
		h.presenceAt = b.Tick
		h.showPresence()
	}
}

func (h *Hub) showPresence() {
	var players []*throngv1.PlayerConnection
	h.mu.Lock()
	for s := range h.subscriptions {
		if s.player != nil {
			players = append(players, s.player)
		}
	}
	h.mu.Unlock()
	for batch := range slices.Chunk(players, presenceBatch) {
		input := &throngv1.Input{Kind: &throngv1.Input_Presence{Presence: &throngv1.PresenceInput{Players: batch}}}
		if err := h.link.Submit(contract.Submission{Input: input}, nil); err != nil {
			h.log.Debug().Err(err).Msg("cannot log the presence of players")
		}
	}
}

func (h *Hub) send(m *throngv1.FeedMessage, nodes ...string) (size int) {
	m.Format = feed.Format
	data, err := proto.Marshal(m)
	if err != nil {
		h.log.Error().Err(err).Msg("cannot encode a feed message")
		return 0
	}
	for _, node := range nodes {
		h.link.SendGateway(node, data)
	}
	return len(data)
}

// Deliver takes what a hub has sent to this one. It never blocks.
func (h *Hub) Deliver(from string, data []byte) {
	m := new(throngv1.FeedMessage)
	if err := proto.Unmarshal(data, m); err != nil || m.GetFormat() != feed.Format {
		h.log.Debug().Err(err).Str("from", from).Uint32("format", m.GetFormat()).Msg("dropped a feed message that this build cannot read")
		return
	}
	if in := m.GetInterest(); in != nil {
		if h.publisher.Hear(in) && !h.running() {
			h.link.Wake()
		}
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed {
		h.inbox.put(m.GetBatch(), len(data), time.Now())
		h.signal()
	}
}

func (h *Hub) running() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.tickTime) < runningGap
}

// dismissPlayers ends the players' subscriptions.
func (h *Hub) dismissPlayers(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for s := range h.subscriptions {
		if s.player != nil {
			s.Close(cause)
		}
	}
}

func (h *Hub) signal() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// call has the gateway's goroutine run fn. The caller holds h.mu.
func (h *Hub) call(fn func()) {
	h.calls = append(h.calls, fn)
	h.signal()
}

func (h *Hub) run() {
	defer close(h.stopped)
	pulse := time.NewTicker(pulsePeriod)
	defer pulse.Stop()
	var flushTime time.Duration
	lastWhole := time.Now()
	for {
		pulsed := false
		select {
		case <-h.stop:
			return
		case <-h.wake:
		case <-pulse.C:
			pulsed = true
			h.publisher.Age(silentPulses)
		}
		nodes, newNodes := h.takeIn()
		for h.gateway.Advance() {
			lastWhole = time.Now()
			if flushTime < cheapFlush || !h.gateway.Behind() {
				start := time.Now()
				h.gateway.Flush()
				flushTime = time.Since(start)
			}
		}
		h.gateway.Flush()

		if newNodes {
			h.gateway.Insist()
		}
		var in *throngv1.FeedInterest
		if pulsed {
			in = h.gateway.Pulse()
		} else {
			in = h.gateway.Interest()
		}
		if in != nil && len(nodes) == 0 {
			h.link.Wake() // a boundary names the nodes
		} else if in != nil {
			h.send(&throngv1.FeedMessage{Kind: &throngv1.FeedMessage_Interest{Interest: in}}, nodes...)
		}
		stats := h.gateway.Stats()
		if stats.Players == 0 {
			lastWhole = time.Now()
		} else if time.Since(lastWhole) > cutOffTime {
			h.dismissPlayers(ErrCutOff)
		}
		h.mu.Lock()
		h.gatewayStats = stats
		h.mu.Unlock()
	}
}

// takeIn hands the gateway all that has come for it.
func (h *Hub) takeIn() (nodes []string, newNodes bool) {
	h.mu.Lock()
	calls, batches := h.calls, h.inbox.take(time.Now())
	nodes, newNodes = h.nodes, h.newNodes
	h.calls, h.newNodes = nil, false
	h.mu.Unlock()
	for _, call := range calls {
		call()
	}
	for _, batch := range batches {
		h.gateway.Receive(batch)
	}
	return nodes, newNodes
}
