package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
)

const (
	maxFrameBytes = 1 << 30
	// dialTime bounds reaching a node, and welcomeTime the wait for its first frame when reconnecting.
	dialTime    = 3 * time.Second
	welcomeTime = 15 * time.Second
	// A node that has been silent for silenceTime is pinged, and given up if it does not answer within pingTime.
	silenceTime = 2 * time.Second
	pingTime    = 5 * time.Second
	minBackoff  = 50 * time.Millisecond
	maxBackoff  = 2 * time.Second
)

type connection struct {
	socket  socket
	address int
	// schema is set if this connection is to another world than the one before.
	schema string
	// progress is odd while the reader waits for bytes, and rises when some come.
	progress atomic.Uint64
}

// final reports whether trying again, on any node, would end the same way.
func final(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && !slices.Contains([]string{"unavailable", "resource_exhausted", "canceled", "deadline_exceeded"}, refusal.Code)
}

// connect subscribes at one address and waits for the welcome.
func (c *Client) connect(ctx context.Context, address int) (_ *connection, err error) {
	url := baseURL(c.options.Addresses[address])
	request, asked, err := c.request(ctx)
	if err != nil {
		return nil, err
	}
	socket, err := c.dialer.dial(ctx, url, c.options)
	if err != nil {
		return nil, err
	}
	conn := &connection{socket: socket, address: address}
	conn.send(&throngv1.PlayRequest{Kind: &throngv1.PlayRequest_Subscribe{Subscribe: request}})
	response, _, err := conn.receive(ctx)
	if err == nil {
		err = c.resume(conn, response.GetWelcome(), asked)
	}
	if err != nil {
		conn.drop()
		return nil, err
	}
	return conn, nil
}

