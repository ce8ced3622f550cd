package replication_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	wt "github.com/quic-go/webtransport-go"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/base/datagram"
	"github.com/throng-sim/throng/internal/server"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
	"github.com/throng-sim/throng/replication/client/webtransport"
)

// dialDatagrams dials until the client has WebTransport. On a busy machine a handshake can be slow enough for it to fall back.
func (g *game) dialDatagrams(o client.Options) viewer {
	g.t.Helper()
	if o.Transport == nil {
		o.Transport = webtransport.Dialer{}
	}
	for {
		v := g.dial(o)
		if v.Transport() == "webtransport" {
			return v
		}
		v.Close()
		time.Sleep(500 * time.Millisecond) // A session may connect twice a second.
	}
}

// relay returns another address for the node, whose UDP goes to a target. Each packet arrives once for each delay that fate gives.
func (g *game) relay(target string, fate func() []time.Duration) string {
	address, _ := g.proxy()
	near, err := net.ListenPacket("udp", address)
	if err != nil {
		return g.relay(target, fate)
	}
	g.t.Cleanup(func() { near.Close() })
	var mu sync.Mutex
	forward := func(packet []byte, send func([]byte)) {
		mu.Lock()
		defer mu.Unlock()
		packet = slices.Clone(packet)
		for _, delay := range fate() {
			time.AfterFunc(delay, func() { send(packet) })
		}
	}
	go func() {
		sockets, packet := map[string]net.Conn{}, make([]byte, 2048)
		for {
			n, from, err := near.ReadFrom(packet)
			if err != nil {
				return
			}
			far := sockets[from.String()]
			if far == nil {
				far = must(net.Dial("udp", target))
				defer far.Close()
				sockets[from.String()] = far
				go func() {
					packet := make([]byte, 2048)
					for n, err := far.Read(packet); err == nil; n, err = far.Read(packet) {
						forward(packet[:n], func(p []byte) { _, _ = near.WriteTo(p, from) })
					}
				}()
			}
			forward(packet[:n], func(p []byte) { _, _ = far.Write(p) })
		}
	}()
	return address
}

func passed() []time.Duration  { return []time.Duration{0} }
func dropped() []time.Duration { return nil }

// lossy loses a tenth of the packets, doubles as many, and puts all out of order.
func lossy() func() []time.Duration {
	r := rand.New(rand.NewPCG(1, 2))
	return func() (delays []time.Duration) {
		for range []int{0, 1, 1, 1, 1, 1, 1, 1, 1, 2}[r.IntN(10)] {
			delays = append(delays, time.Duration(r.IntN(50))*time.Millisecond)
		}
		return delays
	}
}

// unruly loses, delays and doubles a session's datagrams above QUIC, which would itself drop a doubled packet.
type unruly struct {
	datagram.Session
	sendFate, receiveFate func() []time.Duration
	arrived               chan []byte
}

func (unruly) Open(ctx context.Context, node string, web *http.Client) (datagram.Session, error) {
	session, err := webtransport.Dialer{}.Open(ctx, node, web)
	if err != nil {
		return nil, err
	}
	u := unruly{session, lossy(), lossy(), make(chan []byte, 256)}
	go func() {
		var underWay sync.WaitGroup
		defer close(u.arrived)
		defer underWay.Wait()
		for data, err := session.ReceiveDatagram(context.Background()); err == nil; data, err = session.ReceiveDatagram(context.Background()) {
			for _, delay := range u.receiveFate() {
				underWay.Go(func() {
					time.Sleep(3 * delay)
					u.arrived <- data
				})
			}
		}
	}()
	return u, nil
}

func (u unruly) SendDatagram(data []byte) error {
	for _, delay := range u.sendFate() {
		time.AfterFunc(3*delay, func() { _ = u.Session.SendDatagram(data) })
	}
	return nil
}

func (u unruly) ReceiveDatagram(context.Context) ([]byte, error) {
	if data, ok := <-u.arrived; ok {
		return data, nil
	}
	return nil, io.EOF
}

