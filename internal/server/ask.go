package server

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/contract"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// The questions that nodes answer for each other, in JSON. A topic names its version.
const (
	topicQuery    = "operator/v1/query"
	topicResolve  = "operator/v1/resolve"
	topicCosts    = "operator/v1/costs"
	topicRooms    = "operator/v1/rooms"
	topicOverlays = "operator/v1/overlays"
)

func handle[Q, A any](n Node, topic string, answer func(contract.Boundary, Q) A) {
	n.Handle(topic, func(b contract.Boundary, data []byte) []byte {
		var question Q
		if json.Unmarshal(data, &question) != nil {
			return nil
		}
		out, _ := json.Marshal(answer(b, question)) // the asker reports an empty answer
		return out
	})
}

func ask[A any](ctx context.Context, n Node, topic string, question any) (uint64, []A, error) {
	data, err := json.Marshal(question)
	if err != nil {
		return 0, nil, err
	}
	tick, raw, err := n.Ask(ctx, topic, data)
	if err != nil {
		return 0, nil, err
	}
	answers := make([]A, len(raw))
	for i := range raw {
		if err := json.Unmarshal(raw[i], &answers[i]); err != nil {
			return 0, nil, fmt.Errorf("a node gave no readable answer to %s: %w", topic, err)
		}
	}
	return tick, answers, nil
}

// processorCost is one processor's mean time on some shards.
type processorCost struct {
	Total, Slowest time.Duration
	SlowestShard   int
}

func (c processorCost) plus(other processorCost) processorCost {
	c.Total += other.Total
	if other.Slowest > c.Slowest {
		c.Slowest, c.SlowestShard = other.Slowest, other.SlowestShard
	}
	return c
}

// answerCosts goes by name, since another build may have other processors.
func (o *operator) answerCosts(b contract.Boundary, _ struct{}) map[string]processorCost {
	pipeline, costs := b.Program.Schema().Pipeline, map[string]processorCost{}
	for _, load := range o.node.Loads() {
		for i, mean := range load.Processors[:min(len(load.Processors), len(pipeline))] {
			costs[pipeline[i].Name] = costs[pipeline[i].Name].plus(processorCost{mean, mean, load.Shard})
		}
	}
	return costs
}

func (o *operator) GetPipeline(ctx context.Context, _ *connect.Request[pb.GetPipelineRequest]) (*connect.Response[pb.GetPipelineResponse], error) {
	w, err := o.world()
	if err != nil {
		return nil, err
	}
	_, answers, err := ask[map[string]processorCost](ctx, o.node, topicCosts, struct{}{})
	if err != nil {
		return nil, err
	}
	disabled := o.node.Status().GetDisabledProcessors()
	response := &pb.GetPipelineResponse{}
	for _, p := range w.Schema().Pipeline {
		var cost processorCost
		for _, answer := range answers {
			cost = cost.plus(answer[p.Name])
		}
		response.Processors = append(response.Processors, &pb.ProcessorCost{
			Name: p.Name, Phase: p.Phase, Group: p.Group, After: p.After, Disabled: slices.Contains(disabled, p.Name),
			TotalMs: cost.Total.Seconds() * 1000, SlowestMs: cost.Slowest.Seconds() * 1000, SlowestShard: uint32(cost.SlowestShard),
		})
	}
	return respond(response, nil)
}
