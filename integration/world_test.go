package integration

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/oracle"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/sims/phold"
)

type report struct {
	Tick, Entities uint64
	Hash           string
	Stats          map[string]json.Number
}

func parseReport(t testing.TB, text string) (r report) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &r); err != nil || r.Hash == "" {
		t.Fatalf("%q is no report: %v", text, err)
	}
	return r
}

func fetchReport(t testing.TB, n *harness.Node) report {
	t.Helper()
	response, err := n.Operator.GetReport(harness.Context(t), connect.NewRequest(&throngv1.GetReportRequest{}))
	if err != nil {
		t.Fatal(err)
	}
	return parseReport(t, response.Msg.Report)
}

// finalReport waits for a node to finish its run.
func finalReport(t testing.TB, n *harness.Node) report {
	t.Helper()
	code, stdout := n.Wait()
	if code != 0 {
		t.Fatalf("%s exited with code %d", n.Name, code)
	}
	return parseReport(t, stdout)
}

// expectFailure starts a node, which must exit with one message that has all these words.
func expectFailure(t *testing.T, n *harness.Node, words ...string) {
	t.Helper()
	n.Start()
	code, _ := n.Wait()
	lines := strings.Split(strings.TrimSpace(n.Log()), "\n")
	for _, word := range words {
		if message := lines[len(lines)-1]; code == 0 || !strings.Contains(message, word) || strings.Contains(n.Log(), "goroutine ") {
			t.Fatalf("exit code %d and %q; want a failure that mentions %q", code, message, word)
		}
	}
}

const pholdEntities = 200

var (
	pholdSet  = []string{fmt.Sprint("params.entities=", pholdEntities), "seed=7"}
	pholdArgs = []string{"--scenario", "phold", "--set", pholdSet[0], "--set", pholdSet[1], "--workers", "1", "--checkpoint-every", "1s"}
)

// world is phold on a cluster, with a client that sends it inputs.
type world struct {
	*harness.Cluster
	t *testing.T

	stop     context.CancelFunc
	feeding  sync.WaitGroup
	mu       sync.Mutex
	injected []oracle.Injection
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return &world{Cluster: harness.New(t, self, 3, pholdArgs...), t: t, stop: func() {}}
}

func startWorld(t *testing.T) *world {
	w := newWorld(t)
	w.Start()
	w.AwaitHealth()
	w.feed()
	return w
}

func inject(ctx context.Context, n *harness.Node, token uint64) (tick uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	response, err := n.Operator.Apply(ctx, connect.NewRequest(&throngv1.ApplyRequest{
		IdempotencyKey: fmt.Sprint(token),
		Kind:           &throngv1.ApplyRequest_Input{Input: &throngv1.ApplyInput{Name: "inject", Payload: fmt.Sprintf(`{"token": %d}`, token)}},
	}))
	if err != nil {
		return 0, err
	}
	return response.Msg.Tick, nil
}

// feed sends inputs one after another, each through node after node until one acknowledges it.
func (w *world) feed() {
	var ctx context.Context
	ctx, w.stop = context.WithCancel(w.t.Context())
	nodes := w.Nodes
	w.t.Cleanup(w.feeding.Wait)
	w.feeding.Go(func() {
		for try, token := 0, uint64(1); w.t.Context().Err() == nil; try++ {
			tick, err := inject(w.t.Context(), nodes[try%len(nodes)], token)
			if err != nil {
				time.Sleep(20 * time.Millisecond)
				continue
			}
			w.mu.Lock()
			w.injected = append(w.injected, oracle.Injection{Tick: tick, Token: token})
			w.mu.Unlock()
			token = oracle.Mix(token)
			if ctx.Err() != nil {
				return
			}
		}
	})
}

func (w *world) acknowledged() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.injected)
}

// goesOn waits until more inputs have been applied.
func (w *world) goesOn() {
	w.t.Helper()
	from := w.acknowledged()
	harness.Await(w.t, "more inputs", func() bool { return w.acknowledged() >= from+4 })
}

// verifyStats stops the inputs, and checks the stats against the oracle's.
func (w *world) verifyStats() (*throngv1.Status, report) {
	w.t.Helper()
	status := w.AwaitHealth()
	w.stop()
	w.feeding.Wait()
	got := fetchReport(w.t, w.Running()[0])

	model := oracle.DefaultPhold
	model.Entities, model.Seed = pholdEntities, 7
	received, checksum := model.Run(got.Tick, w.injected...)
	if got.Stats["received"].String() != fmt.Sprint(received) || got.Stats["checksum"].String() != fmt.Sprint(checksum) {
		w.t.Errorf("after %d ticks and %d inputs the stats are %v; the oracle has %d and %d", got.Tick, len(w.injected), got.Stats, received, checksum)
	}
	return status, got
}

// verify also checks the hash against that of an undisturbed run with the same inputs.
func (w *world) verify() *throngv1.Status {
	w.t.Helper()
	status, got := w.verifyStats()
	if want := undisturbed(w.t, got.Tick, w.injected); got.Hash != want {
		w.t.Errorf("the hash of tick %d is %s, not %s", got.Tick, got.Hash, want)
	}
	return status
}

func undisturbed(t *testing.T, ticks uint64, injected []oracle.Injection) (hash string) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	sim := contract.Unwrap(phold.New())
	s, err := scenario.Load("phold", scenario.Options{Defaults: map[string]string{"phold": sim.Defaults()}, Set: pholdSet})
	check(err)
	built, err := sim.Build(s)
	check(err)
	local, err := host.NewLocal(built, 1, host.Options{})
	check(err)
	defer local.Close()
	for local.Tick < ticks {
		var inputs []*throngv1.Input
		for ; len(injected) > 0 && injected[0].Tick == local.Tick+1; injected = injected[1:] {
			payload := binary.LittleEndian.AppendUint64(nil, injected[0].Token)
			inputs = append(inputs, &throngv1.Input{Kind: &throngv1.Input_World{World: &throngv1.WorldInput{Name: "inject", Payload: payload}}})
		}
		_, err := local.Step(inputs...)
		check(err)
	}
	r, err := local.Report(true)
	check(err)
	return r.Hash
}
