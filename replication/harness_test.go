package replication_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/server"
	"github.com/throng-sim/throng/internal/server/inspector"
	"github.com/throng-sim/throng/internal/testing/testenv"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
	"github.com/throng-sim/throng/replication"
	"github.com/throng-sim/throng/replication/client"
)

// timeLimit bounds a whole test. Nothing should come near it.
const timeLimit = 90 * time.Second

func TestMain(m *testing.M) {
	testenv.Overlap()
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// game is the test game on a lone node with a secret, behind the real HTTP server.
type game struct {
	t         *testing.T
	ctx       context.Context
	address   string
	node      *node.Node
	server    *replication.Server
	authority *auth.Authority
	backend   throngv1connect.WorldServiceClient
}

func startGame(t *testing.T, set ...string) *game {
	t.Helper()
	t.Parallel()
	return newGame(t, set...)
}

func newGame(t *testing.T, set ...string) *game {
	t.Helper()
	sim := contract.Unwrap(testgame.New())
	ctx, cancel := context.WithTimeout(t.Context(), timeLimit)
	t.Cleanup(cancel)
	g := &game{t: t, ctx: ctx, authority: auth.New(must(auth.NewSecret([]byte("the secret of a test cluster"))))}
	g.node = must(node.New(t.Context(), node.Config{
		Name: "lone", Workers: 1,
		Scenario: must(scenario.Load(sim.Name(), scenario.Options{Defaults: map[string]string{sim.Name(): sim.Defaults()}, Set: set})),
		Build:    func(s *scenario.Scenario, _ bool) (contract.Program, error) { return sim.Build(s) },
	}))
	g.server = replication.Attach(g.node, g.authority, zerolog.Nop())
	g.address = g.serve(func(*server.Options) {})
	t.Cleanup(func() {
		g.server.Close()
		_ = g.node.Shutdown(ctx) // ctx has ended, so it stops at once
	})
	if err := g.node.Start(); err != nil {
		t.Fatal(err)
	}
	g.until("the world runs", func() bool { return g.node.Status().GetTick() > 0 })
	g.backend = client.NewBackend(g.address, g.token(auth.Backend), nil)
	return g
}

// serve puts a server in front of the node, on TCP and UDP, and returns its address.
func (g *game) serve(change func(*server.Options)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	udp, err := net.ListenPacket("udp", listener.Addr().String())
	if err != nil {
		defer listener.Close()
		return g.serve(change)
	}
	o := server.Options{Node: g.node, Replication: g.server, Auth: g.authority, Loopback: true, Pages: inspector.Handler(true), UDP: []net.PacketConn{udp}}
	change(&o)
	web := server.New(o)
	go web.Serve(narrowListener{listener}) //nolint:errcheck // a failure shows in every call
	g.t.Cleanup(func() {
		web.Shutdown(g.ctx)
		udp.Close()
	})
	return listener.Addr().String()
}

// narrow keeps a socket's buffers small. The system would grow them to hold minutes of frames.
func narrow(conn net.Conn, err error) (net.Conn, error) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		err = errors.Join(tcp.SetReadBuffer(128<<10), tcp.SetWriteBuffer(128<<10))
	}
	return conn, err
}

type narrowListener struct{ net.Listener }

func (l narrowListener) Accept() (net.Conn, error) { return narrow(l.Listener.Accept()) }

func narrowClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		return narrow(new(net.Dialer).DialContext(ctx, network, address))
	}}}
}

func (g *game) token(role auth.Role) string {
	return must(g.authority.Sign(auth.Claims{Role: role, Expires: time.Now().Add(time.Hour)}))
}

