package staging

import (
	"errors"
	"sync"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

var errNoCode = errors.New("this build has another schema than the world, so it cannot run its shards")

// described is a world whose code this build lacks.
type described struct {
	schema   *contract.Schema
	scenario func() *scenario.Scenario
	shards   int
}

// Describe returns a program that only describes a world, so that a node can serve it without its
// code. Own is the program that this build has made of the stored scenario.
func Describe(schema *contract.Schema, stored []byte, own contract.Program) contract.Program {
	return &described{schema: schema, shards: own.Shards(), scenario: sync.OnceValue(func() *scenario.Scenario {
		if s, err := scenario.Unmarshal(stored); err == nil {
			return s
		}
		return own.Scenario()
	})}
}

func (d *described) Scenario() *scenario.Scenario { return d.scenario() }
func (d *described) Schema() *contract.Schema     { return d.schema }
func (d *described) Shards() int                  { return d.shards }

// Report may be of a replayed tick, under an earlier revision with fewer shards.
func (d *described) Report(tick uint64, parts []*throngv1.ShardSummary) (contract.Report, error) {
	return contract.JoinReport(tick, max(len(parts), 1), d.schema.Metrics, parts, func(metric int) contract.MetricRule {
		return contract.MetricRule(parts[0].Metrics[metric].Rule)
	})
}

func (*described) NewShard(int, []byte, contract.Environment) (contract.Shard, error) {
	return nil, errNoCode
}

func (*described) Plan(tick contract.Tick) *contract.Plan { return &contract.Plan{Tick: tick} }

func (*described) Tally(uint64, []*throngv1.Broadcast, uint64, uint64) (*contract.Tally, error) {
	return nil, errNoCode
}
