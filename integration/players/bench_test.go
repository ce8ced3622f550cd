package players

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"

	"github.com/throng-sim/throng/internal/cli/bots"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
	"github.com/throng-sim/throng/replication/client"
)

const (
	// So many of the players are whole clients that decode their frames. The rest are thin.
	wholeClients = 20
	measureTime  = 8 * time.Second
)

// venue is a node in another process, and where its players stand.
type venue struct {
	*harness.Node
	players   int
	backend   throngv1connect.WorldServiceClient
	place     func(*rand.Rand) (x, y float64)
	selection client.Selection
}

func openVenue(b *testing.B, players, wanderers int, radius float64) *venue {
	n := harness.Lone(b, must(os.Executable()), "--set", "world.size=[1000,1000]", "--set", "params.steer=true",
		"--set", fmt.Sprint("params.entities=", wanderers), "--set", fmt.Sprint("params.radius=", radius))
	n.Env = []string{asNode + "=1"}
	n.Start()
	n.AwaitState("running")
	return &venue{Node: n, players: players, backend: client.NewBackend(n.Address, "", nil)}
}

func (v *venue) admit(ctx context.Context, player int) (token string, _ error) {
	x, y := v.place(rand.New(rand.NewPCG(1, uint64(player))))
	data := must(json.Marshal(testgame.JoinData{X: x, Y: y, Policy: "player"}))
	admitted, err := v.backend.Admit(ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: fmt.Sprint("player-", player), Data: data}))
	if err != nil {
		return "", err
	}
	return admitted.Msg.GetToken(), nil
}

func (v *venue) join(ctx context.Context, player int) (*client.Client, error) {
	token, err := v.admit(ctx, player)
	if err != nil {
		return nil, err
	}
	return client.Dial(ctx, client.Options{Addresses: []string{v.Address}, Token: token, Selection: v.selection})
}

// fill connects the thin players, and returns their count of frames.
func (v *venue) fill(b *testing.B) *atomic.Int64 {
	var joining errgroup.Group
	joining.SetLimit(64)
	frames := new(atomic.Int64)
	for player := wholeClients; player < v.players; player++ {
		joining.Go(func() error {
			token, err := v.admit(b.Context(), player)
			if err != nil {
				return err
			}
			return playThin(b.Context(), v.Address, token, v.selection, player, frames)
		})
	}
	if err := joining.Wait(); err != nil {
		b.Fatal(err)
	}
	return frames
}

// measure reports what the whole clients get, and what all players cost the node.
func (v *venue) measure(b *testing.B, thinFrames *atomic.Int64) {
	v.AwaitTicks(60)
	start, cpu, frames := time.Now(), v.Metric("process_cpu_seconds_total"), thinFrames.Load()
	report := must(bots.Run(b.Context(), bots.Options{
		Count: wholeClients, Duration: measureTime, Join: v.join, TickRate: 30,
		Input: "steer", Payload: json.RawMessage(`{"dx": 0.6, "dy": 0.45}`), Rate: inputRate,
	}))
	seconds := time.Since(start).Seconds()
	cores := (v.Metric("process_cpu_seconds_total") - cpu) / seconds
	if report.Lost > 0 {
		b.Fatalf("%d players were lost: %s", report.Lost, report.Failure)
	}
	b.ReportMetric(0, "ns/op")
	rate := float64(thinFrames.Load()-frames) / seconds / float64(v.players-wholeClients)
	b.ReportMetric(cores, "cores")
	b.ReportMetric(rate, "frames/s")
	if rate > 29 { // Fewer frames cost less.
		b.ReportMetric(float64(v.players)/cores, "players/core")
	}
	b.ReportMetric(report.EntitiesInView, "entities/view")
	b.ReportMetric(report.Kilobits, "kbit/s")
	b.ReportMetric(report.LatencyTicks.Median, "p50-ticks")
	b.ReportMetric(report.LatencyTicks.P99, "p99-ticks")
}

// Players walk among 10,000 other moving entities, and each sees about 200. Run it with -benchtime 1x.
func BenchmarkPlayersSpreadOut(b *testing.B) {
	for _, players := range []int{600, 1000, 2000} {
		b.Run(fmt.Sprint(players), func(b *testing.B) {
			v := openVenue(b, players, 10_000, 1000*math.Sqrt(200/math.Pi/float64(10_000+players)))
			v.place = func(r *rand.Rand) (float64, float64) { return 1000 * r.Float64(), 1000 * r.Float64() }
			v.measure(b, v.fill(b))
		})
	}
}

// Players walk in a square with 4 m² for each, and see all the others. The first band holds 200, and 100 at an edge.
func BenchmarkPlayersInOnePlace(b *testing.B) {
	for _, players := range []int{600, 1000, 2000} {
		b.Run(fmt.Sprint(players), func(b *testing.B) {
			v, side := openVenue(b, players, 0, 200), 2*math.Sqrt(float64(players))
			v.place = func(r *rand.Rand) (float64, float64) { return 455 + side*r.Float64(), 455 + side*r.Float64() }
			v.selection.Bands = []client.Band{{Beyond: 16, Every: 3}, {Beyond: 32, Every: 10}}
			v.measure(b, v.fill(b))
			b.ReportMetric(v.nearestRate(b, 100), "nearest-100-Hz")
		})
	}
}

// nearestRate returns how often a player gets an update of each of the nearest others.
func (v *venue) nearestRate(b *testing.B, nearest int) float64 {
	const frames = 60
	c := must(v.join(b.Context(), v.players))
	defer c.Close()
	updates, first := 0, must(c.Next(b.Context())).Tick
	for range frames {
		frame := must(c.Next(b.Context()))
		me, _ := c.Mirror().Entity(c.Entity()).Position()
		distance := func(e *client.Entity) float64 {
			at, _ := e.Position()
			return math.Hypot(at[0]-me[0], at[1]-me[1])
		}
		sorted := slices.SortedFunc(c.Mirror().Entities(), func(a, b *client.Entity) int { return cmp.Compare(distance(a), distance(b)) })
		for _, e := range sorted[1 : nearest+1] {
			if slices.Contains(frame.Updated, e) {
				updates++
			}
		}
	}
	return 30 * float64(updates) / float64(nearest) / float64(c.Mirror().Tick()-first)
}