func (g *game) until(what string, holds func() bool) {
	g.t.Helper()
	for !holds() {
		select {
		case <-g.ctx.Done():
			g.t.Fatalf("timed out waiting until %s", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (g *game) admit(key string, data testgame.JoinData) *throngv1.AdmitResponse {
	g.t.Helper()
	if data.Policy == "" {
		data.Policy = "player"
	}
	response, err := g.backend.Admit(g.ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: key, Data: must(json.Marshal(data))}))
	if err != nil {
		g.t.Fatal(err)
	}
	return response.Msg
}

// viewer is a client whose failures end the test.
type viewer struct {
	*client.Client
	game *game
}

func (g *game) dial(o client.Options) viewer {
	g.t.Helper()
	if o.Addresses == nil {
		o.Addresses = []string{g.address}
	}
	c, err := client.Dial(g.ctx, o)
	if err != nil {
		g.t.Fatal(err)
	}
	g.t.Cleanup(func() { c.Close() })
	return viewer{c, g}
}

func (g *game) join(key string, data testgame.JoinData) viewer {
	g.t.Helper()
	return g.dial(client.Options{Token: g.admit(key, data).GetToken()})
}

// until applies frames until one satisfies holds.
func (v viewer) until(holds func(*client.Frame) bool) *client.Frame {
	v.game.t.Helper()
	for {
		frame, err := v.Next(v.game.ctx)
		if err != nil {
			v.game.t.Fatal(err)
		}
		if holds(frame) {
			return frame
		}
	}
}

func (v viewer) next() *client.Frame { return v.until(func(*client.Frame) bool { return true }) }

func (v viewer) untilApplied(sequence uint64) *client.Frame {
	v.game.t.Helper()
	return v.until(func(f *client.Frame) bool { return f.Applied >= sequence })
}

// end reads on until the node ends the subscription.
func (v viewer) end() *client.Error {
	v.game.t.Helper()
	for {
		if _, err := v.Next(v.game.ctx); err != nil {
			return refusal(v.game.t, err)
		}
	}
}

// leave ends the session, and waits for the node to say so.
func (v viewer) leave() {
	v.game.t.Helper()
	v.Leave()
	if ended := v.end(); ended.Reason != "left" {
		v.game.t.Errorf("it ends with %v", ended)
	}
}

func refusal(t *testing.T, err error) *client.Error {
	t.Helper()
	refused, ok := errors.AsType[*client.Error](err)
	if !ok {
		t.Fatalf("got %v, want a refusal", err)
	}
	return refused
}

// value returns a fragment as JSON, or "" if the viewer does not see it.
func (v viewer) value(id uint64, fragment string) string {
	if e := v.Mirror().Entity(id); e != nil {
		if value, ok := e.Value(fragment); ok {
			return string(must(value.MarshalJSON()))
		}
	}
	return ""
}

// http2 returns a client of the world service that speaks HTTP/2 without TLS, as gRPC needs.
func (g *game) http2(token string, options ...connect.ClientOption) throngv1connect.WorldServiceClient {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	g.t.Cleanup(transport.CloseIdleConnections)
	return throngv1connect.NewWorldServiceClient(withToken{transport, token}, "http://"+g.address, options...)
}

type withToken struct {
	transport http.RoundTripper
	token     string
}

func (w withToken) Do(r *http.Request) (*http.Response, error) {
	if w.token != "" {
		r.Header.Set("Authorization", "Bearer "+w.token)
	}
	return w.transport.RoundTrip(r)
}

// proxy returns another address for the node, and a function that cuts the connections made through it.
func (g *game) proxy() (address string, cut func()) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var mu sync.Mutex
	var open []net.Conn
	cut = func() {
		mu.Lock()
		defer mu.Unlock()
		for _, conn := range open {
			conn.Close()
		}
		open = nil
	}
	g.t.Cleanup(func() { listener.Close(); cut() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", g.address)
			if err != nil {
				near.Close()
				continue
			}
			mu.Lock()
			open = append(open, near, far)
			mu.Unlock()
			for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
				go func() {
					_, _ = io.Copy(ends[0], ends[1]) // it ends with either connection
					ends[0].Close()
				}()
			}
		}
	}()
	return listener.Addr().String(), cut
}
