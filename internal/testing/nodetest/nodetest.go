// Package nodetest runs a whole node, and the coordinator, inside a test's process.
package nodetest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cli/nodecmd"
	"github.com/throng-sim/throng/internal/cli/operator"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/shard"
)

// Result is how a command has ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Decode fails the test unless the command has succeeded and printed one JSON value, which it stores in target.
func (r Result) Decode(t testing.TB, target any) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), target); err != nil || r.Code != 0 {
		t.Fatalf("%v: %+v", err, r)
	}
}

// Prints fails the test unless the command has succeeded and its output matches the pattern.
func (r Result) Prints(t testing.TB, pattern string) {
	t.Helper()
	if r.Code != 0 || !regexp.MustCompile(pattern).MatchString(r.Stdout) {
		t.Errorf("want output like %q, got %+v", pattern, r)
	}
}

// Fails fails the test unless the command has failed with nothing but a one-line message that holds the text.
func (r Result) Fails(t testing.TB, text string) {
	t.Helper()
	if r.Code == 0 || r.Stdout != "" || !strings.Contains(r.Stderr, text) || strings.Count(r.Stderr, "\n") != 1 {
		t.Errorf("want one message with %q, got %+v", text, r)
	}
}

// Coordinator runs the coordinator.
func Coordinator(t testing.TB, args ...string) Result {
	var stdout, stderr buffer
	code := operator.Run(t.Context(), args, &stdout, &stderr)
	return Result{code, stdout.String(), stderr.String()}
}

// Run runs a node on a free port until it ends by itself.
func Run(t testing.TB, sim *shard.Simulation, args ...string) Result {
	n := launch(t, sim, args)
	<-n.done
	return n.Stop()
}

// Node is a running node. It stops when its test ends.
type Node struct {
	// Addr is the API's HOST:PORT.
	Addr string

	t              testing.TB
	stdout, stderr buffer
	code           int
	cancel         context.CancelFunc
	done           chan struct{}
}

func launch(t testing.TB, sim *shard.Simulation, args []string) *Node {
	ctx, cancel := context.WithCancel(context.Background())
	n := &Node{t: t, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(n.done)
		args := append([]string{"--listen=127.0.0.1:0"}, args...)
		n.code = nodecmd.Run(ctx, []contract.Simulation{contract.Unwrap(sim)}, "", args, &n.stdout, &n.stderr)
	}()
	t.Cleanup(func() { n.Stop() })
	return n
}

var listening = regexp.MustCompile(`"listen":"([^"]+)"`)

// Start starts a node on a free port, and returns once it listens.
func Start(t testing.TB, sim *shard.Simulation, args ...string) *Node {
	t.Helper()
	n := launch(t, sim, args)
	Until(t, "the node listens", func() bool {
		select {
		case <-n.done:
			t.Fatalf("the node has ended: %+v", n.Stop())
		default:
		}
		if match := listening.FindStringSubmatch(n.stderr.String()); match != nil {
			n.Addr = match[1]
		}
		return n.Addr != ""
	})
	return n
}

// Do runs the coordinator against the node.
func (n *Node) Do(args ...string) Result {
	return Coordinator(n.t, append([]string{"--addr", n.Addr}, args...)...)
}

// Await waits until the world is in a state. The arguments are for the coordinator.
func (n *Node) Await(state string, args ...string) *Node {
	n.t.Helper()
	Until(n.t, "the world is "+state, func() bool {
		return strings.HasPrefix(n.Do(append(args, "--json", "status")...).Stdout, `{"state":"`+state+`"`)
	})
	return n
}

// Log returns the node's standard error so far.
func (n *Node) Log() string { return n.stderr.String() }

// Stop does what SIGTERM does, and waits.
func (n *Node) Stop() Result {
	n.cancel()
	<-n.done
	return Result{n.code, n.stdout.String(), n.stderr.String()}
}

// Until waits for a condition, and fails the test after a minute.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// File writes a temporary file and returns its path.
func File(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// SecretFile returns the path of a new secret.
func SecretFile(t testing.TB) string { return File(t, "secret", rand.Text()) }

// Token returns a token for a role.
func Token(t testing.TB, secretFile, role string) string {
	t.Helper()
	var made struct{ Token string }
	Coordinator(t, "--json", "token", "--secret-file", secretFile, "--role", role).Decode(t, &made)
	return made.Token
}

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
