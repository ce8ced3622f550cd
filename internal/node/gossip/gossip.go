// Package gossip finds the other nodes, with memberlist. It says who seems to be alive
// and where. It decides nothing: who belongs to the cluster is in the log.
package gossip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/node/liblog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	version = 2
	// firstAdvice follows a node's name in the refusal that version 1 gives. Its mark makes a running node of that version log it.
	firstAdvice = " " + foreignMark + " until all nodes are stopped and started on its release, since it"
	// retryGoneFor is how long the address of a node that has gone is tried again.
	retryGoneFor = 10 * time.Minute
)

// Config says how to gossip.
type Config struct {
	// Self describes this process. Its name has at most 63 bytes.
	Self            *throngv1.GossipMeta
	Bind, Advertise netip.AddrPort
	// Seeds are HOST:PORT, and are tried for as long as the node runs.
	Seeds []string
	Key   []byte
	Log   zerolog.Logger
	// Changed is called with all that gossip takes to be alive: first once the seeds have been tried,
	// then after each change. Foreign is called if the only seeds that answer belong to another cluster
	// or release: at the start or, on a gateway, whenever no other node than gateways is left.
	Changed func([]Member)
	Foreign func(error)
}

// Member is a process and its gossip address.
type Member struct {
	*throngv1.GossipMeta
	Address netip.AddrPort
}

// Gossip is a node's place in the gossip.
type Gossip struct {
	cfg     Config
	list    *memberlist.Memberlist
	changed chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	self  *throngv1.GossipMeta
	alive map[string]Member // by gossip name
	gone  map[string]departure
	// refused has the names of the nodes of another version that have been logged.
	refused map[string]bool
}

type departure struct {
	Member
	at time.Time
}

// Listen binds the gossip port. Nothing is reported or dialled before Start.
func Listen(cfg Config) (*Gossip, error) {
	g := &Gossip{cfg: cfg, self: proto.CloneOf(cfg.Self), changed: make(chan struct{}, 1), alive: map[string]Member{}, gone: map[string]departure{}, refused: map[string]bool{}}
	g.self.Version, g.self.Name = version, cfg.Self.NodeName+firstAdvice

	c := memberlist.DefaultLANConfig()
	// A name for each boot lets a node come back at once, on its old address or a new one.
	c.Name = fmt.Sprintf("%016x", cfg.Self.Boot)
	c.BindAddr, c.BindPort = cfg.Bind.Addr().String(), int(cfg.Bind.Port())
	c.AdvertiseAddr, c.AdvertisePort = cfg.Advertise.Addr().String(), int(cfg.Advertise.Port())
	c.ProbeInterval, c.ProbeTimeout, c.GossipInterval = 500*time.Millisecond, 250*time.Millisecond, 100*time.Millisecond
	c.PushPullInterval, c.TCPTimeout, c.SuspicionMult, c.SuspicionMaxTimeoutMult = 5*time.Second, time.Second, 4, 2
	c.SecretKey = cfg.Key
	c.Logger = liblog.Standard(cfg.Log, "memberlist")
	c.Delegate, c.Events, c.Merge, c.Alive = delegate{g}, delegate{g}, delegate{g}, delegate{g}
	var err error
	g.list, err = memberlist.Create(c)
	return g, err
}

// Start joins the seeds, and keeps joining them.
func (g *Gossip) Start() {
	ctx, cancel := context.WithCancel(context.Background())
	g.cancel = cancel
	tried := make(chan struct{})
	go g.joinSeeds(ctx, tried) // Close does not wait for it, since it may be in a dial.
	g.running.Go(func() {
		select {
		case <-tried:
		case <-ctx.Done():
		case <-time.After(3 * time.Second):
		}
		for ctx.Err() == nil {
			g.cfg.Changed(g.Members())
			select {
			case <-g.changed:
			case <-ctx.Done():
			}
		}
	})
}

// Members lists the processes that gossip takes to be alive, this one included.
func (g *Gossip) Members() (members []Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, m := range g.alive {
		members = append(members, m)
	}
	return members
}

// Address returns the gossip address of the latest process on a data folder, even if it seems to have gone.
func (g *Gossip) Address(id string) (address netip.AddrPort, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var latest Member
	for _, m := range g.alive {
		if m.Id == id && (!ok || m.StartedUnixNano > latest.StartedUnixNano) {
			latest, ok = m, true
		}
	}
	if d, left := g.gone[id]; !ok && left {
		return d.Address, true
	}
	return latest.Address, ok
}

