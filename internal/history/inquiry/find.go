package inquiry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"sort"
	"strconv"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/history/playback"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// search is a look for a value of a metric. A bound that is nil is not looked at.
type search struct {
	player       *playback.Player
	metric       string
	above, below *big.Float
}

func find(ctx context.Context, p *playback.Player, r *pb.FindTickRequest) (*pb.FindTickResponse, error) {
	s, err := newSearch(p, r)
	if err != nil {
		return nil, err
	}
	ticks, err := rangeOf(p.Reader, r.From, r.To)
	if err != nil {
		return nil, err
	}
	start := ticks.From
	if r.Bisect {
		if start, err = s.bisect(ctx, ticks); err != nil {
			return nil, err
		}
	}
	if err := seekFrom(ctx, p, start, ticks.To); err != nil {
		return nil, err
	}
	since, response := p.Base(), &pb.FindTickResponse{Range: ticks, Value: &pb.FieldChange{Field: r.Metric}}
	if err := s.scan(ctx, response); err != nil {
		return nil, err
	}
	ticks.Caveats = append(p.Caveats(min(since+1, ticks.From), ticks.To), ticks.Caveats...)
	return response, nil
}

func newSearch(p *playback.Player, r *pb.FindTickRequest) (s search, err error) {
	if r.Above == "" && r.Below == "" {
		return s, errors.New("give a bound, with --above or --below")
	}
	s = search{player: p, metric: r.Metric}
	if s.above, err = parseBound(r.Above); err != nil {
		return s, err
	}
	s.below, err = parseBound(r.Below)
	return s, err
}

// parseBound keeps a 64-bit integer exact. Any other number is read as a metric would hold it.
func parseBound(text string) (*big.Float, error) {
	if text == "" {
		return nil, nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return exact(n), nil
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return exact(n), nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) {
		return nil, fmt.Errorf("the bound %.64q is not a number", text)
	}
	return exact(f), nil
}

func exact(value any) *big.Float {
	switch v := value.(type) {
	case int64:
		return new(big.Float).SetInt64(v)
	case uint64:
		return new(big.Float).SetUint64(v)
	case float64:
		return big.NewFloat(v)
	}
	return nil
}

// read returns the metric at the player's tick, and whether it is past a bound. One without a value never is.
func (s search) read() (value any, past bool, _ error) {
	world := s.player.World()
	if known := world.World.Schema().Metrics; s.metric != entitiesMetric && !slices.Contains(known, s.metric) {
		return nil, false, fmt.Errorf("there is no metric %.64q in tick %d; %s", s.metric, world.Tick, suggest.Hint(s.metric, append(slices.Clip(known), entitiesMetric)))
	}
	report, err := world.Report(false)
	value = metric(report, s.metric)
	number := exact(value)
	return value, number != nil && (s.above != nil && number.Cmp(s.above) > 0 || s.below != nil && number.Cmp(s.below) < 0), err
}

// scan runs tick by tick, until the metric is past a bound or the range ends.
func (s search) scan(ctx context.Context, response *pb.FindTickResponse) error {
	p := s.player
	before, base := p.Tick(), p.Base()
	for p.Tick() <= response.Range.To {
		value, past, err := s.read()
		if err != nil {
			return err
		}
		response.Value.From, response.Value.To = response.Value.To, showMetric(value)
		response.BeforeTick = before
		if past {
			response.Found, response.Tick, response.Range.To = true, p.Tick(), p.Tick()
			response.Range.Caveats = jumpAfter(p, base, before)
		}
		before, base = p.Tick(), p.Base()
		if p.Tick() == response.Range.To {
			break
		}
		if _, err := p.Skip(ctx); err != nil {
			return err
		}
	}
	return nil
}

// bisect returns the last checkpoint in a range at which the metric is not past a bound, or else the range's start.
func (s search) bisect(ctx context.Context, ticks *pb.HistoryRange) (start uint64, err error) {
	candidates := slices.DeleteFunc(s.player.Checkpoints(), func(tick uint64) bool { return tick <= ticks.From || tick > ticks.To })
	first := sort.Search(len(candidates), func(i int) (past bool) {
		if err == nil {
			err = s.player.Seek(ctx, candidates[i])
		}
		if err == nil {
			_, past, err = s.read()
		}
		return past
	})
	if first == 0 {
		return ticks.From, err
	}
	return candidates[first-1], err
}
