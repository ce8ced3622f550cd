package replication

import (
	"errors"
	"fmt"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/gateway"
	"github.com/throng-sim/throng/replication/internal/publisher"
)

// Viewer is one subscriber with a publisher and a gateway of its own, for tests. It goes
// through the same code as a subscriber of a node, with no network, actor or goroutine.
type Viewer struct {
	publisher  *publisher.Publisher
	gateway    *gateway.Gateway
	subscriber *gateway.Subscriber
	mirror     *client.Mirror
	sink       viewerSink
}

// NewViewer returns a subscriber that sees floats exactly. With a key, it sees what the player
// under that key does, whatever its session.
func NewViewer(w contract.Program, key string, selection client.Selection) (*Viewer, error) {
	catalog := feed.NewCatalog(w.Schema(), w.Scenario(), w.Shards())
	schema, err := catalog.Client.JSON()
	if err != nil {
		return nil, err
	}
	v := &Viewer{
		publisher: publisher.New(catalog, publisher.Options{Memory: memlimit.Unlimited()}),
		gateway:   gateway.New(catalog, "viewer", 1, memlimit.Unlimited()),
	}
	if v.mirror, err = client.NewMirror(schema); err != nil {
		return nil, err
	}
	v.mirror.SetSelection(selection)
	o := gateway.Options{Sink: &v.sink, Exact: true}
	if key != "" {
		// It never counts as attached, so it outlasts sessions.
		o.Player, o.NotBefore = &throngv1.PlayerConnection{Key: key}, ^uint64(0)
	}
	if o.Selection, err = gateway.NewSelection(catalog, selection.Proto(), key != ""); err != nil {
		return nil, err
	}
	v.subscriber = v.gateway.Add(o)
	return v, nil
}

// Mirror returns what the viewer has seen.
func (v *Viewer) Mirror() *client.Mirror { return v.mirror }

// ErrNoSession is returned by Viewer.See while its player has no session.
var ErrNoSession = errors.New("the player has no session")

// See brings the mirror up to a boundary that visits every shard of the world, and returns the
// frame, or nil if none is due. To miss no event, call it after every tick.
func (v *Viewer) See(b contract.Boundary) (*client.Frame, error) {
	in := v.gateway.Interest()
	for more := true; more; more = in.GetUrgent() {
		if in != nil {
			v.publisher.SetInterest(in)
		}
		v.publisher.Publish(b, func(_ string, batch *throngv1.FeedBatch) { v.gateway.Receive(batch) })
		for v.gateway.Advance() {
			v.gateway.Flush()
		}
		b.Reloaded, in = false, v.gateway.Interest()
	}
	if in != nil {
		v.publisher.SetInterest(in)
	}
	frame := v.sink.frame
	v.sink.frame = nil
	if frame != nil {
		return v.mirror.Apply(frame)
	}
	if player := v.subscriber.Player; player != nil && (!v.sink.playing || v.sink.sessionTick != b.Tick) {
		return nil, fmt.Errorf("%w: %q", ErrNoSession, player.GetKey())
	}
	return nil, nil
}

type viewerSink struct {
	frame       *throngv1.CompactFrame
	playing     bool
	sessionTick uint64
}

func (s *viewerSink) Ready() bool                                            { return s.frame == nil }
func (s *viewerSink) Frame(f *throngv1.CompactFrame, _ *throngv1.FeedPlayer) { s.frame = f }
func (s *viewerSink) Session(tick uint64, _ *throngv1.FeedPlayer) {
	s.playing, s.sessionTick = true, tick
}
func (s *viewerSink) Refuse(uint64, string) {}
func (s *viewerSink) End(string)            {}
func (s *viewerSink) Cut(*gateway.Overload) {}
func (s *viewerSink) Reading() bool         { return true }
