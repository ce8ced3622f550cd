package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
)

// Config says how to run a node. Build, and Scenario or DefaultScenario, are all that a lone node needs.
type Config struct {
	// Name is the node's stable name. If it is empty, the data folder's is used, or else one is made from the host's.
	Name string
	// Gateway makes a node that only serves subscribers and the API. It needs ClusterListen and Join, and no DataDir.
	Gateway bool
	// DataDir holds the log and the checkpoints. A cluster needs it.
	DataDir string
	// APIAddress is shown in the status of every node.
	APIAddress string

	// ClusterListen is HOST:PORT. Gossip uses PORT, actors PORT+1 and Raft PORT+2. If it is empty, the node is alone.
	ClusterListen string
	// Advertise is the HOST or HOST:PORT at which others reach ClusterListen. For a wildcard
	// bind it defaults to the machine's private address.
	Advertise string
	// Join lists gossip addresses or DNS names. One without a port has that of ClusterListen.
	Join []string
	// Expect is how many nodes a new cluster waits for. With zero, a node that has a Join list
	// never founds a cluster, and any other founds one at once.
	Expect int
	// GossipKey, of 16, 24 or 32 bytes, encrypts gossip. TLS serves both ends of actor and Raft
	// connections, so it must demand client certificates and set ServerName. Both may be nil.
	GossipKey []byte
	TLS       *tls.Config

	// Scenario is the one that the user asked for, if any. It is an error if the data folder, the
	// backup or the cluster has another, unless that is a revision of it. DefaultScenario is used if nobody has one.
	Scenario, DefaultScenario *scenario.Scenario
	// Build makes a world. It also gets the scenarios that come from a data folder, a backup
	// or another node; for those, stored is true.
	Build func(s *scenario.Scenario, stored bool) (contract.Program, error)
	// BuildID tells this program from others with the same schema.
	BuildID string
	// Migrate lets a build whose schema differs join a running cluster as staged, and take the world over.
	Migrate bool
	// Restore names a backup or an archive to start from, and RestoreTo, if not nil, the last tick to take of it.
	Restore   string
	RestoreTo *uint64
	// Archive is the folder or the place in S3 for the world's history. What is older than ArchiveKeep is deleted, unless that is zero.
	Archive     string
	ArchiveKeep time.Duration

	// Workers counts the threads for simulation work. Zero means all cores.
	Workers int
	// Fast turns pacing off. Paused makes a new world wait at tick 0.
	Fast, Paused bool
	// StopAfter, if not nil, is the last tick to run.
	StopAfter *uint64
	// CheckpointEvery is the longest time between checkpoints of a running world. Zero means 10 s.
	CheckpointEvery time.Duration

	// Series gets the boundary and the report, without a hash, of tick 0 and every SeriesEvery-th tick after it,
	// once each and in order. The world waits for it, and an error stops the node.
	Series      func(contract.Boundary, contract.Report) error
	SeriesEvery uint64

	// Log gets the node's messages and those of its libraries. The zero value discards them.
	Log zerolog.Logger
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func (c *Config) check() error {
	switch alone := c.ClusterListen == ""; {
	case c.Build == nil:
		return errors.New("the node has no way to build a world")
	case c.Name != "" && !validName.MatchString(c.Name):
		return fmt.Errorf("the name %q will not do: use up to 63 letters, digits, dots, dashes and underscores, and start with a letter or digit", c.Name)
	case c.Workers < 0:
		return errors.New("--workers cannot be negative")
	case c.Expect < 0 || c.Expect > cluster.MaxNodes:
		return fmt.Errorf("--expect must be from 1 to %d", cluster.MaxNodes)
	case alone && (len(c.Join) > 0 || c.Expect > 1 || c.Advertise != ""):
		return errors.New("a node without --cluster-listen is alone, so it cannot join or expect others")
	case c.Gateway && (len(c.Join) == 0 || c.DataDir != "" || c.Expect > 0 || c.Restore != "" || c.Archive != "" || c.StopAfter != nil || c.Series != nil):
		return errors.New("a gateway needs --join, and holds nothing of the world")
	case !alone && !c.Gateway && c.DataDir == "":
		return errors.New("a node of a cluster needs --data-dir, for its log and checkpoints")
	case c.RestoreTo != nil && c.Restore == "":
		return errors.New("--restore-to needs --restore SOURCE")
	case c.RestoreTo != nil && c.StopAfter != nil && *c.StopAfter < *c.RestoreTo:
		return errors.New("--ticks cannot come before --restore-to")
	case c.ArchiveKeep < 0 || c.ArchiveKeep > 0 && c.Archive == "":
		return errors.New("--archive-keep needs --archive, and cannot be negative")
	case c.Archive != "" && filepath.Clean(c.Archive) == filepath.Clean(c.Restore):
		return errors.New("a restored world is a new one, so --archive needs another folder or prefix than --restore")
	case !utf8.ValidString(c.BuildID + c.APIAddress):
		return errors.New("the build and the API address must be valid UTF-8")
	}
	return nil
}
