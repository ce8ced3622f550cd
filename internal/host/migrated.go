package host

import (
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Shards that have migrated trade ghosts in a round before their next tick, and entities too if the world has
// a new shape. A peer without such a shard cannot
// know of that round: it has run the tick and sent round one, which it sends again. Only migrated shards give
// and take, so the result does not depend on which others share their node.

type (
	sendMigrated    struct{}
	receiveMigrated struct {
		batches []*throngv1.ShardMail
		from    []uint32
	}
)

func (h *host) sendMigrated() (contract.Round, error) {
	for _, id := range h.migrated {
		h.actors.send(h.byID[id].pid, &sendMigrated{})
	}
	if err := h.awaitWork(); err != nil {
		return contract.Round{}, err
	}
	h.heard = &throngv1.PeerMail{}
	h.clearMail()
	for _, id := range h.migrated {
		h.post(h.byID[id].worked.forwarded)
	}
	return h.payloads(&throngv1.PeerMail{Migrated: h.migrated, Early: true})
}

// receiveMigrated ends that round, and returns round one.
func (h *host) receiveMigrated(peers []*throngv1.PeerMail) (contract.Round, error) {
	if h.migrated == nil {
		return h.roundOne()
	}
	peers = slices.DeleteFunc(peers, func(peer *throngv1.PeerMail) bool { return !peer.Early })
	h.collect(peers)
	from := slices.Clone(h.migrated)
	for _, peer := range peers {
		from = append(from, peer.Migrated...)
	}
	slices.Sort(from)
	for _, id := range h.migrated {
		h.actors.send(h.byID[id].pid, &receiveMigrated{h.byID[id].mail.batches, from})
	}
	h.migrated = nil
	if err := h.awaitWork(); err != nil {
		return contract.Round{}, err
	}
	return h.step()
}
