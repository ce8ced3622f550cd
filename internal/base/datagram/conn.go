// Package datagram carries messages once and in order over datagrams, so that a lost packet costs
// the wait for the next one and not a round trip.
//
// Each end numbers its messages, and puts all that are unacknowledged in every datagram. What does
// not fit, or has waited long, goes on a reliable stream under the same numbers. An end that is
// not read from stops acknowledging, so its peer moves to the stream, whose flow control stops it.
// docs/wire.md has the format.
package datagram

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

const (
	// A node's acknowledgement can wait for the next frame. A client's must be quick, or frames are repeated more often.
	serverAckDelay = 40 * time.Millisecond
	clientAckDelay = 2 * time.Millisecond
	// A client pings in each pingPeriod in which it has heard nothing, and gives up after maxSilentPeriods.
	pingPeriod       = 500 * time.Millisecond
	maxSilentPeriods = 6
)

// ErrUnreachable marks the failure to open a session at a node that does not answer over HTTP either.
var ErrUnreachable = errors.New("the node is unreachable")

// Session is a WebTransport session with its one stream. Close ends the whole session, and every call on it.
type Session interface {
	io.ReadWriteCloser
	SendDatagram([]byte) error
	ReceiveDatagram(context.Context) ([]byte, error)
}

// Conn carries messages over a Session. Its methods are those of a [websocket.Conn], so that it can stand in for one.
type Conn struct {
	session Session
	limit   int
	closed  chan struct{}
	// heard is set by whatever comes from the peer.
	heard atomic.Bool

	mu  sync.Mutex
	seq sequencer
	// timer wakes sendDatagrams.
	timer *time.Timer
	// readable is for a message in the inbox, spilled for a record to write, and moved for any other progress.
	readable, spilled, moved sync.Cond
	// readErr follows the last message. After a breach of the format, writing goes on until err is set.
	readErr, err error
}

// Accept starts the node's end. It reads messages of up to limit bytes.
func Accept(s Session, limit int) *Conn { return start(s, limit, serverAckDelay) }

// Open starts the client's end, and waits for a datagram to come back. It closes the session if none does.
func Open(ctx context.Context, s Session, limit int) (*Conn, error) {
	c := start(s, limit, clientAckDelay)
	c.mu.Lock()
	c.seq.add(message{}, time.Now())
	c.seq.spill() // The node learns of the stream from its first bytes.
	c.notify()
	c.mu.Unlock()
	if err := c.Ping(ctx); err != nil {
		c.end(err)
		return nil, err
	}
	go c.watch()
	return c, nil
}

func start(s Session, limit int, ackDelay time.Duration) *Conn {
	c := &Conn{session: s, limit: limit, closed: make(chan struct{}), seq: sequencer{ackDelay: ackDelay}, timer: time.NewTimer(0)}
	c.readable.L, c.spilled.L, c.moved.L = &c.mu, &c.mu, &c.mu
	for _, loop := range []func() error{c.sendDatagrams, c.sendRecords, c.receiveDatagrams, c.receiveRecords} {
		go func() {
			if err := loop(); err != nil {
				c.end(err)
			}
		}()
	}
	return c
}

// notify wakes those who wait for the sequencer's present state. The caller holds c.mu.
func (c *Conn) notify() {
	if len(c.seq.inbox) > 0 || c.readErr != nil {
		c.readable.Broadcast()
	}
	if len(c.seq.records) > 0 || c.err != nil {
		c.spilled.Broadcast()
	}
	c.moved.Broadcast()
	if deadline := c.seq.deadline(); deadline.IsZero() {
		c.timer.Stop()
	} else {
		c.timer.Reset(time.Until(deadline))
	}
}

// await waits until something holds, or the connection or ctx ends. The caller holds c.mu.
func (c *Conn) await(ctx context.Context, change *sync.Cond, holds func() bool) error {
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			change.Broadcast()
		})()
	}
	for !holds() {
		if c.err != nil {
			return c.err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		change.Wait()
	}
	return nil
}

// Read returns the next message. Those that came before the end are still returned.
func (c *Conn) Read(ctx context.Context) (websocket.MessageType, []byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.await(ctx, &c.readable, func() bool { return len(c.seq.inbox) > 0 || c.readErr != nil }); err != nil {
		return 0, nil, err
	}
	if len(c.seq.inbox) == 0 {
		return 0, nil, c.readErr
	}
	m := c.seq.pop(time.Now())
	c.notify()
	if m.binary {
		return websocket.MessageBinary, m.data, nil
	}
	return websocket.MessageText, m.data, nil
}

// Reader is Read, with the message as a reader.
func (c *Conn) Reader(ctx context.Context) (websocket.MessageType, io.Reader, error) {
	kind, data, err := c.Read(ctx)
	return kind, bytes.NewReader(data), err
}

// Write sends a message, and keeps data. It waits while the stream is behind.
func (c *Conn) Write(ctx context.Context, kind websocket.MessageType, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return c.err
	}
	c.seq.add(message{data, kind == websocket.MessageBinary}, time.Now())
	c.notify()
	return c.await(ctx, &c.moved, func() bool { return len(c.seq.records) == 0 })
}

