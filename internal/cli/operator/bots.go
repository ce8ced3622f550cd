package operator

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/cli/bots"
	"github.com/throng-sim/throng/internal/contract"
	pb "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

const maxBots = 100_000

type botFlags struct {
	bots.Options
	prefix, payload, data string
	radius                float64
	budget                uint32
}

func (a *app) botsCommand() *cobra.Command {
	var f botFlags
	cmd := &cobra.Command{
		Use:   "bots [N]",
		Short: "Play N simulated players, and report what they get",
		Long: `Admits N players (100 by default), plays them, and reports their bandwidth, the gaps between
their frames, and the time from an input to the first frame that shows its effect.

Each bot has a connection of its own, and they are spread over the addresses of --addr.
It needs a backend's or an operator's token.`,
		Example: "  coordinator bots 500 --duration 30s\n  coordinator --json bots 50 --input shove --rate 2 --payload '{}'",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if err := cmd.Flags().Set("count", args[0]); err != nil {
					return fmt.Errorf("%q is not a number of bots", args[0])
				}
			}
			return a.bots(cmd.Context(), f)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&f.Count, "count", 100, "`N`, as a flag")
	flags.DurationVar(&f.Duration, "duration", 10*time.Second, "how long to measure, once all have joined")
	flags.StringVar(&f.Input, "input", "", "the player input to send (default the simulation's first)")
	flags.StringVar(&f.payload, "payload", "", "its `JSON` (default its floats are a random direction, which changes now and then)")
	flags.Float64Var(&f.Rate, "rate", 0, "inputs a second from each bot (default one a tick)")
	flags.Float64Var(&f.radius, "radius", 0, "of each bot's view (default the view policy's)")
	flags.Uint32Var(&f.budget, "budget", 0, "each bot's budget in `BYTES` a tick")
	flags.StringVar(&f.prefix, "prefix", "bot-", "what the bots' keys start with")
	flags.StringVar(&f.data, "data", "", "the `TEXT` that the join hook gets")
	flags.Uint64Var(&f.Seed, "seed", 1, "for the random payloads")
	return cmd
}

func (f *botFlags) check() error {
	switch {
	case f.Count < 1 || f.Count > maxBots:
		return fmt.Errorf("the number of bots must be from 1 to %d, not %d", maxBots, f.Count)
	case f.Duration <= 0:
		return errors.New("--duration must be above zero")
	case !(f.Rate == 0 || f.Rate >= 0.001 && f.Rate <= 10_000):
		return errors.New("--rate must be from 0.001 to 10000")
	case !(f.radius >= 0) || math.IsInf(f.radius, 0):
		return errors.New("--radius must be a finite number above zero")
	}
	return nil
}

// chooseInput settles what the bots send, from the schema that clients get.
func (f *botFlags) chooseInput(schema string) error {
	var world struct {
		TickRate float64            `json:"tick_rate"`
		Inputs   []contract.Message `json:"inputs"`
	}
	if err := json.Unmarshal([]byte(schema), &world); err != nil {
		return fmt.Errorf("the node's schema: %w", err)
	}
	f.TickRate = world.TickRate
	if f.Rate == 0 {
		f.Rate = world.TickRate
	}
	names := namesOf(world.Inputs, messageName)
	if f.Input == "" {
		if len(names) == 0 {
			return nil
		}
		f.Input = names[0]
	}
	i := slices.Index(names, f.Input)
	if i < 0 {
		return fmt.Errorf("there is no player input %q; %s", f.Input, suggest.Hint(f.Input, names))
	}
	f.InputType = world.Inputs[i].Type
	if f.payload == "" {
		return nil
	}
	f.Payload = json.RawMessage(f.payload)
	if _, err := contract.CheckPayload(f.InputType, contract.Payload{JSON: f.Payload, IsJSON: true}); err != nil {
		return fmt.Errorf("--payload: %w", err)
	}
	return nil
}

func (a *app) bots(ctx context.Context, f botFlags) error {
	if err := f.check(); err != nil {
		return err
	}
	stream, schema, err := a.streamOptions(ctx)
	if err != nil {
		return err
	}
	if err := f.chooseInput(schema); err != nil {
		return err
	}
	stream.Selection.Budget = f.budget
	if f.radius > 0 {
		stream.Selection.Area = client.Follow{Radius: f.radius}
	}
	f.Joined = new(atomic.Int64)
	f.Join = func(ctx context.Context, bot int) (*client.Client, error) {
		admitting, cancel := context.WithTimeout(ctx, reading.timeout)
		defer cancel()
		request := &pb.AdmitRequest{Key: fmt.Sprint(f.prefix, bot+1), Data: []byte(f.data), IdempotencyKey: rand.Text()}
		admitted, err := a.link.world(a.link.current).Admit(admitting, connect.NewRequest(request))
		if errors.Is(admitting.Err(), context.DeadlineExceeded) {
			return nil, errors.New("it was not admitted in time; players can join only a running world")
		} else if err != nil {
			return nil, a.explain(err)
		}
		o, first := stream, bot%len(stream.Addresses)
		o.Token, o.Addresses = admitted.Msg.GetToken(), slices.Concat(stream.Addresses[first:], stream.Addresses[:first])
		return a.dial(ctx, o)
	}
	stop := a.console.Progress(func() string { return fmt.Sprintf("%d of %d bots are playing", f.Joined.Load(), f.Count) })
	report, err := bots.Run(ctx, f.Options)
	stop()
	if err != nil {
		return err
	}
	if a.json {
		err = a.printJSON(report)
	} else {
		err = a.printTable(botsTable(report))
	}
	if err == nil && report.Lost > 0 {
		err = fmt.Errorf("%d of %d bots were lost: %s", report.Lost, report.Bots, report.Failure)
	}
	return err
}

func botsTable(r *bots.Report) *table {
	t := new(table)
	t.row("bots", fmt.Sprintf("%d for %.1f s; %d lost, %d reconnections", r.Bots, r.Seconds, r.Lost, r.Reconnections))
	t.row("world", fmt.Sprintf("%.1f of %g ticks a second", r.TicksPerSecond, r.TickRate))
	t.row("each bot", fmt.Sprintf("%.1f frames a second, %.0f entities in view", r.FramesPerSecond, r.EntitiesInView))
	t.row("bandwidth", fmt.Sprintf("%.1f kbit/s a bot, %.2f bytes a changed entity", r.Kilobits, r.BytesPerChange))
	t.row("inputs", fmt.Sprintf("%d applied, %d refused, %d held up", r.InputsApplied, r.InputsRefused, r.InputsHeldUp))
	t.gap()
	t.row("", "MEDIAN", "P99", "MAX")
	spread := func(name, format string, s bots.Spread) {
		t.row(name, fmt.Sprintf(format, s.Median), fmt.Sprintf(format, s.P99), fmt.Sprintf(format, s.Max))
	}
	spread("frame gap", "%.1f ms", r.FrameGap)
	spread("input to frame", "%.1f ms", r.Latency)
	spread("", "%.2f ticks", r.LatencyTicks)
	return t
}
