package server

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/throng-sim/throng/replication"
)

const (
	webTransportPath = "/webtransport"
	// greetingTime is how long a QUIC connection may take to open its session and its stream.
	greetingTime = 5 * time.Second
	// Past this many handshakes a second, a client must first show that its address is its own.
	unprovenHandshakes = 200
)

// webTransport serves the Play stream over QUIC, with one session on each connection. No other route is on UDP.
type webTransport struct {
	replication *replication.Server
	log         zerolog.Logger
	// selfSigned is nil if the node has a certificate.
	selfSigned *selfSigned
	tls        *tls.Config
	sockets    []*quic.Transport
	sessions   *webtransport.Server
	// connections counts those in their handshake too, and playing those that have a stream.
	connections, playing *semaphore.Weighted
}

// greeting is a QUIC connection, which is closed when the timer runs out.
type greeting struct {
	conn  *quic.Conn
	timer *time.Timer
}

type greetingKey struct{}

func newWebTransport(o Options) *webTransport {
	// Or else quic-go prints a line that is not JSON wherever the system keeps UDP buffers small.
	_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
	t := &webTransport{replication: o.Replication, log: o.Log, tls: o.TLS.Clone(), connections: semaphore.NewWeighted(MaxConnections), playing: semaphore.NewWeighted(MaxConnections)}
	if o.TLS == nil {
		t.selfSigned = newSelfSigned(o.CertificateSeed)
		t.tls = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return t.selfSigned.certificate(time.Now()) }}
	}
	unproven := rate.NewLimiter(unprovenHandshakes, unprovenHandshakes)
	for _, conn := range o.UDP {
		t.sockets = append(t.sockets, &quic.Transport{Conn: conn, ConnContext: t.admit, VerifySourceAddress: func(net.Addr) bool { return !unproven.Allow() }})
	}
	t.sessions = &webtransport.Server{
		CheckOrigin: func(*http.Request) bool { return true }, // The guard has.
		H3: &http3.Server{
			Handler:        newGuard(o, http.HandlerFunc(t.play)),
			MaxHeaderBytes: maxHeaderBytes,
			ConnContext: func(ctx context.Context, conn *quic.Conn) context.Context {
				return context.WithValue(ctx, greetingKey{}, greeting{conn, time.AfterFunc(greetingTime, func() { _ = hangUp(conn) })})
			},
		},
	}
	return t
}

func hangUp(conn *quic.Conn) error {
	return conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "")
}

// admit counts a connection for as long as ctx lasts.
func (t *webTransport) admit(ctx context.Context, _ *quic.ClientInfo) (context.Context, error) {
	if !t.connections.TryAcquire(1) {
		return nil, errors.New("too many connections")
	}
	context.AfterFunc(ctx, func() { t.connections.Release(1) })
	return ctx, nil
}

// serve accepts connections until shutdown.
func (t *webTransport) serve(socket *quic.Transport) {
	listener, err := socket.Listen(http3.ConfigureTLSConfig(t.tls), &quic.Config{
		EnableDatagrams: true, EnableStreamResetPartialDelivery: true, RequireStreamCreditRelease: true,
		// The smallest size passes through any tunnel.
		InitialPacketSize: 1200, DisablePathMTUDiscovery: true,
		MaxIdleTimeout: 30 * time.Second, KeepAlivePeriod: 10 * time.Second,
		// A client needs two streams, and HTTP/3 three that go one way. It has little to say on them.
		MaxIncomingStreams: 4, MaxIncomingUniStreams: 8,
		InitialStreamReceiveWindow: 64 << 10, MaxStreamReceiveWindow: 256 << 10,
		InitialConnectionReceiveWindow: 128 << 10, MaxConnectionReceiveWindow: 512 << 10,
	})
	for err == nil {
		var conn *quic.Conn
		if conn, err = listener.Accept(context.Background()); err == nil {
			go func() {
				if err := t.sessions.ServeQUICConn(conn); err != nil {
					t.log.Debug().Err(err).Msg("a QUIC connection failed") // Anyone can provoke that.
				}
				_ = hangUp(conn)
			}()
		}
	}
	if !errors.Is(err, quic.ErrTransportClosed) {
		t.log.Warn().Err(err).Msg("WebTransport has failed, so clients will use WebSocket")
	}
}

func (t *webTransport) play(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != webTransportPath {
		http.NotFound(w, r)
		return
	}
	session, err := t.sessions.Upgrade(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	g := r.Context().Value(greetingKey{}).(greeting)
	stream, err := session.AcceptStream(g.conn.Context())
	if err != nil || !g.timer.Stop() || !t.playing.TryAcquire(1) {
		_ = hangUp(g.conn)
		return
	}
	defer t.playing.Release(1)
	t.replication.Play(g.conn.Context(), playSession{stream, session, g.conn})
}

// shutdown gives the streams until ctx ends to say their last.
func (t *webTransport) shutdown(ctx context.Context) {
	_ = t.playing.Acquire(ctx, MaxConnections)
	_ = t.sessions.Close()
	for _, socket := range t.sockets {
		_ = socket.Close()
	}
}

// describe tells a client whether to try WebTransport, and which certificates to trust for it.
func (t *webTransport) describe(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if t == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	hashes := [][]byte{}
	if t.selfSigned != nil {
		var err error
		if hashes, err = t.selfSigned.hashes(time.Now()); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"hashes": hashes})
}

// playSession is a datagram.Session.
type playSession struct {
	*webtransport.Stream
	*webtransport.Session
	conn *quic.Conn
}

func (s playSession) Close() error { return hangUp(s.conn) }
