package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/throng-sim/throng/internal/base/datagram"
)

const (
	// transportTime is how long the Transport may take to connect. An address at which it has failed gets a WebSocket at once for fallbackTime.
	transportTime = 2 * time.Second
	fallbackTime  = time.Minute
)

// Transport is a way to reach a node that is tried before a WebSocket.
// [github.com/throng-sim/throng/replication/client/webtransport.Dialer] is the only one.
type Transport interface {
	Open(ctx context.Context, node string, web *http.Client) (datagram.Session, error)
}

// socket is a WebSocket, or a datagram.Conn.
type socket interface {
	Reader(context.Context) (websocket.MessageType, io.Reader, error)
	Write(context.Context, websocket.MessageType, []byte) error
	Ping(context.Context) error
	CloseNow() error
}

// dialer opens a client's sockets, one at a time.
type dialer struct {
	// failed has the time at which the Transport last failed for a URL.
	failed map[string]time.Time
}

func (d *dialer) dial(ctx context.Context, url string, o Options) (socket, error) {
	if o.Transport != nil && time.Since(d.failed[url]) > fallbackTime {
		conn, err := openDatagrams(ctx, url, o)
		if err == nil {
			return conn, nil
		}
		// A node that is down says nothing about its UDP port.
		if !errors.Is(err, datagram.ErrUnreachable) {
			if d.failed == nil {
				d.failed = map[string]time.Time{}
			}
			d.failed[url] = time.Now()
		}
	}
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, url+"/ws", &websocket.DialOptions{HTTPClient: o.HTTPClient})
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", url, err)
	}
	conn.SetReadLimit(maxFrameBytes)
	return conn, nil
}

func openDatagrams(ctx context.Context, url string, o Options) (*datagram.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, transportTime)
	defer cancel()
	session, err := o.Transport.Open(ctx, url, o.HTTPClient)
	if err != nil {
		return nil, err
	}
	return datagram.Open(ctx, session, maxFrameBytes)
}

// Transport returns "webtransport" or "websocket", or "" between connections.
func (c *Client) Transport() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == nil {
		return ""
	}
	if _, ok := c.conn.socket.(*datagram.Conn); ok {
		return "webtransport"
	}
	return "websocket"
}
