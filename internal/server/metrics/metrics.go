// Package metrics exports a node's figures to Prometheus. It reads them when it is
// scraped, so a tick pays nothing for it.
package metrics

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/node/transport"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication"
)

// hotShare is the share of a tick's time from which a shard counts as hot. Past all of
// it, the shard slows the world down wherever it is placed.
const hotShare = 0.5

var states = []string{"forming", "running", "paused", "recovering", "halted", "no-quorum"}

// Node is what an exporter reads: a [node.Node], whose methods these are, or a replay.
type Node interface {
	Name() string
	Status() *throngv1.Status
	Revision() (uint64, contract.Program)
	Counters() node.Counters
	Loads() []contract.ShardLoad
	LinkLoads() []transport.LinkLoad
}

// Exporter collects the metrics of one node.
type Exporter struct {
	node    Node
	gateway *replication.Server
	role    string
	build   string
}

// New returns the exporter of a node, which has a role and runs the named build.
func New(n Node, gateway *replication.Server, role, build string) *Exporter {
	return &Exporter{node: n, gateway: gateway, role: role, build: build}
}

// Handler serves the metrics, with those of the Go runtime and the process.
func (e *Exporter) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

// Describe implements prometheus.Collector. It describes nothing, since the set grows once the world is known.
func (e *Exporter) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (e *Exporter) Collect(metrics chan<- prometheus.Metric) {
	out, status := sink(metrics), e.node.Status()
	out.gauges("build_info", "Always 1, with the node's name, role, simulation and build.", "name", "role", "simulation", "version", "build")(
		1, e.node.Name(), e.role, status.GetSimulation(), cli.Release(), e.build)
	collectLinks(out, e.node)
	collectGateway(out, e.gateway.Stats())
	counters := e.node.Counters()
	out.counter("gateway_dropped", "Messages to gateways that were dropped.", counters.GatewayDropped)
	if e.role == cluster.RoleGateway {
		// The other series describe the world. Alerts would take a gateway's copies for signs of its life.
		return
	}
	loads := e.node.Loads()
	idle := idleSpares(status, loads)
	collectCluster(out, status, idle)
	collectTerritories(out, status)
	collectHistory(out, status)
	collectTicks(out, status, counters)
	if revision, program := e.node.Revision(); program != nil {
		out.gauge("revision", "The number of the scenario in force.", float64(revision))
		collectShards(out, program.Schema(), loads, idle)
	}
}

func collectCluster(out sink, status *throngv1.Status, idle map[int]bool) {
	state := out.gauges("state", "1 for the state that this node sees the world in, 0 for the others.", "state")
	for _, name := range states {
		state(truth(name == status.GetState()), name)
	}
	var members, alive, gateways, hot float64
	for _, n := range status.GetNodes() {
		if n.Role == cluster.RoleGateway {
			gateways += truth(n.Alive)
			continue
		}
		members++
		alive += truth(n.Alive)
	}
	load := out.gauges("shard_load_ratio", "The share of a tick's time that a shard works, as a recent mean.", "shard")
	for _, shard := range status.GetShards() {
		if shard.Node == status.Node && !idle[int(shard.Id)] {
			share := shard.CostMs / 1000 * status.GetTickTimes().GetTargetRate()
			load(share, strconv.Itoa(int(shard.Id)))
			hot += truth(share >= hotShare)
		}
	}
	out.gauge("hot_shards", "Shards on this node that work for half of a tick's time or more.", hot)
	out.gauge("nodes", "Members of the cluster, without gateway nodes.", members)
	out.gauge("nodes_alive", "Those members that are alive.", alive)
	out.gauge("gateways", "Gateway nodes that are alive.", gateways)
	out.gauge("leader", "1 on the leader.", truth(status.GetLeader() != "" && status.GetLeader() == status.GetNode()))
	out.gauge("degraded", "1 while some shard lacks two checkpoint copies.", truth(status.GetDegraded()))
	out.gauge("mixed_arithmetic", "1 while living nodes differ in their floating-point arithmetic.", truth(status.GetMixedArithmetic() != ""))
	out.gauge("durable", "1 if this node has a data folder, and so takes checkpoints.", truth(status.GetDurable()))
	slow := out.gauges("slow", "1 while this node has a slow part of a kind.", "kind")
	for _, kind := range []string{membership.SlowDisk, membership.SlowLink, membership.SlowNode, membership.SlowProcessor} {
		here := func(part *throngv1.SlowPart) bool { return part.Kind == kind && part.Node == status.GetNode() }
		slow(truth(slices.ContainsFunc(status.GetSlow(), here)), kind)
	}
	out.gauge("epoch", "Rises with each recovery.", float64(status.GetEpoch()))
	out.gauge("history", "Rises when published ticks may have been rewritten.", float64(status.GetHistory()))
	if checkpoint := status.GetCheckpoint(); checkpoint != nil {
		out.gauge("checkpoint_age_seconds", "Time since the latest checkpoint.", checkpoint.AgeSeconds)
		out.gauge("checkpoint_age_ticks", "Ticks that a recovery would replay.", float64(status.Tick-min(status.Tick, checkpoint.Tick)))
		out.gauge("checkpoint_bytes", "Size of one copy of the latest checkpoint.", float64(checkpoint.Bytes))
	}
}

