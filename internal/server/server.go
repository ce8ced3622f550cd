// Package server is a node's one HTTP server: the operator service, the world service,
// health, metrics, profiles and the inspector, behind one set of guards.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
	"github.com/throng-sim/throng/replication"
)

// The limits of the server.
const (
	MaxMessageBytes = 1 << 20
	MaxConnections  = 32_768
	maxHeaderBytes  = 32 << 10
	headerTimeout   = 10 * time.Second
	idleTimeout     = 2 * time.Minute
)

// Options say what a server serves.
type Options struct {
	// Node must not have been started.
	Node        Node
	Replication *replication.Server
	Auth        *auth.Authority
	// Loopback is set if only this machine can reach the server.
	Loopback bool
	// Origins lists the web pages that may call the API besides the inspector, or "*" for all.
	// If it is empty, any may when the node has a secret, and none otherwise.
	Origins []string
	// TLS is nil for plain HTTP/1 and HTTP/2.
	TLS *tls.Config
	// UDP has the sockets for WebTransport, if any, at the API's port number. The caller closes them.
	UDP []net.PacketConn
	// CertificateSeed makes nodes without TLS agree on their certificates for WebTransport. It may be nil.
	CertificateSeed []byte
	// Metrics serves /metrics, and Pages all that no other route does. Both may be nil.
	Metrics, Pages http.Handler
	// Play holds the files of /play/, or is nil.
	Play fs.FS
	Log  zerolog.Logger
}

// Server answers HTTP requests for one node.
type Server struct {
	http *http.Server
	// webTransport is nil without Options.UDP.
	webTransport *webTransport
	// common are the options of every Connect handler.
	common []connect.HandlerOption
}

// New returns a server that is ready to Serve.
func New(o Options) *Server {
	s := &Server{common: []connect.HandlerOption{
		connect.WithReadMaxBytes(MaxMessageBytes),
		strictJSON(),
		connect.WithCompressMinBytes(4 << 10),
		connect.WithRecover(func(_ context.Context, spec connect.Spec, _ http.Header, cause any) error {
			o.Log.Error().Str("method", spec.Procedure).Any("panic", fmt.Sprint(cause)).Msg("a request failed")
			return connect.NewError(connect.CodeInternal, errors.New("internal error; see the node's log"))
		}),
	}}
	if len(o.UDP) > 0 {
		s.webTransport = newWebTransport(o)
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	s.http = &http.Server{
		Handler:           newGuard(o, acceptWebText(s.routes(o))),
		Protocols:         protocols,
		TLSConfig:         o.TLS,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		// Pings find the clients that vanished without closing their streams.
		HTTP2:    &http.HTTP2Config{MaxConcurrentStreams: 4096, SendPingTimeout: 30 * time.Second},
		ErrorLog: log.New(debugWriter{o.Log}, "", 0),
	}
	return s
}

func (s *Server) routes(o Options) http.Handler {
	mux := http.NewServeMux()
	service, options := newOperator(o.Node, o.Log), append([]connect.HandlerOption{connect.WithInterceptors(errorCodes())}, s.common...)
	path, operator := throngv1connect.NewOperatorServiceHandler(service, options...)
	mux.Handle(path, o.Auth.Restrict(auth.Operator, limitStalls(operator, stallTime)))
	_, revise := throngv1connect.NewOperatorServiceHandler(service, append(options, connect.WithReadMaxBytes(maxRevisionBytes))...)
	mux.Handle(throngv1connect.OperatorServiceReviseScenarioProcedure, o.Auth.Restrict(auth.Operator, revise))
	path, world := o.Replication.Service(s.common...)
	mux.Handle(path, o.Auth.Authenticate(world))
	// A browser cannot set a header on a WebSocket, so its token comes in the first message.
	mux.Handle("/ws", o.Replication.WebSocket())
	mux.HandleFunc("GET "+webTransportPath, s.webTransport.describe)

	reflector := grpcreflect.NewStaticReflector(throngv1connect.OperatorServiceName, throngv1connect.WorldServiceName, grpchealth.HealthV1ServiceName)
	mux.Handle(grpcreflect.NewHandlerV1(reflector, s.common...))
	mux.Handle(grpcreflect.NewHandlerV1Alpha(reflector, s.common...))
	mux.Handle(grpchealth.NewHandler(health{o.Node}, s.common...))
	mux.Handle("GET /healthz", probe(o.Node.Live))
	mux.Handle("GET /readyz", probe(o.Node.Ready))

	profiles := http.NewServeMux()
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)
	mux.Handle("/debug/pprof/", o.Auth.Restrict(auth.Operator, profiles))
	if o.Metrics != nil {
		mux.Handle("GET /metrics", o.Metrics)
	}
	if o.Play != nil {
		mux.Handle("GET /play/", http.StripPrefix("/play", http.FileServerFS(o.Play)))
	}
	if o.Pages != nil {
		mux.Handle("/", o.Pages)
	}
	return mux
}

// Serve answers requests until Shutdown, and then returns nil.
func (s *Server) Serve(listener net.Listener) error {
	if s.webTransport != nil {
		for _, socket := range s.webTransport.sockets {
			go s.webTransport.serve(socket)
		}
	}
	listener = netutil.LimitListener(listener, MaxConnections)
	var err error
	if s.http.TLSConfig != nil {
		err = s.http.ServeTLS(listener, "", "")
	} else {
		err = s.http.Serve(listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Shutdown lets the requests under way finish until ctx ends, and then cuts them off.
func (s *Server) Shutdown(ctx context.Context) {
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	if s.webTransport != nil {
		s.webTransport.shutdown(ctx)
	}
}

func probe(check func() error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}

// health answers gRPC health checks with what /readyz says.
type health struct{ node Node }

func (h health) Check(_ context.Context, request *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	switch request.Service {
	case "", throngv1connect.OperatorServiceName, throngv1connect.WorldServiceName:
	default:
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("there is no service %q", request.Service))
	}
	status := grpchealth.StatusNotServing
	if h.node.Ready() == nil {
		status = grpchealth.StatusServing
	}
	return &grpchealth.CheckResponse{Status: status}, nil
}

// debugWriter keeps net/http's complaints about clients, which anyone can provoke, out of the normal log.
type debugWriter struct{ log zerolog.Logger }

func (d debugWriter) Write(line []byte) (int, error) {
	level, text := zerolog.DebugLevel, strings.TrimSpace(string(line))
	if strings.Contains(text, "panic serving") || strings.Contains(text, "Accept error") {
		level = zerolog.ErrorLevel
	}
	d.log.WithLevel(level).Str("component", "http").Msg(text)
	return len(line), nil
}
