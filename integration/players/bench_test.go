package players

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/cli/bots"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

// BenchmarkBots scatters players over 10,000 moving entities, so that each sees about 200. Each has
// a WebSocket of its own, decodes every frame and sends 10 or 30 inputs a second. The node is another process.
// Run it with -benchtime 1x.
func BenchmarkBots(b *testing.B) {
	for _, load := range [][2]int{{300, 30}, {400, 30}, {500, 30}, {400, 10}, {500, 10}, {600, 10}} {
		count, rate := load[0], load[1]
		b.Run(fmt.Sprintf("%d_bots/%d_inputs", count, rate), func(b *testing.B) {
			n := harness.Lone(b, must(os.Executable()), "--set", "world.size=[1000,1000]", "--set", "params.entities=10000", "--set", "params.radius=78")
			n.Env = []string{asNode + "=1"}
			n.Start()
			n.AwaitState("running")
			backend := client.NewBackend(n.Address, "", nil)
			join := func(ctx context.Context, bot int) (*client.Client, error) {
				r := rand.New(rand.NewPCG(1, uint64(bot)))
				data := must(json.Marshal(testgame.JoinData{X: 1000 * r.Float64(), Y: 1000 * r.Float64(), Policy: "player"}))
				admitted, err := backend.Admit(ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: fmt.Sprint("bot-", bot), Data: data}))
				if err != nil {
					return nil, err
				}
				return client.Dial(ctx, client.Options{Addresses: []string{n.Address}, Token: admitted.Msg.GetToken()})
			}
			for b.Loop() {
				report := must(bots.Run(b.Context(), bots.Options{
					Count: count, Duration: 8 * time.Second, Join: join, TickRate: 30,
					Input: "move", Payload: json.RawMessage(`{"dx": 0.12, "dy": 0.09}`), Rate: float64(rate),
				}))
				if report.Lost > 0 {
					b.Fatalf("%d bots were lost: %s", report.Lost, report.Failure)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(report.TicksPerSecond, "ticks/s")
				b.ReportMetric(report.FramesPerSecond, "frames/s")
				b.ReportMetric(report.EntitiesInView, "entities/view")
				b.ReportMetric(report.Kilobits, "kbit/s")
				b.ReportMetric(report.LatencyTicks.Median, "p50-ticks")
				b.ReportMetric(report.LatencyTicks.P99, "p99-ticks")
				b.ReportMetric(report.FrameGap.P99, "p99-gap-ms")
			}
		})
	}
}
