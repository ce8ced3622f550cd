package archiving

import (
	"slices"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Writers lists the living nodes that have an archive, by name.
func Writers(roster *membership.Roster) (nodes []*membership.Contact) {
	for _, node := range roster.All() {
		if node.Archive != nil && roster.Ours(node) && roster.Live(node) && !node.Closed {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Writer returns the node that should write the archive, or nil. One that fails, leaves or runs no ticks is the last choice.
func Writer(roster *membership.Roster) *membership.Contact {
	unfit := func(n *membership.Contact) (rank int) {
		for _, lack := range []bool{!n.Active, n.Archive.Error != "", n.Leaving} {
			rank *= 2
			if lack {
				rank++
			}
		}
		return rank
	}
	if nodes := Writers(roster); len(nodes) > 0 {
		return slices.MinFunc(nodes, func(a, b *membership.Contact) int { return unfit(a) - unfit(b) })
	}
	return nil
}

// Status describes the archive, or is nil if the world has none.
func Status(s *ticklog.State, roster *membership.Roster) *throngv1.ArchiveStatus {
	a := s.Archive
	if a == nil {
		return nil
	}
	status := &throngv1.ArchiveStatus{
		Tick: a.Written.GetTick(), WaitingSegments: uint32(len(a.Waiting)), WaitingBytes: s.WaitingBytes(), Gaps: slices.Clone(a.Gaps), LostTicks: a.LostTicks,
		Error: roster.Own().Archive.GetError(), // A node that has stopped is no writer any more.
	}
	if len(a.Waiting) > 0 {
		status.Tick = min(status.Tick, a.Waiting[0].Checkpoint.Tick)
	}
	if writer := Writer(roster); writer != nil {
		status.Writer = writer.Peer.Name
	}
	for _, node := range slices.Backward(Writers(roster)) {
		if node.Archive.Error != "" {
			status.Error = node.Archive.Error
		}
	}
	return status
}
