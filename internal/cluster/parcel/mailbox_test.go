package parcel

import (
	"bytes"
	"math/rand/v2"
	"slices"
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
	for _, size := range []int{0, 1, PartBytes, PartBytes + 1, 160*PartBytes + 5} {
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
			p.now = p.now.Add(maxBatchRetry)
			got, ok = p.boxes[2].Take(1, key)
		}
		if !ok || !bytes.Equal(got, data) {
			t.Errorf("%d bytes arrived as %d (%v)", size, len(got), ok)
		}
	}
}

// carry takes parcels from 1 to 2 over a link of so many bytes a second, and returns how long that took.
func (p *pair) carry(t *testing.T, rate int, keys ...Key) time.Duration {
	began, free := p.now, p.now
	var queue []message
	var due []time.Time
	for len(keys) > 0 {
		if p.now = p.now.Add(time.Millisecond); p.now.Sub(began) > 10*time.Minute {
			t.Fatal("the parcels never arrive")
		}
		wire := p.wire
		p.wire = nil
		for _, m := range wire {
			if m.GetPart() == nil {
				p.boxes[m.to].ReceiveWant(m.from, m.GetWant())
				continue
			}
			if free.Before(p.now) {
				free = p.now
			}
			free = free.Add(time.Duration(proto.Size(m)) * time.Second / time.Duration(rate))
			queue, due = append(queue, m), append(due, free)
		}
		for ; len(queue) > 0 && !due[0].After(p.now); queue, due = queue[1:], due[1:] {
			p.boxes[2].ReceivePart(1, queue[0].GetPart())
		}
		keys = slices.DeleteFunc(keys, func(key Key) bool {
			_, ok := p.boxes[2].Take(1, key)
			return ok
		})
	}
	return p.now.Sub(began)
}

func TestASlowLinkCarriesEachPartAboutOnce(t *testing.T) {
	const size = 6 << 20
	for _, rate := range []int{12_500_000, 1_250_000, 250_000} {
		for _, keys := range [][]Key{{{Tick: 1}}, {{Kind: File, Step: 1}, {Kind: File, Step: 2}, {Kind: File, Step: 3}}} {
			p, total := newPair(), size*len(keys)
			for _, key := range keys {
				p.boxes[1].Put(2, key, make([]byte, size))
			}
			took := p.carry(t, rate, keys...)
			// Until the link has been measured, each parcel may cost a few parts more.
			if sent := p.boxes[1].BytesSent; sent > uint64(total+5*len(keys)*PartBytes) || took.Seconds() > 1.1*float64(total)/float64(rate) {
				t.Errorf("at %d bytes a second, %d bytes were sent as %d in %v", rate, total, sent, took)
			}
		}
	}
}

func TestALostWindowIsSoonMadeUp(t *testing.T) {
	p, key := newPair(), Key{Tick: 1}
	p.boxes[1].Put(2, key, make([]byte, 100*PartBytes))
	p.wire = nil
	if took := p.carry(t, 1<<30, key); took > 10*Retry {
		t.Errorf("it took %v", took)
	}
}

func TestATrickleOfOtherFilesDoesNotHideALostOne(t *testing.T) {
	p, lost := newPair(), Key{Kind: File}
	// While the link is down, the waits between requests grow longer than those between the other files.
	for range 10_000 {
		p.boxes[2].Take(1, lost)
		p.now = p.now.Add(time.Millisecond)
	}
	p.boxes[1].Put(2, lost, []byte("lost"))
	p.wire = nil
	r := rand.New(rand.NewPCG(1, 2))
	for step := range uint64(100) {
		if step%10 == 0 {
			other := Key{Kind: File, Step: step + 1}
			p.boxes[1].Put(2, other, []byte("other"))
			p.carry(t, 1<<20, other)
		}
		p.now = p.now.Add(100 * time.Millisecond)
		if _, ok := p.boxes[2].Take(1, lost); ok {
			return
		}
		p.deliver(r, once)
	}
	t.Error("the file was never asked for again")
}

func TestNothingPilesUpForAPeerThatDoesNotAsk(t *testing.T) {
	p := newPair()
	p.boxes[1].Put(2, Key{Epoch: 1}, make([]byte, 100*PartBytes))
	p.now = p.now.Add(time.Hour)
	p.boxes[1].Sweep()
	if len(p.wire) != window(PartBytes) || p.boxes[1].Held() != 1 {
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
	p.boxes[1].AllReached(Key{Tick: 2})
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
