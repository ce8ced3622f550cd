package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-sockaddr"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/node/gossip"
	"github.com/throng-sim/throng/internal/node/raftlog"
	"github.com/throng-sim/throng/internal/node/transport"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A node listens on three ports in a row.
const (
	gossipPort uint16 = iota
	actorPort
	raftPort
)

// network is a node's three ways to the others. A nil one belongs to a lone node, and sends nothing.
type network struct {
	bind, advertise netip.AddrPort
	seeds           []string

	gossip *gossip.Gossip
	actors atomic.Pointer[transport.Transport]
	raft   *raftlog.Network
}

func offset(address netip.AddrPort, by uint16) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr(), address.Port()+by)
}

// planNetwork works out the addresses, and binds nothing.
func planNetwork(cfg Config) (_ *network, err error) {
	w := &network{}
	listen := cfg.ClusterListen
	if strings.HasPrefix(listen, ":") {
		listen = "0.0.0.0" + listen
	}
	if w.bind, err = resolve(listen); err != nil {
		return nil, fmt.Errorf("--cluster-listen %s: %w", cfg.ClusterListen, err)
	}
	w.advertise = w.bind
	switch {
	case cfg.Advertise != "":
		if w.advertise, err = resolve(withPort(cfg.Advertise, w.bind.Port())); err != nil {
			return nil, fmt.Errorf("cannot advertise %s: %w", cfg.Advertise, err)
		}
	case w.bind.Addr().IsUnspecified():
		w.advertise = netip.AddrPortFrom(ownAddress(), w.bind.Port())
	}
	if !w.advertise.IsValid() || w.advertise.Addr().IsUnspecified() {
		return nil, fmt.Errorf("cannot tell at which address others reach %s; listen on one address, or advertise one", cfg.ClusterListen)
	}
	for _, seed := range cfg.Join {
		address := withPort(strings.TrimSpace(seed), w.bind.Port())
		host, port, err := net.SplitHostPort(address)
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || host == "" || strings.Contains(host, "/") {
			return nil, fmt.Errorf("--join: %q is not a host or HOST:PORT", seed)
		}
		w.seeds = append(w.seeds, address)
	}
	return w, nil
}

func withPort(address string, port uint16) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), strconv.Itoa(int(port)))
}

func resolve(address string) (netip.AddrPort, error) {
	found, err := gossip.Resolve(context.Background(), address)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if port := found[0].Port(); port == 0 || port > 65535-raftPort {
		return netip.AddrPort{}, fmt.Errorf("the port must be from 1 to %d, since the two after it are used too", 65535-raftPort)
	}
	return found[0], nil
}

// ownAddress is the machine's private address or, failing that, its public one.
func ownAddress() netip.Addr {
	text, _ := sockaddr.GetPrivateIP()
	if text == "" {
		text, _ = sockaddr.GetPublicIP()
	}
	ip, _ := netip.ParseAddr(text)
	return ip
}

func (w *network) listen(n *Node) (err error) {
	busy := func(what string, by uint16, err error) error {
		// The libraries wrap the cause in their own words, several times over.
		text := err.Error()
		return fmt.Errorf("cannot listen for %s on %s: %s (a node uses the port of --cluster-listen and the next two)",
			what, offset(w.bind, by), strings.TrimSpace(text[strings.LastIndex(text, ":")+1:]))
	}
	w.gossip, err = gossip.Listen(gossip.Config{
		Self: &throngv1.GossipMeta{
			Boot: n.self.Boot, Id: n.self.Id, NodeName: n.self.Name, ClusterId: n.program.identity.ClusterId, StartedUnixNano: time.Now().UnixNano(),
			Rank: n.loop.core.Rank(), Gateway: n.cfg.Gateway,
		},
		Bind: w.bind, Advertise: w.advertise, Seeds: w.seeds, Key: n.cfg.GossipKey, Log: n.cfg.Log,
		Changed: func(members []gossip.Member) { w.sight(n, members) }, Foreign: n.loop.Fail,
	})
	if err != nil {
		w.gossip = nil
		return busy("gossip", gossipPort, err)
	}
	actors, err := transport.Listen(n.system, transport.Config{
		Boot: n.self.Boot, Bind: offset(w.bind, actorPort), Advertise: offset(w.advertise, actorPort), TLS: n.cfg.TLS,
		Cluster: n.loop.receive, Gateway: n.deliver, Refused: n.loop.refused,
	})
	if err != nil {
		return busy("actors", actorPort, err)
	}
	w.actors.Store(actors)
	if n.cfg.Gateway {
		return nil
	}
	w.raft, err = raftlog.Listen(offset(w.bind, raftPort).String(), n.self.Id, n.cfg.TLS, func(id string) (string, bool) {
		address, ok := w.gossip.Address(id)
		return offset(address, raftPort).String(), ok
	})
	if err != nil {
		return busy("Raft", raftPort, err)
	}
	return nil
}

func (w *network) sight(n *Node, members []gossip.Member) {
	peers, sightings := make([]transport.Peer, len(members)), make([]cluster.Sighting, len(members))
	for i, m := range members {
		peers[i] = transport.Peer{Boot: m.Boot, Name: m.NodeName, Address: offset(m.Address, actorPort), Started: m.StartedUnixNano}
		sightings[i] = cluster.Sighting{Boot: m.Boot, ID: m.Id, Name: m.NodeName, ClusterID: m.ClusterId, Rank: m.Rank, Gateway: m.Gateway}
	}
	w.actors.Load().SetPeers(peers)
	n.loop.Do(func() { n.loop.core.Sight(sightings) })
}

func (w *network) send(to uint64, m *throngv1.ClusterMessage) {
	if w != nil && w.actors.Load() != nil {
		w.actors.Load().Send(to, m)
	}
}

func (w *network) sendGateway(node string, data []byte) bool {
	return w != nil && w.actors.Load() != nil && w.actors.Load().SendGateway(node, data)
}

// LinkLoads says how the links to the other nodes cope with bulk.
func (n *Node) LinkLoads() []transport.LinkLoad {
	if n.network == nil || n.network.actors.Load() == nil {
		return nil
	}
	return n.network.actors.Load().Loads()
}

func (n *Node) slowLinks() (links []string) {
	for _, load := range n.LinkLoads() {
		if load.Slow() {
			links = append(links, fmt.Sprintf("%.0f Mbit/s to %s", load.Rate*8/1e6, load.Node))
		}
	}
	return links
}

// flush gives the last heartbeat a moment to leave. If it does not, the others wait a second longer.
func (w *network) flush() { time.Sleep(20 * time.Millisecond) }

func (w *network) close() (err error) {
	if w.raft != nil {
		err = w.raft.Close()
	}
	if w.gossip != nil {
		err = errors.Join(err, w.gossip.Close())
	}
	if actors := w.actors.Load(); actors != nil {
		actors.Close()
	}
	return err
}
