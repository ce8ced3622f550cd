package client

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// upgraded answers a WebSocket's handshake with one end of a pipe.
type upgraded struct{ net.Conn }

func (u upgraded) RoundTrip(r *http.Request) (*http.Response, error) {
	accept := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	return &http.Response{StatusCode: http.StatusSwitchingProtocols, Body: u.Conn, Header: http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Accept": {base64.StdEncoding.EncodeToString(accept[:])},
	}}, nil
}

func TestASlowFrameArrivesAndOneThatStopsIsGivenUp(t *testing.T) {
	frame, err := proto.Marshal(&throngv1.CompactFrame{Entities: make([]byte, 6_400_000)})
	if err != nil {
		t.Fatal(err)
	}
	message := append(binary.BigEndian.AppendUint64([]byte{0x82, 127}, uint64(len(frame))), frame...)
	for _, sent := range []int{len(message), len(message) / 2} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			defer far.Close()
			go func() { _, _ = io.Copy(io.Discard, far) }() // No ping is answered: the pong would be behind the frame.
			go func() {
				for piece := range slices.Chunk(message[:sent], 5000) { // 400 kbit/s
					time.Sleep(100 * time.Millisecond)
					_, _ = far.Write(piece)
				}
			}()
			socket, _, err := websocket.Dial(t.Context(), "http://pipe", &websocket.DialOptions{HTTPClient: &http.Client{Transport: upgraded{near}}})
			if err != nil {
				t.Fatal(err)
			}
			socket.SetReadLimit(maxFrameBytes)
			conn := &connection{socket: socket}
			go conn.watch(t.Context())
			if _, _, err := conn.receive(t.Context()); (err == nil) != (sent == len(message)) {
				t.Errorf("after %d of %d bytes: %v", sent, len(message), err)
			}
		})
	}
}

func TestALoadBalancerGetsATryAtOnceAndManyInASecond(t *testing.T) {
	if wait := reconnectBackoff(0, 1, time.Minute, 0); wait != 0 {
		t.Errorf("the first try waits %v", wait)
	}
	if reconnectBackoff(0, 1, time.Millisecond, 0) == 0 {
		t.Error("a node that ends each connection at once is tried without a pause")
	}
	tries := 0
	for outage := time.Duration(0); outage < time.Second; tries++ {
		outage += reconnectBackoff(tries, 1, time.Minute, outage)
	}
	if tries < 10 || tries > 20 {
		t.Errorf("%d tries in the first second", tries)
	}
}
