// Package transport sends messages between nodes with Proto.Actor's remote, and makes up for
// what that lacks: a bound on what waits for a peer, priority for the cluster over the
// gateways, and an end to connections that have gone silent.
//
// Each node has one actor here, and sends one type of message.
package transport

import (
	"crypto/tls"
	"net/netip"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/base/crash"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	version   = 1
	actorName = "node"

	// A link drops cluster messages once this much is under way.
	clusterWindow = 32 << 20
	// Gateway messages wait while this much is, so they delay the exchange by that at most.
	gatewayWindow = 1 << 20
	gatewayPart   = 256 << 10
	// MaxGatewayBytes is how much may wait for one peer's gateway.
	MaxGatewayBytes = 128 << 20
	// acknowledgeAfter is how much a node receives before it says so, if it has nothing else to send.
	acknowledgeAfter = 128 << 10
	probeEvery       = 250 * time.Millisecond
	// A peer that has been silent this long gets no gateway traffic, and after twice that a new connection.
	silentAfter = 1500 * time.Millisecond
)

// Config says where to listen, and who gets what arrives. The functions are called on one actor.
type Config struct {
	Boot            uint64
	Bind, Advertise netip.AddrPort
	// TLS serves both ends of each connection. Without it, traffic is plain.
	TLS     *tls.Config
	Cluster func(from uint64, m *throngv1.ClusterMessage)
	Gateway func(from string, data []byte)
}

// Peer is a process that can be reached.
type Peer struct {
	Boot    uint64
	Name    string
	Address netip.AddrPort
}

// Transport is one node's end of its links. Its methods are safe for concurrent use, and never wait for the network.
type Transport struct {
	cfg    Config
	system *actor.ActorSystem
	remote *connections
	pid    *actor.PID
	stop   chan struct{}

	mu    sync.Mutex
	links map[uint64]*link
}

// link is the way to one process and back.
//
// Every envelope says how many bytes its sender has sent and received in all. The difference is what is
// under way, and the windows bound it. The counts are totals, so any later envelope makes up for a lost one.
type link struct {
	Peer
	pid *actor.PID
	// listed is set while gossip knows the peer.
	listed          bool
	heard, lastSent time.Time
	// sent and acknowledged count the bytes to the peer, received and reported those from it.
	sent, acknowledged, received, reported uint64

	queue         [][]byte // for the gateway; offset bytes of the first have been sent
	queued        int
	offset        int
	number        uint64
	partial       []byte // from the peer's gateway
	partialNumber uint64
}

// Listen makes an actor system reachable. No actor may have been spawned in it, since that changes its address.
func Listen(system *actor.ActorSystem, cfg Config) (*Transport, error) {
	t := &Transport{cfg: cfg, system: system, links: map[uint64]*link{}, stop: make(chan struct{})}
	var err error
	if t.remote, err = startRemote(system, cfg); err != nil {
		return nil, err
	}
	if t.pid, err = system.Root.SpawnNamed(actor.PropsFromFunc(t.receive, crash.Supervised), actorName); err != nil {
		t.remote.close()
		return nil, err
	}
	go t.watchLinks()
	return t, nil
}

// Close stops at once. What has not been sent is lost.
func (t *Transport) Close() {
	t.mu.Lock()
	clear(t.links)
	t.mu.Unlock()
	close(t.stop)
	t.remote.close()
	t.system.Root.Stop(t.pid)
}

// SetPeers says who gossip takes to be alive. A peer that it drops keeps its link for as long as it is heard.
func (t *Transport) SetPeers(peers []Peer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.links {
		l.listed = false
	}
	for _, p := range peers {
		if t.links[p.Boot] == nil && p.Boot != t.cfg.Boot {
			// Counting from the time keeps the counts rising if the link was dropped and the peer's end was not.
			start := uint64(time.Now().UnixNano())
			t.links[p.Boot] = &link{Peer: p, pid: actor.NewPID(p.Address.String(), actorName), sent: start, acknowledged: start}
		}
		if l := t.links[p.Boot]; l != nil {
			l.listed = true
		}
	}
}

// Send sends a message of the cluster, or drops it. It is marshalled later, so it must never change.
func (t *Transport) Send(to uint64, m *throngv1.ClusterMessage) {
	size := proto.Size(m)
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.links[to]; l != nil && l.sent-l.acknowledged < clusterWindow {
		t.post(l, &throngv1.NodeEnvelope{Body: &throngv1.NodeEnvelope_Cluster{Cluster: m}}, size)
	}
}

