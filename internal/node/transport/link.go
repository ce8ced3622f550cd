package transport

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/cluster/parcel"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// clusterWindow bounds what is under way on a link, and what waits in each of its lanes. Past it, messages are dropped.
	clusterWindow = 32 << 20
	// smallBytes is the size up to which a message of the exchange need not wait for the window.
	smallBytes  = 16 << 10
	gatewayPart = parcel.PartBytes
	// acknowledgeAfter is how much a node receives before it says so, if it has nothing else to send.
	acknowledgeAfter = 32 << 10
	// overhead is what a message counts besides its own bytes.
	overhead = 256
)

// link is the way to one process and back. It does no I/O.
//
// Every envelope says how many bytes its sender has sent and received in all. The difference is what is
// under way, and the window bounds it. The counts are totals, so any later envelope makes up for a lost one.
//
// A connection is first in, first out, so priority comes from holding bulk back here. Heartbeats never wait.
// The exchange may fill the window twice, and answers, files and the gateway take turns to fill it once.
type link struct {
	Peer
	pid *actor.PID
	// emit sends an envelope that lacks only its version and its ends.
	emit func(*throngv1.NodeEnvelope)
	now  func() time.Time
	// listed is set while gossip knows the peer, and unlisted is when it last did.
	listed                    bool
	unlisted, heard, lastSent time.Time
	// used is when more than a probe last went either way, and began when that followed a long time without.
	used, began time.Time
	// sent and acknowledged count the bytes to the peer, received and reported those from it.
	sent, acknowledged, received, reported uint64

	window                   window
	exchange, answers, files lane
	gateway                  gatewayQueue
	turn                     int
	// parts has those that wait or are under way, and flying the latter in order. A second copy would only queue behind the first.
	parts  map[partID]bool
	flying []flyingPart

	partial       []byte // from the peer's gateway
	partialNumber uint64
}

type partID struct {
	key   parcel.Key
	index uint32
}

func idOf(p *throngv1.ParcelPart) partID { return partID{parcel.KeyOf(p.Key), p.Index} }

type flyingPart struct {
	id  partID
	end uint64
}

// lane is a queue of the cluster's messages.
type lane struct {
	messages []sizedMessage
	bytes    int
}

type sizedMessage struct {
	*throngv1.ClusterMessage
	size int
}

// gatewayQueue is what waits for the peer's gateway. Of the first message, offset bytes have been sent.
type gatewayQueue struct {
	messages      [][]byte
	bytes, offset int
	number        uint64
}

// newLink returns a link that counts on from start.
func newLink(p Peer, start uint64, now func() time.Time, emit func(*throngv1.NodeEnvelope)) *link {
	return &link{Peer: p, emit: emit, now: now, sent: start, acknowledged: start, window: window{size: 2 * minWindow}, parts: map[partID]bool{}}
}

func (l *link) underWay() uint64 { return l.sent - l.acknowledged }

func (l *link) inUse() bool { return l.now().Sub(l.used) < idleAfter }

func (l *link) use() {
	if !l.inUse() {
		l.began = l.now()
	}
	l.used = l.now()
}

// silence is how long the peer has owed an answer. On an idle link it owes none.
func (l *link) silence() time.Duration {
	if !l.inUse() {
		return 0
	}
	return min(l.now().Sub(l.heard), l.now().Sub(l.began))
}

// laneOf returns nil for a message that never waits.
func (l *link) laneOf(m *throngv1.ClusterMessage, size int) *lane {
	switch part := m.GetPart(); {
	case m.GetHeartbeat() != nil || m.GetWant() != nil || m.GetRoll() != nil || m.GetRelayed().GetMessage().GetRoll() != nil:
		return nil
	case part != nil && parcel.KeyOf(part.Key).Kind == parcel.File:
		return &l.files
	case part != nil && parcel.KeyOf(part.Key).Kind != parcel.Batch:
		return &l.answers
	case size <= smallBytes && len(l.exchange.messages) == 0:
		return nil
	}
	return &l.exchange
}

func (l *link) send(m *throngv1.ClusterMessage, size int) {
	l.use()
	queue := l.laneOf(m, size)
	if queue == nil {
		if l.underWay() < clusterWindow {
			l.post(&throngv1.NodeEnvelope{Body: &throngv1.NodeEnvelope_Cluster{Cluster: m}}, size)
		}
		return
	}
	part := m.GetPart()
	if queue.bytes >= clusterWindow || part != nil && l.parts[idOf(part)] {
		return
	}
	if part != nil {
		l.parts[idOf(part)] = true
	}
	queue.messages, queue.bytes = append(queue.messages, sizedMessage{m, size}), queue.bytes+size+overhead
	l.sendQueued()
}

