// Package node runs one node of a world, alone or in a cluster. It puts a [cluster.Core]
// on the real log, network, disk and clock.
//
// Make one with [New], register what should watch it, then call [Node.Start].
// Any node answers any command.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/base/arithmetic"
	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/node/liblog"
	"github.com/throng-sim/throng/internal/node/raftlog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The kinds of error that commands and inputs return. Test for them with errors.Is.
var (
	// ErrNoQuorum means that the node cannot reach a majority. Another node may.
	ErrNoQuorum = cluster.ErrNoQuorum
	// ErrBusy means that a queue is full.
	ErrBusy = cluster.ErrBusy
	// ErrStopped means that the node has stopped, or was removed.
	ErrStopped = cluster.ErrStopped
	// ErrRefused means that the request is wrong, or does not fit the state of the world.
	ErrRefused = cluster.ErrRefused
)

// Node is a running node. Its methods are safe for concurrent use.
type Node struct {
	cfg     Config
	self    *throngv1.ClusterPeer
	system  *actor.ActorSystem
	loop    *loop
	program *program

	questions questions

	// folder and log are nil without a data folder, network without a cluster, and archive without one.
	folder  *checkpoint.Folder
	archive *archive.Writer
	log     *raftlog.Log
	network *network

	gateway                      atomic.Pointer[actor.PID]
	gatewayBytes, gatewayDropped atomic.Uint64

	// packing remembers the ID of the last schema that an input came with.
	packing atomic.Pointer[schemaPacking]

	// backupSlots has the numbers of the spools that no backup is using.
	backupSlots chan int

	starting sync.Once
	done     chan struct{}
	// unarchived is set before done is closed, if ticks are lost to the archive.
	unarchived error
}

var _ contract.Node = (*Node)(nil)

// New checks the configuration, builds the scenario if there is one, and opens the data folder.
// A restore may take long, and ends with ctx.
func New(ctx context.Context, cfg Config) (_ *Node, err error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	n := &Node{cfg: cfg, done: make(chan struct{}), backupSlots: newBackupSlots()}
	n.program = &program{node: n, handlers: map[string]handler{}, known: make(chan struct{})}
	defer func() {
		if err != nil {
			_ = n.closeFiles()
		}
	}()
	if cfg.ClusterListen != "" {
		if n.network, err = planNetwork(cfg); err != nil {
			return nil, err
		}
	}
	core := cluster.Config{
		APIAddress: cfg.APIAddress, Workers: cmp.Or(cfg.Workers, runtime.GOMAXPROCS(0)), HasScenario: cfg.Scenario != nil,
		Gateway: cfg.Gateway, Durable: cfg.Gateway, Migrate: cfg.Migrate && !cfg.Gateway, Expect: cfg.Expect, Fast: cfg.Fast, Paused: cfg.Paused, StopAfter: cfg.StopAfter,
		CheckpointEvery: cmp.Or(cfg.CheckpointEvery, 10*time.Second), Program: n.program, Logger: cfg.Log, SlowLinks: n.slowLinks,
	}
	if len(cfg.Join) == 0 {
		core.Expect = max(core.Expect, 1)
	}
	if err := n.openStorage(ctx, &core); err != nil {
		return nil, err
	}
	n.self = &throngv1.ClusterPeer{Name: n.program.identity.Name, Id: n.program.identity.Id, Boot: random(), Build: cfg.BuildID, Arithmetic: arithmetic.Fingerprint()}
	if cfg.Series != nil {
		n.self.SeriesEvery = max(cfg.SeriesEvery, 1)
	}
	n.system = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return liblog.Slog(cfg.Log, "protoactor") }))
	n.loop = newLoop(n.network.send)
	core.Self, core.Env, core.Log = n.self, n.loop, &memoryLog{loop: n.loop, id: n.self.Id}
	if n.log != nil {
		core.Log = n.log
	}
	n.loop.core = cluster.New(core)
	return n, nil
}

// Start binds the cluster's ports and returns. The world starts when it can. After an error the node has stopped.
func (n *Node) Start() error {
	err := ErrStopped
	n.starting.Do(func() {
		if err = n.connect(); err != nil {
			n.loop.Fail(err)
		}
		go n.run()
	})
	if err != nil {
		<-n.done
	}
	return err
}

func (n *Node) connect() error {
	var raft *raftlog.Network
	if n.network != nil {
		if err := n.network.listen(n); err != nil {
			return err
		}
		raft = n.network.raft
	}
	if n.log != nil {
		if err := n.log.Start(n.self.Id, raft, n.loop); err != nil {
			return err
		}
		if servers := len(n.log.Status().Servers); raft == nil && (servers > 1 || servers == 0 && n.program.identity.ClusterId != "") {
			return fmt.Errorf("the data folder %s belongs to a cluster of several nodes; start the node with --cluster-listen", n.cfg.DataDir)
		}
	}
	n.loop.start()
	if n.network != nil {
		n.network.gossip.Start()
	} else {
		n.loop.Do(func() { n.loop.core.Sight(nil) })
	}
	n.loop.Changed()
	return nil
}