func collectHistory(out sink, status *throngv1.Status) {
	out.counter("divergences", "Times that a replay has differed from what the world had, in the world's life.", status.GetDivergences())
	if a := status.GetArchive(); a != nil {
		out.gauge("archive_tick", "The last tick in the archive.", float64(a.Tick))
		out.gauge("archive_failing", "1 while the archive cannot be written, or no living node has it.", truth(a.Error != "" || a.Writer == ""))
		out.gauge("archive_waiting_segments", "Segments that the log holds because the archive lacks them.", float64(a.WaitingSegments))
		out.gauge("archive_waiting_bytes", "The size of those segments.", float64(a.WaitingBytes))
		out.counter("archive_lost_ticks", "Ticks that the archive will never have, in the world's life.", a.LostTicks)
	}
}

func collectTicks(out sink, status *throngv1.Status, c node.Counters) {
	times := status.GetTickTimes()
	out.gauge("tick", "The last tick that was run.", float64(status.GetTick()))
	out.gauge("tick_rate_target", "The scenario's ticks a second.", times.GetTargetRate())
	out.gauge("lag_ticks", "Sealed ticks that have yet to run.", float64(times.GetLagTicks()))
	out.gauge("overloaded", "1 while a paced world cannot keep its rate.", truth(times.GetOverloaded()))
	out <- prometheus.MustNewConstSummary(
		prometheus.NewDesc("throng_tick_duration_seconds", "From the start of a tick to the end of its exchange. Quantiles cover 256 ticks.", nil, nil),
		c.Ticks, c.TickTime.Seconds(),
		map[float64]float64{0.5: times.GetP50Ms() / 1000, 0.99: times.GetP99Ms() / 1000, 1: times.GetMaxMs() / 1000})
	out.gauge("inputs_queued", "Inputs that wait for the log.", float64(c.QueuedInputs))
	out.counter("inputs", "Inputs that were applied.", c.Inputs)
	out.counter("replayed_ticks", "Ticks that were run again in a recovery.", c.ReplayedTicks)
	out.counter("recoveries", "Times that this node went back to a checkpoint.", c.Recoveries)
	out.counter("moves", "Shard moves.", c.Moves)
	out.counter("checkpoints", "Checkpoints that were written.", c.Checkpoints)
	out.counter("checkpoint_errors", "Checkpoints that failed.", c.CheckpointErrs)
	out.counters("checkpoint_pause_seconds", "Time that checkpoints have held the world up.")(c.CheckpointPause.Seconds())
	out.counters("digest_seconds", "Time that digests have held the world up.")(c.DigestTime.Seconds())
	out.counter("exchange_sent_bytes", "Exchange bytes sent to other nodes.", c.ExchangeBytesSent)
	out.counter("exchange_received_bytes", "Exchange bytes received from other nodes.", c.ExchangeBytesReceived)
	out.counter("exchange_batches", "Exchange batches sent.", c.ExchangeBatches)
	out.counter("exchange_resends", "Exchange batches sent again.", c.ExchangeResends)
}

func collectLinks(out sink, n Node) {
	busy := out.gauges("link_busy_seconds", "How long bulk has waited for the link to a node, in the last 30 to 60 s.", "peer")
	rate := out.gauges("link_bytes_per_second", "What the link to a node carried while it was busy, or 0 if it was not.", "peer")
	for _, load := range n.LinkLoads() {
		busy(load.Busy.Seconds(), load.Node)
		rate(load.Rate, load.Node)
	}
}