func (l *link) sendGateway(data []byte) bool {
	l.use()
	q := &l.gateway
	if q.bytes+len(data)+overhead > MaxGatewayBytes {
		return false
	}
	q.messages, q.bytes = append(q.messages, data), q.bytes+len(data)+overhead
	l.sendQueued()
	return true
}

func (l *link) post(e *throngv1.NodeEnvelope, size int) {
	bytes := uint64(size + overhead)
	l.sent += bytes
	l.reported, l.lastSent = l.received, l.now()
	l.window.sent(l.lastSent, bytes, l.sent, l.underWay())
	e.Sent, e.Received = l.sent, l.received
	l.emit(e)
}

func (l *link) sendQueued() {
	for len(l.exchange.messages) > 0 && l.underWay() < 2*l.window.size {
		l.postNext(&l.exchange)
	}
	for len(l.answers.messages)+len(l.files.messages)+len(l.gateway.messages) > 0 && l.underWay() < l.window.size {
		l.turn = (l.turn + 1) % 3
		// A turn is one part's worth, however small the lane's messages are.
		for end, more := l.sent+gatewayPart, true; more && l.sent < end; {
			if l.turn == 2 {
				more = l.postGateway()
			} else {
				more = l.postNext([...]*lane{&l.answers, &l.files}[l.turn])
			}
		}
	}
}

func (l *link) postNext(queue *lane) bool {
	if len(queue.messages) == 0 {
		return false
	}
	m := queue.messages[0]
	queue.messages[0] = sizedMessage{}
	queue.messages, queue.bytes = queue.messages[1:], queue.bytes-m.size-overhead
	l.post(&throngv1.NodeEnvelope{Body: &throngv1.NodeEnvelope_Cluster{Cluster: m.ClusterMessage}}, m.size)
	if part := m.GetPart(); part != nil {
		l.flying = append(l.flying, flyingPart{idOf(part), l.sent})
	}
	return true
}

func (l *link) postGateway() bool {
	q := &l.gateway
	if len(q.messages) == 0 {
		return false
	}
	data := q.messages[0]
	end := min(len(data), q.offset+gatewayPart)
	part := &throngv1.GatewayPart{Number: q.number, Offset: uint64(q.offset), Size: uint64(len(data)), Data: data[q.offset:end]}
	l.post(&throngv1.NodeEnvelope{Body: &throngv1.NodeEnvelope_Gateway{Gateway: part}}, len(part.Data))
	q.offset = end
	if end == len(data) {
		q.messages[0], q.messages = nil, q.messages[1:]
		q.bytes, q.offset, q.number = q.bytes-len(data)-overhead, 0, q.number+1
	}
	return true
}

// dropQueued forgets all that waits. Whoever needs a part asks for it again.
func (l *link) dropQueued() {
	l.exchange, l.answers, l.files, l.gateway = lane{}, lane{}, lane{}, gatewayQueue{number: l.gateway.number + 1}
	clear(l.parts)
	for _, part := range l.flying {
		l.parts[part.id] = true
	}
}

// receive notes an envelope's counts, and returns the gateway message that it completes, if any.
func (l *link) receive(e *throngv1.NodeEnvelope) (data []byte, complete bool) {
	if e.Sent <= l.received {
		return nil, false // An old connection may deliver after a new one.
	}
	l.heard, l.received = l.now(), e.Sent
	if e.Body != nil {
		l.use()
	}
	if end := min(l.sent, e.Received); end > l.acknowledged {
		l.window.acknowledged(l.heard, end-l.acknowledged, end)
		l.acknowledged = end
		l.window.sent(l.heard, 0, l.sent, l.underWay())
		for len(l.flying) > 0 && l.flying[0].end <= end {
			delete(l.parts, l.flying[0].id)
			l.flying = l.flying[1:]
		}
		l.sendQueued()
	}
	if l.received-l.reported >= acknowledgeAfter {
		l.post(&throngv1.NodeEnvelope{}, 0)
	}
	if part := e.GetGateway(); part != nil {
		return l.assemble(part)
	}
	return nil, false
}

func (l *link) assemble(part *throngv1.GatewayPart) (data []byte, complete bool) {
	switch {
	case part.Offset == 0:
		l.partial, l.partialNumber = part.Data, part.Number
	case part.Number == l.partialNumber && part.Offset == uint64(len(l.partial)) && part.Size <= MaxGatewayBytes:
		l.partial = append(slices.Grow(l.partial, max(int(part.Size)-len(l.partial), 0)), part.Data...)
	default:
		l.partial = nil
	}
	if uint64(len(l.partial)) != part.Size {
		return nil, false
	}
	data, l.partial = l.partial, nil
	return data, true
}