func TestLostLateAndDoubledDatagramsChangeNeitherMirrorNorInputs(t *testing.T) {
	g := startGame(t)
	backend := g.token(auth.Backend)
	steady, shaken := g.dial(client.Options{Token: backend}), g.dialDatagrams(client.Options{Token: backend, Transport: unruly{}})
	ann := g.dialDatagrams(client.Options{Token: g.admit("ann", testgame.JoinData{}).GetToken(), Transport: unruly{}})
	var last uint64
	for range 60 {
		last = must(ann.Send("move", nil))
		if f := ann.next(); len(f.Refused) > 0 {
			t.Fatal(f.Refused)
		}
	}
	tick := ann.untilApplied(last).Tick
	if walk := ann.value(ann.Entity(), "walk"); !strings.Contains(walk, `"steps":60`) || g.server.Stats().PlayerInputs != 60 {
		t.Errorf("60 inputs gave %s, and %d were logged", walk, g.server.Stats().PlayerInputs)
	}
	for steady.Mirror().Tick() < tick || steady.Mirror().Tick() != shaken.Mirror().Tick() {
		if steady.Mirror().Tick() <= shaken.Mirror().Tick() {
			steady.next()
		} else {
			shaken.next()
		}
	}
	if steady.Mirror().Len() != 201 || shaken.Mirror().Len() != 201 {
		t.Errorf("the mirrors hold %d and %d entities", steady.Mirror().Len(), shaken.Mirror().Len())
	}
	for e := range steady.Mirror().Entities() {
		for _, fragment := range e.Fragments() {
			if want, got := steady.value(e.ID(), fragment), shaken.value(e.ID(), fragment); got != want {
				t.Fatalf("entity %d has %s, and %s over WebSocket", e.ID(), got, want)
			}
		}
	}
	ann.leave()
}

func TestALargeFrameComesOverWebTransport(t *testing.T) {
	g := startGame(t, "params.entities=4000")
	v := g.dialDatagrams(client.Options{Token: g.token(auth.Backend)})
	if size := v.next().Size; size < 32<<10 || v.next().Full || v.Mirror().Len() != 4000 {
		t.Errorf("%d bytes brought %d entities", size, v.Mirror().Len())
	}
}

func TestTheNodeLetsGoOfAWebTransportSubscriberThatStopsReading(t *testing.T) {
	g := startGame(t, "params.entities=2000")
	stalled := g.dialDatagrams(client.Options{Token: g.token(auth.Backend), Exact: true})
	stalled.next()
	g.until("the gateway lets go of it", func() bool { s := g.server.Stats(); return s.Stalls == 1 && s.Entities == 0 })
	if f := stalled.until(func(f *client.Frame) bool { return f.Full }); !f.EventsMissed || stalled.Mirror().Len() != 2000 {
		t.Errorf("it resumes with %d entities; missed is %v", stalled.Mirror().Len(), f.EventsMissed)
	}
}

func TestTheGoClientFallsBackToWebSocket(t *testing.T) {
	g := startGame(t)
	stranger := g.serve(func(o *server.Options) { o.CertificateSeed = []byte("another secret") })
	off := g.serve(func(o *server.Options) { o.UDP = nil })
	closed, _ := g.proxy()
	for name, address := range map[string]string{
		"UDP is dropped": g.relay(g.address, dropped), "UDP is refused": closed, "it is switched off": off,
		"UDP reaches a node with another certificate": g.relay(stranger, passed),
	} {
		v := g.dial(client.Options{Addresses: []string{address}, Token: g.token(auth.Backend), Transport: webtransport.Dialer{}})
		if v.next(); v.Transport() != "websocket" {
			t.Errorf("when %s, it has %q", name, v.Transport())
		}
		v.Close()
	}
}

func TestAPlayerGoesOnOverWebSocketWhenUDPStops(t *testing.T) {
	g := startGame(t)
	var blocked atomic.Bool
	address := g.relay(g.address, func() []time.Duration { return map[bool][]time.Duration{false: passed()}[blocked.Load()] })
	ann := g.dialDatagrams(client.Options{Addresses: []string{address}, Token: g.admit("ann", testgame.JoinData{}).GetToken()})
	must(ann.Send("move", nil))
	blocked.Store(true)
	ann.untilApplied(must(ann.Send("move", nil)))
	if walk := ann.value(ann.Entity(), "walk"); !strings.Contains(walk, `"steps":2`) || ann.Transport() != "websocket" {
		t.Errorf("it has %s by %q", walk, ann.Transport())
	}
}

func TestWebTransportUsesTheNodesCertificateAndChecksIt(t *testing.T) {
	g := startGame(t)
	lender := httptest.NewUnstartedServer(nil)
	lender.StartTLS()
	defer lender.Close()
	address := g.serve(func(o *server.Options) { o.TLS = &tls.Config{Certificates: lender.TLS.Certificates} })
	o := client.Options{Addresses: []string{"https://" + address}, Token: g.token(auth.Backend), HTTPClient: lender.Client()}
	g.dialDatagrams(o).next()
	g.until("a client that trusts nobody refuses the certificate", func() bool {
		_, err := webtransport.Dialer{TLS: &tls.Config{RootCAs: x509.NewCertPool()}}.Open(g.ctx, o.Addresses[0], o.HTTPClient)
		if err == nil {
			t.Fatal("it has connected")
		}
		return errors.As(err, new(x509.UnknownAuthorityError))
	})
}

