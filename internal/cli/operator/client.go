package operator

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
)

const (
	dialTimeout = 5 * time.Second
	// patience is how long a call is tried again while the cluster is unavailable. It outlasts an election and a recovery.
	patience   = 10 * time.Second
	retryPause = 200 * time.Millisecond
	maxReply   = 128 << 20
)

// connection is the way to the nodes.
type connection struct {
	// urls are the nodes' base URLs, and current is the index of the one in use.
	urls    []string
	current int
	// tls is nil unless one of the --tls flags applies.
	tls *tls.Config
	// http speaks HTTP/2 and adds the token to each request.
	http      *http.Client
	transport *http.Transport
}

// connect checks the flags that say where the nodes are. It does not dial yet.
func (a *app) connect() (*connection, error) {
	if a.link != nil {
		return a.link, nil
	}
	secure, err := a.tlsConfig()
	if err != nil {
		return nil, err
	}
	l := &connection{tls: secure}
	for _, address := range a.addresses {
		base, err := baseURL(strings.TrimSpace(address), l.tls != nil)
		if err != nil {
			return nil, err
		}
		l.urls = append(l.urls, base)
	}
	if len(l.urls) == 0 {
		return nil, errors.New("--addr is empty")
	}
	if a.token == "" && a.secretFile != "" {
		if a.token, err = a.sign(auth.Claims{Role: auth.Operator, Expires: time.Now().Add(defaultLifetime)}); err != nil {
			return nil, err
		}
	}
	a.token = strings.TrimSpace(a.token)
	if strings.ContainsFunc(a.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("--token holds characters that no token has")
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	l.transport = &http.Transport{
		Protocols:           protocols,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:     l.tls.Clone(),
		TLSHandshakeTimeout: dialTimeout,
		// Pings tell a node that is frozen from one that works on a long command.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 3 * time.Second, PingTimeout: 10 * time.Second},
	}
	l.http = &http.Client{Transport: withToken{l.transport, a.token}}
	a.link = l
	return l, nil
}

func (a *app) disconnect() {
	if a.link != nil {
		a.link.transport.CloseIdleConnections()
	}
}

func baseURL(address string, secure bool) (string, error) {
	text, bare := address, !strings.Contains(address, "://")
	if bare {
		text = map[bool]string{false: "http://", true: "https://"}[secure] + address
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", fmt.Errorf("--addr needs HOST:PORT or an http:// or https:// URL, not %q", address)
	}
	if secure && u.Scheme == "http" {
		return "", fmt.Errorf("--tls-ca and --tls-name do not go with %s, which is not encrypted", address)
	}
	if bare && u.Port() == "" {
		_, port, _ := net.SplitHostPort(cli.DefaultAddress)
		u.Host = net.JoinHostPort(u.Hostname(), port)
	}
	return strings.TrimSuffix(u.String(), "/"), nil
}

type withToken struct {
	next  http.RoundTripper
	token string
}

func (t withToken) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+t.token)
	}
	return t.next.RoundTrip(request)
}

type operatorClient = throngv1connect.OperatorServiceClient

func (l *connection) operator() operatorClient {
	return throngv1connect.NewOperatorServiceClient(l.http, l.urls[l.current], connect.WithReadMaxBytes(maxReply))
}

// callPolicy says how a call may be made.
type callPolicy struct {
	// timeout is zero for none.
	timeout time.Duration
	// once is for a call that would act again if it were repeated.
	once bool
	// changes is for a call that may take effect although its answer is lost.
	changes bool
}

var (
	reading  = callPolicy{timeout: 30 * time.Second}
	changing = callPolicy{timeout: 30 * time.Second, changes: true}
	lengthy  = callPolicy{timeout: 10 * time.Minute, changes: true}
)

