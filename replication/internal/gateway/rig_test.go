package gateway_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/base/memlimit"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
	"github.com/throng-sim/throng/replication/internal/publisher"
	"github.com/throng-sim/throng/replication/internal/relay"
)

// rig is a cluster without goroutines: a fake world, the publishers of some nodes, and one gateway.
type rig struct {
	*fake.World
	t       testing.TB
	gateway *gateway.Gateway
	// memory is the gateway's account.
	memory *memlimit.Account
	relay  *relay.Relay
	names  []string
	nodes  []*rigNode
	owners []int
	epoch  uint64
	random *rand.Rand
	// loss is the chance that a message is dropped, and lag that it waits for the next exchange.
	loss, lag float64
	// recordBytes counts the entity records that publishers have sent.
	recordBytes, keysSent int
	// repeated holds the ticks that some node has offered twice.
	repeated map[uint64]bool
}

type rigNode struct {
	publisher *publisher.Publisher
	relay     *relay.Relay
	// mail waits for the relay, and interests for the publisher.
	mail      []*throngv1.FeedMessage
	interests []*throngv1.FeedInterest
	batches   []*throngv1.FeedBatch
	reloaded  bool
	// cost is how long an update takes by the node's clock.
	cost   time.Duration
	now    time.Time
	memory *memlimit.Account
}

func (r *rig) newNode(name string) *rigNode {
	n := &rigNode{memory: memlimit.Unlimited()}
	n.relay = relay.New(name, func(m *throngv1.FeedMessage, to ...string) {
		batch := m.GetBatch()
		if batch == nil {
			r.post(m, to...)
			return
		}
		for _, u := range batch.GetUpdates() {
			r.recordBytes += len(u.GetRecords())
			r.keysSent += len(u.GetKeys())
			r.repeated[u.GetTick()] = r.repeated[u.GetTick()] || u.GetRepeat()
		}
		for _, notice := range batch.GetNotices() {
			r.repeated[notice.GetTick()] = r.repeated[notice.GetTick()] || notice.GetRepeat()
		}
		n.batches = append(n.batches, proto.CloneOf(batch))
	})
	n.publisher = publisher.New(r.Catalog, publisher.Options{Memory: n.memory, Now: func() time.Time {
		n.now = n.now.Add(n.cost)
		return n.now
	}})
	return n
}

func newRig(t testing.TB, w *fake.World, nodes int) *rig {
	memory := memlimit.Unlimited()
	r := &rig{World: w, memory: memory, t: t, gateway: gateway.New(w.Catalog, "gateway", 1, memory), random: rand.New(rand.NewPCG(1, 2)), repeated: map[uint64]bool{}}
	for node := range nodes {
		r.names = append(r.names, strconv.Itoa(node))
		r.nodes = append(r.nodes, r.newNode(r.names[node]))
	}
	r.relay = relay.New("gateway", r.post)
	r.relay.SetNodes(r.names)
	for shard := range fake.Shards {
		r.owners = append(r.owners, shard*max(nodes/3, 1)%nodes)
	}
	return r
}

func (r *rig) publish(node int) {
	n, shards := r.nodes[node], []int{}
	for shard, owner := range r.owners {
		if owner == node {
			shards = append(shards, shard)
		}
	}
	b := r.Boundary(shards...)
	b.Epoch, b.Reloaded, n.reloaded = r.epoch, n.reloaded, false
	n.relay.SetNodes(r.names)
	n.relay.Publish(n.publisher, b)
}

// post takes what is not for the gateway.
func (r *rig) post(m *throngv1.FeedMessage, to ...string) {
	for _, name := range to {
		n := r.nodes[slices.Index(r.names, name)]
		if m.GetReport() != nil || m.GetRequests().GetPassOn() {
			n.mail = append(n.mail, m)
			continue
		}
		n.interests = append(n.interests, m.GetRequests().GetInterests()...)
		for _, ack := range m.GetRequests().GetAcks() {
			n.publisher.Acknowledge(ack)
		}
	}
}

// tick commits the test's changes and lets the messages flow.
func (r *rig) tick() {
	r.Commit()
	for node := range r.nodes {
		r.publish(node)
	}
	r.settle()
}

// settle exchanges messages until none is left, or some are held up.
func (r *rig) settle() {
	for round := 0; r.exchange(); round++ {
		if round > 100 {
			r.t.Fatal("the gateway and the publishers never stop talking")
		}
	}
}

func (r *rig) exchange() (busy bool) {
	for _, node := range r.random.Perm(len(r.nodes)) {
		n := r.nodes[node]
		for ; len(n.batches) > 0 && r.random.Float64() >= r.lag; n.batches = n.batches[1:] {
			if r.random.Float64() >= r.loss {
				r.gateway.Receive(n.batches[0])
			}
		}
		for r.gateway.Advance() {
			r.gateway.Flush()
		}
	}
	r.gateway.Flush()
	r.broadcast(r.gateway.Interest())
	for node, n := range r.nodes {
		for ; len(n.mail) > 0 && r.random.Float64() >= r.lag; n.mail = n.mail[1:] {
			busy = true
			if r.random.Float64() >= r.loss && n.relay.Receive(n.publisher, n.mail[0]) {
				r.publish(node)
			}
		}
		for ; len(n.interests) > 0 && r.random.Float64() >= r.lag; n.interests = n.interests[1:] {
			if r.random.Float64() >= r.loss && n.publisher.SetInterest(n.interests[0]) && r.random.Float64() >= r.lag {
				r.publish(node)
				busy = true
			}
		}
	}
	return busy
}

