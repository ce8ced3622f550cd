// Package env declares what the cluster's parts need from outside: time, the network, lanes for
// slow work, and the replicated log. Package node supplies the real ones, and simtest simulated ones.
package env

import (
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Env is the world around a node's core. No method may block or call the core.
type Env interface {
	Now() time.Time
	// WakeAt asks for the core to be polled at that time, or sooner.
	WakeAt(time.Time)
	// Send may lose, delay, double and reorder. The message never changes afterwards.
	Send(to uint64, m *throngv1.ClusterMessage)
	// Compute calls run beside the core, and afterwards calls then as one of the core's own methods.
	// It is for the simulation, and there is only ever one at a time.
	Compute(run, then func())
	// Background is like Compute, for the disk. Its jobs run one at a time, in order.
	Background(run, then func())
	// Parallel is like Compute, for work that may take any time. Its jobs run side by side, and hold up no others.
	Parallel(run, then func())
	Random() uint64
	// CPUTime is the processor time that the process has used, or zero if the system does not say.
	CPUTime() time.Duration
	// TryCore works for a moment, and returns how many cores the process got. It blocks, and is for jobs only.
	TryCore() float64
}

// Log is the replicated log. It gives what is committed to the core's Apply and Restore.
// No method may block or call the core, and done is called as one of the core's own methods.
type Log interface {
	Status() LogStatus
	// Bootstrap starts a log whose only voter is this node.
	Bootstrap()
	// Propose calls done with nil once the entry is applied here. After an error it may still be committed.
	Propose(e *throngv1.LogEntry, done func(error))
	// Assign changes a node's role.
	Assign(id string, role Role, done func(error))
	// Transfer hands the lead to another voter, and calls done when that has worked or failed. Proposals wait meanwhile.
	Transfer(id string, done func(error))
	// Stand makes this node a candidate at once, unless it has heard of another leader than the one that was lost.
	Stand(lost string)

	// Disk says how long a write takes at present, and which entry is the last that is stored.
	Disk() (write time.Duration, stored uint64)
	// AllowFor makes elections and calls wait long enough for a node whose writes take this long.
	AllowFor(write time.Duration)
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

// Server is a node that stores the log.
type Server struct {
	ID   string
	Role Role
}

// Role is a node's part in the log.
type Role int

// The roles. A Follower is on its way to a vote, or from one.
const (
	Absent Role = iota
	Follower
	Voter
)

// Role returns the role of the node with an ID.
func (s LogStatus) Role(id string) Role {
	for _, server := range s.Servers {
		if server.ID == id {
			return server.Role
		}
	}
	return Absent
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Shape says how a cluster's messages travel. All of its nodes must have the same.
type Shape struct {
	// Up to Few nodes all talk to each other. More go through a tree, in which each has up to FanOut children.
	Few, FanOut int
}

// UsualShape keeps a tree of the most nodes that a cluster may have two levels deep.
var UsualShape = Shape{Few: 6, FanOut: 16}