func collectGateway(out sink, s replication.Stats) {
	out.gauge("subscribers", "Subscribers of this node's gateway, players included.", float64(s.Subscribers))
	out.gauge("subscribed_players", "Players connected to this node's gateway.", float64(s.Players))
	out.gauge("gateway_entities", "Entities that the gateway holds for its subscribers.", float64(s.Entities))
	out.counter("replication_feed_bytes", "Bytes that this node's shards sent to gateways.", s.FeedBytes)
	out.counter("replication_frame_bytes", "Bytes of frames for subscribers, in compact form.", s.FrameBytes)
	out.counter("replication_frames", "Frames made for subscribers.", s.Frames)
	out.counter("replication_feed_restarts", "Feeds that started afresh after a lost message.", s.FeedRestarts)
	out.counter("subscriber_stalls", "Subscribers that stopped reading.", s.Stalls)
	out.counter("subscriber_cuts", "Subscribers that were refused or cut for their memory or time.", s.Cuts)
	out.counter("replication_skipped_ticks", "Ticks that feeds to this gateway left out, to spare the world or the gateway.", s.SkippedTicks)
	out.counters("replication_publish_seconds", "Time that the world has waited for this node's feeds to be made.")(s.PublishTime.Seconds())
	out.gauge("reader_memory_bytes", "Memory that subscribers, queries and backups take.", float64(memlimit.Readers.Used()))
	out.gauge("reader_memory_limit_bytes", "The most that they may take at present.", float64(memlimit.Readers.Max()))
	out.counter("player_inputs", "Inputs that players sent to this gateway.", s.PlayerInputs)
}

func collectShards(out sink, schema *contract.Schema, loads []contract.ShardLoad, idle map[int]bool) {
	var (
		entities    = out.gauges("entities", "Entities on a shard.", "shard")
		ghosts      = out.gauges("ghosts", "Ghosts that a shard sees.", "shard")
		timers      = out.gauges("timers", "Delayed signals that wait on a shard.", "shard")
		players     = out.gauges("players", "Open sessions on a shard.", "shard")
		records     = out.gauges("outbox_records", "Unacknowledged records on a shard.", "shard")
		dropped     = out.counters("outbox_dropped", "Records that a shard's full outbox has dropped.", "shard")
		work        = out.counters("shard_tick_seconds", "Time that a shard has worked on ticks.", "shard")
		ticks       = out.counters("shard_ticks", "Ticks that a shard has run.", "shard")
		handoffs    = out.counters("handoffs", "Entities that a shard has handed off.", "shard")
		signals     = out.counters("signals", "Signals that a shard has handled.", "shard")
		deadLetters = out.counters("dead_letters", "Signals whose target was gone.", "shard")
		processors  = out.gauges("processor_seconds", "Mean time of a processor in a tick, summed over this node's shards.", "processor")
	)
	costs := map[string]time.Duration{}
	for _, load := range loads {
		for i, mean := range load.Processors[:min(len(load.Processors), len(schema.Pipeline))] {
			costs[schema.Pipeline[i].Name] += mean
		}
		if idle[load.Shard] {
			continue
		}
		shard := strconv.Itoa(load.Shard)
		entities(float64(load.Entities), shard)
		ghosts(float64(load.Ghosts), shard)
		timers(float64(load.Timers), shard)
		players(float64(load.Players), shard)
		records(float64(load.Records), shard)
		dropped(float64(load.DroppedRecords), shard)
		work(load.Total.Seconds(), shard)
		ticks(float64(load.Ticks), shard)
		handoffs(float64(load.Handoffs), shard)
		signals(float64(load.Signals), shard)
		deadLetters(float64(load.DeadLetters), shard)
	}
	out.gauge("shards", "Shards on this node.", float64(len(loads)))
	for name, cost := range costs {
		processors(cost.Seconds(), name)
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// sink names and sends the samples of one scrape.
type sink chan<- prometheus.Metric

type family func(value float64, labels ...string)

func (s sink) family(kind prometheus.ValueType, name, help string, labels []string) family {
	desc := prometheus.NewDesc("throng_"+name, help, labels, nil)
	return func(value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		s <- metric
	}
}

func (s sink) gauges(name, help string, labels ...string) family {
	return s.family(prometheus.GaugeValue, name, help, labels)
}

func (s sink) counters(name, help string, labels ...string) family {
	return s.family(prometheus.CounterValue, name+"_total", help, labels)
}

func (s sink) gauge(name, help string, value float64)  { s.gauges(name, help)(value) }
func (s sink) counter(name, help string, value uint64) { s.counters(name, help)(float64(value)) }
