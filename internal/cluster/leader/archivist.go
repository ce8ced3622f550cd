package leader

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/archiving"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// Nodes that are told to stop wait this long for the archive, which is less than the usual drain timeout.
	archiveWait = 20 * time.Second
	// They wait only this long while every try fails. So does the end of a run, which has no other limit.
	failingArchiveWait = 3 * time.Second
)

// archivist tells the log whether the world has an archive, and what the writers say that it holds.
type archivist struct {
	view
	propose proposer

	proposing bool
	// waitingSince is when nodes began to wait for the archive before they stop.
	waitingSince time.Time
}

func (a *archivist) advance() {
	if e := a.news(); e != nil && !a.proposing {
		a.proposing = true
		a.propose(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Trim{Trim: e}}, func() { a.proposing = false })
	}
}

func (a *archivist) news() *throngv1.LogTrim {
	s, writers := a.state, archiving.Writers(a.roster)
	switch {
	case s.Archive == nil && len(writers) > 0:
		return &throngv1.LogTrim{Archiving: new(true)}
	case s.Archive == nil:
		return nil
	case len(writers) == 0 && !slices.ContainsFunc(s.Members, a.mayHaveArchive):
		if !a.proposing {
			a.logger.Warn().Uint64("tick", archiving.Status(s, a.roster).Tick).Msg("no node has --archive, so the archive ends")
		}
		return &throngv1.LogTrim{Archiving: new(false)}
	}
	written := s.Archive.Written
	for _, node := range writers {
		written = ticklog.Furthest(written, node.Archive)
	}
	if proto.Equal(written, s.Archive.Written) {
		return nil
	}
	return &throngv1.LogTrim{Archived: written}
}

// mayHaveArchive is true of a member that is down.
func (a *archivist) mayHaveArchive(m *throngv1.LogMember) bool {
	node := a.roster.LiveByID(m.Id)
	return node == nil || node.Archive != nil
}

// awaitsFirstCheckpoint reports whether a new world must wait, so that its archive starts at tick 0.
func (a *archivist) awaitsFirstCheckpoint() bool {
	s := a.state
	return s.Sealed == 0 && s.Checkpoint() == nil && s.PendingCheckpoint == nil && s.FailedCheckpoint == nil && len(archiving.Writers(a.roster)) > 0
}

// delaysClosing reports whether nodes should wait for the archive to get the last tick.
func (a *archivist) delaysClosing(runOver bool) bool {
	writer := archiving.Writer(a.roster)
	if !a.state.ArchiveLacks() || writer == nil {
		return false
	}
	if a.waitingSince.IsZero() {
		a.waitingSince = a.env.Now()
	}
	waited := a.env.Now().Sub(a.waitingSince)
	return waited < failingArchiveWait || writer.Archive.Error == "" && (runOver || waited < archiveWait)
}
