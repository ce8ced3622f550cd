package players

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testenv"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

// asNode makes the test binary a node with the test game.
const asNode = "PLAYERS_AS_NODE"

func TestMain(m *testing.M) {
	if os.Getenv(asNode) != "" {
		throng.Main(testgame.New())
		return
	}
	harness.Main(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// startCluster starts three nodes with a secret, and returns a backend's token.
func startCluster(t *testing.T) (*harness.Cluster, string) {
	secretFile := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secretFile, []byte("0123456789abcdef0123456789abcdef"), 0o600); err != nil {
		t.Fatal(err)
	}
	authority := auth.New(must(auth.ReadSecret(secretFile)))
	token := func(role auth.Role) string {
		return must(authority.Sign(auth.Claims{Role: role, Expires: time.Now().Add(time.Hour)}))
	}
	cluster := harness.New(t, must(os.Executable()), 3, "--secret-file", secretFile, "--set", "params.grace=60s")
	for _, n := range cluster.Nodes {
		n.Env, n.Token = []string{asNode + "=1"}, token(auth.Operator)
	}
	cluster.Start()
	cluster.AwaitHealth()
	return cluster, token(auth.Backend)
}

// backend is the example backend, as a process.
type backend struct {
	t       *testing.T
	address string
	args    []string
	token   string
	process *exec.Cmd
	log     bytes.Buffer
}

func buildBackend(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "backend.exe")
	build := exec.Command("go", "build", "-o", binary, ".")
	build.Dir = filepath.Join(testenv.Root(t), "examples", "backend")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the example backend: %v\n%s", err, output)
	}
	return binary
}

func startBackend(t *testing.T, binary, token string, nodes []*harness.Node) *backend {
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.Address)
	}
	b := &backend{t: t, address: harness.FreeAddress(t), token: token}
	b.args = []string{binary, "-nodes", strings.Join(addresses, ","), "-listen", b.address, "-db", filepath.Join(t.TempDir(), "game.db")}
	t.Cleanup(func() {
		b.kill()
		if t.Failed() {
			t.Logf("the backend said:\n%s", &b.log)
		}
	})
	b.restart()
	return b
}

func (b *backend) kill() {
	if b.process != nil {
		_ = b.process.Process.Kill() // it may have ended
		_ = b.process.Wait()
	}
}

func (b *backend) restart() {
	b.kill()
	b.process = exec.Command(b.args[0], b.args[1:]...)
	b.process.Env, b.process.Stderr = append(os.Environ(), "THRONG_TOKEN="+b.token), &b.log
	if err := b.process.Start(); err != nil {
		b.t.Fatal(err)
	}
}

func (b *backend) ask(method, path, body string, answer any) bool {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(b.t.Context(), method, "http://"+b.address+path, strings.NewReader(body))))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(answer) == nil
}

// points returns those of the stored records, in the order in which they were stored.
func (b *backend) points() (points []uint32) {
	var records []struct{ Payload struct{ Points uint32 } }
	b.ask(http.MethodGet, "/records", "", &records)
	for _, r := range slices.Backward(records) {
		points = append(points, r.Payload.Points)
	}
	return points
}

// walker plays a move and a score in turn, and checks every frame against what it has sent.
type walker struct {
	*client.Client
	t      *testing.T
	ctx    context.Context
	entity uint64
	tick   uint64
	sent   uint64
	scores []uint32
	// fullFrames counts connections, and shards holds those that it has been on.
	fullFrames int
	shards     map[int]bool
	steps      *client.Fragment[testgame.Walk]
	wallet     *client.Fragment[testgame.Wallet]
}

func newWalker(t *testing.T, c *client.Client) *walker {
	return &walker{
		Client: c, t: t, ctx: harness.Context(t), entity: c.Entity(), shards: map[int]bool{},
		steps: must(client.FragmentOf[testgame.Walk](c.Mirror(), "walk")), wallet: must(client.FragmentOf[testgame.Wallet](c.Mirror(), "wallet")),
	}
}

