// Package raftlog keeps the tick log with hashicorp/raft, on Bolt.
//
// Raft's calls block and the cluster's core must not, so each call runs on a goroutine here, and its
// result goes back through [Machine.Do]. Raft names servers by ID, and gossip supplies the addresses.
package raftlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/node/liblog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Machine is what the log feeds. Its methods are called from many goroutines.
type Machine interface {
	Apply(index uint64, e *throngv1.LogEntry)
	Restore(*throngv1.LogState)
	Snapshot() (*throngv1.LogState, error)
	// Do runs a continuation as one of the machine's own methods.
	Do(func())
	// Changed says that the log's status has.
	Changed()
	Fail(error)
}

// Log is a [cluster.Log] in a folder.
type Log struct {
	dir     string
	logger  hclog.Logger
	store   *store
	timed   *timedStore
	network *Network
	id      raft.ServerID
	machine Machine

	raft      atomic.Pointer[raft.Raft]
	transport raft.WithClose
	// linked is nil for a lone node.
	linked *raft.NetworkTransport
	// term is the one whose barrier has passed.
	term      atomic.Uint64
	proposals chan proposal
	stop      chan struct{}
	running   sync.WaitGroup
	// transferring is set while the lead is being handed over.
	transferring atomic.Bool
}

var _ cluster.Log = (*Log)(nil)

// proposal is an entry to append or, without one, a successor to hand the lead to.
type proposal struct {
	entry     *throngv1.LogEntry
	successor string
	done      func(error)
}

// maxProposals is well above what a leader keeps in flight: a command for each node, and a few entries of its own.
const maxProposals = 2 * cluster.MaxNodes

// Exists reports whether a folder has a log.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, storeFile))
	return !errors.Is(err, os.ErrNotExist)
}

// Open opens or creates the log in a folder.
func Open(dir string, logger zerolog.Logger) (*Log, error) {
	l := &Log{dir: dir, logger: liblog.Hashicorp(logger, "raft"), proposals: make(chan proposal, maxProposals), stop: make(chan struct{})}
	var err error
	if l.store, err = openStore(dir, func(err error) { l.machine.Fail(err) }); err != nil {
		return nil, fmt.Errorf("cannot open the log in %s: %w", dir, err)
	}
	l.timed = &timedStore{stores: l.store}
	return l, nil
}

// Start runs the log as the server id. With a nil network, it can only be alone.
func (l *Log) Start(id string, network *Network, m Machine) (err error) {
	defer func() {
		// Raft and Bolt panic on a file that they cannot read.
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
		if err != nil {
			err = fmt.Errorf("cannot read the log in %s: %w", l.dir, err)
		}
	}()
	l.id, l.machine, l.network = raft.ServerID(id), m, network

	config := raft.DefaultConfig()
	config.LocalID, config.Logger = l.id, l.logger
	config.BatchApplyCh, config.ShutdownOnRemove, config.NoLegacyTelemetry = true, false, true
	config.SnapshotInterval, config.SnapshotThreshold, config.TrailingLogs = 5*time.Second, 1024, 512
	// A follower writes once for each call, so this many entries must outlast a write of a slow disk.
	config.MaxAppendEntries = 64
	timeout := heartbeatTimeout
	var transport raft.Transport
	if network == nil {
		timeout = 20 * time.Millisecond // It has nobody to wait for.
		_, alone := raft.NewInmemTransport(raft.ServerAddress(id))
		transport, l.transport = alone, alone
	} else {
		linked := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{Stream: network, MaxPool: 3, Timeout: 2 * time.Second, Logger: l.logger})
		transport, l.transport, l.linked = retryingTransport{linked, l.keepsOffering}, linked, linked
	}
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = timeout, timeout, timeout

	snapshots, err := openSnapshots(l.dir, l.logger)
	if err != nil {
		return err
	}
	cache, err := raft.NewLogCache(64, l.timed)
	if err != nil {
		return err
	}
	r, err := raft.NewRaft(config, fsm{m}, cache, l.timed, snapshots, transport)
	if err != nil {
		return err
	}
	l.store.started.Store(true)
	l.raft.Store(r)
	l.running.Go(func() { l.watch(r) })
	l.running.Go(func() { l.append(r) })
	return nil
}

// keepsOffering reports whether this server still leads another in a term. During a transfer it says no,
// because Raft waits for the offer to end, with no timeout, before it takes entries again.
func (l *Log) keepsOffering(id raft.ServerID, term uint64) bool {
	status := l.Status()
	r := l.raft.Load()
	return r != nil && !l.transferring.Load() && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(status.Servers, func(s cluster.Server) bool { return s.ID == string(id) })
}

// watch tells the machine who leads. A new leader counts once it has applied all that came before.
func (l *Log) watch(r *raft.Raft) {
	changes := make(chan raft.Observation, 1)
	r.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	for {
		select {
		case <-l.stop:
			return
		case <-changes:
		case leading := <-r.LeaderCh():
			// A barrier fails while the lead is being handed over, which may itself fail.
			for leading && r.State() == raft.Leader {
				term := r.CurrentTerm()
				if l.wait(r.Barrier(0)) == nil {
					l.term.Store(term)
					break
				}
				time.Sleep(10 * time.Millisecond)
			}
		}
		l.machine.Changed()
	}
}

