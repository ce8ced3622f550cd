package relay

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A collector that holds more than this sends all of it at once.
const (
	maxHeldReports      = 3 * groupSize
	maxHeldRequestBytes = 512 << 10
)

// moment is a tick of a history.
type moment struct{ history, tick uint64 }

func momentOf(r *throngv1.FeedReport) moment { return moment{r.GetHistory(), r.GetTick()} }

func (m moment) before(o moment) bool {
	return m.history < o.history || m.history == o.history && m.tick < o.tick
}

// heldReports wait at a collector until the whole group has reported their tick.
type heldReports struct {
	waiting []*throngv1.FeedReport
	latest  map[string]moment
}

// add returns the reports that need wait no longer.
func (h *heldReports) add(report *throngv1.FeedReport, group []string) (ready []*throngv1.FeedReport) {
	if !slices.Contains(group, report.GetNode()) {
		return []*throngv1.FeedReport{report} // One of the two has yet to hear of the new groups.
	}
	if h.latest == nil {
		h.latest = map[string]moment{}
	}
	now := momentOf(report)
	h.latest[report.GetNode()], h.waiting = now, append(h.waiting, report)
	slowest := now
	for _, node := range group {
		if h.latest[node].before(slowest) {
			slowest = h.latest[node]
		}
	}
	full := len(h.waiting) > maxHeldReports
	h.waiting = slices.DeleteFunc(h.waiting, func(r *throngv1.FeedReport) bool {
		// Nodes run in step. So once one is two ticks on, a missing report is lost, or its node serves no gateway.
		overdue := moment{r.GetHistory(), r.GetTick() + 1}.before(now)
		if full || overdue || !slowest.before(momentOf(r)) {
			ready = append(ready, r)
			return true
		}
		return false
	})
	return ready
}

// heldRequests wait at a collector for its next boundary. Only the last of each gateway counts.
type heldRequests struct {
	interests map[string]*throngv1.FeedInterest
	acks      map[string]*throngv1.FeedAck
	bytes     int
}

// add returns all that is held if that cannot wait, or else nil.
func (h *heldRequests) add(requests *throngv1.FeedRequests, urgent bool) *throngv1.FeedRequests {
	if h.interests == nil {
		h.interests, h.acks = map[string]*throngv1.FeedInterest{}, map[string]*throngv1.FeedAck{}
	}
	for _, in := range requests.GetInterests() {
		h.interests[in.GetGateway()] = in
	}
	for _, ack := range requests.GetAcks() {
		h.acks[ack.GetGateway()] = ack
	}
	h.bytes += proto.Size(requests)
	if urgent || h.bytes > maxHeldRequestBytes {
		return h.take()
	}
	return nil
}

// take returns all that is held, or nil.
func (h *heldRequests) take() *throngv1.FeedRequests {
	if h.interests == nil {
		return nil
	}
	all := &throngv1.FeedRequests{Interests: slices.Collect(maps.Values(h.interests)), Acks: slices.Collect(maps.Values(h.acks))}
	*h = heldRequests{}
	return all
}
