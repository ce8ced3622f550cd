package raftlog

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// greeting starts every connection, followed by the ID of the server that the caller wants.
const greeting = "throng/raft/2 "

// Network carries Raft between servers that are named by ID, wherever they are at the moment.
// An address may have passed to another node, or another cluster, so the callee checks that it is meant.
type Network struct {
	listener net.Listener
	id       string
	tls      *tls.Config
	resolve  func(id string) (address string, ok bool)
	// allowance is how much longer every call may take for the sake of a slow disk, in nanoseconds.
	allowance atomic.Int64

	mu     sync.Mutex
	conns  map[*conn]struct{}
	closed bool
}

// Listen binds the address of the server id. Without a TLS configuration, traffic is plain.
func Listen(address, id string, config *tls.Config, resolve func(id string) (address string, ok bool)) (*Network, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return &Network{listener: listener, id: id, tls: config, resolve: resolve, conns: map[*conn]struct{}{}}, nil
}

// Dial implements [raft.StreamLayer].
func (n *Network) Dial(id raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	address, ok := n.resolve(string(id))
	if !ok {
		return nil, fmt.Errorf("gossip knows no address of %s", id)
	}
	// A short wait matters: a vote or an entry for a peer that is back waits behind this dial.
	raw, err := net.DialTimeout("tcp", address, min(timeout, time.Second))
	if err != nil {
		return nil, err
	}
	c, err := n.track(raw, tls.Client, "")
	if err != nil {
		return nil, err
	}
	if err = c.SetDeadline(time.Now().Add(timeout)); err == nil {
		_, err = io.WriteString(c, greeting+string(id))
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, c.SetDeadline(time.Time{})
}

// Accept implements [raft.StreamLayer].
func (n *Network) Accept() (net.Conn, error) {
	raw, err := n.listener.Accept()
	if err != nil {
		return nil, err
	}
	return n.track(raw, tls.Server, greeting+n.id)
}

func (n *Network) track(raw net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn, expect string) (net.Conn, error) {
	raw = &scaledConn{Conn: raw}
	c := &conn{Conn: raw, raw: raw, network: n, expect: expect}
	if n.tls != nil {
		c.Conn = secure(raw, n.tls)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil, errors.Join(net.ErrClosed, raw.Close())
	}
	n.conns[c] = struct{}{}
	return c, nil
}

// Addr implements [raft.StreamLayer].
func (n *Network) Addr() net.Addr { return serverID(n.id) }

// Close ends all connections too.
func (n *Network) Close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil
	}
	n.closed = true
	for c := range n.conns {
		_ = c.raw.Close()
	}
	return n.listener.Close()
}

type serverID string

func (serverID) Network() string   { return "throng" }
func (id serverID) String() string { return string(id) }

type conn struct {
	net.Conn
	raw     net.Conn
	network *Network
	// expect is what has yet to be read before Raft's own bytes.
	expect string
}

func (c *conn) Read(p []byte) (int, error) {
	if c.expect != "" {
		got := make([]byte, len(c.expect))
		_ = c.SetDeadline(time.Now().Add(5 * time.Second))
		if _, err := io.ReadFull(c.Conn, got); err != nil || string(got) != c.expect {
			return 0, errors.Join(errors.New("the caller does not want this server"), err)
		}
		_ = c.SetDeadline(time.Time{})
		c.expect = ""
	}
	return c.Conn.Read(p)
}

func (c *conn) SetDeadline(t time.Time) error     { return c.Conn.SetDeadline(c.later(t)) }
func (c *conn) SetReadDeadline(t time.Time) error { return c.Conn.SetReadDeadline(c.later(t)) }

func (c *conn) later(deadline time.Time) time.Time {
	if deadline.IsZero() {
		return deadline
	}
	return deadline.Add(time.Duration(c.network.allowance.Load()))
}

// Close skips TLS's closing alert, which would wait on a peer that does not read.
func (c *conn) Close() error {
	c.network.mu.Lock()
	delete(c.network.conns, c)
	c.network.mu.Unlock()
	return c.raw.Close()
}

// retryingTransport keeps offering entries to a follower that cannot be reached. Raft would
// back off for up to ten seconds, and a node that returns would wait that long for the log.
type retryingTransport struct {
	*raft.NetworkTransport
	wanted func(id raft.ServerID, term uint64) bool
}

func (p retryingTransport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	for {
		err := p.NetworkTransport.AppendEntries(id, target, request, response)
		if err == nil || heartbeat || !p.wanted(id, request.Term) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