// SetClusterID tells the others which cluster this node has joined. From then on it refuses other clusters.
func (g *Gossip) SetClusterID(id string) {
	g.mu.Lock()
	same := g.self.ClusterId == id
	g.self.ClusterId = id
	g.mu.Unlock()
	if !same {
		_ = g.list.UpdateNode(time.Nanosecond) // That is how long it waits; the update spreads anyway.
	}
}

// Close says goodbye and stops.
func (g *Gossip) Close() error {
	if g.cancel != nil {
		g.cancel()
		g.running.Wait()
		_ = g.list.Leave(100 * time.Millisecond) // The others notice soon enough without.
	}
	return g.list.Shutdown()
}

// delegate is called under memberlist's locks, so it only copies.
type delegate struct{ *Gossip }

func (d delegate) NodeMeta(int) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	meta, _ := proto.Marshal(d.self)
	return meta
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(_, _ int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

func (d delegate) NotifyUpdate(n *memberlist.Node) { d.NotifyJoin(n) }

func (d delegate) NotifyJoin(n *memberlist.Node) {
	if m, err := decode(n); err == nil {
		d.mu.Lock()
		d.alive[n.Name] = m
		d.mu.Unlock()
		d.notify()
	}
}

func (d delegate) NotifyLeave(n *memberlist.Node) {
	d.mu.Lock()
	if m, ok := d.alive[n.Name]; ok && m.StartedUnixNano >= d.gone[m.Id].GetStartedUnixNano() {
		d.gone[m.Id] = departure{m, time.Now()}
	}
	delete(d.alive, n.Name)
	d.mu.Unlock()
	d.notify()
}

func (d delegate) notify() {
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

// foreignMark is in the error for a node of another cluster. Memberlist passes on only the text.
const foreignMark = "belongs to another cluster"

var errVersion = errors.New("they cannot share a cluster; to upgrade, stop all nodes and then start them on one release")

// NotifyAlive keeps out the nodes of other clusters.
func (d delegate) NotifyAlive(n *memberlist.Node) error {
	m, err := decode(n)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		if errors.Is(err, errVersion) && !d.refused[m.NodeName] && len(d.refused) < maxWarnings {
			d.refused[m.NodeName] = true
			d.cfg.Log.Warn().Msg(err.Error())
		}
		return err
	}
	if own := d.self.ClusterId; own != "" && m.ClusterId != "" && m.ClusterId != own {
		return fmt.Errorf("node %s %s (%s) than this node's data folder (%s)", m.NodeName, foreignMark, m.ClusterId, own)
	}
	return nil
}

// NotifyMerge refuses to join with a group that has only foreign nodes besides new ones.
func (d delegate) NotifyMerge(nodes []*memberlist.Node) error {
	var foreign error
	for _, n := range nodes {
		if n.State != memberlist.StateAlive {
			continue
		}
		if err := d.NotifyAlive(n); err != nil {
			foreign = err
		} else if m, _ := decode(n); m.ClusterId != "" && m.Boot != d.cfg.Self.Boot {
			return nil
		}
	}
	return foreign
}

func decode(n *memberlist.Node) (Member, error) {
	m := Member{GossipMeta: &throngv1.GossipMeta{}}
	ip, ok := netip.AddrFromSlice(n.Addr)
	if err := proto.Unmarshal(n.Meta, m.GossipMeta); err != nil || !ok || m.Boot == 0 {
		return m, errors.New("it is not a Throng node")
	}
	if m.Version != version {
		m.NodeName = cmp.Or(m.NodeName, m.Name)
		return m, fmt.Errorf("node %s speaks version %d of the cluster's protocol, and this build speaks %d, so %w", m.NodeName, m.Version, version, errVersion)
	}
	m.Address = netip.AddrPortFrom(ip.Unmap(), n.Port)
	return m, nil
}

// reason cuts memberlist's wrapping off an error.
func reason(err error) string {
	lines := slices.DeleteFunc(strings.Split(err.Error(), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	text := strings.TrimLeft(lines[len(lines)-1], "\t* ")
	if rest, ok := strings.CutPrefix(text, "failed to join "); ok {
		_, text, _ = strings.Cut(rest, ": ")
	}
	return text
}