// play sends so many more pairs of inputs, and returns when they are applied.
func (w *walker) play(pairs uint64, meanwhile func(applied uint64)) {
	w.t.Helper()
	for goal := w.sent + 2*pairs; ; {
		for w.sent < goal && w.Pending() < client.MaxPending-1 {
			w.scores = append(w.scores, uint32(100+len(w.scores)))
			must(w.Send("move", testgame.Move{DX: 11, DY: 7}))
			w.sent = must(w.Send("score", testgame.Score{Points: w.scores[len(w.scores)-1]}))
		}
		frame, err := w.Next(w.ctx)
		if err != nil {
			w.t.Fatalf("after tick %d: %v", w.tick, err)
		}
		w.check(frame)
		if frame.Applied == goal {
			return
		}
		meanwhile(frame.Applied)
	}
}

func (w *walker) check(frame *client.Frame) {
	w.t.Helper()
	me := w.Mirror().Entity(w.entity)
	if me == nil || w.Entity() != w.entity || frame.Tick < w.tick || frame.Tick == w.tick && !frame.Full {
		w.t.Fatalf("tick %d, after %d, has the entity %d: %v", frame.Tick, w.tick, w.Entity(), me)
	}
	var coins uint32
	for _, points := range w.scores[:frame.Applied/2] {
		coins += points
	}
	steps, _ := w.steps.Get(me)
	wallet, _ := w.wallet.Get(me)
	if uint64(steps.Steps) != (frame.Applied+1)/2 || wallet.Coins != coins {
		w.t.Fatalf("after %d inputs it has %d steps and %d coins, want %d coins", frame.Applied, steps.Steps, wallet.Coins, coins)
	}
	position, _ := me.Position()
	w.shards[int(position[1]/100)*4+int(position[0]/100)] = true
	w.tick = frame.Tick
	if frame.Full {
		w.fullFrames++
	}
}

func TestPlayerAndBackendOutliveTheirGateway(t *testing.T) {
	binary := buildBackend(t)
	cluster, token := startCluster(t)
	leader, followers := cluster.Leader()
	backend := startBackend(t, binary, token, append([]*harness.Node{leader}, followers...))
	var ticket client.Options
	harness.Await(t, "the backend admits a player", func() bool { return backend.ask(http.MethodPost, "/login", `{"name": "ann"}`, &ticket) })

	w := newWalker(t, must(client.Dial(harness.Context(t), ticket)))
	defer w.Close()

	// It walks right round the world, over the shards of several nodes.
	w.play(40, func(uint64) {})
	nodes := map[string]bool{}
	for shard := range w.shards {
		nodes[leader.Status().GetShards()[shard].GetNode()] = true
	}
	if w.fullFrames != 1 || len(nodes) < 2 || w.Node() != leader.Name {
		t.Fatalf("it took %d connections to cross %d shards on %d nodes, the last to %s", w.fullFrames, len(w.shards), len(nodes), w.Node())
	}

	// The gateway dies, and leads the log too, with inputs under way. The backend dies before, with and after it.
	faults, next := []func(){backend.restart, func() { leader.Kill(); backend.restart() }, backend.restart, backend.restart}, uint64(100)
	w.play(100, func(applied uint64) {
		if len(faults) > 0 && applied >= next {
			faults[0]()
			faults, next = faults[1:], next+30
		}
	})
	if w.fullFrames < 2 || w.Node() == leader.Name {
		t.Errorf("it is on %s after %d connections", w.Node(), w.fullFrames)
	}

	harness.Await(t, "the backend has every record", func() bool { return len(backend.points()) >= len(w.scores) })
	// Two records of one tick may be on different shards, whose order is not that of the inputs.
	if got := slices.Sorted(slices.Values(backend.points())); !slices.Equal(got, w.scores) {
		t.Errorf("the backend has %v, want %v", got, w.scores)
	}
	harness.Await(t, "the outbox is empty", func() bool { return outboxIsEmpty(t, followers[0], token) })

	w.Leave()
	var err error
	for err == nil {
		_, err = w.Next(w.ctx)
	}
	if ended, _ := errors.AsType[*client.Error](err); ended == nil || ended.Reason != "left" {
		t.Errorf("it ends with %v", err)
	}
	// The database has all of the player's records, so the backend's cursor lets it in again.
	if !backend.ask(http.MethodPost, "/login", `{"name": "ann"}`, &ticket) {
		t.Error("the player cannot log in again")
	}
}

func outboxIsEmpty(t *testing.T, n *harness.Node, token string) bool {
	response, err := client.NewBackend(n.Address, token, nil).ReadOutbox(t.Context(), connect.NewRequest(new(throngv1.ReadOutboxRequest)))
	return err == nil && len(response.Msg.GetRecords()) == 0
}