// run waits for the core to stop, and takes the node apart.
func (n *Node) run() {
	<-n.loop.stopped
	if n.archive != nil {
		n.archive.Close()
		n.loop.Do(func() { n.unarchived = n.checkArchive() })
	}
	if n.network != nil {
		n.network.flush()
	}
	// A tick that never returns must not keep the process from exiting.
	if n.loop.wait(5 * time.Second) {
		n.program.close()
	}
	err := n.closeFiles()
	if n.network != nil {
		err = errors.Join(err, n.network.close())
	}
	if err != nil {
		n.cfg.Log.Debug().Err(err).Msg("the node did not close cleanly")
	}
	n.system.Shutdown()
	close(n.done)
}

func (n *Node) closeFiles() (err error) {
	if n.log != nil {
		err = n.log.Close()
	}
	if n.folder != nil {
		err = errors.Join(err, n.folder.Close())
	}
	return err
}

// Done is closed when the node has stopped, for whatever reason.
func (n *Node) Done() <-chan struct{} { return n.done }

// Wait returns when the node has stopped. The report is that of a run which reached its end,
// and nil after Shutdown. A panic that stops the node comes back as a *contract.Halt.
func (n *Node) Wait() (report *contract.Report, err error) {
	<-n.done
	n.loop.Do(func() { report, err = n.loop.core.Outcome() })
	if err == nil && n.unarchived != nil {
		return nil, n.unarchived
	}
	return report, err
}

// Shutdown hands the node's shards over, or checkpoints them if nobody can take them, and
// stops. When ctx ends it stops at once. It also releases a node that was never started.
func (n *Node) Shutdown(ctx context.Context) (err error) {
	n.starting.Do(func() {
		n.loop.Do(n.loop.core.Stop)
		go n.run()
	})
	n.loop.Do(n.loop.core.Leave)
	select {
	case <-n.loop.stopped:
	case <-ctx.Done():
		err = fmt.Errorf("stopped before the shards were handed over; they will be recovered from the log: %w", context.Cause(ctx))
		n.loop.Do(n.loop.core.Stop)
	}
	<-n.done
	return err
}

// Name is the node's stable name.
func (n *Node) Name() string { return n.self.Name }

// Status needs no other node.
func (n *Node) Status() (status *throngv1.Status) {
	n.loop.Do(func() { status = n.loop.core.Status() })
	status.Durable = n.folder != nil || n.cfg.Gateway
	return status
}

// Ready returns nil if the node can take traffic, and another node could be restarted.
func (n *Node) Ready() (err error) {
	n.loop.Do(func() { err = n.loop.core.Ready() })
	return err
}

// Live returns nil unless the node has stopped or is stuck. A restart would not help one that
// merely has no quorum, is halted, or is slow.
func (n *Node) Live() error { return n.loop.live() }

// Counters are this node's figures since it started.
type Counters struct {
	Ticks, ReplayedTicks, Inputs                   uint64
	ExchangeBytesSent, ExchangeBytesReceived       uint64
	ExchangeBatches, ExchangeResends               uint64
	GatewayBytesSent, GatewayDropped               uint64
	Recoveries, Moves, Checkpoints, CheckpointErrs uint64
	// TickTime is the sum over Ticks, and CheckpointPause and DigestTime how long checkpoints and digests have held the world up.
	TickTime, CheckpointPause, DigestTime time.Duration
	QueuedInputs                          int
}

// Counters returns this node's figures.
func (n *Node) Counters() Counters {
	var c cluster.Counters
	n.loop.Do(func() { c = n.loop.core.Counters() })
	return Counters{
		Ticks: c.Ticks, ReplayedTicks: c.ReplayedTicks, Inputs: c.Inputs,
		ExchangeBytesSent: c.Exchange.BytesSent, ExchangeBytesReceived: c.Exchange.BytesReceived,
		ExchangeBatches: c.Exchange.Parcels, ExchangeResends: c.Exchange.Resends,
		GatewayBytesSent: n.gatewayBytes.Load(), GatewayDropped: n.gatewayDropped.Load(),
		Recoveries: c.Recoveries, Moves: c.Moves, Checkpoints: c.Checkpoints, CheckpointErrs: c.CheckpointErrors,
		TickTime: c.TickTime, CheckpointPause: c.CheckpointPause, DigestTime: c.DigestTime, QueuedInputs: c.QueuedInputs,
	}
}

// Loads returns the figures of the shards on this node.
func (n *Node) Loads() []contract.ShardLoad {
	select {
	case <-n.program.known:
		return n.program.host.Loads()
	default:
		return nil
	}
}

// System is the node's actor system. Start gives it its address, so spawn nothing before.
func (n *Node) System() *actor.ActorSystem { return n.system }

// SetGateway names the local actor that gets each *contract.GatewayMessage.
func (n *Node) SetGateway(pid *actor.PID) { n.gateway.Store(pid) }

// SendGateway sends bytes to the gateway on another node, and keeps them. They arrive whole, in
// order and at most once. It never blocks, and returns false if it drops them at once.
func (n *Node) SendGateway(node string, data []byte) bool {
	if !n.network.sendGateway(node, data) {
		n.gatewayDropped.Add(1)
		return false
	}
	n.gatewayBytes.Add(uint64(len(data)))
	return true
}

func (n *Node) deliver(from string, data []byte) {
	if pid := n.gateway.Load(); pid != nil {
		n.system.Root.Send(pid, &contract.GatewayMessage{From: from, Data: data})
	}
}
