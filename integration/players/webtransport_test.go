package players

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
	"github.com/throng-sim/throng/replication/client/webtransport"
)

// dialBy dials until the client has a transport. On a busy machine a handshake can be slow enough for it to fall back.
func dialBy(t testing.TB, transport string, o client.Options) (c *client.Client) {
	t.Helper()
	harness.Await(t, "a connection by "+transport, func() bool {
		var err error
		c, err = client.Dial(harness.Context(t), o)
		return err == nil && (c.Transport() == transport || c.Close() != nil)
	})
	t.Cleanup(func() { c.Close() })
	return c
}

func TestWebTransportReachesGatewaysAndOutlivesThem(t *testing.T) {
	t.Parallel()
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("0123456789abcdef0123456789abcdef"), 0o600); err != nil {
		t.Fatal(err)
	}
	cluster := harness.New(t, must(os.Executable()), 1)
	world, gateway := cluster.Nodes[0], cluster.AddGateway("g1")
	token := must(auth.New(must(auth.ReadSecret(secret))).Sign(auth.Claims{Role: auth.Operator, Expires: time.Now().Add(time.Hour)}))
	for _, n := range []*harness.Node{world, gateway} {
		n.Env, n.Args, n.Token = []string{asNode + "=1"}, append(n.Args, "--secret-file", secret), token
		n.Start()
	}
	gateway.AwaitState("running")

	// As behind a load balancer, TCP reaches one node and UDP another.
	elsewhere := webtransport.Dialer{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, gateway.Address)
	}}
	if c := dialBy(t, "webtransport", client.Options{Addresses: []string{world.Address}, Token: token, Transport: elsewhere}); c.Node() != gateway.Name {
		t.Errorf("it is on %s", c.Node())
	}

	admitted := must(client.NewBackend(world.Address, token, nil).Admit(harness.Context(t), connect.NewRequest(&throngv1.AdmitRequest{Key: "ann", Data: []byte(`{"Policy": "player"}`)})))
	var w *walker
	harness.Await(t, "a player on the gateway", func() bool {
		w = newWalker(t, dialBy(t, "webtransport", client.Options{Addresses: []string{gateway.Address, world.Address}, Token: admitted.Msg.GetToken(), Transport: webtransport.Dialer{}}))
		return w.Node() == gateway.Name || w.Close() != nil
	})
	w.play(30, func(applied uint64) {
		if applied >= 10 {
			gateway.Kill()
		}
	})
	if w.Node() != world.Name || w.Transport() != "webtransport" {
		t.Errorf("it is on %s by %q", w.Node(), w.Transport())
	}
}

func TestWebTransportIsAtBothAddressesOfLocalhost(t *testing.T) {
	t.Parallel()
	probe, err := net.ListenPacket("udp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	probe.Close()
	n := harness.Lone(t, must(os.Executable()))
	n.Env = []string{asNode + "=1"}
	n.Start()
	asABrowser := webtransport.Dialer{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, strings.Replace(address, "localhost", "[::1]", 1))
	}}
	c := dialBy(t, "webtransport", client.Options{Addresses: []string{strings.Replace(n.Address, "127.0.0.1", "localhost", 1)}, Transport: asABrowser})
	if _, err := c.Next(harness.Context(t)); err != nil {
		t.Error(err)
	}
}

func TestWebTransportIsOnUnlessItCannotOrMustNotBe(t *testing.T) {
	t.Parallel()
	archive := filepath.Join(t.TempDir(), "archive")
	start := func(n *harness.Node, transport string) {
		t.Helper()
		n.Env = []string{asNode + "=1"}
		n.Start()
		c := dialBy(t, transport, client.Options{Addresses: []string{n.Address}, Transport: webtransport.Dialer{}})
		if _, err := c.Next(harness.Context(t)); err != nil || c.Mirror().Len() == 0 {
			t.Fatalf("%v shows %d entities by %s: %v", n.Args, c.Mirror().Len(), transport, err)
		}
		offer := must(http.Get("http://" + n.Address + "/webtransport"))
		defer offer.Body.Close()
		if (offer.StatusCode == http.StatusOK) != (transport == "webtransport") {
			t.Errorf("%v answers %s", n.Args, offer.Status)
		}
		c.Close()
		harness.Terminate(n)
	}
	off := harness.Lone(t, must(os.Executable()), "--no-webtransport", "--archive", archive)
	off.DataDir = filepath.Join(t.TempDir(), "data")
	start(off, "websocket")
	start(harness.Lone(t, must(os.Executable()), "--replay", archive), "webtransport")

	crowded := harness.Lone(t, must(os.Executable()))
	taken := must(net.ListenPacket("udp", crowded.Address))
	defer taken.Close()
	start(crowded, "websocket")
	if !slices.ContainsFunc(strings.Split(crowded.Log(), "\n"), func(line string) bool {
		return strings.Contains(line, "cannot listen for WebTransport") && strings.Contains(line, crowded.Address)
	}) {
		t.Errorf("it does not say why:\n%s", crowded.Log())
	}
}
