package service

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/time/rate"

	"github.com/throng-sim/throng/internal/auth"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/gateway"
	"github.com/throng-sim/throng/replication/internal/hub"
)

// Limits on what one subscriber sends, in messages a second and in a burst.
const (
	// minCommandRate is raised for a world that takes more inputs than that.
	minCommandRate = 200
	commandBurst   = 4 * hub.MaxWaitingInputs
	selectRate     = 30
	selectBurst    = 60
	// loginRate is for each player's key, as every connection costs an entry in the log.
	loginRate  = 2
	loginBurst = 10
)

var errFlood = errors.New("too many messages")

// stream is a subscription as its transport sees it.
type stream struct {
	*hub.Subscription
	world    *world
	id, node string
	caller   auth.Claims
	isPlayer bool
	// plain is set for the plain encoding.
	plain             *codec.Decoder
	parts, welcomed   bool
	commands, selects *rate.Limiter
	revision          atomic.Uint32
	worldID           string
}

// open checks a request and starts its subscription, which lasts until ctx ends.
func (s *Service) open(ctx context.Context, req *throngv1.SubscribeRequest) (*stream, error) {
	w, err := s.enter(ctx, auth.Backend, auth.Player)
	if err != nil {
		return nil, err
	}
	caller := auth.Caller(ctx)
	o, err := w.options(caller, req)
	if err != nil {
		return nil, err
	}
	o.Parts, o.WorldEntities = req.GetParts(), s.node.Entities()
	worldID := s.worldID()
	if req.GetSeenWorld() == "" || req.GetSeenWorld() == worldID {
		o.SeenTick, o.SeenHistory = req.GetSeenTick(), req.GetSeenHistory()
	} else if o.Player != nil {
		return nil, classify(hub.Ended(gateway.Over))
	}
	if o.Player != nil {
		if o.NotBefore, err = s.attach(ctx, o.Player); err != nil {
			return nil, err
		}
	}
	subscription, err := w.Subscribe(ctx, o)
	if err != nil {
		return nil, classify(err)
	}
	st := &stream{
		Subscription: subscription, world: w, id: rand.Text(), node: s.node.Name(), caller: caller, isPlayer: o.Player != nil, worldID: worldID, parts: o.Parts,
		commands: rate.NewLimiter(w.commandRate(), commandBurst), selects: rate.NewLimiter(selectRate, selectBurst),
	}
	if o.Plain {
		st.plain = codec.NewDecoder(w.Catalog.Client)
	}
	s.register(st)
	limitWrites(ctx, st.Context())
	return st, nil
}

func (w *world) options(caller auth.Claims, req *throngv1.SubscribeRequest) (o gateway.Options, err error) {
	if _, known := throngv1.Encoding_name[int32(req.GetEncoding())]; !known {
		return o, invalid("unknown encoding %d", req.GetEncoding())
	}
	o.Plain, o.Exact = req.GetEncoding() == throngv1.Encoding_ENCODING_UNSPECIFIED, req.GetEncoding() != throngv1.Encoding_ENCODING_COMPACT

	player := req.GetPlayer()
	if caller.Role == auth.Player {
		if player != nil && (player.GetKey() != caller.Key || player.GetSession() != caller.Session) {
			return o, connect.NewError(connect.CodePermissionDenied, errors.New("a player's token is good for its own session only"))
		}
		player = &throngv1.PlayerSession{Key: caller.Key, Session: caller.Session}
	}
	if player != nil {
		if err := w.checkKey(player.GetKey()); err != nil {
			return o, err
		}
		if player.GetSession() == 0 {
			return o, invalid("playing needs the session that Admit returned")
		}
		o.Player = &throngv1.PlayerConnection{Key: player.GetKey(), Session: player.GetSession(), Connection: mathrand.Uint64() | 1}
	}
	if o.Selection, err = gateway.NewSelection(w.Catalog, req.GetSelection(), player != nil); err != nil {
		return o, invalid("%w", err)
	}
	return o, nil
}

func (w *world) commandRate() rate.Limit {
	if rules := w.Catalog.World.Sessions; rules != nil {
		return rate.Limit(max(minCommandRate, 2*float64(rules.InputsPerTick)*w.Catalog.Client.TickRate))
	}
	return minCommandRate
}

// attach makes a connection the session's current one, and returns the tick at which it is.
func (s *Service) attach(ctx context.Context, player *throngv1.PlayerConnection) (uint64, error) {
	s.mu.Lock()
	allowed := s.logins.allow(player.GetKey(), player.GetSession(), time.Now())
	s.mu.Unlock()
	if !allowed {
		return 0, connect.NewError(connect.CodeResourceExhausted, errors.New("this player connects too often"))
	}
	receipt, err := s.submit(ctx, &throngv1.Input{Kind: &throngv1.Input_Attach{Attach: &throngv1.AttachInput{Player: player}}}, nil, "")
	if err == nil && receipt.Result.GetError() != "" {
		err = classify(hub.Ended(gateway.Over))
	}
	return receipt.Tick, err
}

// logins limits how often each session connects. It forgets those that have been quiet.
type logins struct {
	current, previous map[login]*rate.Limiter
	since             time.Time
}

type login struct {
	key     string
	session uint64
}

