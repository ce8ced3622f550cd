package harness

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
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throng-sim/throng/internal/testing/testenv"
)

// Namespaces puts each node of a cluster in a network namespace of its own. They meet at a bridge
// in one more, so nothing touches the machine's own network.
type Namespaces struct {
	t      testing.TB
	prefix string
}

// Run runs a command, in which @NAME is a node's namespace, and returns its output.
func (ns Namespaces) Run(command string) string {
	ns.t.Helper()
	args := strings.Fields(strings.ReplaceAll(command, "@", ns.prefix))
	output, err := exec.Command(args[0], args[1:]...).CombinedOutput()
	if err != nil {
		ns.t.Fatalf("%s: %v: %s", command, err, output)
	}
	return string(output)
}

func (ns Namespaces) add(name string) {
	if output, err := exec.Command("ip", "netns", "add", ns.prefix+name).CombinedOutput(); err != nil {
		testenv.Missing(ns.t, fmt.Sprintf("needs root, and ip to make network namespaces: %v %s", err, output))
	}
	ns.t.Cleanup(func() { ns.Run("ip netns delete @" + name) })
}

func ip(n *Node) string { return "10.77.0." + n.Name[1:] }

// Separate gives each node of a cluster that has not started its namespace.
func (c *Cluster) Separate() Namespaces {
	t := c.t
	if _, err := exec.LookPath("nft"); err != nil {
		testenv.Missing(t, "needs nft, from nftables")
	}
	ns := Namespaces{t, "throng-" + rand.Text()[:8] + "-"}
	ns.add("hub")
	ns.Run("ip -n @hub link add hub up type bridge")

	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte(rand.Text()+rand.Text()), 0o600); err != nil {
		t.Fatal(err)
	}
	var minted struct{ Token string }
	if err := json.Unmarshal([]byte(c.Nodes[0].Do("token", "--secret-file", secret, "--role", "operator")), &minted); err != nil {
		t.Fatal(err)
	}
	for _, n := range c.Nodes {
		ns.add(n.Name)
		for _, command := range []string{
			"ip -n @hub link add NAME master hub up type veth peer name eth0 netns @NAME",
			"ip -n @NAME address add " + ip(n) + "/24 dev eth0",
			"ip -n @NAME link set eth0 up",
			"ip -n @NAME link set lo up",
			"ip netns exec @NAME nft add table inet faults",
			"ip netns exec @NAME nft add chain inet faults in { type filter hook input priority 0 ; }",
		} {
			ns.Run(strings.ReplaceAll(command, "NAME", n.Name))
		}
		n.Command = []string{"ip", "netns", "exec", ns.prefix + n.Name, c.binary}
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

// Cut drops all packets between two nodes, until Heal.
func (ns Namespaces) Cut(a, b *Node) {
	ns.Run("ip netns exec @" + a.Name + " nft add rule inet faults in ip saddr " + ip(b) + " drop")
	ns.Run("ip netns exec @" + b.Name + " nft add rule inet faults in ip saddr " + ip(a) + " drop")
}

// Heal undoes Cut.
func (ns Namespaces) Heal(nodes []*Node) {
	for _, n := range nodes {
		ns.Run("ip netns exec @" + n.Name + " nft flush chain inet faults in")
	}
}

// Impair delays the packets to and from a node by some time, give or take a jitter, and loses a percentage of them.
func (ns Namespaces) Impair(n *Node, delay, jitter time.Duration, loss float64) {
	if _, err := exec.LookPath("wirefilter"); err != nil {
		testenv.Missing(ns.t, "needs vde_switch and wirefilter, from vde-switch and vde-wirefilter")
	}
	// The node's link moves to a bridge of its own, which reaches the hub through two taps.
	for _, command := range []string{
		"ip -n @hub tuntap add NAME-a mode tap", "ip -n @hub tuntap add NAME-b mode tap", "ip -n @hub link add NAME-br up type bridge",
		"ip -n @hub link set NAME master NAME-br", "ip -n @hub link set NAME-a master NAME-br up", "ip -n @hub link set NAME-b master hub up",
	} {
		ns.Run(strings.ReplaceAll(command, "NAME", n.Name))
	}
	socket := filepath.Join(ns.t.TempDir(), "s")
	ns.start("vde_switch", "--hub", "--tap", n.Name+"-a", "--sock", socket)
	Await(ns.t, "the switch", func() bool {
		_, err := os.Stat(filepath.Join(socket, "ctl"))
		return err == nil
	})
	ns.start("wirefilter", "-v", socket+":tap://"+n.Name+"-b", "-d", fmt.Sprintf("%d+%d", delay.Milliseconds(), jitter.Milliseconds()), "-l", fmt.Sprint(loss))
}

// start runs a program in the hub's namespace until the test ends. Its standard input stays open.
func (ns Namespaces) start(args ...string) {
	cmd, exited := exec.Command("ip", append([]string{"netns", "exec", ns.prefix + "hub"}, args...)...), make(chan struct{})
	input, err := cmd.StdinPipe()
	if err == nil {
		err = startTied(cmd, exited)
	}
	if err != nil {
		ns.t.Fatal(err)
	}
	ns.t.Cleanup(func() {
		_, _ = input.Close(), cmd.Process.Kill()
		<-exited
	})
}