// wait gives up when the log closes, since Raft leaves some futures unanswered then.
func (l *Log) wait(f raft.Future) error {
	result := make(chan error, 1)
	go func() { result <- f.Error() }()
	select {
	case err := <-result:
		return err
	case <-l.stop:
		return raft.ErrRaftShutdown
	}
}

// append hands entries to Raft in order, without waiting for each to commit.
func (l *Log) append(r *raft.Raft) {
	for {
		select {
		case <-l.stop:
			return
		case p := <-l.proposals:
			if p.entry == nil {
				err := l.transfer(r, p.successor)
				go l.machine.Do(func() { p.done(err) })
				continue
			}
			data, err := proto.Marshal(p.entry)
			if err != nil {
				l.machine.Fail(fmt.Errorf("cannot encode an entry of the log: %w", err))
				continue
			}
			future := r.Apply(data, 0)
			go l.finish(future, p.done)
		}
	}
}

// transfer returns when the lead has passed, or Raft takes entries again. It runs between two
// proposals, so there is one at a time, and no entry is refused because of one that fails.
func (l *Log) transfer(r *raft.Raft, id string) error {
	l.transferring.Store(true)
	defer l.transferring.Store(false)
	err := l.wait(r.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(id)))
	for err != nil && errors.Is(l.wait(r.Barrier(0)), raft.ErrLeadershipTransferInProgress) {
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

func (l *Log) finish(f raft.Future, done func(error)) {
	err := f.Error()
	l.machine.Do(func() { done(err) })
}

// Status implements [cluster.Log].
func (l *Log) Status() (status cluster.LogStatus) {
	r := l.raft.Load()
	if r == nil {
		return status
	}
	_, leader := r.LeaderWithID()
	status.Leader = string(leader)
	if term := l.term.Load(); r.State() == raft.Leader && r.CurrentTerm() == term {
		status.Term = term
	}
	for _, server := range r.GetConfiguration().Configuration().Servers {
		role := cluster.Follower
		if server.Suffrage == raft.Voter {
			role = cluster.Voter
		}
		status.Servers = append(status.Servers, cluster.Server{ID: string(server.ID), Role: role})
	}
	return status
}

// Bootstrap implements [cluster.Log].
func (l *Log) Bootstrap() {
	go func() {
		servers := []raft.Server{{ID: l.id, Address: raft.ServerAddress(l.id)}}
		if err := l.raft.Load().BootstrapCluster(raft.Configuration{Servers: servers}).Error(); err != nil {
			l.machine.Fail(fmt.Errorf("cannot start the log in %s: %w", l.dir, err))
		}
	}()
}

// Propose implements [cluster.Log].
func (l *Log) Propose(e *throngv1.LogEntry, done func(error)) {
	l.enqueue(proposal{entry: e, done: done})
}

func (l *Log) enqueue(p proposal) {
	select {
	case l.proposals <- p:
	default:
		go l.machine.Do(func() { p.done(raft.ErrEnqueueTimeout) })
	}
}

// Assign implements [cluster.Log]. A server's address is its ID, which [Network] looks up at each dial.
func (l *Log) Assign(id string, role cluster.Role, done func(error)) {
	r, server, address := l.raft.Load(), raft.ServerID(id), raft.ServerAddress(id)
	votes := false
	for _, s := range l.Status().Servers {
		votes = votes || s.ID == id && s.Role == cluster.Voter
	}
	go func() {
		switch {
		case role == cluster.Absent:
			l.finish(r.RemoveServer(server, 0, 0), done)
		case role == cluster.Voter:
			l.finish(r.AddVoter(server, address, 0, 0), done)
		case votes:
			l.finish(r.DemoteVoter(server, 0, 0), done)
		default:
			l.finish(r.AddNonvoter(server, address, 0, 0), done)
		}
	}()
}

// Stand implements [cluster.Log]. The node sends itself what a leader sends its successor, so the voters
// do not wait until they too have missed the leader.
func (l *Log) Stand(lost string) {
	r, linked := l.raft.Load(), l.linked
	if r == nil || linked == nil {
		return
	}
	go func() {
		if _, leader := r.LeaderWithID(); r.State() != raft.Leader && (leader == "" || string(leader) == lost) {
			header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(l.id), Addr: []byte(l.id)}
			// If it fails, Raft's own timeout calls the election.
			_ = linked.TimeoutNow(l.id, raft.ServerAddress(l.id), &raft.TimeoutNowRequest{RPCHeader: header}, &raft.TimeoutNowResponse{})
		}
	}()
}

// Transfer implements [cluster.Log].
func (l *Log) Transfer(id string, done func(error)) { l.enqueue(proposal{successor: id, done: done}) }

// Close stops the log and closes its files.
func (l *Log) Close() error {
	close(l.stop)
	var err error
	if r := l.raft.Load(); r != nil {
		stopped := r.Shutdown()
		// Closing the connections first ends any call to a peer that does not answer.
		err = errors.Join(l.transport.Close(), stopped.Error())
	}
	l.running.Wait()
	return errors.Join(err, l.store.Close())
}
