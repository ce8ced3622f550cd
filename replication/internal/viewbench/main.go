// Command viewbench measures the frames of many views of a drift world, on one thread, and prints
// the figures as JSON. It can also record the world, so that bench/replication can put another
// encoder through the same ticks.
package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/gateway"
	"github.com/throng-sim/throng/replication/internal/publisher"
	"github.com/throng-sim/throng/sims/drift"
)

var (
	entities = flag.Int("entities", 10_000, "in a world of 1000 by 1000")
	views    = flag.Int("views", 100, "each follows an entity")
	radius   = flag.Float64("radius", 82, "of a view")
	warmUp   = flag.Int("warm-up", 30, "ticks before measuring")
	ticks    = flag.Int("ticks", 150, "ticks to measure")
	trace    = flag.String("trace", "", "write each tick's positions to this `file`, as float64 pairs; the views follow the first entities")
	profile  = flag.String("cpuprofile", "", "write a CPU profile to this `file`")
)

// figures are for one tick, and the times are medians.
type figures struct {
	EntitiesPerView float64 `json:"entitiesPerView"`
	BytesPerView    float64 `json:"bytesPerView"`
	BytesPerChange  float64 `json:"bytesPerChange"`
	// FramesMs is for choosing and encoding all views. FeedMs is for getting the tick from the shards to a gateway
	// on the same node, and WireMs what encoding and decoding it for another node adds.
	FramesMs    float64 `json:"framesMs"`
	FeedMs      float64 `json:"feedMs"`
	WireMs      float64 `json:"wireMs"`
	Allocations float64 `json:"allocations"`
	// WorstError is the farthest that a client's coordinate was from the truth.
	WorstError float64 `json:"worstError"`
}

func main() {
	flag.Parse()
	runtime.GOMAXPROCS(1)
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "viewbench:", err)
		os.Exit(1)
	}
}

