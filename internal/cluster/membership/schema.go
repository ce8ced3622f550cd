package membership

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// StandIn is what a [Builder] returns for a stored scenario that cannot be built any more, if the user has given
// one to take its place. The node joins with it, and runs nothing until that scenario is the world's.
type StandIn struct {
	contract.Program
	// Digest is that of the stored scenario, and Cause why it cannot be built.
	Digest string
	Cause  error
}

// StandsIn reports whether the node's world is a [StandIn].
func (j *Joiner) StandsIn() bool { return j.standIn != nil }

// Differs reports whether this node cannot run the world as the log has it.
func (j *Joiner) Differs() bool { return len(j.schemaDiff) > 0 }

// Proposal returns what the world would get from this node: its schema, and the scenario of a stand-in.
func (j *Joiner) Proposal() *throngv1.RevisionText {
	text := &throngv1.RevisionText{Schema: j.schemaJSON}
	if j.standIn != nil {
		text.Scenario, text.BaseDigest = j.world.Scenario().Marshal(), j.standIn.Digest
	}
	return text
}

func (j *Joiner) staging() *throngv1.NodeStaging {
	if !j.Differs() || j.Roster.Own().Gateway {
		return nil
	}
	return &throngv1.NodeStaging{
		Against: j.State.SchemaHash(), Fingerprint: j.fingerprint,
		Stays: j.standIn == nil && (j.Migrate || j.wasPeer), Migrate: j.Migrate, Revises: j.standIn != nil,
	}
}

// Compare holds this build's schema against the log's. It must follow each change of that.
func (j *Joiner) Compare() {
	s := j.State
	if j.Roster.ClusterID() == "" {
		return
	}
	j.wasPeer = j.wasPeer || j.Roster.IsPeer()
	if j.revision != s.LatestRevision() {
		j.schemaHash, j.schemaDiff = 0, nil // The schemas of two revisions may rightly differ.
	} else if j.schemaHash == 0 || !bytes.Equal(j.compared, s.Schema) {
		j.compared, j.schemaDiff = s.Schema, j.differences(s.Schema)
		if j.standIn != nil {
			j.schemaDiff = append(j.schemaDiff, "the scenario cannot be built")
		}
		// Builds that fit the log's schema all report its hash, though their own may differ in harmless ways.
		j.schemaHash = xxhash.Sum64(s.Schema)
		if len(s.Schema) == 0 || len(j.schemaDiff) > 0 {
			j.schemaHash, j.fingerprint = xxhash.Sum64(j.schemaJSON), j.world.Schema().Fingerprint()
		}
		if j.standIn != nil {
			j.fingerprint ^= xxhash.Sum64String(j.world.Scenario().Digest())
		}
	}
}

// misfit says why this node must stop, if it can neither run the world nor stay beside those that do.
func (j *Joiner) misfit() error {
	s := j.State
	switch {
	// Until it has caught up, the node may be reading of a schema that the world has left behind.
	case !j.Differs() || j.wasPeer || j.Roster.Own().Gateway || !j.CaughtUp():
	case j.standIn != nil && j.Roster.WorldRuns():
		return fmt.Errorf("%w; other nodes run the world, so change its scenario with coordinator scenario apply, or stop them all first", j.standIn.Cause)
	case j.standIn != nil && !s.Saved(s.Checkpoint()) && j.atRest():
		return fmt.Errorf("%w; --migrate cannot revise it, because the world was not stopped cleanly and ticks %d to %d are left to replay under it; "+
			"start the world once with the old build and assets, and stop it with SIGTERM", j.standIn.Cause, min(s.Checkpoint().GetTick()+1, s.Head()), s.Head())
	case j.Roster.WorldRuns():
		return j.refusal(j.schemaDiff)
	}
	return nil
}

// atRest reports whether the state has been the same for a while. When all nodes start together, a follower can
// be level with a leader that is itself still reading its log. The leader waits longer, so that the others hear it out.
func (j *Joiner) atRest() bool {
	now, wait := j.Env.Now(), LiveFor
	if j.restAt.IsZero() || j.restIndex != j.State.Index {
		j.restAt, j.restIndex = now, j.State.Index
	}
	if j.Leading() && len(j.State.Members) > 1 {
		wait = Grace
	}
	return now.Sub(j.restAt) > wait
}

// differences lists how this build's schema differs from a stored one.
func (j *Joiner) differences(stored []byte) []string {
	if len(stored) == 0 {
		return nil
	}
	var old contract.Schema
	if err := json.Unmarshal(stored, &old); err != nil {
		return []string{"the cluster's schema cannot be read: " + err.Error()}
	}
	return j.world.Schema().Diff(&old)
}

// refusal says why a build with these differences cannot join a running world, if it cannot.
func (j *Joiner) refusal(diff []string) error {
	if len(diff) == 0 || j.Migrate {
		return nil
	}
	return fmt.Errorf("this build's schema differs from the running cluster's: %s; to migrate, start it with --migrate, or stop all nodes and then start the new build",
		strings.Join(diff, "; "))
}
