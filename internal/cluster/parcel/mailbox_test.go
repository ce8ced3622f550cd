package parcel

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// pair is the mailboxes of nodes 1 and 2, and the messages between them.
type pair struct {
	now   time.Time
	boxes [3]*Mailbox
	wire  []message
}

type message struct {
	from, to uint64
	*throngv1.ClusterMessage
}

func newPair() *pair {
	p := &pair{now: time.Unix(1, 0)}
	for self := uint64(1); self <= 2; self++ {
		p.boxes[self] = New(self, func() time.Time { return p.now }, func(to uint64, m *throngv1.ClusterMessage) {
			p.wire = append(p.wire, message{self, to, m})
		})
	}
	return p
}

// deliver passes on each message as often as copies says, in any order.
func (p *pair) deliver(r *rand.Rand, copies func() int) {
	wire := p.wire
	p.wire = nil
	r.Shuffle(len(wire), func(i, j int) { wire[i], wire[j] = wire[j], wire[i] })
	for _, m := range wire {
		for range copies() {
			if part := m.GetPart(); part != nil {
				p.boxes[m.to].ReceivePart(m.from, part)
			} else {
				p.boxes[m.to].ReceiveWant(m.from, m.GetWant())
			}
		}
	}
}

func once() int { return 1 }

func TestAParcelArrivesWholeWhateverIsLostOrDoubled(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, PartBytes, PartBytes + 1, 20*PartBytes + 5} {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		p, key := newPair(), Key{Epoch: 1, Tick: 3}
		p.boxes[1].Put(2, key, data)
		got, ok := p.boxes[2].Take(1, key)
		for tries := 0; !ok && tries < 200; tries++ {
			for _, m := range p.wire {
				if n := proto.Size(m); n > 1<<20 {
					t.Fatalf("a message has %d bytes", n)
				}
			}
			p.deliver(r, func() int { return r.IntN(3) })
			p.now = p.now.Add(Retry)
			got, ok = p.boxes[2].Take(1, key)
		}
		if !ok || !bytes.Equal(got, data) {
			t.Errorf("%d bytes arrived as %d (%v)", size, len(got), ok)
		}
	}
}

func TestNothingPilesUpForAPeerThatDoesNotAsk(t *testing.T) {
	p := newPair()
	p.boxes[1].Put(2, Key{Epoch: 1}, make([]byte, 100*PartBytes))
	p.now = p.now.Add(time.Hour)
	p.boxes[1].Sweep()
	if len(p.wire) != window || p.boxes[1].Held() != 1 {
		t.Errorf("%d parts are under way, and %d parcels kept", len(p.wire), p.boxes[1].Held())
	}
}

func TestOlderEpochsAreDroppedAndNewerOnesHeld(t *testing.T) {
	p, r := newPair(), rand.New(rand.NewPCG(1, 2))
	p.boxes[2].Advance(Key{Epoch: 2})
	p.boxes[1].Put(2, Key{Epoch: 1, Tick: 9}, []byte("old"))
	p.boxes[1].Put(2, Key{Epoch: 3, Tick: 1}, []byte("new"))
	p.deliver(r, once)
	if held := p.boxes[2].Held(); held != 1 {
		t.Errorf("it holds %d parcels", held)
	}
	p.boxes[2].Advance(Key{Epoch: 3})
	if got, _ := p.boxes[2].Take(1, Key{Epoch: 3, Tick: 1}); string(got) != "new" {
		t.Errorf("it got %q", got)
	}
}

func TestAParcelIsKeptUntilItIsKnownToHaveArrived(t *testing.T) {
	p, r := newPair(), rand.New(rand.NewPCG(1, 2))
	answer := Key{Kind: Answer, Step: 7}
	p.boxes[1].Put(2, Key{Tick: 1}, nil)
	p.boxes[1].Put(2, answer, nil)
	p.boxes[2].Put(1, Key{Tick: 1}, nil)
	p.deliver(r, once)
	p.boxes[1].Take(2, Key{Tick: 1})
	if held := p.boxes[1].Held(); held != 2 {
		t.Fatalf("before any sign of arrival, it keeps %d parcels", held)
	}
	p.boxes[2].Take(1, answer)
	p.boxes[2].Put(1, Key{Tick: 2}, nil)
	p.deliver(r, once)
	if _, ok := p.boxes[1].Take(2, Key{Tick: 2}); !ok || p.boxes[1].Held() != 0 {
		t.Errorf("it still keeps %d parcels", p.boxes[1].Held())
	}
}

func TestPartsThatMakeNoSenseAreIgnored(t *testing.T) {
	m := newPair().boxes[1]
	for _, part := range []*throngv1.ParcelPart{{}, {Index: 2, Count: 2}, {Count: 1 << 31}, {Count: 2}, {Index: 2, Count: 3}} {
		m.ReceivePart(2, part)
	}
	if _, ok := m.Take(2, Key{}); ok {
		t.Error("a parcel came of them")
	}
}
