package datagram

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
)

// pipe is one end of a session without a network. Its stream holds nothing, and mute loses all datagrams.
type pipe struct {
	net.Conn
	in, out chan []byte
	mute    *atomic.Bool
	ctx     context.Context
	cancel  func()
}

func (p pipe) SendDatagram(data []byte) error {
	if !p.mute.Load() {
		select {
		case p.out <- data:
		default:
		}
	}
	return nil
}

func (p pipe) ReceiveDatagram(context.Context) ([]byte, error) {
	select {
	case data := <-p.in:
		return data, nil
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (p pipe) Close() error {
	p.cancel()
	return p.Conn.Close()
}

func connect(t *testing.T) (node, client *Conn, mute *atomic.Bool) {
	ctx, cancel := context.WithCancel(t.Context())
	near, far := net.Pipe()
	up, down, mute := make(chan []byte, 32), make(chan []byte, 32), new(atomic.Bool)
	node = Accept(pipe{near, up, down, mute, ctx, cancel}, 10_000)
	client, err := Open(ctx, pipe{far, down, up, mute, ctx, cancel}, 10_000)
	if err != nil {
		t.Fatal(err)
	}
	return node, client, mute
}

func TestAClientThatStopsReadingStopsTheNodeAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, client, _ := connect(t)
		const messages = 1000
		var written atomic.Uint64
		go func() {
			for i := range uint64(messages) {
				if node.Write(t.Context(), websocket.MessageBinary, binary.BigEndian.AppendUint64(make([]byte, 120), i)) != nil {
					return
				}
				written.Add(1)
				time.Sleep(33 * time.Millisecond)
			}
		}()
		time.Sleep(time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		if err := node.Ping(ctx); !errors.Is(err, context.DeadlineExceeded) || written.Load() > 2*maxInboxMessages {
			t.Fatalf("a ping gives %v, after %d messages", err, written.Load())
		}
		for i := range uint64(messages) {
			if _, data, err := client.Read(t.Context()); err != nil || binary.BigEndian.Uint64(data[120:]) != i {
				t.Fatalf("message %d is %v, with %v", i, data, err)
			}
		}
		if err := node.Ping(t.Context()); err != nil {
			t.Error(err)
		}
		time.Sleep(time.Second)
	})
}

func TestAClientOutlastsAQuietNodeButNotAVanishedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client, mute := connect(t)
		time.Sleep(time.Minute)
		if err := client.Ping(t.Context()); err != nil {
			t.Fatal(err)
		}
		mute.Store(true)
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancel()
		if _, _, err := client.Read(ctx); err == nil || ctx.Err() != nil {
			t.Errorf("got %v", err)
		}
	})
}

func TestThePeerCanBeToldOfAnOversizedMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, client, _ := connect(t)
		go client.Write(t.Context(), websocket.MessageText, make([]byte, 10_001)) //nolint:errcheck // it is never read
		if _, _, err := node.Read(t.Context()); !errors.Is(err, websocket.ErrMessageTooBig) {
			t.Fatalf("got %v", err)
		}
		if err := node.Write(t.Context(), websocket.MessageText, []byte("too big")); err != nil {
			t.Fatal(err)
		}
		if kind, data, err := client.Read(t.Context()); kind != websocket.MessageText || string(data) != "too big" {
			t.Errorf("got %q and %v", data, err)
		}
	})
}
