package client

import (
	"context"
	"net/http"
	"strings"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Options say where to connect and what to see.
type Options struct {
	// Addresses are nodes of one cluster, as HOST:PORT or URLs. They are tried in turn.
	Addresses []string
	// Token is needed if the cluster has a secret. With the token that Admit returns, the client is that player.
	Token string
	// Refresh, if set, is asked for the token of each connection, in place of Token.
	// For a player it should renew the session: see AdmitRequest.RenewSession.
	Refresh   func(context.Context) (string, error)
	Selection Selection
	// Exact turns off the rounding of floats, at many times the bandwidth.
	Exact bool
	// Patience is how long the client tries to reconnect before it gives up. Zero is for ever, and less is not at all.
	Patience time.Duration
	// HTTPClient makes the connections. It may be nil.
	HTTPClient *http.Client
	// Transport, if set, is tried before a WebSocket. Give it a webtransport.Dialer.
	Transport Transport
}

// Selection says what to see. An entity is selected if it is in Entities or Keys, or else if it
// lies in the area and has one of the templates. The zero value selects everything or, for a
// player, all that the view policy allows.
type Selection struct {
	// Fragments and Templates are names. Empty means all.
	Fragments, Templates []string
	Area                 Area
	Entities             []uint64
	Keys                 []string
	// Every is the ticks between frames.
	Every uint32
	Bands []Band
	// Budget is the bytes of entity data that a tick may cost. The most urgent go first, and none starves.
	Budget uint32
	// MaxEntities caps the view. Those nearest to the centre enter first.
	MaxEntities uint32
	// Room names the room that the area lies in. Without an area, it selects all of that room.
	Room string
}

// Band updates the entities beyond a distance from the centre only every so many ticks.
type Band struct {
	Beyond float64
	Every  uint32
}

// Area is a Box, a Circle or a Follow.
type Area interface{ set(*throngv1.Selection) }

// Box is a rectangle with its edges.
type Box struct{ MinX, MinY, MaxX, MaxY float64 }

// Circle is a disc with its edge.
type Circle struct{ X, Y, Radius float64 }

// Follow is a circle around an entity, or the one under a key. A player may leave both out.
type Follow struct {
	Entity uint64
	Key    string
	Radius float64
}

func (b Box) set(s *throngv1.Selection) {
	s.Area = &throngv1.Selection_Box{Box: &throngv1.Box{MinX: b.MinX, MinY: b.MinY, MaxX: b.MaxX, MaxY: b.MaxY}}
}

func (c Circle) set(s *throngv1.Selection) {
	s.Area = &throngv1.Selection_Circle{Circle: &throngv1.Circle{X: c.X, Y: c.Y, Radius: c.Radius}}
}

func (f Follow) set(s *throngv1.Selection) {
	s.Area = &throngv1.Selection_Follow{Follow: &throngv1.Follow{Entity: f.Entity, Key: f.Key, Radius: f.Radius}}
}

// Proto returns the selection as the API takes it.
func (s Selection) Proto() *throngv1.Selection {
	out := &throngv1.Selection{
		Fragments: append([]string(nil), s.Fragments...), Templates: append([]string(nil), s.Templates...),
		Entities: append([]uint64(nil), s.Entities...), Keys: append([]string(nil), s.Keys...),
		Every: s.Every, Budget: s.Budget, MaxEntities: s.MaxEntities, Room: s.Room,
	}
	if s.Area != nil {
		s.Area.set(out)
	}
	for _, b := range s.Bands {
		out.Bands = append(out.Bands, &throngv1.Band{Beyond: b.Beyond, Every: b.Every})
	}
	return out
}

// Error is a node's refusal of a connection, an input or a selection.
type Error struct {
	// Code is a Connect error code, such as "unauthenticated".
	Code, Message string
	// Reason says why a session or connection is over: "left", "kicked", "replaced", "timeout", "destroyed", "reconnected" or "over".
	Reason string
	// Sequence is that of a refused input.
	Sequence uint64
}

func (e *Error) Error() string { return e.Message }

func errorOf(r *throngv1.Refusal) *Error {
	return &Error{Code: r.GetCode(), Message: r.GetMessage(), Reason: r.GetReason(), Sequence: r.GetSequence()}
}

func baseURL(address string) string {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	return strings.TrimRight(address, "/")
}