// Ping waits until the peer has taken all that was written, and has said so.
func (c *Conn) Ping(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.seq.sent
	for {
		// The acknowledgement of a record may be lost, and only another message brings another.
		c.ping()
		period, cancel := context.WithTimeout(ctx, pingPeriod)
		err := c.await(period, &c.moved, func() bool { return c.seq.acked > before })
		cancel()
		if err == nil || c.err != nil || ctx.Err() != nil {
			return err
		}
	}
}

// ping sends an empty message. The caller holds c.mu.
func (c *Conn) ping() {
	c.seq.add(message{}, time.Now())
	c.notify()
}

// CloseNow ends the session.
func (c *Conn) CloseNow() error {
	c.end(net.ErrClosed)
	return nil
}

func (c *Conn) end(cause error) {
	c.mu.Lock()
	first := c.err == nil
	if first {
		c.err = cause
		c.stopReading(cause)
	}
	c.mu.Unlock()
	if first {
		close(c.closed)
		_ = c.session.Close() // The cause is known.
	}
}

// stopReading makes Read fail once the inbox is empty. The caller holds c.mu.
func (c *Conn) stopReading(cause error) {
	if c.readErr == nil {
		c.readErr = cause
	}
	c.notify()
}

// watch ends the session when the node has gone, of which UDP gives no sign.
func (c *Conn) watch() {
	ticker := time.NewTicker(pingPeriod)
	defer ticker.Stop()
	for silent := 0; silent < maxSilentPeriods; {
		select {
		case <-ticker.C:
		case <-c.closed:
			return
		}
		if c.heard.Swap(false) {
			silent = 0
			continue
		}
		silent++
		c.mu.Lock()
		c.ping()
		c.mu.Unlock()
	}
	c.end(errors.New("the node does not answer"))
}

func (c *Conn) sendDatagrams() error {
	for {
		select {
		case <-c.timer.C:
		case <-c.closed:
			return nil
		}
		c.mu.Lock()
		data := c.seq.poll(time.Now())
		c.notify()
		c.mu.Unlock()
		if data == nil {
			continue
		}
		if err := c.session.SendDatagram(data); err != nil {
			return err
		}
	}
}

func (c *Conn) sendRecords() error {
	out := bufio.NewWriterSize(c.session, 2*maxWindowBytes)
	for written := 0; ; {
		c.mu.Lock()
		clear(c.seq.records[:written])
		c.seq.records = c.seq.records[written:]
		c.notify()
		err := c.await(context.Background(), &c.spilled, func() bool { return len(c.seq.records) > 0 })
		records := c.seq.records
		c.mu.Unlock()
		if err != nil {
			return err
		}
		for _, r := range records { // Flush reports a failure.
			_, _ = out.Write(r.appendHeader(binary.AppendUvarint(out.AvailableBuffer(), r.number)))
			_, _ = out.Write(r.data)
		}
		if err := out.Flush(); err != nil {
			return err
		}
		written = len(records)
	}
}

func (c *Conn) receiveDatagrams() error {
	for {
		data, err := c.session.ReceiveDatagram(context.Background())
		if err != nil {
			return err
		}
		c.heard.Store(true)
		c.mu.Lock()
		if err := c.seq.hearDatagram(data, time.Now()); err != nil {
			c.stopReading(err)
		}
		c.notify()
		c.mu.Unlock()
	}
}

func (c *Conn) receiveRecords() error {
	in := bufio.NewReaderSize(heardReader{c}, 2*maxWindowBytes)
	for {
		r, err := readRecord(in, c.limit)
		c.mu.Lock()
		if err == nil {
			err = c.await(context.Background(), &c.moved, func() bool { return !c.seq.full() })
		}
		if err == nil {
			err = c.seq.hearRecord(r, time.Now())
		}
		breach := errors.Is(err, ErrMalformed) || errors.Is(err, websocket.ErrMessageTooBig)
		if breach {
			c.stopReading(err)
		}
		c.notify()
		c.mu.Unlock()
		if breach {
			return nil // The peer can still be told why.
		}
		if err != nil {
			return err
		}
	}
}

// heardReader shows that a long message is still arriving.
type heardReader struct{ conn *Conn }

func (r heardReader) Read(p []byte) (int, error) {
	defer r.conn.heard.Store(true)
	return r.conn.session.Read(p)
}

func readRecord(in *bufio.Reader, limit int) (r record, err error) {
	if r.number, err = binary.ReadUvarint(in); err != nil {
		return r, err
	}
	header, err := binary.ReadUvarint(in)
	if err != nil {
		return r, err
	}
	size := header >> 1
	if size > uint64(limit) {
		return r, fmt.Errorf("%w: it has %d bytes, and the limit is %d", websocket.ErrMessageTooBig, size, limit)
	}
	// Memory is taken as the bytes come, not as the header claims.
	r.data, err = io.ReadAll(io.LimitReader(in, int64(size)))
	if err == nil && uint64(len(r.data)) < size {
		err = io.ErrUnexpectedEOF
	}
	r.binary = header&1 == 1
	return r, err
}
