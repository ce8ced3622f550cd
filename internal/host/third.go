package host

import (
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Round three is for the rare tick in which the observers of a keyed spawn have unsettled a shard.
// Each peer names its unsettled shards in round two, so all know whether it follows.

type sendThird struct{}

// roundTwo returns what the shards forward.
func (h *host) roundTwo() (contract.Round, error) {
	h.round, h.unsettled = 2, nil
	h.clearMail()
	for _, s := range h.shards {
		h.post(s.worked.forwarded)
		if s.worked.unsettled {
			h.unsettled = append(h.unsettled, uint32(s.id))
		}
	}
	return h.payloads(&throngv1.PeerMail{Unsettled: h.unsettled})
}

// needsThird gathers the unsettled shards of all peers.
func (h *host) needsThird(peers []*throngv1.PeerMail) bool {
	for _, peer := range peers {
		h.unsettled = append(h.unsettled, peer.Unsettled...)
	}
	slices.Sort(h.unsettled)
	return len(h.unsettled) > 0
}

func (h *host) roundThree() (contract.Round, error) {
	own := slices.DeleteFunc(slices.Clone(h.shards), func(s *shardRef) bool { return !s.worked.unsettled })
	for _, s := range own {
		h.actors.send(s.pid, &sendThird{})
	}
	if err := h.awaitWork(); err != nil {
		return contract.Round{}, err
	}
	h.round = 3
	h.clearMail()
	for _, s := range own {
		h.post(s.worked.forwarded)
	}
	return h.payloads(&throngv1.PeerMail{})
}
