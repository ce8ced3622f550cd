// Package transport sends messages between nodes with Proto.Actor's remote, and makes up for
// what that lacks: a bound on what waits for a peer, priority for heartbeats and the exchange
// over bulk, and an end to connections that have gone silent.
//
// Each node has one actor here, and sends one type of message.
package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/base/crash"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	version   = 2
	actorName = "node"

	// MaxGatewayBytes is how much may wait for one peer's gateway.
	MaxGatewayBytes = 128 << 20
	// A link is probed only while it is in use, which ends when it has carried nothing for idleAfter.
	probeEvery = 500 * time.Millisecond
	idleAfter  = 4 * time.Second
	// forgetAfter is how long a link is kept when neither gossip nor its peer is heard from.
	forgetAfter = 30 * time.Second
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
	// Refused names a process whose connection has ended, and whose port is closed. It is called from any goroutine.
	Refused func(boot uint64)
}

// Peer is a process that can be reached.
type Peer struct {
	Boot    uint64
	Name    string
	Address netip.AddrPort
	// Started tells the latest of two processes with one name.
	Started int64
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
	// byName has the link to each node's latest process.
	byName map[string]*link
	// retired is the highest count of any link that was dropped. New links count on from it, since the peer may have kept its end.
	retired uint64
}

// Listen makes an actor system reachable. No actor may have been spawned in it, since that changes its address.
func Listen(system *actor.ActorSystem, cfg Config) (*Transport, error) {
	t := &Transport{cfg: cfg, system: system, links: map[uint64]*link{}, byName: map[string]*link{}, stop: make(chan struct{})}
	var err error
	if t.remote, err = startRemote(system, cfg, t.checkAlive); err != nil {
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
	clear(t.byName)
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
		if l.listed {
			l.listed, l.unlisted = false, time.Now()
		}
	}
	for _, p := range peers {
		if t.links[p.Boot] == nil && p.Boot != t.cfg.Boot {
			t.links[p.Boot] = t.newLink(p)
		}
		if l := t.links[p.Boot]; l != nil {
			l.listed = true
		}
	}
	for _, l := range t.links {
		if other := t.byName[l.Name]; other == nil || l.listed && (!other.listed || l.Started > other.Started) {
			t.byName[l.Name] = l
		}
	}
}

// checkAlive follows the end of a connection. A process that has died refuses the next one, once its last socket is closed.
func (t *Transport) checkAlive(address string) {
	for pause := 2 * time.Millisecond; pause < 100*time.Millisecond; pause *= 2 {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err == nil {
			_ = conn.Close()
		} else if errors.Is(err, errRefused) {
			for _, boot := range t.bootsAt(address) {
				t.cfg.Refused(boot)
			}
			return
		}
		select {
		case <-t.stop:
			return
		case <-time.After(pause):
		}
	}
}

func (t *Transport) bootsAt(address string) (boots []uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.links {
		if l.pid.Address == address {
			boots = append(boots, l.Boot)
		}
	}
	return boots
}

func (t *Transport) newLink(p Peer) *link {
	pid := actor.NewPID(p.Address.String(), actorName)
	l := newLink(p, t.retired, time.Now, func(e *throngv1.NodeEnvelope) {
		e.Version, e.From, e.To = version, t.cfg.Boot, p.Boot
		t.system.Root.Send(pid, e)
	})
	l.pid = pid
	return l
}

func (t *Transport) drop(l *link) {
	t.retired = max(t.retired, l.sent)
	delete(t.links, l.Boot)
	if t.byName[l.Name] == l {
		delete(t.byName, l.Name)
	}
}

// Send sends a message of the cluster, or drops it. It is marshalled later, so it must never change.
func (t *Transport) Send(to uint64, m *throngv1.ClusterMessage) {
	size := proto.Size(m)
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.links[to]; l != nil {
		l.send(m, size)
	}
}

// SendGateway queues bytes for the gateway on a node. It returns false if that is silent or has too much waiting.
func (t *Transport) SendGateway(node string, data []byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.byName[node]
	return l != nil && l.silence() <= silentAfter && l.sendGateway(data)
}

// LinkLoad is how the link to a node has coped with bulk, in the last minute at most.
type LinkLoad struct {
	Node string
	// Busy is how long bulk was waiting to cross, and Rate the bytes a second that crossed meanwhile.
	Busy time.Duration
	Rate float64
}

// slowRate is 250 Mbit/s.
const slowRate = 250e6 / 8

// Slow reports whether the link holds the cluster up. Any link is busy for a moment with a checkpoint.
func (l LinkLoad) Slow() bool {
	return l.Busy >= time.Second && l.Rate < slowRate || l.Busy >= loadPeriod/2
}

// Loads describes the link to each node that is heard, by name.
func (t *Transport) Loads() (loads []LinkLoad) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, l := range t.links {
		if !l.heard.IsZero() && l.silence() <= silentAfter {
			recent := l.window.recentLoad(now)
			loads = append(loads, LinkLoad{l.Name, recent.time, recent.rate()})
		}
	}
	// For a moment, a node that has restarted has two links.
	slices.SortFunc(loads, func(a, b LinkLoad) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(b.Busy, a.Busy)) })
	return slices.CompactFunc(loads, func(a, b LinkLoad) bool { return a.Node == b.Node })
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
	if l == nil {
		return "", nil, false
	}
	data, complete = l.receive(e)
	return l.Name, data, complete
}

// watchLinks probes the links that are in use, which frees their windows after a loss, and ends dead ones.
func (t *Transport) watchLinks() {
	ticker := time.NewTicker(probeEvery / 2)
	defer ticker.Stop()
	for {
		select {
		case <-t.stop:
			return
		case <-ticker.C:
		}
		heard := map[string]time.Time{}
		t.mu.Lock()
		for _, l := range t.links {
			if !l.listed && time.Since(l.unlisted) > forgetAfter && time.Since(l.heard) > 2*silentAfter {
				t.drop(l)
				continue
			}
			if !l.inUse() {
				continue
			}
			silence := l.silence()
			if silence > silentAfter {
				l.dropQueued()
			}
			if time.Since(l.lastSent) >= probeEvery && (silence < 2*silentAfter || l.underWay() < 2*clusterWindow) {
				l.post(&throngv1.NodeEnvelope{}, 0)
			}
			if last, at := heard[l.pid.Address], time.Now().Add(-silence); at.After(last) {
				heard[l.pid.Address] = at
			}
		}
		t.mu.Unlock()
		t.remote.prune(heard)
	}
}