func (r *rig) broadcast(in *throngv1.FeedInterest) {
	if ack := r.gateway.Acknowledgement(); in != nil || ack != nil {
		r.relay.Request(in, ack)
	}
}

func (r *rig) pulse() {
	r.broadcast(r.gateway.Pulse())
	r.settle()
}

// move hands a shard to a node, and both offer their boundary again.
func (r *rig) move(shard, to int) {
	from := r.owners[shard]
	r.owners[shard], r.nodes[to].reloaded = to, true
	r.publish(from)
	r.publish(to)
}

// grow is a revision that adds shards. A node offers its boundary again, and a test's world need not.
func (r *rig) grow(shards int, offer bool) {
	r.AddShards(shards)
	for range shards {
		r.owners = append(r.owners, r.random.IntN(len(r.nodes)))
	}
	for node := range r.nodes {
		if offer {
			r.publish(node)
		}
	}
}

// crash restarts a node, with all that it had not sent. Every shard is loaded anew.
func (r *rig) crash(node int) {
	r.nodes[node] = r.newNode(r.names[node])
	r.epoch++
	for shard := range r.owners {
		r.owners[shard] = r.random.IntN(len(r.nodes))
	}
	for _, n := range r.nodes {
		n.reloaded = true
	}
}

// watcher is a subscriber that decodes its frames.
type watcher struct {
	*codec.Decoder
	rig        *rig
	subscriber *gateway.Subscriber
	options    gateway.Options
	selections []*throngv1.Selection // by revision
	stalled    bool
	frames     []*throngv1.CompactFrame
	changes    codec.Changes
	ended      string
	refused    []uint64
	onFrame    func(*throngv1.CompactFrame)
}

func (r *rig) watch(selection *throngv1.Selection, o gateway.Options) *watcher {
	w := &watcher{Decoder: codec.NewDecoder(r.Catalog.Client), rig: r, options: o, selections: []*throngv1.Selection{selection}}
	o.Sink, o.Selection = w, w.check(selection)
	w.subscriber = r.gateway.Add(o)
	return w
}

func (r *rig) play(key string, selection *throngv1.Selection) *watcher {
	p := r.Players[key]
	return r.watch(selection, gateway.Options{Player: &throngv1.PlayerConnection{Key: key, Session: p.Session, Connection: p.Connection}})
}

func (w *watcher) check(in *throngv1.Selection) *gateway.Selection {
	selection, err := gateway.NewSelection(w.rig.Catalog, in, w.options.Player != nil)
	if err != nil {
		w.rig.t.Fatal(err)
	}
	return selection
}

func (w *watcher) reselect(in *throngv1.Selection) {
	w.selections = append(w.selections, in)
	w.rig.gateway.Select(w.subscriber, w.check(in), uint32(len(w.selections)-1))
}

func (w *watcher) Ready() bool                          { return !w.stalled }
func (w *watcher) Session(uint64, *throngv1.FeedPlayer) {}
func (w *watcher) Reading() bool                        { return false }
func (w *watcher) Cut(cause *gateway.Overload)          { w.ended = cause.Error() }
func (w *watcher) Refuse(sequence uint64, _ string)     { w.refused = append(w.refused, sequence) }
func (w *watcher) End(reason string)                    { w.ended = reason }

func (w *watcher) Frame(f *throngv1.CompactFrame, _ *throngv1.FeedPlayer) {
	changes, err := w.Apply(f)
	if err != nil {
		w.rig.t.Fatal(err)
	}
	w.frames, w.changes = append(w.frames, f), *changes
	if w.onFrame != nil {
		w.onFrame(f)
	}
}

func (w *watcher) last() *throngv1.CompactFrame { return w.frames[len(w.frames)-1] }

func ids(entities []*codec.Entity) []uint64 {
	var all []uint64
	for _, e := range entities {
		all = append(all, e.ID)
	}
	slices.Sort(all)
	return all
}

// value returns a fragment as JSON, or "" if the watcher does not have it.
func (w *watcher) value(id uint64, fragment string) string {
	schema, e := w.rig.Catalog.Client, w.Entity(id)
	if e == nil {
		return ""
	}
	packed, ok := e.Value(schema.Fragment(fragment))
	if !ok {
		return ""
	}
	return string(schema.Fragments[schema.Fragment(fragment)].Type.AppendJSON(nil, packed))
}

func (w *watcher) wantView(want ...uint64) {
	w.rig.t.Helper()
	if got := ids(w.Entities()); !slices.Equal(got, want) {
		w.rig.t.Fatalf("the view holds %v, want %v", got, want)
	}
}

func (w *watcher) wantValue(id uint64, fragment, want string) {
	w.rig.t.Helper()
	if got := w.value(id, fragment); got != want {
		w.rig.t.Fatalf("%s of entity %d is %q, want %q", fragment, id, got, want)
	}
}

func serialOf(payload []byte) uint32 {
	var serial uint32
	for i, b := range payload {
		serial |= uint32(b) << (8 * i)
	}
	return serial
}

func (w *watcher) serials() (serials []uint32) {
	for _, f := range w.frames {
		for _, e := range f.GetEvents() {
			serials = append(serials, serialOf(e.GetPayload()))
		}
	}
	return serials
}

func inBox(minX, minY, maxX, maxY float64) *throngv1.Selection {
	return &throngv1.Selection{Area: &throngv1.Selection_Box{Box: &throngv1.Box{MinX: minX, MinY: minY, MaxX: maxX, MaxY: maxY}}}
}