func run() error {
	b, err := newBench()
	if err != nil {
		return err
	}
	defer b.world.Close()
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	result, err := b.measure()
	if err != nil {
		return err
	}
	if *trace != "" {
		if err := b.writeTrace(); err != nil {
			return err
		}
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

type bench struct {
	world     *host.Local
	schema    *codec.Schema
	publisher *publisher.Publisher
	gateway   *gateway.Gateway
	clients   []*viewer
	// order lists the entities, the followed ones first, and history has their positions at each tick.
	order   []uint64
	places  map[uint64]int
	history [][][2]float64
}

// viewer keeps its messages, to be decoded once the timing is over.
type viewer struct{ messages [][]byte }

func (v *viewer) Ready() bool                          { return true }
func (v *viewer) Session(uint64, *throngv1.FeedPlayer) {}
func (v *viewer) Cut(*gateway.Overload)                {}
func (v *viewer) Reading() bool                        { return true }
func (v *viewer) Refuse(uint64, string)                {}
func (v *viewer) End(string)                           {}
func (v *viewer) Frame(f *throngv1.CompactFrame, _ *throngv1.FeedPlayer) {
	message, _ := proto.Marshal(f) // a failure shows as a missing frame
	v.messages = append(v.messages, message)
}

func newBench() (*bench, error) {
	sim := contract.Unwrap(drift.New())
	s, err := scenario.Load("drift", scenario.Options{Defaults: map[string]string{"drift": sim.Defaults()}, Set: []string{fmt.Sprint("params.entities=", *entities)}})
	if err != nil {
		return nil, err
	}
	world, err := sim.Build(s)
	if err != nil {
		return nil, err
	}
	catalog := feed.NewCatalog(world.Schema(), s, world.Shards())
	b := &bench{schema: catalog.Client, places: map[uint64]int{}}
	b.publisher = publisher.New(catalog, publisher.Options{Memory: memlimit.Unlimited()})
	b.gateway = gateway.New(catalog, "bench", 1, memlimit.Unlimited())
	if b.world, err = host.NewLocal(world, 1, host.Options{Workers: 1}); err != nil {
		return nil, err
	}
	b.each(func(id uint64, _ [3]float64) { b.order = append(b.order, id) })
	// Scrambled, so that the followed entities are spread over the shards.
	slices.SortFunc(b.order, func(a, b uint64) int { return int(a*0x9E3779B97F4A7C15>>33) - int(b*0x9E3779B97F4A7C15>>33) })
	for place, id := range b.order {
		b.places[id] = place
	}
	for _, id := range b.order[:min(*views, len(b.order))] {
		follow := &throngv1.Selection_Follow{Follow: &throngv1.Follow{Entity: id, Radius: *radius}}
		selection, err := gateway.NewSelection(catalog, &throngv1.Selection{Area: follow}, false)
		if err != nil {
			return nil, err
		}
		v := new(viewer)
		b.gateway.Add(gateway.Options{Selection: selection, Sink: v})
		b.clients = append(b.clients, v)
	}
	return b, nil
}

func (b *bench) each(fn func(id uint64, position [3]float64)) {
	b.world.Visit(func(v contract.View) {
		v.Chunks(func(c *contract.Chunk) {
			for row, p := range c.Positions {
				fn(c.Entities[row], p)
			}
		})
	})
}

// replicate takes one tick from the shards to the viewers' messages.
func (b *bench) replicate() (feedTime, wireTime, framesTime time.Duration, err error) {
	start := time.Now()
	if in := b.gateway.Interest(); in != nil {
		b.publisher.SetInterest(in)
	}
	b.publisher.Publish(contract.Boundary{Tick: b.world.Tick, Visit: b.world.Visit}, func(_ string, batch *throngv1.FeedBatch) {
		var data []byte
		received, sent := new(throngv1.FeedBatch), time.Now()
		if data, err = proto.Marshal(batch); err == nil {
			err = proto.Unmarshal(data, received)
		}
		wireTime += time.Since(sent)
		b.gateway.Receive(received)
	})
	b.gateway.Advance()
	middle := time.Now()
	b.gateway.Flush()
	return middle.Sub(start) - wireTime, wireTime, time.Since(middle), err
}

func (b *bench) measure() (out figures, _ error) {
	var feedTimes, wireTimes, frameTimes []time.Duration
	var before, after runtime.MemStats
	for tick := range *warmUp + *ticks {
		if _, err := b.world.Step(); err != nil {
			return out, err
		}
		runtime.ReadMemStats(&before)
		feedTime, wireTime, framesTime, err := b.replicate()
		runtime.ReadMemStats(&after)
		if err != nil {
			return out, err
		}
		if tick >= *warmUp {
			feedTimes, wireTimes, frameTimes = append(feedTimes, feedTime), append(wireTimes, wireTime), append(frameTimes, framesTime)
			out.Allocations += float64(after.Mallocs-before.Mallocs) / float64(*ticks)
		}
		b.record()
	}
	out.FeedMs, out.WireMs, out.FramesMs = median(feedTimes), median(wireTimes), median(frameTimes)

	changes := 0
	for _, v := range b.clients {
		n, err := b.check(v, &out)
		changes += n
		if err != nil {
			return out, err
		}
	}
	frames := float64(*ticks * len(b.clients))
	out.BytesPerChange, out.BytesPerView, out.EntitiesPerView = out.BytesPerView/float64(changes), out.BytesPerView/frames, out.EntitiesPerView/frames
	return out, nil
}

// check decodes a viewer's messages, adds the measured ones to the sums, and returns how many entities they changed.
func (b *bench) check(v *viewer, sums *figures) (changed int, _ error) {
	decoder, frames := codec.NewDecoder(b.schema), 0
	for _, message := range v.messages {
		frame := new(throngv1.CompactFrame)
		if err := proto.Unmarshal(message, frame); err != nil {
			return 0, err
		}
		changes, err := decoder.Apply(frame)
		if err != nil {
			return 0, err
		}
		if frame.GetTick() <= uint64(*warmUp) {
			continue
		}
		for _, e := range decoder.Entities() {
			position, _ := e.Value(0)
			for axis, want := range b.history[frame.GetTick()-1][b.places[e.ID]] {
				sums.WorstError = max(sums.WorstError, math.Abs(codec.Float(position[8*axis:][:8])-want))
			}
		}
		frames, changed = frames+1, changed+len(changes.Entered)+len(changes.Updated)
		sums.BytesPerView += float64(len(message))
		sums.EntitiesPerView += float64(len(decoder.Entities()))
	}
	if frames != *ticks {
		return 0, fmt.Errorf("a view got %d frames in %d ticks", frames, *ticks)
	}
	return changed, nil
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func (b *bench) record() {
	row := make([][2]float64, len(b.order))
	b.each(func(id uint64, p [3]float64) { row[b.places[id]] = [2]float64{p[0], p[1]} })
	b.history = append(b.history, row)
}

func (b *bench) writeTrace() error {
	file, err := os.Create(*trace)
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	for _, row := range b.history {
		if err := binary.Write(out, binary.NativeEndian, row); err != nil {
			return err
		}
	}
	return out.Flush()
}
