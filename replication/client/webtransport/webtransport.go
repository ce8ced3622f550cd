// Package webtransport lets a client play over WebTransport, where a lost packet delays a frame
// by a tick and not by a round trip. It is apart from package client because it links QUIC.
//
//	c, err := client.Dial(ctx, client.Options{Addresses: nodes, Token: token, Transport: webtransport.Dialer{}})
//
// Where that does not work, the client uses a WebSocket. [client.Client.Transport] says which it has.
package webtransport

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"

	"github.com/throng-sim/throng/internal/base/datagram"
)

const (
	path           = "/webtransport"
	maxAnswerBytes = 4 << 10
)

// Dialer is a client.Transport. Its zero value is ready for use.
type Dialer struct {
	// TLS checks a node that has a certificate of its own. If it is nil, the settings of the
	// client's HTTPClient apply, provided that its Transport is an [http.Transport].
	TLS *tls.Config
	// DialContext opens the UDP socket. It may be nil.
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
}

// Open asks the node at a URL which certificates to trust, and opens a session at the same host and port number.
func (d Dialer) Open(ctx context.Context, node string, web *http.Client) (datagram.Session, error) {
	target, err := url.Parse(node + path)
	if err != nil {
		return nil, err
	}
	if web == nil {
		web = http.DefaultClient
	}
	secure := target.Scheme == "https" || target.Scheme == "wss"
	port := target.Port()
	switch {
	case port == "" && secure:
		port = "443"
	case port == "":
		port = "80"
	}
	target.Scheme = map[bool]string{false: "http", true: "https"}[secure]
	hashes, err := askForHashes(ctx, *web, target.String())
	if err != nil {
		return nil, err
	}
	address := net.JoinHostPort(target.Hostname(), port)
	conn, err := d.dial(ctx, address, d.trust(target.Hostname(), hashes, web))
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn}
	opener, err := new(webtransport.Transport).NewClientConn(conn)
	if err == nil {
		// The library's wait for the node's answer does not end with ctx.
		defer context.AfterFunc(ctx, func() { s.Close() })()
		_, s.Session, err = opener.Dial(ctx, "https://"+address+target.EscapedPath(), nil)
	}
	if err == nil {
		s.Stream, err = s.OpenStreamSync(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func askForHashes(ctx context.Context, web http.Client, address string) ([][]byte, error) {
	// A redirection could lead away from TLS.
	web.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true // The connection would only sit idle.
	response, err := web.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", datagram.ErrUnreachable, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the node does not offer WebTransport: %s answered %s", address, response.Status)
	}
	var offer struct{ Hashes [][]byte }
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&offer); err != nil {
		return nil, fmt.Errorf("the answer of %s: %w", address, err)
	}
	return offer.Hashes, nil
}

// trust returns settings that accept only a certificate with one of the hashes or, if there are none, what HTTPS would.
func (d Dialer) trust(host string, hashes [][]byte, web *http.Client) *tls.Config {
	config := d.TLS
	if transport, ok := web.Transport.(*http.Transport); ok && config == nil {
		config = transport.TLSClientConfig
	}
	if config == nil || len(hashes) > 0 {
		config = new(tls.Config)
	}
	config = config.Clone()
	config.NextProtos = []string{http3.NextProtoH3}
	if config.ServerName == "" {
		config.ServerName = host
	}
	if len(hashes) > 0 {
		config.InsecureSkipVerify = true // The hash takes the place of a chain.
		config.VerifyConnection = func(state tls.ConnectionState) error {
			hash := sha256.Sum256(state.PeerCertificates[0].Raw)
			if !slices.ContainsFunc(hashes, func(h []byte) bool { return bytes.Equal(h, hash[:]) }) {
				return errors.New("the certificate on UDP is not one that the node named over HTTP")
			}
			return nil
		}
	}
	return config
}

func (d Dialer) dial(ctx context.Context, address string, trust *tls.Config) (*quic.Conn, error) {
	dial := d.DialContext
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	socket, err := dial(ctx, "udp", address)
	if err != nil {
		return nil, err
	}
	conn, err := quic.Dial(ctx, connected{socket}, socket.RemoteAddr(), trust, &quic.Config{
		EnableDatagrams: true, EnableStreamResetPartialDelivery: true, RequireStreamCreditRelease: true,
		InitialPacketSize: 1200, DisablePathMTUDiscovery: true, MaxIdleTimeout: 30 * time.Second,
		// A small window lets the node see soon that the program has stopped reading. It grows for one that keeps up.
		InitialStreamReceiveWindow: 128 << 10,
	})
	if err != nil {
		socket.Close()
		return nil, err
	}
	context.AfterFunc(conn.Context(), func() { socket.Close() })
	return conn, nil
}

// connected lets QUIC use a connected socket, which fails as soon as the node's host says that the port is closed.
type connected struct{ net.Conn }

func (c connected) ReadFrom(p []byte) (int, net.Addr, error) {
	n, err := c.Read(p)
	return n, c.RemoteAddr(), err
}

func (c connected) WriteTo(p []byte, _ net.Addr) (int, error) { return c.Write(p) }

// SetReadBuffer takes what the system grants. QUIC would print a warning for an error.
func (c connected) SetReadBuffer(bytes int) error {
	if socket, ok := c.Conn.(*net.UDPConn); ok {
		_ = socket.SetReadBuffer(bytes)
	}
	return nil
}

// SetWriteBuffer leaves the buffer as it is, since a client sends little.
func (connected) SetWriteBuffer(int) error { return nil }

// session is a datagram.Session.
type session struct {
	*webtransport.Stream
	*webtransport.Session
	conn *quic.Conn
}

func (s *session) Close() error {
	return s.conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "")
}
