package city

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/testing/cityedits"
	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

const tickTime = time.Second / 30

// audience is some players who walk about, and time their frames.
type audience struct {
	mu sync.Mutex
	// gap is the longest that one has waited for a frame. ticks holds the latest that each has seen.
	gap   time.Duration
	ticks []uint64
}

func (a *audience) play(ctx context.Context, t testing.TB, i int, c *client.Client) {
	defer c.Close()
	var last time.Time
	for entity := c.Entity(); ; {
		frame, err := c.Next(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil || frame.Full && !last.IsZero() || c.Entity() != entity {
			t.Errorf("the session or connection of player %d has ended: %v", i, err)
			return
		}
		if c.Pending() < 4 {
			_, _ = c.Send("walk", map[string]int{"x": i%3 - 1, "y": i%2*2 - 1}) // Next reports a broken connection.
		}
		a.mu.Lock()
		if !last.IsZero() {
			a.gap = max(a.gap, time.Since(last))
		}
		a.ticks[i], last = frame.Tick, time.Now()
		a.mu.Unlock()
	}
}

// await waits until all have seen a tick, and returns the longest gap since the last call.
func (a *audience) await(t testing.TB, tick uint64) (gap time.Duration) {
	harness.Await(t, "every player to see a tick", func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		if slices.Min(a.ticks) < tick && !t.Failed() {
			return false
		}
		gap, a.gap = a.gap, 0
		return true
	})
	return gap
}

func admit(t testing.TB, nodes []*harness.Node, count int) *audience {
	ctx, cancel := context.WithCancel(context.Background())
	var players sync.WaitGroup
	t.Cleanup(func() { cancel(); players.Wait() })
	a := &audience{ticks: make([]uint64, count)}
	for i := range count {
		address := nodes[i%len(nodes)].Address
		admitted, err := client.NewBackend(address, "", nil).Admit(harness.Context(t), connect.NewRequest(&throngv1.AdmitRequest{Key: fmt.Sprint("player-", i)}))
		if err != nil {
			t.Fatal(err)
		}
		c, err := client.Dial(ctx, client.Options{Addresses: []string{address}, Token: admitted.Msg.GetToken()})
		if err != nil {
			t.Fatal(err)
		}
		players.Go(func() { a.play(ctx, t, i, c) })
	}
	return a
}

// reviseUnderPlayers applies each edit through another of three nodes, and tells of the longest wait for a frame around it.
func reviseUnderPlayers(t testing.TB, players int, args []string, waited func(edit string, gap time.Duration)) {
	cluster := harness.New(t, os.Args[0], 3, args...)
	for _, n := range cluster.Nodes {
		n.Env = []string{asNode + "=1", "GORACE=atexit_sleep_ms=0"}
	}
	cluster.Start()
	cluster.AwaitHealth()
	audience, first := admit(t, cluster.Nodes, players), cluster.Nodes[0]
	people := func() (sum int) {
		for _, template := range []string{"pedestrian", "elder", "player"} {
			var found struct{ Total int }
			if err := json.Unmarshal([]byte(first.Do("query", "--limit=0", "--template", template)), &found); err != nil {
				t.Fatal(err)
			}
			sum += found.Total
		}
		return sum
	}
	before, tick := people(), first.Status().GetTick()
	audience.await(t, tick+90)
	waited("change nothing", audience.await(t, tick+150))

	for i, edit := range cityedits.All {
		command := []string{"scenario", "apply"}
		for _, set := range edit.Set {
			command = append(command, "--set", set)
		}
		for _, unset := range edit.Unset {
			command = append(command, "--unset", unset)
		}
		var applied struct {
			Revision, Tick uint64
			Effects        []struct{ What string }
		}
		if err := json.Unmarshal([]byte(cluster.Nodes[i%3].Do(command...)), &applied); err != nil {
			t.Fatal(err)
		}
		if applied.Revision != uint64(i+2) || !strings.Contains(fmt.Sprint(applied.Effects), edit.Migrated) {
			t.Errorf("%s: %+v", edit.Name, applied)
		}
		waited(edit.Name, audience.await(t, applied.Tick+60))
	}
	if after, status := people(), cluster.AwaitHealth(); after != before || before <= players || status.Recoveries > 0 {
		t.Errorf("%d people have become %d, with %d recoveries", before, after, status.Recoveries)
	}
}

func TestPlayersStayThroughAWeeksChanges(t *testing.T) {
	t.Parallel()
	args := []string{"--workers=1", "--set=world.size=[100, 100]", "--set=world.shards=[3, 2]", "--set=params.entities=200"}
	reviseUnderPlayers(t, 6, args, func(string, time.Duration) {})
}

// BenchmarkRevisionsUnderPlayers reports how much longer than a tick any player waits for a frame in the default city, in ticks.
func BenchmarkRevisionsUnderPlayers(b *testing.B) {
	for _, players := range []int{3, 100} {
		b.Run(fmt.Sprint(players), func(b *testing.B) {
			for b.Loop() {
				reviseUnderPlayers(b, players, nil, func(edit string, gap time.Duration) {
					b.ReportMetric(float64(gap-tickTime)/float64(tickTime), "ticks/"+strings.ReplaceAll(edit, " ", "-"))
				})
			}
		})
	}
}
