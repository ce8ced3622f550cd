// Package node runs one node of a world, alone or in a cluster.
//
// Make one with [New], register what should watch it, then call [Node.Start].
// Any node answers any command.
package node

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/engine"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The kinds of error that commands and inputs return. Test for them with errors.Is.
var (
	ErrNoQuorum = errors.New("no quorum")
	ErrBusy     = errors.New("busy")
	ErrStopped  = errors.New("the node has stopped")
	ErrRefused  = errors.New("refused")
)

// Node is a running node. Its methods are safe for concurrent use.
type Node struct{}

var _ engine.Node = (*Node)(nil)

// New checks the configuration, builds the scenario if there is one, and opens the data folder.
func New(cfg Config) (*Node, error) { return &Node{}, nil }

// Handle registers the function that answers [Node.Ask] under a topic.
func (n *Node) Handle(topic string, fn func(b engine.Boundary, question []byte) []byte) {}

// Observe registers a function for every boundary. The world waits for it.
func (n *Node) Observe(fn func(engine.Boundary)) {}

// OnWorld registers a function that is called once the world is known: before any
// handler or observer, and before World returns. An error stops the node.
func (n *Node) OnWorld(fn func(engine.World) error) {}

// Start binds the cluster's ports and returns. The world starts when it can.
func (n *Node) Start() error { return ErrStopped }

// World waits until the world is known.
func (n *Node) World(ctx context.Context) (engine.World, error) { return nil, ErrStopped }

// Name is the node's stable name.
func (n *Node) Name() string { return "" }

// Submit implements [engine.Node].
func (n *Node) Submit(s engine.Submission, done func(engine.Receipt, error)) error { return ErrStopped }

// Ask implements [engine.Node].
func (n *Node) Ask(ctx context.Context, topic string, question []byte) (uint64, [][]byte, error) {
	return 0, nil, ErrStopped
}

// Wake implements [engine.Node].
func (n *Node) Wake() {}

// Status needs no other node.
func (n *Node) Status() *throngv1.Status { return &throngv1.Status{} }

// Pause returns the tick at which every shard has stopped.
func (n *Node) Pause(ctx context.Context) (uint64, error) { return 0, ErrStopped }

// Resume runs a paused or halted world, with some processors switched off or on again.
func (n *Node) Resume(ctx context.Context, disable, enable []string) (uint64, error) {
	return 0, ErrStopped
}

// Step pauses the world, runs some ticks, and returns the last.
func (n *Node) Step(ctx context.Context, ticks uint64) (uint64, error) { return 0, ErrStopped }

// Report returns the report of one tick, with its hash.
func (n *Node) Report(ctx context.Context) (engine.Report, error) { return engine.Report{}, ErrStopped }

// Move returns when the shard runs on that node.
func (n *Node) Move(ctx context.Context, shard int, node string) error { return ErrStopped }

// Drain returns when the node holds nothing that the others lack.
func (n *Node) Drain(ctx context.Context, node string) error { return ErrStopped }

// Rebalance returns how many shards it has moved.
func (n *Node) Rebalance(ctx context.Context) (int, error) { return 0, ErrStopped }

// Remove drains a node, if it lives, and takes its vote away.
func (n *Node) Remove(ctx context.Context, node string) error { return ErrStopped }

// Checkpoint returns the tick of a new checkpoint, once it is committed.
func (n *Node) Checkpoint(ctx context.Context) (uint64, error) { return 0, ErrStopped }

// Backup writes the last checkpoint and the log since.
func (n *Node) Backup(ctx context.Context, w io.Writer) error { return ErrStopped }

// Ready returns nil if the node can take traffic, and another node could be restarted.
func (n *Node) Ready() error { return ErrStopped }

// Live returns nil unless the node has failed or is stuck.
func (n *Node) Live() error { return ErrStopped }

// Counters are this node's figures since it started.
type Counters struct {
	Ticks, ReplayedTicks, Inputs                   uint64
	ExchangeBytesSent, ExchangeBytesReceived       uint64
	ExchangeBatches, ExchangeResends               uint64
	GatewayBytesSent, GatewayDropped               uint64
	Recoveries, Moves, Checkpoints, CheckpointErrs uint64
	// TickTime is the sum over Ticks, and CheckpointPause how long checkpoints have held the world up.
	TickTime, CheckpointPause time.Duration
	QueuedInputs              int
}

// Counters returns this node's figures.
func (n *Node) Counters() Counters { return Counters{} }

// Loads returns the figures of the shards on this node.
func (n *Node) Loads() []engine.ShardLoad { return nil }

// Done is closed when the node has stopped, for whatever reason.
func (n *Node) Done() <-chan struct{} { return nil }

// Wait returns when the node has stopped. The report is that of a run which reached its end,
// and nil after Shutdown. A panic that stops the node comes back as an *engine.Halt.
func (n *Node) Wait() (*engine.Report, error) { return nil, ErrStopped }

// Shutdown hands the node's shards over, or checkpoints them if nobody can take them, and
// stops. When ctx ends it stops at once. It also releases a node that was never started.
func (n *Node) Shutdown(ctx context.Context) error { return nil }

// System is the node's actor system.
func (n *Node) System() *actor.ActorSystem { return nil }

// GatewayMessage is what the gateway actor receives. It must not change Data.
type GatewayMessage struct {
	From string
	Data []byte
}

// SetGateway names the local actor that gets each *GatewayMessage.
func (n *Node) SetGateway(pid *actor.PID) {}

// SendGateway sends bytes to the gateway on a node, which may be this one, and keeps them. They
// arrive whole, in order and at most once. It never blocks, and returns false if it drops them at once.
func (n *Node) SendGateway(node string, data []byte) bool { return false }

// BackupInfo describes a backup. It marshals to JSON.
type BackupInfo struct {
	Format     int       `json:"format"`
	ClusterID  string    `json:"cluster_id"`
	Simulation string    `json:"simulation"`
	Build      string    `json:"build"`
	Created    time.Time `json:"created"`
	History    uint64    `json:"history"`
	// Tick is that of the checkpoint, and LastTick the last one in the log.
	Tick     uint64 `json:"tick"`
	LastTick uint64 `json:"last_tick"`
	Shards   int    `json:"shards"`
	Entities uint64 `json:"entities"`
	Inputs   int    `json:"inputs"`
	Bytes    int64  `json:"bytes"`
	// Halt says why the world had halted, if it had.
	Halt string `json:"halt"`
}

// InspectBackup reads a whole backup, checks it, and describes it.
func InspectBackup(r io.Reader) (BackupInfo, error) { return BackupInfo{}, ErrStopped }
