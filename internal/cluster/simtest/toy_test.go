package simtest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Builds with a meaning.
const (
	// referenceBuild has none of a toy's bugs.
	referenceBuild = "fixed"
	// changedBuild has another schema.
	changedBuild = "changed"
)

// toy is the least simulation that shows every mistake of a cluster, and runs in no time. Each
// shard is one number, which takes in its inputs and, in one or two rounds, the numbers of other shards.
type toy struct {
	shards int
	// In these ticks, shard 1 panics, kills its process, or ends the run. Switching "risky" off avoids the first two.
	panicAt, dieAt, endAt uint64
	// In this tick it never returns, unless "risky" is off.
	hangAt uint64
	// late puts the panic in the last call of its tick, when other nodes can finish it.
	late bool
	// columns, if set, lays the shards out on a wrapping grid, and has each write to its eight neighbours.
	columns int
	// padding is added to each batch of mail in every tenth tick.
	padding int
	// ballast is added to each saved shard, and does not compress.
	ballast []byte
	// cost is what a shard reports for a tick.
	cost func(shard int) time.Duration
	// noise is added to a shard in each tick, to make the toy unsound.
	noise func(tick uint64, shard int) uint64
}

// scenarioFile is at the root. A stored scenario names its folder, and a seed must send the same bytes in any checkout.
const scenarioFile = "/world.yaml"

var toyScenario = sync.OnceValue(func() *scenario.Scenario {
	s, err := scenario.Parse(scenarioFile, []byte("tick_rate: 10"), scenario.Options{Defaults: map[string]string{"toy": ""}})
	if err != nil {
		panic(err)
	}
	return s
})

func (t *toy) world(build string) contract.Program {
	return toyWorld{toy: t, count: t.shards, build: build}
}
func (t *toy) host(build string) contract.Host {
	return &toyHost{toy: t, build: build, state: make([]*toyShard, t.shards)}
}

func (*toy) input(token uint64) *throngv1.Input {
	return &throngv1.Input{Kind: &throngv1.Input_Destroy{Destroy: &throngv1.DestroyInput{Entity: token}}}
}
func (*toy) token(in *throngv1.Input) uint64 { return in.GetDestroy().GetEntity() }

type toyWorld struct {
	contract.Program // Only a real host makes shards through it.
	*toy
	count int
	build string
}

func (toyWorld) Scenario() *scenario.Scenario { return toyScenario() }
func (w toyWorld) Shards() int                { return w.count }

func (w toyWorld) Schema() *contract.Schema {
	schema := &contract.Schema{Simulation: "toy", Metrics: []string{"sum"}, Pipeline: []contract.Processor{{Name: "risky"}}}
	if w.build == changedBuild {
		schema.Elements = []contract.Element{{Name: "armour", Kind: "tag"}}
	}
	return schema
}

func (w toyWorld) Report(tick uint64, parts []*throngv1.ShardSummary) (contract.Report, error) {
	return contract.JoinReport(tick, w.count, []string{"sum"}, parts, func(int) contract.MetricRule { return toyRule })
}

var toyRule = contract.RuleOf[uint64](contract.Sum)

type toyShard struct{ next, value, ticks uint64 }

type toyHost struct {
	*toy
	build string
	state []*toyShard
	tick  contract.Tick
	round uint64
	stage int
	local []byte
	hung  bool
	// salt is that of its revision, and prepared that of the next.
	salt           uint64
	prepared       *uint64
	preparedShards int
}

func (h *toyHost) add(shard int, s *toyShard) error {
	if h.state[shard] != nil {
		return fmt.Errorf("shard %d is here already", shard)
	}
	h.state[shard] = s
	return nil
}

// unborn is the next tick of a shard that a revision has added.
const unborn = math.MaxUint64

func (h *toyHost) Create(shard int) error {
	if h.salt != 0 {
		return h.add(shard, &toyShard{next: unborn, value: uint64(shard)})
	}
	return h.add(shard, &toyShard{value: uint64(shard)})
}

func (h *toyHost) Drop(shard int)          { h.state[shard] = nil }
func (*toyHost) Visit(func(contract.View)) {}
func (*toyHost) Close()                    {}

func (h *toyHost) Load(shard int, state []byte) error {
	return h.add(shard, &toyShard{next: binary.LittleEndian.Uint64(state), value: binary.LittleEndian.Uint64(state[8:])})
}

func (s *toyShard) save(to []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(to, s.next), s.value)
}

func (h *toyHost) Save(shards []int) (states [][]byte, _ error) {
	for _, shard := range shards {
		states = append(states, append(h.state[shard].save(nil), h.ballast...))
	}
	return states, nil
}

func (h *toyHost) Hash(shards []int) (hashes [][]byte, _ error) {
	for _, shard := range shards {
		hashes = append(hashes, h.state[shard].save(nil))
	}
	return hashes, nil
}

func (h *toyHost) Stage() int { return h.stage }

// bug does what the build has in store for this tick.
func (h *toyHost) bug() error {
	tick := h.tick.Number
	switch {
	case h.state[1] == nil || tick == 0 || h.build == referenceBuild || slices.Contains(h.tick.Disabled, "risky"):
	case tick == h.dieAt:
		panic(errDeath)
	case tick == h.hangAt:
		h.hung = true
		panic(errHang)
	case tick == h.panicAt:
		return &contract.Halt{Tick: tick, Shard: 1, Processor: "risky", Message: "index out of range", Stack: "risky.go:1"}
	}
	return nil
}

