package transport

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/parcel"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// wire joins the ends of a link, with a rate in bytes a second, a delay, and buffers of any size.
type wire struct {
	now     time.Time
	ends    [2]*link
	free    [2]time.Time
	transit [2][]arrival
	// arrived gets the cluster's messages.
	arrived func(*throngv1.ClusterMessage)
}

type arrival struct {
	at time.Time
	*throngv1.NodeEnvelope
}

func newWire(rate int, delay time.Duration) *wire {
	w := &wire{now: time.Unix(1, 0)}
	for i := range w.ends {
		w.ends[i] = newLink(Peer{}, 0, func() time.Time { return w.now }, func(e *throngv1.NodeEnvelope) {
			if w.free[i].Before(w.now) {
				w.free[i] = w.now
			}
			w.free[i] = w.free[i].Add(time.Duration(proto.Size(e)) * time.Second / time.Duration(rate))
			w.transit[i] = append(w.transit[i], arrival{w.free[i].Add(delay), e})
		})
	}
	return w
}

func (w *wire) run(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); w.now = w.now.Add(200 * time.Microsecond) {
		for i := range w.ends {
			for len(w.transit[i]) > 0 && !w.transit[i][0].at.After(w.now) {
				e := w.transit[i][0].NodeEnvelope
				w.transit[i] = w.transit[i][1:]
				w.ends[1-i].receive(e)
				if m := e.GetCluster(); m != nil {
					w.arrived(m)
				}
			}
		}
	}
}

var partData = make([]byte, parcel.PartBytes)

func (w *wire) sendPart(kind parcel.Kind, index int) {
	part := &throngv1.ParcelPart{Key: parcel.Key{Kind: kind}.Proto(), Index: uint32(index), Data: partData}
	w.ends[0].send(&throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Part{Part: part}}, len(partData))
}

func TestBulkFillsAnyLinkAndHardlyDelaysHeartbeatsOrTheExchange(t *testing.T) {
	for _, c := range []struct {
		rate  int
		delay time.Duration
	}{{1_250_000, time.Millisecond}, {12_500_000, time.Millisecond}, {12_500_000, 40 * time.Millisecond}, {125_000_000, 10 * time.Millisecond}} {
		w := newWire(c.rate, c.delay)
		var (
			sentAt  time.Time
			longest time.Duration
			index   int
		)
		w.arrived = func(m *throngv1.ClusterMessage) {
			if parcel.KeyOf(m.GetPart().GetKey()).Kind == parcel.Batch {
				longest = max(longest, w.now.Sub(sentAt))
			}
		}
		for range 10 {
			for ; w.ends[0].files.bytes < clusterWindow; index++ {
				w.sendPart(parcel.File, index)
			}
			w.ends[0].sendGateway(make([]byte, 1<<20))
			sentAt = w.now
			w.ends[0].send(&throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Heartbeat{Heartbeat: &throngv1.NodeHeartbeat{}}}, 100)
			w.sendPart(parcel.Batch, index)
			index++
			w.run(500 * time.Millisecond)
		}
		load := w.ends[0].window.recentLoad(w.now)
		// A slow link needs time for the least window and for the batch itself.
		allowed := c.delay + 2*queueDelay + 4*minWindow*time.Second/time.Duration(c.rate)
		if load.rate() < 0.85*float64(c.rate) || load.rate() > 1.1*float64(c.rate) || longest == 0 || longest > allowed {
			t.Errorf("%+v carried %.0f bytes a second, and held a message up for %v", c, load.rate(), longest)
		}
	}
}

func TestAPartIsSentAgainOnlyOnceItIsNotOnItsWay(t *testing.T) {
	w, arrivals := newWire(1_250_000, time.Millisecond), 0
	w.arrived = func(*throngv1.ClusterMessage) { arrivals++ }
	for round := 1; round <= 2; round++ {
		for i := range 30 {
			w.sendPart(parcel.File, i%10)
		}
		w.run(time.Second)
		if arrivals != 10*round {
			t.Errorf("after %d rounds, %d parts have arrived", round, arrivals)
		}
	}
}
