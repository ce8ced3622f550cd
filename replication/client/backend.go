package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
)

// attemptTime is how long one node has to answer a call, besides any wait that the call asks for.
const attemptTime = 10 * time.Second

// NewBackend returns a client of a node's world API, which admits players, takes inputs and
// serves the outbox. The token may be empty if the cluster has no secret, and httpClient may be nil.
func NewBackend(address, token string, httpClient *http.Client) throngv1connect.WorldServiceClient {
	return throngv1connect.NewWorldServiceClient(newBearer(httpClient, token), baseURL(address))
}

// NewClusterBackend is NewBackend for several nodes of one cluster. While a node or a proxy is
// unavailable or silent, a call is tried at the next address, until its context ends. Admit and
// Submit get an idempotency key if they have none, so each still acts once.
//
// Streams and Steer are not repeated. They go to the address that last answered.
func NewClusterBackend(addresses []string, token string, httpClient *http.Client) throngv1connect.WorldServiceClient {
	nodes := &rotation{addresses: slices.Clone(addresses), next: newBearer(httpClient, token)}
	return throngv1connect.NewWorldServiceClient(nodes, "http://cluster", connect.WithInterceptors(connect.UnaryInterceptorFunc(retrying)))
}

type bearer struct {
	client connect.HTTPClient
	token  string
}

func newBearer(httpClient *http.Client, token string) bearer {
	if httpClient == nil {
		httpClient = http.DefaultClient
	}
	return bearer{httpClient, token}
}

func (b bearer) Do(r *http.Request) (*http.Response, error) {
	if b.token != "" {
		r.Header.Set("Authorization", "Bearer "+b.token)
	}
	return b.client.Do(r)
}

// rotation sends requests to one address, and moves on to the next when that fails.
type rotation struct {
	addresses []string
	next      connect.HTTPClient
	turn      atomic.Uint64
}

func (n *rotation) Do(r *http.Request) (*http.Response, error) {
	if len(n.addresses) == 0 {
		return nil, connect.NewError(connect.CodeInvalidArgument, errors.New("no address to connect to"))
	}
	turn := n.turn.Load()
	target, err := url.Parse(baseURL(n.addresses[turn%uint64(len(n.addresses))]) + r.URL.RequestURI())
	if err != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	r = r.WithContext(r.Context())
	r.URL, r.Host = target, target.Host
	response, err := n.next.Do(r)
	if err != nil && !errors.Is(err, context.Canceled) || err == nil && response.StatusCode >= http.StatusBadGateway {
		n.turn.CompareAndSwap(turn, turn+1)
	}
	return response, err
}

func retrying(call connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		limit := attemptTime
		switch r := request.(type) {
		case *connect.Request[throngv1.SteerRequest]:
			return call(ctx, request)
		case *connect.Request[throngv1.AdmitRequest]:
			request = withKey(r, func(m *throngv1.AdmitRequest) *string { return &m.IdempotencyKey })
		case *connect.Request[throngv1.SubmitRequest]:
			request = withKey(r, func(m *throngv1.SubmitRequest) *string { return &m.IdempotencyKey })
		case *connect.Request[throngv1.ReadOutboxRequest]:
			limit += time.Duration(r.Msg.GetWaitMs()) * time.Millisecond
		}
		for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
			attempt, cancel := context.WithTimeout(ctx, limit)
			response, err := call(attempt, request)
			cancel()
			if err == nil || !unanswered(err) {
				return response, err
			}
			if !pause(ctx, backoff) {
				return nil, fmt.Errorf("%w; gave up: %w", err, ctx.Err())
			}
		}
	}
}

// withKey returns a request with an idempotency key. It leaves the caller's alone, which may be sent again as a new one.
func withKey[M any](r *connect.Request[M], field func(*M) *string) *connect.Request[M] {
	if r.Msg == nil || *field(r.Msg) != "" {
		return r
	}
	keyed := *r
	keyed.Msg = any(proto.Clone(any(r.Msg).(proto.Message))).(*M)
	*field(keyed.Msg) = rand.Text()
	return &keyed
}

// unanswered reports whether another node might do better. A reply that was cut off has no code.
func unanswered(err error) bool {
	code := connect.CodeOf(err)
	return code == connect.CodeUnavailable || code == connect.CodeDeadlineExceeded || code == connect.CodeUnknown && !connect.IsWireError(err)
}