// SendGateway queues bytes for the gateway on a node. It returns false if that is silent or has too much waiting.
func (t *Transport) SendGateway(node string, data []byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	var latest *link
	for _, l := range t.links {
		if l.Name == node && (latest == nil || l.heard.After(latest.heard)) {
			latest = l
		}
	}
	if latest == nil || time.Since(latest.heard) > silentAfter || latest.queued+len(data)+overhead > MaxGatewayBytes {
		return false
	}
	latest.queue, latest.queued = append(latest.queue, data), latest.queued+len(data)+overhead
	t.sendQueued(latest)
	return true
}

// overhead is what a message counts besides its own bytes.
const overhead = 256

func (t *Transport) post(l *link, e *throngv1.NodeEnvelope, size int) {
	l.sent += uint64(size + overhead)
	l.reported, l.lastSent = l.received, time.Now()
	e.Version, e.From, e.To, e.Sent, e.Received = version, t.cfg.Boot, l.Boot, l.sent, l.received
	t.system.Root.Send(l.pid, e)
}

// sendQueued sends gateway messages in parts while the window has room, so that a large one does not hold up the exchange.
func (t *Transport) sendQueued(l *link) {
	for len(l.queue) > 0 && l.sent-l.acknowledged < gatewayWindow {
		data := l.queue[0]
		end := min(len(data), l.offset+gatewayPart)
		part := &throngv1.GatewayPart{Number: l.number, Offset: uint64(l.offset), Size: uint64(len(data)), Data: data[l.offset:end]}
		t.post(l, &throngv1.NodeEnvelope{Body: &throngv1.NodeEnvelope_Gateway{Gateway: part}}, len(part.Data))
		l.offset = end
		if end == len(data) {
			l.queue[0], l.queue = nil, l.queue[1:]
			l.queued, l.offset, l.number = l.queued-len(data)-overhead, 0, l.number+1
		}
	}
}

func (t *Transport) receive(ctx actor.Context) {
	e, ok := ctx.Message().(*throngv1.NodeEnvelope)
	if !ok || e.Version != version || e.To != t.cfg.Boot {
		return
	}
	from, data, complete := t.account(e)
	if m := e.GetCluster(); m != nil {
		t.cfg.Cluster(e.From, m)
	} else if complete {
		t.cfg.Gateway(from, data)
	}
}

// account notes an envelope's counts, and returns the gateway message that it completes, if any.
func (t *Transport) account(e *throngv1.NodeEnvelope) (from string, data []byte, complete bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.links[e.From]
	if l == nil || e.Sent <= l.received {
		return "", nil, false // An old connection may deliver after a new one.
	}
	l.heard, l.received, l.acknowledged = time.Now(), e.Sent, min(l.sent, max(l.acknowledged, e.Received))
	t.sendQueued(l)
	if l.received-l.reported >= acknowledgeAfter {
		t.post(l, &throngv1.NodeEnvelope{}, 0)
	}

	part := e.GetGateway()
	switch {
	case part == nil:
		return "", nil, false
	case part.Offset == 0:
		l.partial, l.partialNumber = part.Data, part.Number
	case part.Number == l.partialNumber && part.Offset == uint64(len(l.partial)) && part.Size <= MaxGatewayBytes:
		l.partial = append(l.partial, part.Data...)
	default:
		l.partial = nil
	}
	if uint64(len(l.partial)) != part.Size {
		return "", nil, false
	}
	data, l.partial = l.partial, nil
	return l.Name, data, true
}

// watchLinks probes idle links, which frees their windows after a loss, and ends dead ones.
func (t *Transport) watchLinks() {
	ticker := time.NewTicker(probeEvery)
	defer ticker.Stop()
	for {
		select {
		case <-t.stop:
			return
		case <-ticker.C:
		}
		heard := map[string]time.Time{}
		t.mu.Lock()
		for boot, l := range t.links {
			silence := time.Since(l.heard)
			if silence > silentAfter {
				l.queue, l.queued, l.offset, l.number = nil, 0, 0, l.number+1
			}
			if !l.listed && silence > 2*silentAfter {
				delete(t.links, boot)
				continue
			}
			if time.Since(l.lastSent) >= probeEvery && (silence < 2*silentAfter || l.sent-l.acknowledged < 2*clusterWindow) {
				t.post(l, &throngv1.NodeEnvelope{}, 0)
			}
			if last, ok := heard[l.pid.Address]; !ok || l.heard.After(last) {
				heard[l.pid.Address] = l.heard
			}
		}
		t.mu.Unlock()
		t.remote.prune(heard)
	}
}
