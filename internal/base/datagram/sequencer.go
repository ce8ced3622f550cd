package datagram

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
)

const (
	// maxWindowBytes is the most bytes of messages in a datagram. With its two numbers that fits QUIC's smallest packet.
	maxWindowBytes = 1000
	// repeatTime is how long a sender with nothing new waits before it repeats a datagram.
	repeatTime = 60 * time.Millisecond
	// gapTime is how long a message may go unacknowledged before it moves to the stream.
	gapTime = 500 * time.Millisecond
	// Nothing more is taken, and so nothing acknowledged, while this much waits to be read.
	maxInboxMessages = 64
	maxInboxBytes    = 64 << 10
)

// ErrMalformed marks a peer's breach of the format.
var ErrMalformed = errors.New("malformed datagram or record")

// message is text or binary, as on a WebSocket. An empty text is a ping: it is acknowledged, and not delivered.
type message struct {
	data   []byte
	binary bool
}

func (m message) appendHeader(b []byte) []byte {
	header := uint64(len(m.data)) << 1
	if m.binary {
		header |= 1
	}
	return binary.AppendUvarint(b, header)
}

// size is at least what the message takes in a datagram.
func (m message) size() int { return len(m.data) + 2 }

// record is a message on the stream.
type record struct {
	number uint64
	message
}

// batch is the messages of one datagram.
type batch struct {
	first    uint64
	messages []message
}

func (b batch) end() uint64 { return b.first + uint64(len(b.messages)) }

// sender numbers messages, and holds each until the peer has acknowledged it or the stream has it.
type sender struct {
	// sent and acked count messages, so sent is also the next number.
	sent, acked uint64
	// window holds the last messages sent, which go in every datagram.
	window      []windowed
	windowBytes int
	// records wait for the stream.
	records []record
	// due is when the window goes out next.
	due time.Time
}

type windowed struct {
	message
	since time.Time
}

func (s *sender) first() uint64 { return s.sent - uint64(len(s.window)) }

func (s *sender) add(m message, now time.Time) {
	if s.windowBytes+m.size() > maxWindowBytes {
		s.spill()
	}
	s.window = append(s.window, windowed{m, now})
	s.windowBytes += m.size()
	s.sent++
	s.due = now
	if s.windowBytes > maxWindowBytes {
		s.spill()
	}
}

// spill moves the whole window to the stream. So all that comes before a record is acknowledged
// or earlier on the stream, and the stream never shows a gap.
func (s *sender) spill() {
	for i, m := range s.window {
		s.records = append(s.records, record{s.first() + uint64(i), m.message})
	}
	s.window, s.windowBytes = nil, 0
}

func (s *sender) acknowledge(count uint64) error {
	if count > s.sent {
		return fmt.Errorf("%w: it acknowledges %d messages, and %d were sent", ErrMalformed, count, s.sent)
	}
	s.acked = max(s.acked, count)
	for s.first() < s.acked {
		s.windowBytes -= s.window[0].size()
		s.window = s.window[1:]
	}
	return nil
}

// receiver puts messages in order, and drops repeats.
type receiver struct {
	received   uint64
	inbox      []message
	inboxBytes int
	// early is the newest datagram that has had to wait, for the stream or for room.
	early batch
}

func (r *receiver) full() bool {
	return len(r.inbox) >= maxInboxMessages || r.inboxBytes >= maxInboxBytes
}

func (r *receiver) deliver(m message) {
	r.received++
	if m.binary || len(m.data) > 0 {
		r.inbox = append(r.inbox, m)
		r.inboxBytes += len(m.data)
	}
}

// take delivers what is new in a batch, unless there is a gap before it.
func (r *receiver) take(b batch) {
	for b.first <= r.received && r.received < b.end() && !r.full() {
		r.deliver(b.messages[r.received-b.first])
	}
}

// sequencer is one end of the protocol. It does no I/O and reads no clock.
type sequencer struct {
	sender
	receiver
	// ackDelay is how long an acknowledgement waits for a message to travel with, and ackDue is zero if none is owed.
	ackDelay time.Duration
	ackDue   time.Time
}

func (s *sequencer) oweAck(now time.Time) {
	if s.ackDue.IsZero() {
		s.ackDue = now.Add(s.ackDelay)
	}
}

// hearDatagram takes a datagram, which it keeps.
func (s *sequencer) hearDatagram(data []byte, now time.Time) error {
	acked, b, err := parseDatagram(data)
	if err == nil {
		err = s.acknowledge(acked)
	}
	if err != nil || len(b.messages) == 0 {
		return err
	}
	s.oweAck(now) // A repeat may mean that the last acknowledgement was lost.
	s.take(b)
	if b.end() > s.early.end() {
		s.early = b
	}
	s.take(s.early)
	return nil
}

// hearRecord takes the next record of the stream. The caller waits until the inbox is not full.
func (s *sequencer) hearRecord(r record, now time.Time) error {
	if r.number > s.received {
		return fmt.Errorf("%w: the stream has message %d, and %d is missing", ErrMalformed, r.number, s.received)
	}
	s.oweAck(now)
	if r.number == s.received {
		s.deliver(r.message)
		s.take(s.early)
	}
	return nil
}

// pop returns the next message. The inbox must have one.
func (s *sequencer) pop(now time.Time) message {
	m, before := s.inbox[0], s.received
	s.inbox[0], s.inbox = message{}, s.inbox[1:]
	s.inboxBytes -= len(m.data)
	s.take(s.early)
	if s.received > before {
		s.oweAck(now)
	}
	return m
}

// poll returns the datagram to send now, if there is one. It may also add to the records.
func (s *sequencer) poll(now time.Time) []byte {
	if len(s.window) > 0 && now.Sub(s.window[0].since) >= gapTime {
		s.spill()
	}
	withWindow := len(s.window) > 0 && !now.Before(s.due)
	if !withWindow && (s.ackDue.IsZero() || now.Before(s.ackDue)) {
		return nil
	}
	s.ackDue = time.Time{}
	if !withWindow {
		return binary.AppendUvarint(nil, s.received)
	}
	s.due = now.Add(repeatTime)
	data := binary.AppendUvarint(make([]byte, 0, 2*binary.MaxVarintLen64+s.windowBytes), s.received)
	data = binary.AppendUvarint(data, s.first())
	for _, m := range s.window {
		data = append(m.appendHeader(data), m.data...)
	}
	return data
}

// deadline is when to poll next, or zero if there is no need.
func (s *sequencer) deadline() time.Time {
	if len(s.window) > 0 && (s.ackDue.IsZero() || s.due.Before(s.ackDue)) {
		return s.due
	}
	return s.ackDue
}

func parseDatagram(data []byte) (acked uint64, b batch, err error) {
	number := func() uint64 {
		value, size := binary.Uvarint(data)
		if size <= 0 || value >= 1<<53 {
			data, err = nil, fmt.Errorf("%w: a number is cut off or too large", ErrMalformed)
			return 0
		}
		data = data[size:]
		return value
	}
	acked = number()
	if len(data) > 0 {
		b.first = number()
	}
	for len(data) > 0 {
		header := number()
		size := header >> 1
		if size > uint64(len(data)) {
			return 0, batch{}, fmt.Errorf("%w: a message is cut off", ErrMalformed)
		}
		b.messages = append(b.messages, message{data[:size:size], header&1 == 1})
		data = data[size:]
	}
	return acked, b, err
}
