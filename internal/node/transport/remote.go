package transport

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

const (
	// maxBatchBytes is gRPC's limit on all that remote sends at once. A link's window keeps well within it.
	maxBatchBytes = 4 * clusterWindow
	// abandonAfter is how long a dial or a stream goes on when no link to that address is in use. Remote sleeps
	// for two seconds after a dial that fails, which would delay a node that restarts sooner.
	abandonAfter = 30 * time.Second
)

// connections is Proto.Actor's remote, with a handle on each of its outgoing streams.
type connections struct {
	remote *remote.Remote
	// ended follows the end of a stream that this node did not end itself.
	ended func(address string)

	mu      sync.Mutex
	streams map[*stream]struct{}
	closed  bool
}

type stream struct {
	address string
	cancel  context.CancelFunc
	// cancelled is set once this node has ended it.
	cancelled bool
	// wanted is when a link to the address was last in use, and opened when the dial succeeded.
	wanted, opened time.Time
}

func startRemote(system *actor.ActorSystem, cfg Config, ended func(address string)) (c *connections, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p) // That is how remote says that it cannot listen.
		}
	}()
	c = &connections{ended: ended, streams: map[*stream]struct{}{}}
	security := insecure.NewCredentials()
	if cfg.TLS != nil {
		security = credentials.NewTLS(cfg.TLS)
	}
	config := remote.Configure(bracketed(cfg.Bind.Addr()), int(cfg.Bind.Port()),
		remote.WithAdvertisedHost(cfg.Advertise.String()),
		remote.WithEndpointWriterQueueSize(1024),
		remote.WithEndpointWriterBatchSize(64),
		remote.WithCallOptions(grpc.WaitForReady(true)),
		remote.WithServerOptions(
			grpc.Creds(security),
			grpc.MaxRecvMsgSize(maxBatchBytes),
			// Fixed windows spare each round of the exchange gRPC's probes of the bandwidth.
			grpc.StaticStreamWindowSize(16<<20), grpc.StaticConnWindowSize(16<<20),
			grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 30 * time.Second}),
			grpc.StreamInterceptor(recoverStream),
			grpc.UnaryInterceptor(refuseUnary),
		),
		remote.WithDialOptions(
			grpc.WithTransportCredentials(security),
			grpc.WithNoProxy(),
			grpc.WithStreamInterceptor(c.open),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, Jitter: 0.2, MaxDelay: 200 * time.Millisecond},
				MinConnectTimeout: 2 * time.Second,
			}),
		),
	)
	config.MaxRetryCount = 1
	c.remote = remote.NewRemote(system, config)
	c.remote.Start()
	return c, nil
}

func bracketed(ip netip.Addr) string {
	if ip.Is6() {
		return "[" + ip.String() + "]"
	}
	return ip.String()
}

// recoverStream keeps a message that remote cannot decode from ending the process.
func recoverStream(server any, s grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = status.Errorf(codes.InvalidArgument, "unreadable message: %v", p)
		}
	}()
	return handle(server, s)
}

// refuseUnary guards remote's other methods, which panic.
func refuseUnary(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
	return nil, status.Error(codes.Unimplemented, "this port carries only the cluster's own messages")
}

func (c *connections) open(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
	streamer grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	ctx, cancel := context.WithCancel(ctx)
	s := &stream{address: conn.Target(), cancel: cancel, wanted: time.Now()}
	c.mu.Lock()
	c.streams[s] = struct{}{}
	if c.closed {
		cancel()
	}
	c.mu.Unlock()

	opened, err := streamer(ctx, desc, conn, method, options...)
	forget := func() {
		cancel()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.streams, s)
	}
	if err != nil {
		forget()
		return nil, err
	}
	c.mu.Lock()
	s.opened = time.Now()
	c.mu.Unlock()
	context.AfterFunc(opened.Context(), func() {
		forget()
		c.mu.Lock()
		unasked := !s.cancelled && !c.closed
		c.mu.Unlock()
		if unasked {
			c.ended(s.address)
		}
	})
	return opened, nil
}

// prune ends the streams to addresses that have gone silent. Remote then drops all that it has queued
// for them, and dials again at the next message, rather than wait for TCP to notice a healed network.
func (c *connections) prune(heard map[string]time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.streams {
		last, wanted := heard[s.address]
		if wanted {
			s.wanted = time.Now()
		}
		silent := wanted && !s.opened.IsZero() && time.Since(s.opened) > 2*silentAfter && time.Since(last) > 2*silentAfter
		if silent || time.Since(s.wanted) > abandonAfter {
			s.cancelled = true
			s.cancel()
		}
	}
}

func (c *connections) close() {
	c.mu.Lock()
	c.closed = true
	for s := range c.streams {
		s.cancel()
	}
	c.mu.Unlock()
	// A graceful shutdown flushes nothing, can panic, and hangs on a dead peer.
	c.remote.Shutdown(false)
}