func (h *toyHost) Begin(tick contract.Tick) (contract.Round, error) {
	h.tick, h.round, h.stage = tick, 0, 1
	if len(tick.Owners) != len(h.state) {
		return contract.Round{}, fmt.Errorf("tick %d has %d owners for %d shards", tick.Number, len(tick.Owners), len(h.state))
	}
	for shard, s := range h.state {
		if s != nil && s.next == unborn {
			s.next = tick.Number
		}
		if (s != nil) != (tick.Owners[shard] == tick.Self) || s != nil && s.next != tick.Number {
			return contract.Round{}, fmt.Errorf("shard %d is not ready for tick %d: %v", shard, tick.Number, s)
		}
		if s == nil {
			continue
		}
		s.next, s.ticks, s.value = s.next+1, s.ticks+1, mix(s.value+h.salt+uint64(len(tick.Disabled)))
		if h.noise != nil {
			s.value += h.noise(tick.Number, shard)
		}
		for _, input := range tick.Inputs {
			if token := h.token(input); int(token/2)%len(h.state) == shard {
				s.value = mix(s.value ^ token)
			}
		}
	}
	if !h.late {
		if err := h.bug(); err != nil {
			return contract.Round{}, err
		}
	}
	return h.send(), nil
}

// A toy's round is a run of records: a byte that says whom it is for, and a number.
const (
	// toAll has the tick and the round, and toNobody is a byte of padding.
	toAll    = 0xfe
	toNobody = 0xff
	toShard  = 0
)

func (h *toyHost) targets(shard int) []int {
	n := len(h.state)
	if h.columns == 0 {
		return []int{int(h.state[shard].value % uint64(n))}
	}
	var all []int
	for i := range 9 {
		if i != 4 {
			all = append(all, ((shard/h.columns+i/3-1)*h.columns+(shard+i%3-1+h.columns)%h.columns+n)%n)
		}
	}
	return all
}

func (h *toyHost) send() contract.Round {
	out := contract.Round{Common: binary.LittleEndian.AppendUint64([]byte{toAll}, 2*h.tick.Number+h.round), Mail: make([][]byte, h.tick.Peers)}
	for shard, s := range h.state {
		if s == nil {
			continue
		}
		for _, to := range h.targets(shard) {
			mail := &out.Mail[h.tick.Owners[to]]
			if *mail == nil && h.tick.Number%10 == 9 {
				*mail = slices.Repeat([]byte{toNobody}, h.padding)
			}
			*mail = binary.LittleEndian.AppendUint64(append(*mail, toShard, byte(to)), s.value)
		}
	}
	h.local, out.Mail[h.tick.Self] = out.Mail[h.tick.Self], nil
	return out
}

// take adds up the mail in a batch, and counts the peers that it has heard from.
func (h *toyHost) take(batch []byte) (peers int, err error) {
	for len(batch) > 0 {
		switch batch[0] {
		case toNobody:
			batch = batch[h.padding:]
		case toShard:
			h.state[batch[1]].value += mix(binary.LittleEndian.Uint64(batch[2:]))
			batch = batch[10:]
		default:
			if binary.LittleEndian.Uint64(batch[1:]) != 2*h.tick.Number+h.round {
				return 0, errors.New("a batch is of another round")
			}
			peers, batch = peers+1, batch[9:]
		}
	}
	return peers, nil
}

func (h *toyHost) Exchange(in [][]byte) (contract.Round, *contract.Outcome, error) {
	heard := 0
	for _, batch := range append(in, h.local) {
		peers, err := h.take(batch)
		if err != nil {
			return contract.Round{}, nil, err
		}
		heard += peers
	}
	if heard != h.tick.Peers && h.tick.Peers > 1 {
		return contract.Round{}, nil, fmt.Errorf("%d peers of %d were heard", heard, h.tick.Peers)
	}
	h.round++
	if h.round == 1 && h.tick.Number%3 == 0 {
		h.stage++
		return h.send(), nil, nil
	}
	h.stage = 0
	outcome := &contract.Outcome{Ended: h.endAt > 0 && h.tick.Number == h.endAt}
	for i, input := range h.tick.Inputs {
		outcome.Results = append(outcome.Results, &throngv1.InputResult{Index: uint32(i), Entity: h.token(input)})
	}
	return contract.Round{}, outcome, h.bug()
}

func (h *toyHost) Summarize(hash bool) ([]*throngv1.ShardSummary, error) {
	// One allocation holds all the parts, since every boundary of every node comes here.
	parts := make([]struct {
		summary throngv1.ShardSummary
		metric  throngv1.MetricPart
		metrics [1]*throngv1.MetricPart
		hash    [16]byte
	}, h.held())
	summaries := make([]*throngv1.ShardSummary, 0, len(parts))
	for shard, s := range h.state {
		if s == nil {
			continue
		}
		part := &parts[len(summaries)]
		part.metric.Value, part.metrics[0] = s.value, &part.metric
		part.metric.Count, part.metric.Rule = 1, uint32(toyRule)
		part.summary.Shard, part.summary.Metrics = uint32(shard), part.metrics[:]
		if hash {
			part.summary.Hash = s.save(part.hash[:0])
		}
		summaries = append(summaries, &part.summary)
	}
	return summaries, nil
}

func (h *toyHost) Working() ([]contract.Working, string) {
	if h.hung {
		return []contract.Working{{Shard: 1, Processor: "risky"}}, "risky.go:1"
	}
	return nil, ""
}

func (h *toyHost) held() (n int) {
	for _, s := range h.state {
		if s != nil {
			n++
		}
	}
	return n
}

func (h *toyHost) Loads() []contract.ShardLoad {
	loads := make([]contract.ShardLoad, 0, h.held())
	for shard, s := range h.state {
		if s == nil {
			continue
		}
		load := contract.ShardLoad{Shard: shard, Entities: 9000, Ticks: s.ticks}
		if h.cost != nil {
			load.Total = time.Duration(s.ticks) * h.cost(shard)
		}
		loads = append(loads, load)
	}
	return loads
}
