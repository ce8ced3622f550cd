package bots

import (
	"math"
	"sync/atomic"
	"time"
)

// Report is what the bots got. Rates are for one bot, on average. It marshals to JSON.
type Report struct {
	Bots int `json:"bots"`
	// Lost counts the bots whose subscription ended early, and Failure says why one did.
	Lost    int     `json:"lost"`
	Failure string  `json:"failure"`
	Seconds float64 `json:"seconds"`
	// TickRate is the scenario's, and TicksPerSecond what the world kept up.
	TickRate        float64 `json:"tick_rate"`
	TicksPerSecond  float64 `json:"ticks_per_second"`
	FramesPerSecond float64 `json:"frames_per_second"`
	EntitiesInView  float64 `json:"entities_in_view"`
	// Kilobits and BytesPerChange count frames, without the transport's own headers.
	Kilobits       float64 `json:"kbit_per_second"`
	BytesPerChange float64 `json:"bytes_per_changed_entity"`
	// FrameGap is the time between a bot's frames. Latency is from sending an input to the first frame that shows its effect.
	FrameGap     Spread `json:"frame_gap_ms"`
	Latency      Spread `json:"latency_ms"`
	LatencyTicks Spread `json:"latency_ticks"`
	// These count for all bots. An input is held up, and not sent, while too many are unapplied.
	InputsApplied uint64 `json:"inputs_applied"`
	InputsRefused uint64 `json:"inputs_refused"`
	InputsHeldUp  uint64 `json:"inputs_held_up"`
	Reconnections uint64 `json:"reconnections"`
}

// Spread is how a measure is distributed, to within 1%.
type Spread struct {
	Median float64 `json:"p50"`
	P99    float64 `json:"p99"`
	Max    float64 `json:"max"`
}

func (r *run) report(bots []*bot, elapsed time.Duration) *Report {
	out := &Report{Bots: len(bots), Seconds: elapsed.Seconds(), TickRate: r.TickRate}
	var frames, bytes, changes, entities, ticks float64
	for _, b := range bots {
		if b.failure != nil {
			out.Lost, out.Failure = out.Lost+1, b.failure.Error()
		}
		frames, bytes, ticks = frames+float64(b.frames), bytes+float64(b.bytes), ticks+float64(b.ticks)
		changes, entities = changes+float64(b.changes), entities+float64(b.entities)
		out.InputsApplied += b.applied
		out.InputsRefused += b.refused
		out.InputsHeldUp += b.heldUp
		out.Reconnections += b.reconnections
	}
	botSeconds := float64(len(bots)) * out.Seconds
	out.TicksPerSecond, out.FramesPerSecond = ratio(ticks, botSeconds), ratio(frames, botSeconds)
	out.Kilobits, out.BytesPerChange, out.EntitiesInView = ratio(bytes*8/1000, botSeconds), ratio(bytes, changes), ratio(entities, frames)
	out.FrameGap, out.Latency, out.LatencyTicks = r.gaps.spread(1000), r.latency.spread(1000), r.latency.spread(r.TickRate)
	return out
}

func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

// bucketGrowth is the ratio of one bucket's times to those of the one before. The first is for a microsecond.
const bucketGrowth = 1.01

// histogram counts times of up to an hour, in fixed memory. It is safe for concurrent use.
type histogram [2300]atomic.Uint64

func (h *histogram) add(d time.Duration) {
	bucket := math.Ceil(math.Log(max(float64(d.Microseconds()), 1)) / math.Log(bucketGrowth))
	h[min(int(bucket), len(h)-1)].Add(1)
}

// spread gives the times in units of which a second has perSecond. It rounds up.
func (h *histogram) spread(perSecond float64) Spread {
	var total uint64
	for i := range h {
		total += h[i].Load()
	}
	quantile := func(q float64) float64 {
		var seen uint64
		for i := range h {
			seen += h[i].Load()
			if seen > 0 && float64(seen) >= q*float64(total) {
				return math.Pow(bucketGrowth, float64(i)) / 1e6 * perSecond
			}
		}
		return 0
	}
	return Spread{quantile(0.5), quantile(0.99), quantile(1)}
}
