// Proto.Actor's remote rewrites gRPC's global logger, so two in one process are a race.
// The tests in integration/ run this package under the race detector.

//go:build !race

package transport

import (
	"bytes"
	"log/slog"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

type end struct {
	*Transport
	Peer
	// order gets nil for a message of the cluster, and the data of one for the gateway.
	order   chan []byte
	refused chan uint64
	close   func()
}

func listen(t *testing.T, boot uint64, name string) *end {
	e := &end{Peer: Peer{Boot: boot, Name: name, Address: netip.MustParseAddrPort(harness.FreeAddress(t))}, order: make(chan []byte, 1000), refused: make(chan uint64, 10)}
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	var err error
	e.Transport, err = Listen(system, Config{
		Boot: boot, Bind: e.Address, Advertise: e.Address,
		Cluster: func(uint64, *throngv1.ClusterMessage) { e.order <- nil },
		Gateway: func(_ string, data []byte) { e.order <- data },
		Refused: func(boot uint64) { e.refused <- boot },
	})
	if err != nil {
		t.Fatal(err)
	}
	e.close = sync.OnceFunc(e.Close)
	t.Cleanup(e.close)
	return e
}

func connected(t *testing.T) (a, b *end) {
	a, b = listen(t, 1, "a"), listen(t, 2, "b")
	a.SetPeers([]Peer{b.Peer})
	b.SetPeers([]Peer{a.Peer})
	b.Send(1, &throngv1.ClusterMessage{})
	a.next(t)
	return a, b
}

func (e *end) next(t *testing.T) []byte {
	select {
	case data := <-e.order:
		return data
	case <-time.After(time.Minute):
		t.Fatal("nothing arrives")
		return nil
	}
}

func TestGatewayMessagesArriveWholeAndInOrderAndYieldToTheCluster(t *testing.T) {
	a, b := connected(t)
	sent := [][]byte{{1}, bytes.Repeat([]byte{2}, 9<<20), {3}, bytes.Repeat([]byte{4}, gatewayPart)}
	// While b is held up, all that a sends past the window must queue.
	b.mu.Lock()
	for _, data := range sent {
		if !a.SendGateway("b", data) {
			t.Error("a message was dropped")
		}
	}
	a.Send(2, &throngv1.ClusterMessage{})
	b.mu.Unlock()
	for i, want := range [][]byte{sent[0], nil, sent[1], sent[2], sent[3]} {
		if got := b.next(t); !bytes.Equal(got, want) {
			t.Fatalf("message %d has %d bytes, not %d", i, len(got), len(want))
		}
	}
}

func TestWhatWaitsForAPeerThatDoesNotAnswerIsBounded(t *testing.T) {
	a, b := connected(t)
	b.mu.Lock()
	defer b.mu.Unlock()
	data, accepted := make([]byte, 1<<20), 0
	for range 1000 {
		a.Send(2, &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Part{Part: &throngv1.ParcelPart{Data: data}}})
		if a.SendGateway("b", data) {
			accepted += len(data)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if l := a.links[2]; l.sent-l.acknowledged > clusterWindow+2<<20 || accepted > MaxGatewayBytes {
		t.Errorf("%d bytes are under way, and %d were queued", l.sent-l.acknowledged, accepted)
	}
}

func TestAMessageOfAnUnknownTypeEndsOnlyItsStream(t *testing.T) {
	a, b := connected(t)
	conn, err := grpc.NewClient(b.Address.String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	client := remote.NewRemotingClient(conn)
	stream, err := client.Receive(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	batch := &remote.MessageBatch{TypeNames: []string{"no.Such"}, Targets: []*actor.PID{{}}, Envelopes: []*remote.MessageEnvelope{{}}}
	if err = stream.Send(&remote.RemoteMessage{MessageType: &remote.RemoteMessage_MessageBatch{MessageBatch: batch}}); err == nil {
		_, err = stream.Recv()
	}
	if _, listing := client.ListProcesses(t.Context(), &remote.ListProcessesRequest{}); err == nil || listing == nil {
		t.Errorf("the calls gave %v and %v", err, listing)
	}
	a.Send(2, &throngv1.ClusterMessage{})
	b.next(t)
}

func TestALinkThatOneEndHasDroppedCountsOn(t *testing.T) {
	a, b := connected(t)
	a.SendGateway("b", make([]byte, 4<<20))
	b.next(t)
	a.mu.Lock()
	a.drop(a.links[2])
	a.mu.Unlock()
	a.SetPeers([]Peer{b.Peer})
	harness.Await(t, "the new link", func() bool { return a.SendGateway("b", []byte{7}) })
	if got := b.next(t); !bytes.Equal(got, []byte{7}) {
		t.Errorf("it got %v", got)
	}
}

func TestAPeerThatHasClosedItsPortIsReported(t *testing.T) {
	a, b := connected(t)
	a.close()
	select {
	case boot := <-b.refused:
		if boot != 1 {
			t.Errorf("boot %d is reported", boot)
		}
	case <-time.After(time.Minute):
		t.Error("nothing is reported")
	}
}
