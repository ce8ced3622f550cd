// Package bots plays many simulated players at once, and measures what they get.
//
// Each bot is a Go client that a backend's call has admitted. The command "coordinator bots" runs them.
package bots

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/replication/client"
)

const (
	// joining is how many bots connect side by side.
	joining = 32
	// settleTime lets the first frames pass before measuring starts.
	settleTime = time.Second
	leaveTime  = 5 * time.Second
	// meanTurnTime is how long a bot keeps a random payload.
	meanTurnTime = 2 * time.Second
)

// Options describe a run.
type Options struct {
	Count    int
	Duration time.Duration
	// Join admits the bot with this number, and connects it.
	Join     func(ctx context.Context, bot int) (*client.Client, error)
	TickRate float64

	// Input names what each bot sends, Rate times a second. With no name, bots only watch.
	Input string
	Rate  float64
	// Payload is sent if it is set. Otherwise the floats of InputType are a random direction.
	Payload   json.RawMessage
	InputType *packed.Type
	Seed      uint64

	// Joined, if not nil, counts the bots that have connected.
	Joined *atomic.Int64
}

// Run plays until the time is up or ctx ends, has the bots leave, and reports.
func Run(ctx context.Context, o Options) (*Report, error) {
	r := &run{Options: o}
	playing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	sending, stopSending := context.WithCancel(playing)
	defer stopSending()

	var players sync.WaitGroup
	bots, err := r.join(ctx, func(b *bot) {
		players.Go(func() { b.read(playing) })
		if o.Input != "" {
			players.Go(func() { b.send(sending) })
		}
	})
	var elapsed time.Duration
	if err == nil {
		pause(ctx, settleTime)
		start := time.Now()
		r.measuring.Store(true)
		pause(ctx, o.Duration)
		r.measuring.Store(false)
		elapsed = time.Since(start)
	}
	stopSending()
	for _, b := range bots {
		b.client.Leave()
	}
	defer time.AfterFunc(leaveTime, stop).Stop()
	players.Wait()
	if err != nil {
		return nil, err
	}
	return r.report(bots, elapsed), nil
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// run is what the bots of one run share. Nothing is counted until measuring is set.
type run struct {
	Options
	measuring     atomic.Bool
	gaps, latency histogram
}

// join connects the bots and starts each. It returns those that did connect, with the first error.
func (r *run) join(ctx context.Context, start func(*bot)) (bots []*bot, _ error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var mu sync.Mutex
	var next atomic.Int64
	var workers sync.WaitGroup
	for range joining {
		workers.Go(func() {
			for n := int(next.Add(1)) - 1; n < r.Count && ctx.Err() == nil; n = int(next.Add(1)) - 1 {
				c, err := r.Join(ctx, n)
				if err != nil {
					fail(fmt.Errorf("bot %d: %w", n+1, err))
					return
				}
				b := &bot{run: r, client: c, random: rand.New(rand.NewPCG(r.Seed, uint64(n))), sent: map[uint64]time.Time{}}
				mu.Lock()
				bots = append(bots, b)
				mu.Unlock()
				start(b)
				if r.Joined != nil {
					r.Joined.Add(1)
				}
			}
		})
	}
	workers.Wait()
	return bots, context.Cause(ctx)
}

// bot is one simulated player. It sends inputs and reads frames side by side, and sent holds the time of
// each input that no frame has shown yet, by sequence.
type bot struct {
	*run
	client *client.Client
	random *rand.Rand
	// failure is why the bot ended before it left.
	failure error
	tally

	mu     sync.Mutex
	sent   map[uint64]time.Time
	heldUp uint64
}

// tally counts what a bot got while the run measured.
type tally struct {
	frames, bytes, changes, entities, ticks, applied, refused, reconnections uint64
}

func (b *bot) read(ctx context.Context) {
	defer b.client.Close()
	var last client.Frame
	for {
		frame, err := b.client.Next(ctx)
		if err != nil {
			if refusal, _ := errors.AsType[*client.Error](err); ctx.Err() == nil && (refusal == nil || refusal.Reason != "left") {
				b.failure = err
			}
			return
		}
		measuring := b.measuring.Load() && !last.Arrived.IsZero()
		b.acknowledge(frame, measuring)
		if measuring {
			b.count(frame, &last)
		}
		last.Tick, last.Arrived = frame.Tick, frame.Arrived
	}
}

func (b *bot) count(frame, last *client.Frame) {
	b.frames++
	b.bytes += uint64(frame.Size)
	b.changes += uint64(len(frame.Entered) + len(frame.Updated))
	b.entities += uint64(b.client.Mirror().Len())
	b.ticks += frame.Tick - min(last.Tick, frame.Tick)
	b.refused += uint64(len(frame.Refused))
	if frame.Full {
		b.reconnections++
	}
	b.gaps.add(frame.Arrived.Sub(last.Arrived))
}

// acknowledge times the inputs whose effect a frame is the first to show.
func (b *bot) acknowledge(frame *client.Frame, measuring bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, refusal := range frame.Refused {
		delete(b.sent, refusal.Sequence)
	}
	for sequence, at := range b.sent {
		if sequence > frame.Applied {
			continue
		}
		delete(b.sent, sequence)
		if measuring {
			b.applied++
			b.latency.add(frame.Arrived.Sub(at))
		}
	}
}

// send keeps its own time, out of step with the world's ticks, as a real player's machine does.
func (b *bot) send(ctx context.Context) {
	period := max(time.Duration(float64(time.Second)/b.Rate), time.Microsecond)
	pause(ctx, time.Duration(b.random.Int64N(int64(period))))
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for payload := b.Payload; ctx.Err() == nil; {
		if b.Payload == nil && (payload == nil || b.random.Float64()*meanTurnTime.Seconds()*b.Rate < 1) {
			payload = b.randomPayload()
		}
		b.mu.Lock()
		at := time.Now()
		sequence, err := b.client.Send(b.Input, payload)
		switch {
		case err == nil:
			b.sent[sequence] = at
		case !errors.Is(err, client.ErrBacklog):
			b.mu.Unlock()
			return // the stream has ended, and the reader says why
		case b.measuring.Load():
			b.heldUp++
		}
		b.mu.Unlock()
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// randomPayload makes the input's floats a direction of length 1, and leaves its other fields at their defaults.
func (b *bot) randomPayload() json.RawMessage {
	direction, length := map[string]float64{}, 0.0
	for _, f := range b.InputType.Fields {
		if f.Type.Kind.Float() {
			direction[f.Name] = b.random.NormFloat64()
			length = math.Hypot(length, direction[f.Name])
		}
	}
	if length == 0 {
		return json.RawMessage{}
	}
	for name := range direction {
		direction[name] /= length
	}
	text, _ := json.Marshal(direction) // the numbers are finite
	return text
}
