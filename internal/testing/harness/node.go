package harness

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/cli/operator"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
)

// Node is a node's settings and its latest process. The settings may be changed while it is not running.
type Node struct {
	Name string
	// Address is that of its API. Gossip is empty for a lone node, and DataDir may be.
	Address, Gossip, DataDir string
	// Command is the binary, after any program that wraps it. Args and Env are added to the node's own.
	Command, Args, Env []string
	// Token goes with each call. Dial, if set, opens the connections to the API.
	Token string
	Dial  func(ctx context.Context, network, address string) (net.Conn, error)

	// Operator is a client of its API.
	Operator throngv1connect.OperatorServiceClient

	t       testing.TB
	cluster *Cluster
	client  *http.Client
	// log holds the standard error of all its processes.
	log output

	mu      sync.Mutex
	process *process
}

// process is one run of a node's binary.
type process struct {
	cmd    *exec.Cmd
	stdout output
	// logStart is where its part of the log begins.
	logStart int
	exited   chan struct{}
}

// output is a buffer that a process can write while a test reads it.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// Lone prepares a node without a cluster or a data folder.
func Lone(t testing.TB, binary string, args ...string) *Node {
	n := &Node{Name: "lone", Address: FreeAddress(t), Command: []string{binary}, Args: slices.Clone(args), t: t}
	transport := &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		if n.Dial != nil {
			return n.Dial(ctx, network, n.Address)
		}
		return new(net.Dialer).DialContext(ctx, network, n.Address)
	}}
	n.client = &http.Client{Transport: bearer{n, transport}}
	n.Operator = throngv1connect.NewOperatorServiceClient(n.client, "http://"+n.Address)
	t.TempDir() // Its removal is registered first, so it comes after the process has ended.
	t.Cleanup(func() {
		n.Kill()
		transport.CloseIdleConnections()
		log := n.log.String()
		if strings.Contains(log, "DATA RACE") {
			t.Errorf("%s has a data race", n.Name)
		} else {
			log = log[max(0, len(log)-6000):]
		}
		if t.Failed() {
			t.Logf("the log of %s:\n%s", n.Name, log)
		}
	})
	return n
}

// bearer adds the node's token to each request.
type bearer struct {
	node *Node
	next http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	if b.node.Token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+b.node.Token)
	}
	return b.next.RoundTrip(r)
}

// Start starts a process, and does not wait for it to listen.
func (n *Node) Start() {
	n.t.Helper()
	args := append(slices.Clone(n.Command[1:]), "--name", n.Name, "--listen", n.Address)
	if n.DataDir != "" {
		args = append(args, "--data-dir", n.DataDir)
	}
	if c := n.cluster; c != nil {
		var seeds []string
		for _, other := range c.Nodes {
			seeds = append(seeds, other.Gossip)
		}
		args = append(args, "--cluster-listen", n.Gossip, "--join", strings.Join(seeds, ","))
		if n.DataDir != "" {
			args = append(args, "--expect", fmt.Sprint(c.expect))
		}
	}
	p := &process{cmd: exec.Command(n.Command[0], append(args, n.Args...)...), logStart: len(n.log.String()), exited: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), n.Env...), &p.stdout, &n.log
	if err := startTied(p.cmd, p.exited); err != nil {
		n.t.Fatal(err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.process = p
}

func (n *Node) latest() *process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process
}

// Running reports whether the node has a process.
func (n *Node) Running() bool {
	p := n.latest()
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// PID is that of the latest process.
func (n *Node) PID() int { return n.latest().cmd.Process.Pid }

// Log is the standard error of the latest process, so far.
func (n *Node) Log() string { return n.log.String()[n.latest().logStart:] }

// Wait returns the exit code and standard output of the latest process, once it has ended.
func (n *Node) Wait() (code int, stdout string) {
	n.t.Helper()
	p := n.latest()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		n.t.Fatalf("%s does not exit", n.Name)
	}
	return p.cmd.ProcessState.ExitCode(), p.stdout.String()
}

