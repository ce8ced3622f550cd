package bench

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/sims/phold"
)

// These benchmarks give the inputs of the cost model in docs/performance.md.

// traffic counts what a host hands to its node for other nodes.
type traffic struct {
	contract.Host
	batches, bytes *int
}

func (t traffic) count(out contract.Round) contract.Round {
	for _, mail := range out.Mail {
		*t.bytes += len(mail)
		*t.batches += min(len(mail), 1)
	}
	return out
}

func (t traffic) Begin(tick contract.Tick) (contract.Round, error) {
	out, err := t.Host.Begin(tick)
	return t.count(out), err
}

func (t traffic) Exchange(in [][]byte) (contract.Round, *contract.Outcome, error) {
	out, outcome, err := t.Host.Exchange(in)
	return t.count(out), outcome, err
}

// Each node has four shards and 10,000 entities, at the default scenario's density. The shards are
// dealt out in turn, so nearly every border is between nodes, which is the worst placement.
func BenchmarkTrafficOfOneNode(b *testing.B) {
	for _, c := range []struct {
		name string
		sim  func() *throng.Simulation
	}{{"flock", flock.New}, {"phold", phold.New}} {
		for _, side := range []int{3, 5, 10} {
			b.Run(fmt.Sprintf("%s/%d_nodes", c.name, side*side), func(b *testing.B) {
				const ticks = 5
				nodes := side * side
				w := newWorldOn(b, c.sim(), nodes, 1, fmt.Sprint("params.entities=", 10_000*nodes),
					fmt.Sprintf("world.size=[%d, %[1]d]", 1024*side), fmt.Sprintf("world.shards=[%d, %[1]d]", 2*side))
				timed(20, w.step)()
				var batches, bytes int
				for i, h := range w.Hosts {
					w.Hosts[i] = traffic{h, &batches, &bytes}
				}
				work := timed(ticks, w.step)()
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(work/float64(nodes), "work-ms/tick")
				b.ReportMetric(float64(batches)/float64(ticks*nodes), "batches/tick")
				b.ReportMetric(float64(bytes)/float64(ticks*nodes)/1000, "kB/tick")
			})
		}
	}
}

// usage is CPU time in microseconds, and exchange batches and bytes sent.
type usage struct{ cpu, batches, bytes float64 }

func usageOf(b *testing.B, nodes []*harness.Node) (u usage) {
	for _, n := range nodes {
		response, err := http.Get("http://" + n.Address + "/metrics")
		if err != nil {
			b.Fatal(err)
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(response.Body)
		response.Body.Close()
		if err != nil {
			b.Fatal(err)
		}
		value := func(name string) float64 { return families[name].GetMetric()[0].GetCounter().GetValue() }
		u.cpu += 1e6 * value("process_cpu_seconds_total")
		u.batches += value("throng_exchange_batches_total")
		u.bytes += value("throng_exchange_sent_bytes_total")
	}
	return u
}

// perTick runs a world on some processes, and returns what they use together in a tick, and its milliseconds.
func perTick(b *testing.B, processes, ticks int, args ...string) (usage, float64) {
	nodes := paused(b, processes, 1, args...)
	stepping(nodes[0], ticks/10)()
	before := usageOf(b, nodes)
	wall := stepping(nodes[0], ticks)()
	after, n := usageOf(b, nodes), float64(ticks)
	for _, node := range nodes {
		node.Kill()
	}
	return usage{(after.cpu - before.cpu) / n, (after.batches - before.batches) / n, (after.bytes - before.bytes) / n}, wall
}

// The cost of a batch is the CPU time that two processes spend beyond that of one, sender and receiver
// together, in an empty world. The cost of a byte is what is left of that in a world with heavy mail.
func BenchmarkCostOfTheWire(b *testing.B) {
	extra := func(ticks int, args ...string) (usage, float64) {
		one, _ := perTick(b, 1, ticks, args...)
		two, wall := perTick(b, 2, ticks, args...)
		two.cpu -= one.cpu
		return two, wall
	}
	empty, round := extra(10_000, "--scenario", "drift", "--set", "params.entities=0", "--set", "world.shards=[2, 1]")
	heavy, _ := extra(1000, driftArgs("params.entities=100000", "params.turn=0", "params.speed=4800", "world.shards=[2, 1]", "world.wrap=true")...)
	batch := empty.cpu / empty.batches
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(round*1000, "us/round")
	b.ReportMetric(batch, "cpu-us/batch")
	b.ReportMetric(1000*(heavy.cpu-batch*heavy.batches)/heavy.bytes, "cpu-ns/byte")
}
