package raftlog

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

const (
	// slowestRate is the fewest bytes a second that a link must carry.
	slowestRate = 256 << 10
	// maxBacklog is how long the system's buffers, of up to 4 MiB, take to empty at that rate.
	maxBacklog = 16 * time.Second
	// answerTime is how long a peer may take once it has all that was sent.
	answerTime = 2 * time.Second
)

// scaledConn lets a call run past its deadline while its bytes may still be crossing the link.
// Raft allows every call the same time, though one may carry a few bytes and another 32 MiB.
type scaledConn struct {
	net.Conn

	mu sync.Mutex
	// drained is when the slowest link would have carried all that was written since the last answer.
	drained time.Time
}

func (c *scaledConn) Write(p []byte) (written int, err error) {
	for {
		n, err := c.Conn.Write(p[written:])
		written += n
		c.wrote(n)
		if !c.extend(err, c.SetWriteDeadline) {
			return written, err
		}
	}
}

func (c *scaledConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if n > 0 {
			c.mu.Lock()
			c.drained = time.Time{}
			c.mu.Unlock()
		}
		if n > 0 || !c.extend(err, c.SetReadDeadline) {
			return n, err
		}
	}
}

func (c *scaledConn) wrote(bytes int) {
	if bytes == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	backlog := max(0, time.Until(c.drained)) + time.Duration(bytes)*time.Second/slowestRate
	c.drained = time.Now().Add(min(backlog, maxBacklog))
}

// extend sets a later deadline, if the error is a timeout that came too soon.
func (c *scaledConn) extend(err error, set func(time.Time) error) bool {
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	c.mu.Lock()
	deadline := c.drained.Add(answerTime)
	c.mu.Unlock()
	return time.Now().Before(deadline) && set(deadline) == nil
}
