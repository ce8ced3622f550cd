package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
	"github.com/throng-sim/throng/replication/client"
)

// gauge reads one of a node's metrics.
func gauge(t testing.TB, n *harness.Node, name string) float64 {
	t.Helper()
	response, err := http.Get("http://" + n.Address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(text)
	if match == nil {
		t.Fatalf("%s has no metric %s", n.Name, name)
	}
	value, _ := strconv.ParseFloat(string(match[1]), 64)
	return value
}

func worldService(n *harness.Node) throngv1connect.WorldServiceClient {
	return throngv1connect.NewWorldServiceClient(&http.Client{Transport: new(http.Transport)}, "http://"+n.Address)
}

// neverRead subscribes to everything, until the test ends.
func neverRead(t testing.TB, n *harness.Node, encoding throngv1.Encoding) {
	go func() {
		stream, err := worldService(n).Subscribe(t.Context(), connect.NewRequest(&throngv1.SubscribeRequest{Encoding: encoding}))
		if err == nil {
			<-t.Context().Done()
			stream.Close()
		}
	}()
}

// readAll subscribes to everything, and returns once it has a frame. It reads on until stop is called.
func readAll(t testing.TB, n *harness.Node, entities int) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	c, err := client.Dial(harness.Context(t), client.Options{Addresses: []string{n.Address}})
	if err == nil {
		_, err = c.Next(harness.Context(t))
	}
	if err != nil || c.Mirror().Len() != entities {
		t.Fatalf("a subscriber to all %d entities: %v", entities, err)
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		for err == nil {
			_, err = c.Next(ctx)
		}
		c.Close()
	})
	stop = func() {
		cancel()
		reading.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// siege has a subscriber to everything, 20 that never read, a backup and a kill, all at once.
func siege(t testing.TB, c *harness.Cluster, entities int, beforeKill func(*harness.Node)) {
	served, killed := c.Nodes[0], c.Nodes[2]
	history := served.Status().GetHistory()
	readAll(t, served, entities)
	for i := range 20 {
		neverRead(t, c.Nodes[i%2], throngv1.Encoding(i/2%2))
	}
	var backup sync.WaitGroup
	backup.Go(func() { _, _ = c.Nodes[1].Try("snapshot", "save", filepath.Join(t.TempDir(), "backup")) }) // The kill may fail it.
	harness.Await(t, "a cut", func() bool { return gauge(t, served, "throng_subscriber_cuts_total") > 0 })
	beforeKill(killed)
	killed.Kill()
	backup.Wait()
	c.AwaitHealth()
	c.Nodes[1].Do("snapshot", "save", filepath.Join(t.TempDir(), "backup"))
	for _, n := range c.Nodes[:2] {
		if status := n.AwaitTicks(10); status.GetHalt() != nil || status.GetHistory() != history {
			t.Errorf("%s says %v", n.Name, status)
		}
	}
	if !strings.Contains(served.Log(), "memory for subscribers") {
		t.Error("the log does not say why subscribers were cut")
	}
}

func startCapped(t testing.TB, entities, rate int, limit string) *harness.Cluster {
	c := harness.New(t, self, 3, "--scenario", "drift", "--set", fmt.Sprint("params.entities=", entities), "--set", fmt.Sprint("tick_rate=", rate), "--workers", "1")
	for _, n := range c.Nodes {
		n.Env = []string{"GOMEMLIMIT=" + limit}
	}
	c.Start()
	c.AwaitHealth()
	return c
}

func TestSubscribersABackupAndAKillLeaveACappedWorldRunning(t *testing.T) {
	siege(t, startCapped(t, 40_000, 5, "96MiB"), 40_000, func(*harness.Node) {})
}

// BenchmarkSiege is that test with a million entities, under a cap of three times the memory that a node uses without
// subscribers. The nodes get the budget that they would take in a container of that size, and none may pass the cap.
func BenchmarkSiege(b *testing.B) {
	const entities = 1_000_000
	resident := func(c *harness.Cluster) (most float64) {
		for _, n := range c.Running() {
			most = max(most, gauge(b, n, "process_resident_memory_bytes"))
		}
		return most
	}
	for b.Loop() {
		free := startCapped(b, entities, 30, "off")
		free.Nodes[0].Do("checkpoint")
		free.Nodes[0].AwaitTicks(60)
		alone := resident(free)
		for _, n := range free.Nodes {
			n.Kill()
		}
		c := startCapped(b, entities, 30, fmt.Sprint(int64(3*alone)/5*4))
		peak := 0.0
		measure := func(n *harness.Node) { peak = max(peak, peakResident(b, n)) }
		siege(b, c, entities, measure)
		for _, n := range c.Running() {
			measure(n)
		}
		if peak > 3*alone {
			b.Errorf("a node took %.0f MiB, and the cap is %.0f", peak/(1<<20), 3*alone/(1<<20))
		}
		b.ReportMetric(alone/(1<<20), "MiB-alone")
		b.ReportMetric(peak/alone, "x-peak")
	}
}

func peakResident(t testing.TB, n *harness.Node) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		t.Fatal("no peak of the resident memory: ", err)
	}
	kiB, _ := strconv.ParseFloat(string(match[1]), 64)
	return kiB * 1024
}

func TestLargeQuestionsWaitTheirTurnAndHoldUpNoOthers(t *testing.T) {
	n := harness.Lone(t, self, "--scenario", "drift", "--set", "params.entities=1000")
	n.Start()
	n.AwaitState("running")
	ctx, cancel := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	defer calls.Wait()
	defer cancel()
	world, refused := worldService(n), make(chan error, 400)
	for range cap(refused) {
		calls.Go(func() {
			if _, err := world.Density(ctx, connect.NewRequest(&throngv1.DensityRequest{Columns: 512, Rows: 512})); err != nil {
				refused <- err
			}
		})
	}
	select {
	case err := <-refused:
		if !strings.Contains(err.Error(), "questions of this kind are waiting") {
			t.Errorf("a call failed with %v", err)
		}
	case <-time.After(harness.Patience):
		t.Error("none of 400 calls at once was refused")
	}
	n.Do("query", "--limit", "1")
}
