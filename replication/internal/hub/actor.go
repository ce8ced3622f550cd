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
	// nodesChanged names the nodes that run ticks.
	nodesChanged []string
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
	nodes       []string
	lag         lag

	// What has happened since it last served. Serving is set while a serve is on its way.
	serving, pulsed, newNodes, newSubscribers bool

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
		a.nodes, a.newNodes = m, true
	case pulse:
		a.pulsed = true
		a.hub.publisher.Age(silentPulses)
		time.AfterFunc(pulsePeriod, func() { a.hub.tell(pulse{}) })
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
	a.sendInterest()
	if ack := a.gateway.Acknowledgement(); ack != nil {
		a.hub.send(&throngv1.FeedMessage{Kind: &throngv1.FeedMessage_Ack{Ack: ack}}, a.nodes...)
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

func (a *gatewayActor) sendInterest() {
	if a.newNodes {
		a.gateway.AskAgain()
	}
	var in *throngv1.FeedInterest
	if a.pulsed {
		in = a.gateway.Pulse()
	} else {
		in = a.gateway.Interest()
	}
	if in != nil && len(a.nodes) == 0 {
		a.hub.link.Wake() // a boundary names the nodes
	} else if in != nil {
		a.hub.send(&throngv1.FeedMessage{Kind: &throngv1.FeedMessage_Interest{Interest: in}}, a.nodes...)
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
