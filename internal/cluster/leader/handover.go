package leader

import (
	"time"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/membership"
)

const (
	// handoverRetry is the rest after a transfer that failed. The world stands still during one.
	handoverRetry = time.Second
	// handoverLimit is how long a node that is leaving looks for a successor. Then it leaves that to an election.
	handoverLimit = 5 * time.Second
)

// handover gives the lead away when this node leaves, is being removed, or is slow.
//
// A transfer to a voter that is dead or behind holds up the log until it times out. So the successor must
// first show, in a new heartbeat, that its disk has all that was committed when the search began.
type handover struct {
	view
	raft env.Log

	// since is when the search began, and index the last entry then. Since is zero without a search.
	since time.Time
	index uint64

	transferring bool
	// failed is the ID of the voter that last did not take the lead, and retryAt when to search again.
	failed  string
	retryAt time.Time
	// exitAt is when this node first asked to hand over in order to exit.
	exitAt time.Time
}

func isSlow(n *membership.Contact) bool {
	return n.IsSlow(membership.SlowDisk) || n.IsSlow(membership.SlowNode)
}

// beforeExit reports whether a node that is leaving should wait for the transfer.
func (h *handover) beforeExit() bool {
	if h.exitAt.IsZero() {
		h.exitAt = h.env.Now()
	}
	h.advance()
	return h.transferring || len(h.candidates()) > 0 && h.env.Now().Sub(h.exitAt) < handoverLimit
}

// mustGo reports whether any successor is better than none.
func (h *handover) mustGo() bool {
	return !h.exitAt.IsZero() || h.state.MemberByID(h.roster.Self().Id).GetRemoving()
}

// advance starts a transfer, if one is wanted and a voter is ready for it.
func (h *handover) advance() {
	now := h.env.Now()
	if h.transferring || now.Before(h.retryAt) || !h.mustGo() && !isSlow(h.roster.Own()) {
		h.since = time.Time{}
		return
	}
	if h.since.IsZero() || now.Sub(h.since) > handoverLimit {
		h.since, h.index = now, h.state.Index
	}
	var best *membership.Contact
	for _, node := range h.candidates() {
		if node.Heard.After(h.since) && node.StoredIndex >= h.index && (best == nil || node.LogWriteNs < best.LogWriteNs) {
			best = node
		}
	}
	if best == nil {
		return
	}
	h.transferring = true
	h.logger.Info().Str("to", best.Peer.Name).Msg("handing over the lead")
	h.raft.Transfer(best.Peer.Id, func(err error) {
		h.transferring, h.retryAt = false, h.env.Now().Add(handoverRetry)
		if err != nil {
			h.failed = best.Peer.Id
		}
	})
}

// candidates lists the live voters that stay. Those that are slow or have just failed count only if there is no other, and this node must go.
func (h *handover) candidates() []*membership.Contact {
	var sound, doubtful []*membership.Contact
	own := h.roster.Own()
	for _, server := range h.roster.Log().Servers {
		node, member := h.roster.LiveByID(server.ID), h.state.MemberByID(server.ID)
		switch {
		case server.Role != env.Voter || node == nil || node == own || node.Leaving || member == nil || member.Removing:
		case isSlow(node) || server.ID == h.failed:
			doubtful = append(doubtful, node)
		// Disks that are all about as slow would only pass the lead around.
		case h.mustGo() || own.IsSlow(membership.SlowNode) || node.LogWriteNs > 0 && 4*node.LogWriteNs < own.LogWriteNs:
			sound = append(sound, node)
		}
	}
	if len(sound) == 0 && h.mustGo() {
		return doubtful
	}
	return sound
}