// call invokes a method of the operator service, such as operatorClient.Pause.
func call[Request, Response any](
	ctx context.Context, a *app, m callPolicy,
	method func(operatorClient, context.Context, *connect.Request[Request]) (*connect.Response[Response], error), request *Request,
) (reply *Response, err error) {
	err = a.try(ctx, m, func(ctx context.Context, client operatorClient) error {
		response, err := method(client, ctx, connect.NewRequest(request))
		if err == nil {
			reply = response.Msg
		}
		return err
	})
	return reply, err
}

// try makes an attempt on one node after the other while they are unavailable, and explains the failure.
func (a *app) try(ctx context.Context, m callPolicy, attempt func(context.Context, operatorClient) error) error {
	l, err := a.connect()
	if err != nil {
		return err
	}
	timeout := cmp.Or(a.timeout, m.timeout)
	if timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	var firstFailure time.Time
	var last error
	for undialled := 0; ; {
		err := attempt(ctx, l.operator())
		switch {
		case err == nil:
			return nil
		case connect.CodeOf(err) == connect.CodeDeadlineExceeded || errors.Is(ctx.Err(), context.DeadlineExceeded):
			if last == nil {
				last = errors.New(`"coordinator status" shows what the world waits for`)
			}
			return m.markUnknownOutcome(fmt.Errorf("timed out after %s; %w", timeout, last))
		case ctx.Err() != nil:
			return m.markUnknownOutcome(errors.New("interrupted"))
		}
		last = a.explain(err)
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
			undialled++
		} else if m.once || connect.CodeOf(err) != connect.CodeUnavailable || isTLSFailure(err) {
			return last
		} else if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		// A node that never answered is more likely mistyped than restarting.
		if firstFailure.IsZero() && undialled == len(l.urls) {
			return last
		}
		if !firstFailure.IsZero() && time.Since(firstFailure) > cmp.Or(a.timeout, patience) {
			return m.markUnknownOutcome(last)
		}
		l.current = (l.current + 1) % len(l.urls)
		if l.current == 0 {
			select {
			case <-time.After(retryPause):
			case <-ctx.Done():
			}
		}
	}
}

// unknownOutcomeError is the failure of a command whose outcome is not known.
type unknownOutcomeError struct{ error }

func (m callPolicy) markUnknownOutcome(err error) error {
	if !m.changes {
		return err
	}
	return unknownOutcomeError{fmt.Errorf("%w (the command may still take effect)", err)}
}

func isTLSFailure(err error) bool {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	return unverified || errors.Is(err, http.ErrSchemeMismatch)
}

// explain turns the error of a call into a message for people.
func (a *app) explain(err error) error {
	failure, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return err
	}
	node := strings.TrimPrefix(a.link.urls[a.link.current], "http://")
	cause := failure.Unwrap()
	if request, ok := errors.AsType[*url.Error](err); ok {
		cause = request.Err
	}
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case failure.Code() == connect.CodeUnauthenticated && a.token == "":
		return fmt.Errorf(`%s needs a token: pass --token or set THRONG_TOKEN; "coordinator token" makes one`, node)
	case connect.IsWireError(err):
		return errors.New(failure.Message())
	case op != nil && op.Op == "dial":
		cause = op.Err
		if errors.As(err, new(*os.SyscallError)) {
			cause = errors.Unwrap(op.Err)
		}
		return fmt.Errorf("cannot reach a node at %s: %w; is one running, and is --addr right?", strings.Join(a.addresses, " or "), cause)
	case isTLSFailure(err):
		return fmt.Errorf("cannot connect securely to %s: %w", node, cause)
	case failure.Code() == connect.CodePermissionDenied:
		return fmt.Errorf("%s refused the request; without a secret, a node answers only to a loopback name", node)
	case failure.Code() == connect.CodeUnimplemented:
		return fmt.Errorf("%s is not a Throng node, or is too old for this command", node)
	}
	return fmt.Errorf("no answer from %s: %w; it has stopped, wants https://, or is not a node's API port", node, cause)
}
