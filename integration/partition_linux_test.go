package integration

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testenv"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// namespaces puts each node of a world in a network namespace of its own. They meet at a bridge
// in one more, so nothing touches the machine's own network.
type namespaces struct {
	t      testing.TB
	prefix string
}

func (ns namespaces) run(command string) {
	ns.t.Helper()
	args := strings.Fields(strings.ReplaceAll(command, "@", ns.prefix))
	if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		ns.t.Fatalf("%s: %v: %s", command, err, output)
	}
}

func (ns namespaces) add(name string) {
	if output, err := exec.Command("ip", "netns", "add", ns.prefix+name).CombinedOutput(); err != nil {
		testenv.Missing(ns.t, fmt.Sprintf("needs root, and ip to make network namespaces: %v %s", err, output))
	}
	ns.t.Cleanup(func() { ns.run("ip netns delete @" + name) })
}

func ip(n *harness.Node) string { return "10.77.0." + n.Name[1:] }

func startInNamespaces(t *testing.T) (*world, namespaces) {
	w := newWorld(t)
	ns := separate(t, w.Cluster)
	w.Start()
	w.AwaitHealth()
	w.feed()
	return w, ns
}

// separate gives each node of a cluster that has not started its namespace.
func separate(t testing.TB, w *harness.Cluster) namespaces {
	if _, err := exec.LookPath("nft"); err != nil {
		testenv.Missing(t, "needs nft, from nftables")
	}
	ns := namespaces{t, "throng-" + rand.Text()[:8] + "-"}
	ns.add("hub")
	ns.run("ip -n @hub link add hub up type bridge")

	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte(rand.Text()+rand.Text()), 0o600); err != nil {
		t.Fatal(err)
	}
	var minted struct{ Token string }
	if err := json.Unmarshal([]byte(w.Nodes[0].Do("token", "--secret-file", secret, "--role", "operator")), &minted); err != nil {
		t.Fatal(err)
	}
	for _, n := range w.Nodes {
		ns.add(n.Name)
		for _, command := range []string{
			"ip -n @hub link add NAME master hub up type veth peer name eth0 netns @NAME",
			"ip -n @NAME address add " + ip(n) + "/24 dev eth0",
			"ip -n @NAME link set eth0 up",
			"ip -n @NAME link set lo up",
			"ip netns exec @NAME nft add table inet faults",
			"ip netns exec @NAME nft add chain inet faults in { type filter hook input priority 0 ; }",
		} {
			ns.run(strings.ReplaceAll(command, "NAME", n.Name))
		}
		n.Command = []string{"ip", "netns", "exec", ns.prefix + n.Name, self}
		// It binds every address, as in a pod, and has to find its own.
		n.Gossip, n.Args = ip(n)+":7946", append(n.Args, "--secret-file", secret, "--cluster-listen", "0.0.0.0:7946")
		n.Token, n.Dial = minted.Token, dialIn(ns.prefix+n.Name)
	}
	return ns
}

func dialIn(namespace string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			runtime.LockOSThread() // It stays locked, so the thread ends with this goroutine.
			var f *os.File
			if f, err = os.Open("/run/netns/" + namespace); err != nil {
				return
			}
			defer f.Close()
			if err = unix.Setns(int(f.Fd()), unix.CLONE_NEWNET); err == nil {
				conn, err = new(net.Dialer).DialContext(ctx, network, address)
			}
		}()
		<-done
		return conn, err
	}
}

func (ns namespaces) cut(a, b *harness.Node) {
	ns.run("ip netns exec @" + a.Name + " nft add rule inet faults in ip saddr " + ip(b) + " drop")
	ns.run("ip netns exec @" + b.Name + " nft add rule inet faults in ip saddr " + ip(a) + " drop")
}

func (ns namespaces) heal(nodes []*harness.Node) {
	for _, n := range nodes {
		ns.run("ip netns exec @" + n.Name + " nft flush chain inet faults in")
	}
}

func TestAMinorityAcknowledgesNothingAndRejoinsWhenHealed(t *testing.T) {
	w, ns := startInNamespaces(t)
	leader, followers := w.Leader()
	ns.cut(leader, followers[0])
	ns.cut(leader, followers[1])
	stuck := leader.AwaitState("no-quorum").Tick
	if _, err := inject(t.Context(), leader, 12345); err == nil || !strings.Contains(err.Error(), "no quorum") || leader.Ready() {
		t.Errorf("an input to the minority gave %v", err)
	}
	w.goesOn()
	followers[0].AwaitTicks(60)
	if tick := leader.Status().GetTick(); tick > stuck {
		t.Errorf("the minority ran from tick %d to %d", stuck, tick)
	}
	ns.heal(w.Nodes)
	w.verify()
}

func TestOneCutLinkCostsOneNodeUntilItHeals(t *testing.T) {
	w, ns := startInNamespaces(t)
	leader, followers := w.Leader()
	ns.cut(followers[0], followers[1])
	leader.Await("the eviction", func(s *throngv1.Status) bool { return s.Recoveries > 0 })
	w.goesOn()
	status := leader.AwaitTicks(30)
	if idle := slices.DeleteFunc(status.Nodes, func(n *throngv1.NodeStatus) bool { return n.Shards > 0 }); len(idle) != 1 || !idle[0].Alive {
		t.Errorf("the nodes without shards are %v", idle)
	}
	ns.heal(w.Nodes)
	w.verify()
}
