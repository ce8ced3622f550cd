package inquiry

import (
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/history/probe"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// maxSignals is how many a change names.
const maxSignals = 16

// receipts works out which processor was given which of an entity's signals, in one tick.
type receipts struct {
	// given is each signal's count of inboxes, by its place, as the last stage has left it.
	given       map[int]int
	byProcessor map[string][]*pb.ReceivedSignal
}

// see credits a processor's run with the signals that have been given out since the stage before.
func (r *receipts) see(stage probe.Stage, shard probe.Shard, entity uint64) {
	if stage.Deferred != "" || !shard.(contract.View).Holds(entity) {
		return
	}
	shard.Deliveries(entity, func(d stages.Delivery) {
		if d.Given == r.given[d.Place] {
			return
		}
		if r.given == nil {
			r.given, r.byProcessor = map[int]int{}, map[string][]*pb.ReceivedSignal{}
		}
		r.given[d.Place] = d.Given
		if list := r.byProcessor[stage.Name]; len(list) < maxSignals {
			signal := &pb.ReceivedSignal{Name: d.Name, Sender: d.Sender, SentTick: d.Sent, Value: string(d.Type.AppendJSON(nil, d.Payload))}
			r.byProcessor[stage.Name] = append(list, signal)
		}
	})
}
