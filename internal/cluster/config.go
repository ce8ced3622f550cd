package cluster

import (
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The kinds of error that commands and inputs return.
var (
	ErrNoQuorum = errors.New("no quorum")
	ErrBusy     = errors.New("busy")
	ErrStopped  = errors.New("the node has stopped")
	ErrRefused  = contract.ErrRefused
)

// Limits.
const (
	// MaxVoters is how many nodes vote. The rest follow the log.
	MaxVoters = 5
	// MaxNodes is how many may be members.
	MaxNodes = 256
	// MaxInputBytes bounds one input or question, and MaxKeyBytes its key or client.
	MaxInputBytes = 1 << 20
	MaxKeyBytes   = 512

	maxQueuedInputs = 1 << 16  // on one node, until their receipts
	maxQueuedBytes  = 32 << 20 // likewise
	maxEntryBytes   = 2 << 20  // of inputs in one entry, past which no more are added
	maxTickBytes    = 16 << 20 // of inputs that wait for one tick
	maxLogBytes     = 256 << 20
	maxRequests     = 1024
)

// Times.
const (
	// PollEvery is the longest time between calls to Poll.
	PollEvery      = 50 * time.Millisecond
	heartbeatEvery = 100 * time.Millisecond
	// A node is live if it was heard this recently.
	liveFor = time.Second
	// Grace is how long a peer may be silent before it is evicted.
	Grace = 2 * time.Second
	// A node without a leader for this long has no quorum.
	electionLimit = 3 * time.Second
	resendAfter   = 250 * time.Millisecond
)

// Env is the world around a Core. No method may block or call the Core.
type Env interface {
	Now() time.Time
	// WakeAt asks for a call to Poll at that time, or sooner.
	WakeAt(time.Time)
	// Send may lose, delay, double and reorder. The message never changes afterwards.
	Send(to uint64, m *throngv1.ClusterMessage)
	// Compute calls run beside the Core, and afterwards then as one of the Core's own methods.
	// It is for the simulation, and there is only ever one at a time.
	Compute(run, then func())
	// Background is like Compute, for the disk. Its jobs run one at a time, in order.
	Background(run, then func())
	Random() uint64
}

// Log is the replicated log. It calls [Core.Apply] and [Core.Restore] with what is committed.
// No method may block or call the Core, and done is called as one of the Core's own methods.
type Log interface {
	Status() LogStatus
	// Bootstrap starts a log whose only voter is this node.
	Bootstrap()
	// Propose calls done with nil once the entry is applied here. After an error it may still be committed.
	Propose(e *throngv1.LogEntry, done func(error))
	// Assign changes a node's role.
	Assign(id string, role Role, done func(error))
	// Transfer hands the lead to another voter.
	Transfer(id string)
}

// LogStatus is the log as this node sees it.
type LogStatus struct {
	// Leader is a node's ID, or empty.
	Leader string
	// Term is not zero while this node leads and has applied all that earlier leaders committed.
	Term uint64
	// Servers is empty until the node has a log.
	Servers []Server
}

// Server is a node that gets the log.
type Server struct {
	ID   string
	Role Role
}

// Role is a node's part in the log.
type Role int

// The roles.
const (
	Absent Role = iota
	Follower
	Voter
)

func (s LogStatus) role(id string) Role {
	for _, server := range s.Servers {
		if server.ID == id {
			return server.Role
		}
	}
	return Absent
}

// Sighting is a process that gossip takes to be alive.
type Sighting struct {
	Boot      uint64
	ClusterID string
}

// Program is the node's own side of a Core. Its methods may block, and are called from jobs only.
type Program interface {
	// Build makes a world of a scenario, or of the node's own for nil. It fails if the user asked for another.
	Build(scenario []byte) (contract.Program, error)
	// Join records for good that the node belongs to a cluster, and returns the host for its world.
	Join(clusterID string, w contract.Program) (contract.Host, error)
	// Observe gets every boundary, and Answer the questions of Ask.
	Observe(contract.Boundary)
	Answer(b contract.Boundary, topic string, question []byte) ([]byte, error)
	// Series gets the reports that Config.Self asks for.
	Series(contract.Report) error
	// Mark notes, so that it outlives the process, which tick is being replayed. Zeros say that none is.
	Mark(epoch, tick uint64)
}

// Config describes one run of a node.
type Config struct {
	Self       *throngv1.ClusterPeer
	APIAddress string
	Workers    int
	// ClusterID and Scenario are what the data folder says, if anything.
	ClusterID string
	Scenario  []byte
	// HasScenario is set if the user gave one, which makes the node a better founder.
	HasScenario bool
	// Expect is how many nodes it takes to found a cluster. With zero, this node never does.
	Expect int
	// Backup is what a new world starts from. Its files are in Store.
	Backup *throngv1.BackupHeader
	// Death is the tick in which the process before this one died, if it was marked.
	Death *throngv1.LogDeath

	// Durable is set if the log and Store outlive the process. Without it there are no checkpoints.
	Durable         bool
	Fast, Paused    bool
	StopAfter       *uint64
	CheckpointEvery time.Duration

	Env     Env
	Log     Log
	Store   checkpoint.Store
	Program Program
	Logger  zerolog.Logger
}