// Kill ends the process without warning, if there is one.
func (n *Node) Kill() {
	if p := n.latest(); p != nil {
		_ = p.cmd.Process.Kill() // It may have ended already.
		<-p.exited
	}
}

// Terminate sends SIGTERM to nodes, and expects each to exit with code 0.
func Terminate(nodes ...*Node) {
	for _, n := range nodes {
		n.signal(terminate)
	}
	for _, n := range nodes {
		n.t.Helper()
		if code, _ := n.Wait(); code != 0 {
			n.t.Fatalf("%s exited with code %d", n.Name, code)
		}
	}
}

// Freeze stops the process in its tracks until Thaw.
func (n *Node) Freeze() { n.signal(freeze) }

// Thaw undoes Freeze.
func (n *Node) Thaw() { n.signal(thaw) }

func (n *Node) signal(s os.Signal) {
	if s == nil {
		n.t.Skip("this system has no such signal")
	}
	if err := n.latest().cmd.Process.Signal(s); err != nil {
		n.t.Fatalf("%s: %v", n.Name, err)
	}
}

// Status returns nil if the node does not answer.
func (n *Node) Status() *throngv1.Status {
	ctx, cancel := context.WithTimeout(n.t.Context(), 2*time.Second)
	defer cancel()
	response, err := n.Operator.GetStatus(ctx, connect.NewRequest(&throngv1.GetStatusRequest{}))
	if err != nil {
		return nil
	}
	return response.Msg.Status
}

// Await waits for a status that passes a test, and returns it.
func (n *Node) Await(what string, holds func(*throngv1.Status) bool) (status *throngv1.Status) {
	n.t.Helper()
	Await(n.t, what+" on "+n.Name, func() bool {
		if !n.Running() {
			n.t.Fatalf("%s has exited", n.Name)
		}
		status = n.Status()
		return status != nil && holds(status)
	})
	return status
}

// AwaitState waits until the status has a state.
func (n *Node) AwaitState(state string) *throngv1.Status {
	n.t.Helper()
	return n.Await("the state "+state, func(s *throngv1.Status) bool { return s.State == state })
}

// AwaitTicks waits until the world has run some more ticks.
func (n *Node) AwaitTicks(ticks uint64) *throngv1.Status {
	n.t.Helper()
	from := n.AwaitState("running").Tick
	return n.Await("more ticks", func(s *throngv1.Status) bool { return s.State == "running" && s.Tick >= from+ticks })
}

// Ready reports whether /readyz says so.
func (n *Node) Ready() bool {
	client := *n.client
	client.Timeout = 2 * time.Second
	response, err := client.Get("http://" + n.Address + "/readyz")
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// Try runs the coordinator against the node, with --json, and returns what it prints.
func (n *Node) Try(args ...string) (stdout string, err error) {
	var out, log bytes.Buffer
	args = append([]string{"--addr", n.Address, "--token", n.Token, "--json", "--timeout", Patience.String()}, args...)
	if operator.Run(n.t.Context(), args, &out, &log) != 0 {
		err = fmt.Errorf("%s", strings.TrimSpace(log.String()))
	}
	return out.String(), err
}

// Do is like Try, but fails the test if the command fails.
func (n *Node) Do(args ...string) string {
	n.t.Helper()
	out, err := n.Try(args...)
	if err != nil {
		n.t.Fatalf("%s through %s: %v", strings.Join(args, " "), n.Name, err)
	}
	return out
}

// Metric returns the sum of a metric's series.
func (n *Node) Metric(name string) (sum float64) {
	n.t.Helper()
	response, err := n.client.Get("http://" + n.Address + "/metrics")
	if err != nil {
		n.t.Fatal(err)
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			value, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
			if err != nil {
				n.t.Fatal(err)
			}
			sum += value
		}
	}
	return sum
}
