package harness

import (
	"net"
	"sync"
	"testing"
	"time"
)

// Link is a TCP proxy on loopback that holds all bytes back, as a long way does.
type Link struct {
	// Address leads to the target.
	Address string

	mu   sync.Mutex
	open []net.Conn
}

// NewLink returns a way to a target that adds a round trip, half in each direction. It closes when the test ends.
func NewLink(t testing.TB, target string, roundTrip time.Duration) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{Address: listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		l.Cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			l.mu.Lock()
			l.open = append(l.open, near, far)
			l.mu.Unlock()
			go carry(near, far, roundTrip/2)
			go carry(far, near, roundTrip/2)
		}
	}()
	return l
}

// Cut closes the connections, and loses what is under way on them. New ones can be made.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.open {
		conn.Close()
	}
	l.open = nil
}

func carry(to, from net.Conn, delay time.Duration) {
	type parcel struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan parcel, 1024)
	go func() {
		defer close(underWay)
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			underWay <- parcel{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
		}
	}()
	defer to.Close()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			from.Close()
		}
	}
}
