// Package replication streams a world to game backends and players.
//
// At each boundary between ticks, a node's shards send every gateway what its subscribers
// want, and of that only what has changed. Any node is a gateway: it joins these feeds into
// whole ticks and makes each subscriber's frames.
//
// This package only wires that into a node. Its functions take the engine's internal types, so
// no other module can call them, and they may change. To read a world, use
// [github.com/throng-sim/throng/replication/client] or the JavaScript client in replication/js.
package replication

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/base/datagram"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/hub"
	"github.com/throng-sim/throng/replication/internal/service"
)

// Server is a node's publisher, gateway and world API.
type Server struct {
	service *service.Service
	hub     atomic.Pointer[hub.Hub]

	node runner
	log  zerolog.Logger
	// program is the last one that follow has seen.
	program contract.Program

	mu     sync.Mutex
	closed bool
}

// Stats are a server's figures. All but the first three count from its start.
type Stats struct {
	// Subscribers includes Players. Entities are those that the gateway holds for them.
	Subscribers, Players, Entities int
	// FeedBytes went from this node's shards to gateways, and FrameBytes from its gateway to subscribers, in compact form.
	FeedBytes, FrameBytes uint64
	Frames, PlayerInputs  uint64
	// FeedRestarts follow lost messages, and Stalls count the subscribers that stopped reading.
	FeedRestarts, Stalls uint64
	// Cuts counts the subscribers that were refused or cut for their cost, and SkippedTicks the ticks that feeds left out.
	Cuts, SkippedTicks uint64
	// PublishTime is how long the world has waited for feeds to be made.
	PublishTime time.Duration
}

// runner is what replication needs of the node that it runs in.
type runner interface {
	hub.Link
	OnWorld(func(contract.Program) error)
	Observe(func(contract.Boundary))
	Handle(topic string, answer func(contract.Boundary, []byte) []byte)
	Status() *throngv1.Status
}

// Attach adds replication to a node that has not been started.
func Attach(n runner, authority *auth.Authority, log zerolog.Logger) *Server {
	authority.Bind(func() string { return n.Status().GetClusterId() })
	s := &Server{service: service.New(n, authority, authority.World)}
	s.node, s.log = n, log
	n.OnWorld(s.follow)
	n.Observe(func(b contract.Boundary) {
		if err := s.follow(b.Program); err != nil {
			log.Error().Err(err).Msg("cannot serve subscribers")
		}
		s.hub.Load().Observe(b)
	})
	for topic, answer := range s.service.Topics() {
		n.Handle(topic, answer)
	}
	return s
}

// follow keeps the hub true to the program in force. Most revisions change nothing that subscribers
// know of. One that does ends their subscriptions, and they connect again to a new hub.
func (s *Server) follow(program contract.Program) error {
	if program == s.program {
		return nil
	}
	// A gateway learns of new shards from the feeds, but would wait for ever for one that is gone.
	shrunk := s.program != nil && program.Shards() < s.program.Shards()
	s.program = program
	old := s.hub.Load()
	if old != nil && !shrunk && old.Catalog.Fits(program.Schema(), program.Scenario()) {
		return nil
	}
	catalog := feed.NewCatalog(program.Schema(), program.Scenario(), program.Shards())
	h := hub.Start(s.node, catalog, s.log, old)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hub.Store(h)
	if s.closed {
		h.Close()
	}
	err := s.service.Serve(h)
	if old != nil {
		old.Retire()
	}
	return err
}

// Service returns the path and handler of throng.v1.WorldService. It must be mounted behind
// the authority's Authenticate.
func (s *Server) Service(options ...connect.HandlerOption) (string, http.Handler) {
	return s.service.Handler(options...)
}

// WebSocket returns the handler for /ws. It checks tokens itself, but not origins.
func (s *Server) WebSocket() http.Handler { return s.service }

// Play serves a WebTransport session until it ends, and closes it. It checks tokens itself, but not origins.
func (s *Server) Play(ctx context.Context, session datagram.Session) {
	s.service.ServeSession(ctx, session)
}

// Stats returns the current figures.
func (s *Server) Stats() Stats {
	h := s.hub.Load()
	if h == nil {
		return Stats{}
	}
	st := h.Stats()
	return Stats{
		Subscribers: st.Subscribers, Players: st.Players, Entities: st.Entities, FeedBytes: st.FeedBytes, FrameBytes: st.FrameBytes,
		Frames: st.Frames, PlayerInputs: st.Inputs, FeedRestarts: st.Restarts, Stalls: st.Stalls,
		Cuts: st.Cuts, SkippedTicks: st.SkippedTicks, PublishTime: st.PublishTime,
	}
}

// Close ends every subscription, so that clients move to another node. The shards here go on feeding other gateways.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if h := s.hub.Load(); h != nil {
		h.Close()
	}
}
