package datagram

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// end is a sequencer, with what it has sent and read, and what is on its way to it.
type end struct {
	sequencer
	written, read []message
	datagrams     []flying
	stream        []record
}

type flying struct {
	data []byte
	due  time.Time
}

func TestLostLateAndDoubledDatagramsChangeNothing(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		loss, lateness := []float64{0, 0.03, 0.5, 1}[r.IntN(4)], []int{1, 50, 2000}[r.IntN(3)]
		streamPace, readPace := []float64{0.02, 1}[r.IntN(2)], []float64{0.05, 1}[r.IntN(2)]
		ends := [2]*end{{sequencer: sequencer{ackDelay: serverAckDelay}}, {sequencer: sequencer{ackDelay: clientAckDelay}}}
		now := time.Unix(1, 0)
		const writingSteps = 400
		for step := 0; step < writingSteps || len(ends[0].read) < len(ends[1].written) || len(ends[1].read) < len(ends[0].written); step++ {
			if step > 100_000 {
				t.Fatalf("seed %d: messages never arrive", seed)
			}
			now = now.Add(10 * time.Millisecond)
			for i, e := range ends {
				peer := ends[1-i]
				if step < writingSteps && r.IntN(3) == 0 {
					size := r.IntN([]int{3, 200, 200, 200, 1100, 5000}[r.IntN(6)])
					m := message{bytes.Repeat([]byte{byte(step)}, size), r.IntN(2) == 0}
					e.add(m, now)
					if m.binary || size > 0 {
						e.written = append(e.written, m)
					}
				}
				if deadline := e.deadline(); !deadline.IsZero() && !deadline.After(now) {
					data := e.poll(now)
					if len(data) > maxWindowBytes+16 {
						t.Fatalf("seed %d: a datagram has %d bytes", seed, len(data))
					}
					for copies := 1 + r.IntN(2); data != nil && copies > 0 && r.Float64() >= loss; copies-- {
						peer.datagrams = append(peer.datagrams, flying{data, now.Add(time.Duration(r.IntN(lateness)) * time.Millisecond)})
					}
				}
				peer.stream, e.records = append(peer.stream, e.records...), nil

				var err error
				e.datagrams = slices.DeleteFunc(e.datagrams, func(d flying) bool {
					if d.due.After(now) {
						return false
					}
					err = errors.Join(err, e.hearDatagram(d.data, now))
					return true
				})
				for len(e.stream) > 0 && !e.full() && r.Float64() < streamPace {
					err, e.stream = errors.Join(err, e.hearRecord(e.stream[0], now)), e.stream[1:]
				}
				if err != nil || len(e.inbox) > maxInboxMessages {
					t.Fatalf("seed %d: %v, with %d messages waiting", seed, err, len(e.inbox))
				}
				for len(e.inbox) > 0 && r.Float64() < readPace {
					e.read = append(e.read, e.pop(now))
				}
			}
		}
		for i, e := range ends {
			if len(e.inbox) > 0 || !slices.EqualFunc(e.read, ends[1-i].written, func(a, b message) bool { return a.binary == b.binary && bytes.Equal(a.data, b.data) }) {
				t.Fatalf("seed %d: end %d has read other messages than were written", seed, i)
			}
		}
	}
}

// The bytes are those of the example in docs/wire.md, which the JavaScript client's test has too.
func TestTheNextDatagramMakesUpForALostOne(t *testing.T) {
	var a, b sequencer
	now := time.Unix(1, 0)
	a.add(message{[]byte("hi"), false}, now)
	a.poll(now)
	a.add(message{[]byte{7}, true}, now)
	second := a.poll(now)
	if err := b.hearDatagram(second, now); err != nil || len(b.inbox) != 2 || fmt.Sprintf("% x", second) != "00 00 04 68 69 03 07" {
		t.Fatalf("% x gives %v and %v", second, b.inbox, err)
	}
	if err := a.hearDatagram(b.poll(now), now); err != nil || !a.deadline().IsZero() || len(a.records) > 0 {
		t.Errorf("once all is acknowledged, there is %v, and more to send: %+v", err, a)
	}
}

func TestGapsAndBrokenDatagramsAreRefused(t *testing.T) {
	now := time.Unix(1, 0)
	for name, data := range map[string][]byte{
		"empty": {}, "a cut number": {0x80}, "a cut message": {0, 0, 8, 1}, "an acknowledgement of nothing": {1},
		"a huge number": {0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1, 3, 7},
	} {
		if s := new(sequencer); !errors.Is(s.hearDatagram(data, now), ErrMalformed) || s.received > 0 {
			t.Errorf("%s was taken", name)
		}
	}
	s := new(sequencer)
	if err := s.hearDatagram([]byte{0, 1, 3, 7}, now); err != nil || s.received > 0 {
		t.Errorf("a datagram after a gap gives %v, and %d messages", err, s.received)
	}
	if err := s.hearRecord(record{number: 1}, now); !errors.Is(err, ErrMalformed) {
		t.Errorf("a gap on the stream gives %v", err)
	}
	if err := s.hearRecord(record{number: 0}, now); err != nil || len(s.inbox) != 1 {
		t.Errorf("closing the gap gives %v, and %d messages", err, len(s.inbox))
	}
}

func FuzzDatagram(f *testing.F) {
	f.Add([]byte{0, 0, 4, 'h', 'i', 3, 7})
	f.Add([]byte{1, 5, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		var s sequencer
		now := time.Unix(1, 0)
		s.add(message{}, now)
		if s.hearDatagram(data, now) != nil {
			return
		}
		once := s.received
		if err := s.hearDatagram(data, now); err != nil || s.received != once {
			t.Errorf("a repeat gives %v, and %d messages after %d", err, s.received, once)
		}
	})
}
