package hub

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

const (
	pulsePeriod = 250 * time.Millisecond
	// silentPulses without a word from a gateway end its feeds.
	silentPulses = 20
	// cheapFlush is the cost of a round of frames up to which a gateway that is behind still makes one for every tick.
	cheapFlush = 2 * time.Millisecond
	// cutOffTime without a whole tick, not even a paused one, sends players to another node before their grace runs out.
	cutOffTime = 10 * time.Second
)

// The messages of the gateway actor.
type (
	// fed is a batch from a publisher.
	fed struct {
		batch *throngv1.FeedBatch
		size  int
		sent  time.Time
	}
	subscribed struct {
		subscription *Subscription
		options      gateway.Options
	}
	// reselected says that the subscription has a new selection waiting.
	reselected   struct{ subscription *Subscription }
	unsubscribed struct{ subscription *Subscription }
	// drained says that some subscriber has room for frames again.
	drained struct{}
	// nodesChanged says that some node that runs ticks may lack the interest.
	nodesChanged struct{}
	pulse        struct{}
	// serve is from the actor to itself, behind all that was waiting. So a gateway that has fallen
	// behind takes in all of that first, and then makes frames once.
	serve struct{}
)

// summary is what others may know of the gateway actor. It never changes.
type summary struct {
	stats   gateway.Stats
	players []*throngv1.PlayerConnection
}

// gatewayActor owns the gateway and its subscribers.
type gatewayActor struct {
	hub         *Hub
	gateway     *gateway.Gateway
	subscribers map[*Subscription]*gateway.Subscriber
	lag         lag

	// What has happened since it last served. Serving is set while a serve is on its way.
	serving, pulsed, newNodes, newSubscribers bool

	// pulsing is set while a pulse is on its way. An idle gateway has none.
	pulsing   bool
	flushTime time.Duration
	lastWhole time.Time
}

func newGatewayActor(h *Hub, g *gateway.Gateway) *gatewayActor {
	return &gatewayActor{hub: h, gateway: g, subscribers: map[*Subscription]*gateway.Subscriber{}, lastWhole: time.Now()}
}

// Receive implements actor.Actor.
func (a *gatewayActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *fed:
		a.hub.backlog.release(m.size)
		if a.lag.keep(time.Since(m.sent)) {
			a.gateway.Receive(m.batch)
		}
	case subscribed:
		if len(a.subscribers) == 0 {
			a.lastWhole = time.Now()
		}
		a.subscribers[m.subscription] = a.gateway.Add(m.options)
		a.newSubscribers = true
	case reselected:
		selection, revision := m.subscription.takeSelection()
		if s := a.subscribers[m.subscription]; s != nil {
			a.gateway.Select(s, selection, revision)
		}
	case unsubscribed:
		a.gateway.Remove(a.subscribers[m.subscription])
		delete(a.subscribers, m.subscription)
		a.newSubscribers = true
	case nodesChanged:
		a.newNodes = true
	case pulse:
		a.pulsed, a.pulsing = true, false
	case drained:
	case *actor.Stopping:
		a.gateway.Close()
		a.hub.backlog.close()
		return
	case serve:
		a.serve()
		return
	default:
		return
	}
	if !a.serving {
		a.serving = true
		ctx.Send(ctx.Self(), serve{})
	}
}

func (a *gatewayActor) serve() {
	if a.newSubscribers {
		a.summarize() // Frames can take long, and the new players' presence must not wait for them.
	}
	a.makeFrames()
	a.sendRequests()
	if !a.pulsing && !a.gateway.Idle() {
		a.pulsing = true
		time.AfterFunc(pulsePeriod, func() { a.hub.tell(pulse{}) })
	}
	a.summarize()
	if a.hub.summary.Load().stats.Players == 0 {
		a.lastWhole = time.Now()
	} else if time.Since(a.lastWhole) > cutOffTime {
		for s := range a.subscribers {
			if s.player != nil {
				s.Close(ErrCutOff)
			}
		}
	}
	a.lag.endRound()
	a.serving, a.pulsed, a.newNodes = false, false, false
}

func (a *gatewayActor) makeFrames() {
	for a.gateway.Advance() {
		a.lastWhole = time.Now()
		if a.flushTime < cheapFlush || !a.gateway.Behind() {
			start := time.Now()
			a.gateway.Flush()
			a.flushTime = time.Since(start)
		}
	}
	a.gateway.Flush()
}

func (a *gatewayActor) sendRequests() {
	if a.newNodes {
		a.gateway.AskAgain(true)
	}
	var in *throngv1.FeedInterest
	if a.pulsed {
		in = a.gateway.Pulse()
	} else {
		in = a.gateway.Interest()
	}
	ack := a.gateway.Acknowledgement()
	if (in != nil || ack != nil) && !a.hub.relay.Request(in, ack) {
		a.hub.link.Wake() // a boundary names the nodes
	}
}

func (a *gatewayActor) summarize() {
	next := &summary{a.gateway.Stats(), a.hub.summary.Load().players}
	if a.newSubscribers {
		a.newSubscribers, next.players = false, nil
		for s := range a.subscribers {
			if s.player != nil {
				next.players = append(next.players, s.player)
			}
		}
	}
	a.hub.summary.Store(next)
}