// request asks for the last selection that a node has taken, as a later one might be refused.
func (c *Client) request(ctx context.Context) (_ *throngv1.SubscribeRequest, asked *throngv1.Selection, err error) {
	request := &throngv1.SubscribeRequest{Encoding: throngv1.Encoding_ENCODING_COMPACT, Token: c.options.Token, Parts: true}
	if c.options.Exact {
		request.Encoding = throngv1.Encoding_ENCODING_COMPACT_EXACT
	}
	if c.options.Refresh != nil {
		if request.Token, err = c.options.Refresh(ctx); err != nil {
			return nil, nil, fmt.Errorf("cannot get a token: %w", err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session.noteToken(request.Token)
	request.Selection = c.selections[0].selection
	request.SeenTick, request.SeenHistory, request.SeenWorld = c.seenTick, c.seenHistory, c.welcome.GetWorld()
	return request, request.Selection, nil
}

// resume makes a connection the current one, and sends again all that may have been lost.
func (c *Client) resume(conn *connection, welcome *throngv1.Welcome, asked *throngv1.Selection) error {
	if welcome == nil {
		return errors.New("the node did not start with a welcome")
	}
	schema, err := codec.ParseSchema(welcome.GetSchema())
	if err != nil {
		return &Error{Code: "unimplemented", Message: err.Error()}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.welcome != nil && (c.welcome.GetWorld() != welcome.GetWorld() || c.welcome.GetSchema() != welcome.GetSchema()) {
		conn.schema = welcome.GetSchema()
		if c.welcome.GetWorld() != welcome.GetWorld() {
			c.pending = nil
		}
		c.repackPending(schema.Inputs)
	}
	c.enterSession()
	c.conn, c.welcome, c.inputs, c.sequence = conn, welcome, schema.Inputs, max(c.sequence, welcome.GetReceived())
	latest := c.selections[len(c.selections)-1].selection
	c.selections, c.revisions = []revision{{0, asked}}, 0
	if latest != asked {
		c.sendSelection(latest)
	}
	for _, in := range c.pending {
		c.sendInput(in)
	}
	if c.leaving {
		conn.command(&throngv1.Command{Kind: &throngv1.Command_Leave{Leave: true}})
	}
	return nil
}

func (c *Client) run(conn *connection) {
	defer close(c.arrivals)
	for resumed := false; ; resumed = true {
		start := time.Now()
		err := c.read(conn, resumed)
		c.mu.Lock()
		c.conn = nil
		c.mu.Unlock()
		if conn, err = c.reconnect(conn.address, time.Since(start), err); err != nil {
			c.cancel(err)
			return
		}
	}
}

// reconnect follows a connection that has lasted for some time, and ended with err.
func (c *Client) reconnect(address int, lasted time.Duration, err error) (*connection, error) {
	// A stream that ends with its token can go on with a fresh one.
	refusal, _ := errors.AsType[*Error](err)
	renewable := refusal != nil && refusal.Code == "unauthenticated" && c.options.Refresh != nil
	start := time.Now()
	for tries := 0; renewable || !final(err); tries++ {
		if patience := c.options.Patience; patience != 0 && time.Since(start) > patience {
			break
		}
		if !pause(c.ctx, reconnectBackoff(tries, len(c.options.Addresses), lasted, time.Since(start))) {
			return nil, context.Cause(c.ctx)
		}
		renewable, address = false, (address+1)%len(c.options.Addresses)
		ctx, cancel := context.WithTimeout(c.ctx, welcomeTime)
		var conn *connection
		conn, err = c.connect(ctx, address)
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// reconnectBackoff is zero for the first try at each address, unless the connection ended as soon as it began.
// Then it grows with the outage, slowly enough for a load balancer to get several tries in the first second.
func reconnectBackoff(tries, addresses int, lasted, outage time.Duration) time.Duration {
	if tries < addresses && lasted >= minBackoff {
		return 0
	}
	return min(max(outage/4, minBackoff), maxBackoff)
}

// pause waits before another try, and reports whether ctx allows one. The jitter keeps a dead
// node's clients from all arriving at once.
func pause(ctx context.Context, backoff time.Duration) bool {
	select {
	case <-time.After(backoff/2 + rand.N(backoff/2+1)):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// read passes frames on until the connection ends.
func (c *Client) read(conn *connection, resumed bool) error {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	go conn.watch(ctx)

	next := arrival{schema: conn.schema}
	for {
		response, size, err := conn.receive(context.Background())
		if err != nil {
			return err
		}
		if refusal := response.GetRefusal(); refusal != nil {
			c.refused(refusal)
		}
		part := response.GetCompact()
		if part == nil {
			continue
		}
		next.size += size
		if next.size > maxFrameBytes {
			return fmt.Errorf("a frame has more than %d MiB", maxFrameBytes>>20)
		}
		if next.frame == nil {
			next.frame = part
		} else {
			next.frame.Entities = append(next.frame.Entities, part.GetEntities()...)
		}
		if part.GetMore() {
			continue
		}
		next.frame.EventsMissed = next.frame.GetEventsMissed() || resumed
		next.at = time.Now()
		c.seen(&next)
		select {
		case c.arrivals <- next:
			next, resumed = arrival{}, false
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *Client) refused(r *throngv1.Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals = append(c.refusals, errorOf(r))
	c.pending = slices.DeleteFunc(c.pending, func(in *throngv1.PlayerAction) bool { return in.GetSequence() == r.GetSequence() })
	if r.GetRevision() > c.selections[0].number {
		c.selections = slices.DeleteFunc(c.selections, func(s revision) bool { return s.number == r.GetRevision() })
	}
}

// seen notes what a frame acknowledges, and adds what only the client knows.
func (c *Client) seen(a *arrival) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := a.frame
	f.Applied = max(f.GetApplied(), c.session.settled)
	c.seenTick = f.GetTick()
	if f.GetFull() {
		c.seenHistory = f.GetHistory()
	}
	c.pending = slices.DeleteFunc(c.pending, func(in *throngv1.PlayerAction) bool { return in.GetSequence() <= f.GetApplied() })
	for len(c.selections) > 1 && c.selections[1].number <= f.GetRevision() {
		c.selections = c.selections[1:]
	}
	a.current, a.selection = len(c.selections) == 1, c.selections[0].selection
	a.refused, c.refusals = c.refusals, nil
	a.entity, a.firstPending = c.welcome.GetEntity(), c.sequence+1
	if len(c.pending) > 0 {
		a.firstPending = c.pending[0].GetSequence()
	}
}

// drop closes the socket, if it is still open.
func (conn *connection) drop() { _ = conn.socket.CloseNow() }

// command does nothing between connections.
func (conn *connection) command(c *throngv1.Command) {
	if conn != nil {
		conn.send(&throngv1.PlayRequest{Kind: &throngv1.PlayRequest_Command{Command: c}})
	}
}

// send leaves a failure for the reader to notice.
func (conn *connection) send(r *throngv1.PlayRequest) {
	data, err := proto.Marshal(r)
	if err != nil || conn.socket.Write(context.Background(), websocket.MessageBinary, data) != nil {
		conn.drop()
	}
}

func (conn *connection) receive(ctx context.Context) (*throngv1.PlayResponse, int, error) {
	conn.progress.Add(1)
	kind, message, err := conn.socket.Reader(ctx)
	conn.progress.Add(1)
	var data []byte
	if err == nil {
		data, err = io.ReadAll(watchedReader{message, &conn.progress})
	}
	if err != nil {
		return nil, 0, fmt.Errorf("the connection is lost: %w", err)
	}
	response := new(throngv1.PlayResponse)
	if kind == websocket.MessageBinary {
		frame := new(throngv1.CompactFrame)
		response.Kind, err = &throngv1.PlayResponse_Compact{Compact: frame}, proto.Unmarshal(data, frame)
	} else {
		err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, response)
	}
	if closed := response.GetClosed(); closed != nil {
		err = errorOf(closed)
	}
	return response, len(data), err
}

// watchedReader shows that a long message is still arriving, or that it has stopped halfway.
type watchedReader struct {
	message  io.Reader
	progress *atomic.Uint64
}

func (r watchedReader) Read(p []byte) (int, error) {
	// A read waits until p is full, so it must be short enough for a slow link.
	const most = 8 << 10
	r.progress.Add(1)
	defer r.progress.Add(1)
	return r.message.Read(p[:min(len(p), most)])
}

// watch closes the connection when ctx ends, or when the node has frozen or vanished.
func (conn *connection) watch(ctx context.Context) {
	defer conn.drop()
	silence := time.NewTicker(silenceTime)
	defer silence.Stop()
	for {
		before := conn.progress.Load()
		select {
		case <-silence.C:
		case <-ctx.Done():
			return
		}
		if before%2 == 1 && conn.progress.Load() == before {
			pinging, cancel := context.WithTimeout(ctx, pingTime)
			err := conn.socket.Ping(pinging)
			cancel()
			if err != nil && conn.progress.Load() == before {
				return
			}
		}
	}
}
