package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/archiving"
	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/revising"
	"github.com/throng-sim/throng/internal/cluster/runner"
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

// kindError is an error of one of the exported kinds, which keeps its own words.
type kindError struct {
	kind error
	text string
}

func (e kindError) Error() string { return e.text }

func (e kindError) Unwrap() error { return e.kind }

func refuse(format string, args ...any) error {
	return kindError{ErrRefused, fmt.Sprintf(format, args...)}
}

var errNoQuorum = fmt.Errorf("%w: this node cannot reach a majority of the voters", ErrNoQuorum)

// Limits.
const (
	MaxVoters = membership.MaxVoters
	MaxNodes  = membership.MaxNodes
	// MaxInputBytes bounds one input or question, and MaxKeyBytes its key or client.
	MaxInputBytes = 1 << 20
	MaxKeyBytes   = 512

	maxQueuedInputs = 1 << 16  // on one node, until their receipts
	maxQueuedBytes  = 32 << 20 // likewise
	maxRequests     = 1024
)

// Times.
const (
	// PollEvery is the longest time between calls to Poll.
	PollEvery = 50 * time.Millisecond
	Grace     = membership.Grace
)

// What a Core is given. The parts declare these, and the aliases spare callers their imports.
type (
	// Env is [env.Env].
	Env = env.Env
	// Log is [env.Log].
	Log = env.Log
	// LogStatus is [env.LogStatus].
	LogStatus = env.LogStatus
	// Server is [env.Server].
	Server = env.Server
	// Role is [env.Role].
	Role = env.Role
	// Sighting is [membership.Sighting].
	Sighting = membership.Sighting
)

// The roles.
const (
	Absent   = env.Absent
	Follower = env.Follower
	Voter    = env.Voter
)

// Program is the node's own side of a Core. Its methods may block, and are called from jobs only.
type Program interface {
	membership.Builder
	revising.Builder
	runner.Observer
}

// Config describes one run of a node.
type Config struct {
	Self       *throngv1.ClusterPeer
	APIAddress string
	Workers    int
	// Gateway makes a node that follows the log without storing it, and runs no ticks. It needs Durable, for the world's sake.
	Gateway bool
	// Shape is [env.UsualShape] if it is zero.
	Shape env.Shape
	// ClusterID, Scenario and Lineage are what the data folder says, if anything. With an ID and no scenario, the node waits for the cluster's.
	ClusterID string
	Scenario  []byte
	Lineage   *throngv1.RevisionLineage
	// HasScenario is set if the user gave one, which makes the node a better founder.
	HasScenario bool
	// Migrate lets a node of another schema join a running world, and take it over.
	Migrate bool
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

	// Archive, if not nil, is where the history goes, by way of ArchiveSpool. It needs Durable.
	Archive      archiving.Archive
	ArchiveSpool checkpoint.Store

	// SlowLinks is [membership.GaugesConfig.SlowLinks].
	SlowLinks func() []string

	Env     Env
	Log     Log
	Store   checkpoint.Store
	Program Program
	Logger  zerolog.Logger
}
