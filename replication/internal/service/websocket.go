package service

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"connectrpc.com/connect"
	"github.com/coder/websocket"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/base/datagram"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/gateway"
	"github.com/throng-sim/throng/replication/internal/hub"
)

const (
	// greetingTime is how long a caller that has not shown a token may hold a connection.
	greetingTime = 5 * time.Second
	// A peer that does not answer a ping in time, because it is gone or has stopped reading, is cut off.
	pingPeriod = 10 * time.Second
	pingTime   = 30 * time.Second
	// farewellTime is how long a peer has to read the last of an ended stream.
	farewellTime = 5 * time.Second
)

// ServeHTTP carries the Play stream over a WebSocket. Compact frames are binary messages, and
// all other responses are JSON. A request is JSON in a text message, or protobuf in a binary one.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A token is never sent unasked, as a cookie is, so a foreign page gains nothing here.
	// Where no token is needed, the node's server has checked the origin already.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered
	}
	conn.SetReadLimit(MaxMessageBytes)
	s.serveSocket(r.Context(), socket{conn}, func() { conn.Close(websocket.StatusNormalClosure, "") })
}

// ServeSession carries the same messages over WebTransport.
func (s *Service) ServeSession(ctx context.Context, session datagram.Session) {
	conn := datagram.Accept(session, MaxMessageBytes)
	s.serveSocket(ctx, socket{conn}, func() { _ = conn.Ping(ctx) }) // A client that has the last message hangs up.
}

// serveSocket plays, says why that has ended, and calls finish to wait until the peer has heard it.
func (s *Service) serveSocket(ctx context.Context, sock socket, finish func()) {
	defer sock.drop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	err := s.playSocket(ctx, sock)
	farewell := time.AfterFunc(farewellTime, sock.drop)
	defer farewell.Stop()
	if sock.send(&throngv1.PlayResponse{Kind: &throngv1.PlayResponse_Closed{Closed: refusalOf(err)}}) == nil {
		finish()
	}
}

func (s *Service) playSocket(ctx context.Context, sock socket) error {
	greeting := time.AfterFunc(greetingTime, sock.drop)
	first, err := sock.receive()
	greeting.Stop()
	if err != nil {
		return err
	}
	if first.GetSubscribe() == nil {
		return errNoSubscribe()
	}
	caller, err := s.authority.Verify(first.GetSubscribe().GetToken())
	if errors.Is(err, auth.ErrOtherSession) {
		return hub.Ended(gateway.Over)
	} else if err != nil {
		return auth.Refusal(err)
	}
	st, err := s.open(auth.WithCaller(ctx, caller), first.GetSubscribe())
	if err != nil {
		return err
	}
	defer st.Close(nil)
	go func() {
		st.Close(st.listen(func() (*throngv1.PlayRequest, error) { return sock.receiveCommand(st) }, sock.send))
	}()
	go sock.watch(ctx, st.Context())
	return st.sendFrames(sock.send)
}

// messageConn is a WebSocket, or a datagram.Conn.
type messageConn interface {
	Read(context.Context) (websocket.MessageType, []byte, error)
	Write(context.Context, websocket.MessageType, []byte) error
	Ping(context.Context) error
	CloseNow() error
}

type socket struct{ conn messageConn }

// drop closes the connection, if it is still open.
func (s socket) drop() { _ = s.conn.CloseNow() }

// receive and send take no context, which would cost a timer each. Closing the connection ends them.
func (s socket) receive() (*throngv1.PlayRequest, error) {
	data, binary, err := s.read()
	if err != nil {
		return nil, err
	}
	return parseRequest(data, binary)
}

func (s socket) read() (data []byte, binary bool, err error) {
	kind, data, err := s.conn.Read(context.Background())
	if errors.Is(err, websocket.ErrMessageTooBig) {
		err = connect.NewError(connect.CodeResourceExhausted, err)
	} else if errors.Is(err, datagram.ErrMalformed) {
		err = invalid("%w", err)
	}
	return data, kind == websocket.MessageBinary, err
}

// receiveCommand is receive for an open stream. An input or a selection that is JSON but cannot
// be read, as with an unknown field or half a surrogate pair, is refused and the stream goes on.
func (s socket) receiveCommand(st *stream) (*throngv1.PlayRequest, error) {
	for {
		data, binary, err := s.read()
		if err != nil {
			return nil, err
		}
		req, err := parseRequest(data, binary)
		if err == nil {
			return req, nil
		}
		var loose struct {
			Command struct {
				Input  *struct{ Sequence json.Number }
				Select *struct{}
			}
		}
		if binary || json.Unmarshal(data, &loose) != nil || loose.Command.Input == nil && loose.Command.Select == nil {
			return nil, err
		}
		if !st.commands.Allow() {
			return nil, errFlood
		}
		refusal := refusalOf(err)
		if in := loose.Command.Input; in != nil {
			refusal.Sequence, _ = strconv.ParseUint(in.Sequence.String(), 10, 64) // zero if it has none
		} else {
			refusal.Revision = st.revision.Add(1)
		}
		if err := s.send(&throngv1.PlayResponse{Kind: &throngv1.PlayResponse_Refusal{Refusal: refusal}}); err != nil {
			return nil, err
		}
	}
}

func parseRequest(data []byte, binary bool) (*throngv1.PlayRequest, error) {
	const depth = 200
	req := new(throngv1.PlayRequest)
	var err error
	if binary {
		err = proto.UnmarshalOptions{RecursionLimit: depth}.Unmarshal(data, req)
	} else {
		err = protojson.UnmarshalOptions{RecursionLimit: depth}.Unmarshal(data, req)
	}
	if err != nil {
		return nil, invalid("malformed message: %.200s", err.Error())
	}
	return req, nil
}

func (s socket) send(r *throngv1.PlayResponse) (err error) {
	var data []byte
	kind := websocket.MessageText
	if frame := r.GetCompact(); frame != nil {
		kind = websocket.MessageBinary
		data, err = proto.Marshal(frame)
	} else {
		data, err = protojson.Marshal(r)
	}
	if err != nil {
		return err
	}
	return s.conn.Write(context.Background(), kind, data)
}

// watch cuts off a peer that has stopped reading, while the subscription lasts and after it.
func (s socket) watch(handler, subscription context.Context) {
	defer s.drop()
	ping := time.NewTicker(pingPeriod)
	defer ping.Stop()
	for {
		select {
		case <-ping.C:
			ctx, cancel := context.WithTimeout(handler, pingTime)
			err := keepPinging(ctx, s.conn.Ping)
			cancel()
			if err != nil {
				return
			}
		case <-subscription.Done():
			select {
			case <-handler.Done():
			case <-time.After(farewellTime):
			}
			return
		}
	}
}

// keepPinging pings until ctx ends. The library gives up a ping that has waited five seconds behind a
// frame, which would cut off a peer that is only slow.
func keepPinging(ctx context.Context, ping func(context.Context) error) error {
	for {
		if err := ping(ctx); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return err
		}
	}
}