func (l *logins) allow(key string, session uint64, now time.Time) bool {
	if now.Sub(l.since) > time.Minute {
		l.current, l.previous, l.since = map[login]*rate.Limiter{}, l.current, now
	}
	id := login{key, session}
	limiter := l.current[id]
	if limiter == nil {
		limiter = l.previous[id]
		if limiter == nil {
			limiter = rate.NewLimiter(loginRate, loginBurst)
		}
		l.current[id] = limiter
	}
	return limiter.AllowN(now, 1)
}

// register lists a stream for Steer while it lasts, which is no longer than its token.
func (s *Service) register(st *stream) {
	s.mu.Lock()
	s.streams[st.id] = st
	s.mu.Unlock()
	var expiry *time.Timer
	if expires := st.caller.Expires; !expires.IsZero() {
		expiry = time.AfterFunc(time.Until(expires), func() { st.Close(auth.ErrExpiredToken) })
	}
	context.AfterFunc(st.Context(), func() {
		if expiry != nil {
			expiry.Stop()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, st.id)
	})
}

// sendFrames sends the welcome and the frames until the subscription ends or send fails.
func (st *stream) sendFrames(send func(*throngv1.PlayResponse) error) error {
	for {
		delivery, err := st.Next()
		if err != nil {
			return classify(err)
		}
		if !st.welcomed {
			st.welcomed = true
			if err := send(st.welcome(delivery.Session)); err != nil {
				return err
			}
		}
		for _, refusal := range delivery.Refusals {
			if err := send(&throngv1.PlayResponse{Kind: &throngv1.PlayResponse_Refusal{Refusal: refusal}}); err != nil {
				return err
			}
		}
		if err := st.sendFrame(delivery.Frame, send); err != nil {
			return err
		}
	}
}

func (st *stream) welcome(session *throngv1.FeedPlayer) *throngv1.PlayResponse {
	welcome := &throngv1.Welcome{Subscription: st.id, Node: st.node, World: st.worldID, Entity: session.GetEntity(), Received: session.GetReceived()}
	if st.plain == nil {
		welcome.Schema = st.world.schema
	}
	return &throngv1.PlayResponse{Kind: &throngv1.PlayResponse_Welcome{Welcome: welcome}}
}

// command carries out a command, or says why not. A flood also ends the subscription.
func (st *stream) command(c *throngv1.Command) error {
	if !st.commands.Allow() {
		st.Close(errFlood)
		return classify(errFlood)
	}
	if selection := c.GetSelect(); selection != nil {
		return st.reselect(selection)
	}
	switch {
	case c.GetPing():
		return nil
	case c.GetInput() == nil && !c.GetLeave():
		return invalid("the command is empty")
	case !st.isPlayer:
		return connect.NewError(connect.CodeFailedPrecondition, errors.New("this subscription has no player"))
	case c.GetLeave():
		st.Leave()
		return nil
	}
	in := c.GetInput()
	packed, err := payload("player input", st.world.Catalog.World.PlayerInputs, in.GetName(), in.GetValue(), in.GetPacked())
	if err != nil {
		return err
	}
	if in.GetSeenFraction() > math.MaxUint8 {
		return invalid("seen_fraction counts 256ths of a tick, so it is at most 255, not %d", in.GetSeenFraction())
	}
	input := &throngv1.PlayerInput{Sequence: in.GetSequence(), SeenTick: in.GetSeenTick(), SeenFraction: in.GetSeenFraction(), Name: in.GetName(), Payload: packed}
	if err := st.Input(input); err != nil {
		return classify(err)
	}
	return nil
}

func (st *stream) reselect(in *throngv1.Selection) error {
	revision := st.revision.Add(1)
	if !st.selects.Allow() {
		return connect.NewError(connect.CodeResourceExhausted, fmt.Errorf("a selection may change %d times a second", selectRate))
	}
	selection, err := gateway.NewSelection(st.world.Catalog, in, st.isPlayer)
	if err != nil {
		return invalid("%w", err)
	}
	st.Select(selection, revision)
	return nil
}

// listen carries out the commands from receive until that fails, and returns its error.
// send must be safe to call beside sendFrames.
func (st *stream) listen(receive func() (*throngv1.PlayRequest, error), send func(*throngv1.PlayResponse) error) error {
	for st.Context().Err() == nil {
		req, err := receive()
		if err != nil {
			return err
		}
		if answer := st.answer(req.GetCommand()); answer != nil && st.Context().Err() == nil {
			if err := send(answer); err != nil {
				return err
			}
		}
	}
	return nil
}

// answer carries out a command, and returns what to say to it, if anything.
func (st *stream) answer(c *throngv1.Command) *throngv1.PlayResponse {
	if err := st.command(c); err != nil {
		refusal := refusalOf(err)
		refusal.Sequence = c.GetInput().GetSequence()
		if c.GetSelect() != nil {
			refusal.Revision = st.revision.Load()
		}
		return &throngv1.PlayResponse{Kind: &throngv1.PlayResponse_Refusal{Refusal: refusal}}
	}
	if c.GetPing() {
		return &throngv1.PlayResponse{Kind: &throngv1.PlayResponse_Pong{Pong: true}}
	}
	return nil
}

func refusalOf(err error) *throngv1.Refusal {
	known := classify(err)
	ended, _ := errors.AsType[hub.Ended](err)
	if known.Code() != connect.CodeAborted {
		ended = ""
	}
	return &throngv1.Refusal{Code: known.Code().String(), Message: known.Message(), Reason: string(ended)}
}