func TestWebTransportKeepsToTheOriginsAndServesNothingElse(t *testing.T) {
	g := startGame(t)
	listed := g.serve(func(o *server.Options) { o.Origins = []string{"https://game.example"} })
	open := g.serve(func(o *server.Options) { o.Auth = auth.New(nil) })
	for _, c := range []struct {
		url, origin string
		status      int
	}{
		{g.address + "/webtransport", "https://other.example", http.StatusOK},
		{listed + "/webtransport", "https://game.example", http.StatusOK},
		{listed + "/webtransport", "https://other.example", http.StatusForbidden},
		{open + "/webtransport", "http://" + open, http.StatusOK},
		{open + "/webtransport", "https://other.example", http.StatusForbidden},
		{g.address + "/healthz", "", http.StatusNotFound},
	} {
		dialer := wt.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
		response, session, err := dialer.Dial(g.ctx, "https://"+c.url, http.Header{"Origin": {c.origin}})
		if response == nil || response.StatusCode != c.status {
			t.Errorf("%+v gives %v and %v", c, response, err)
		}
		if err == nil {
			_ = session.CloseWithError(0, "")
		}
	}
}

func TestWebTransportKeepsToTokensAndLimits(t *testing.T) {
	g := startGame(t)
	subscribe := func(token string) string {
		return fmt.Sprintf(`{"subscribe": {"token": %q, "encoding": "ENCODING_COMPACT"}}`, token)
	}
	good := subscribe(g.token(auth.Backend))
	for name, c := range map[string]struct {
		messages []string
		code     string
	}{
		"no token":         {[]string{subscribe("")}, "unauthenticated"},
		"an expired token": {[]string{subscribe(must(g.authority.Sign(auth.Claims{Role: auth.Backend, Expires: time.Now().Add(-time.Hour)})))}, "unauthenticated"},
		"a broken message": {[]string{good, "{"}, "invalid_argument"},
		"an oversized one": {[]string{good, strings.Repeat(" ", 300<<10)}, "resource_exhausted"},
		"a flood of pings": {append([]string{good}, slices.Repeat([]string{`{"command": {"ping": true}}`}, 50_000)...), "resource_exhausted"},
		"no subscribing":   {[]string{`{"command": {"leave": true}}`}, "invalid_argument"},
	} {
		conn := must(datagram.Open(g.ctx, must(webtransport.Dialer{}.Open(g.ctx, "http://"+g.address, nil)), 1<<20))
		go func() {
			for _, message := range c.messages {
				if conn.Write(g.ctx, websocket.MessageText, []byte(message)) != nil {
					return
				}
			}
		}()
		r := new(throngv1.PlayResponse)
		for r.GetClosed() == nil {
			kind, data, err := conn.Read(g.ctx)
			if err == nil && kind == websocket.MessageText {
				err = protojson.Unmarshal(data, r)
			}
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
		if r.GetClosed().GetCode() != c.code {
			t.Errorf("%s gives {%v}", name, r)
		}
		_ = conn.CloseNow()
	}
}

func TestTheGoClientLinksNoQUICUnasked(t *testing.T) {
	t.Parallel()
	if packages := string(must(exec.Command("go", "list", "-deps", "./client", "../ecs", "../shard").Output())); strings.Contains(packages, "quic-go") {
		t.Errorf("they import:\n%s", packages)
	}
}

func TestJavaScriptSequencesDatagrams(t *testing.T) {
	t.Parallel()
	runNode(t, nil, "test/sequencer.test.js")
	runNode(t, nil, "test/webtransport.test.js")
}

func TestChromiumPlaysOverWebTransportAndFallsBack(t *testing.T) {
	chromium := tool(t, "chromium")
	needPackages(t)
	g := startGame(t)
	runNode(t, []string{
		"THRONG_ADDR=" + g.address, "THRONG_LOSSY=" + g.relay(g.address, lossy()), "THRONG_BLOCKED=" + g.relay(g.address, dropped),
		"THRONG_TOKEN=" + g.token(auth.Backend), "CHROMIUM=" + chromium,
	}, "test/run-webtransport.js")
}
