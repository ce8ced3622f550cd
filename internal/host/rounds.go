package host

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// exchange is the tick under way.
type exchange struct {
	tick contract.Tick
	// round is the one whose payloads are awaited: 1, 2, 3, or 0 between ticks.
	round int
	// migrated lists the shards here that have a round before the tick runs. It is nil once it has.
	migrated []uint32
	// unsettled lists the shards that need round three: those here after round one, all after round two.
	unsettled []uint32
	// heard is what the shards have said to everyone: those here after Begin, all after round one.
	heard   *throngv1.PeerMail
	outcome *contract.Outcome
	// outgoing is the mail for each peer.
	outgoing [][]*throngv1.ShardMail
	// addressed lists the shards here that have mail.
	addressed []*shardRef
}

func (h *host) Begin(tick contract.Tick) (contract.Round, error) {
	if err := h.checkPlacement(tick); err != nil {
		return contract.Round{}, err
	}
	h.tick, h.round, h.migrated = tick, 1, nil
	for _, s := range h.shards {
		if s.worked.migrated {
			h.migrated = append(h.migrated, uint32(s.id))
		}
	}
	if h.migrated != nil {
		return h.sendMigrated()
	}
	return h.step()
}

func (h *host) Stage() int {
	if h.migrated != nil {
		return -1
	}
	return h.round
}

// step runs the tick on every shard here, and returns round one.
func (h *host) step() (contract.Round, error) {
	request := &step{}
	if !h.tick.Idle {
		request.plan = h.program.Plan(h.tick)
	}
	for _, s := range h.byCost {
		h.actors.send(s.pid, request)
	}
	if err := h.awaitWork(); err != nil {
		return contract.Round{}, err
	}
	return h.roundOne()
}

func (h *host) roundOne() (contract.Round, error) {
	h.heard = &throngv1.PeerMail{}
	h.clearMail()
	for _, s := range h.shards {
		out := s.worked.output
		h.post(out.Mail)
		h.heard.Routed = h.heard.Routed || out.Routed
		h.heard.Results = append(h.heard.Results, out.Results...)
		h.heard.Entities += out.Entities
		h.heard.SignalBytes += out.SignalBytes
		if out.Broadcast != nil {
			h.heard.Broadcasts = append(h.heard.Broadcasts, out.Broadcast)
		}
	}
	return h.payloads(h.heard)
}

func (h *host) checkPlacement(tick contract.Tick) error {
	if len(tick.Owners) != len(h.byID) {
		return fmt.Errorf("the placement has %d shards, and the world %d", len(tick.Owners), len(h.byID))
	}
	for shard, peer := range tick.Owners {
		if here := h.byID[shard] != nil; here != (peer == tick.Self) || peer < 0 || peer >= tick.Peers {
			return fmt.Errorf("shard %d is placed on peer %d of %d, but loaded=%t on peer %d", shard, peer, tick.Peers, here, tick.Self)
		}
	}
	return nil
}

func (h *host) Exchange(in [][]byte) (contract.Round, *contract.Outcome, error) {
	if h.round == 0 {
		return contract.Round{}, nil, errors.New("no tick is under way")
	}
	peers, err := h.decode(in)
	if err != nil {
		return contract.Round{}, nil, err
	}
	if h.migrated != nil || slices.ContainsFunc(peers, (*throngv1.PeerMail).GetEarly) {
		out, err := h.receiveMigrated(peers)
		return out, nil, err
	}
	h.collect(peers)
	if h.round > 1 {
		if err := h.deliver(nil); err != nil {
			return contract.Round{}, nil, err
		}
		if h.round == 2 && h.needsThird(peers) {
			out, err := h.roundThree()
			return out, nil, err
		}
		return contract.Round{}, h.finish(), nil
	}
	if err := h.receiveFirst(); err != nil {
		return contract.Round{}, nil, err
	}
	if !h.heard.Routed {
		return contract.Round{}, h.finish(), nil
	}
	out, err := h.roundTwo()
	return out, nil, err
}

func (h *host) receiveFirst() error {
	heard := h.heard
	slices.SortFunc(heard.Broadcasts, func(a, b *throngv1.Broadcast) int { return cmp.Compare(a.From, b.From) })
	slices.SortFunc(heard.Results, func(a, b *throngv1.InputResult) int { return cmp.Compare(a.Index, b.Index) })
	if h.tick.Idle {
		h.outcome = &contract.Outcome{Results: heard.Results}
		return nil
	}
	tally, err := h.program.Tally(h.tick.Number, heard.Broadcasts, heard.Entities, heard.SignalBytes)
	if err != nil {
		return err
	}
	h.outcome = &contract.Outcome{Results: heard.Results, Ended: tally != nil && tally.Ended}
	return h.deliver(tally)
}

func (h *host) finish() *contract.Outcome {
	h.round = 0
	h.clearMail()
	h.measure()
	return h.outcome
}

func (h *host) clearMail() {
	for _, s := range h.addressed {
		clear(s.mail.batches)
		s.mail.batches = s.mail.batches[:0]
	}
	h.addressed = h.addressed[:0]
	h.outgoing = slices.Grow(h.outgoing[:0], h.tick.Peers)[:h.tick.Peers]
	for peer := range h.outgoing {
		h.outgoing[peer] = h.outgoing[peer][:0]
	}
}

// post adds each batch to the next message of a shard here, or to what goes to a peer.
func (h *host) post(batches []*throngv1.ShardMail) {
	for _, m := range batches {
		if s := h.byID[m.To]; s != nil {
			if len(s.mail.batches) == 0 {
				h.addressed = append(h.addressed, s)
			}
			s.mail.batches = append(s.mail.batches, m)
		} else {
			peer := h.tick.Owners[m.To]
			h.outgoing[peer] = append(h.outgoing[peer], m)
		}
	}
}

// payloads encodes what is common to all, and each peer's mail.
func (h *host) payloads(common *throngv1.PeerMail) (round contract.Round, err error) {
	if h.tick.Peers == 1 {
		return round, nil
	}
	encode := func(part *throngv1.PeerMail) (data []byte) {
		if err == nil {
			part.Peer = uint32(h.tick.Self)
			data, err = proto.Marshal(&throngv1.RoundMail{Parts: []*throngv1.PeerMail{part}})
		}
		return data
	}
	if proto.Size(common) > 0 {
		round.Common = encode(common)
	}
	round.Mail = make([][]byte, h.tick.Peers)
	for peer, mail := range h.outgoing {
		if len(mail) > 0 {
			round.Mail[peer] = encode(&throngv1.PeerMail{Mail: mail, Early: common.Early})
		}
	}
	if err != nil {
		return round, fmt.Errorf("encoding the mail of tick %d: %w", h.tick.Number, err)
	}
	return round, nil
}

// decode returns what the other peers have sent.
func (h *host) decode(in [][]byte) ([]*throngv1.PeerMail, error) {
	if h.tick.Peers == 1 {
		return nil, nil
	}
	var all throngv1.RoundMail
	for _, payload := range in {
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(payload, &all); err != nil {
			return nil, fmt.Errorf("the mail of tick %d: %w", h.tick.Number, err)
		}
	}
	for _, part := range all.Parts {
		for _, m := range part.Mail {
			if !h.holds(int(m.To)) {
				return nil, fmt.Errorf("peer %d sent mail for shard %d, which is not on this node", part.Peer, m.To)
			}
		}
	}
	return slices.DeleteFunc(all.Parts, func(part *throngv1.PeerMail) bool { return int(part.Peer) == h.tick.Self }), nil
}

// collect adds the peers' payloads to the mail and to what has been heard.
func (h *host) collect(peers []*throngv1.PeerMail) {
	if len(peers) == 0 {
		return
	}
	for _, got := range peers {
		h.post(got.Mail)
		h.heard.Routed = h.heard.Routed || got.Routed
		h.heard.Results = append(h.heard.Results, got.Results...)
		h.heard.Broadcasts = append(h.heard.Broadcasts, got.Broadcasts...)
		h.heard.Entities += got.Entities
		h.heard.SignalBytes += got.SignalBytes
	}
	// A shard reads its mail in the order of the senders, wherever they are placed.
	for _, s := range h.addressed {
		slices.SortFunc(s.mail.batches, func(x, y *throngv1.ShardMail) int { return cmp.Compare(x.From, y.From) })
	}
}

// deliver sends the round's message to each shard that has mail. A tally is for all of them, and so is round three.
func (h *host) deliver(tally *contract.Tally) error {
	all := tally != nil || h.round == 3
	if !all && len(h.addressed) == 0 {
		return nil
	}
	for _, s := range h.byCost {
		if all || len(s.mail.batches) > 0 {
			s.mail.round, s.mail.tally, s.mail.unsettled = h.round, tally, h.unsettled
			h.actors.send(s.pid, &s.mail)
		}
	}
	return h.awaitWork()
}

// awaitWork keeps each shard's result of a step or a round.
func (h *host) awaitWork() error {
	results, err := h.await(h.byCost)
	for _, result := range results {
		if w, ok := result.(*worked); ok {
			h.byID[w.load.Shard].worked = w
		}
	}
	return err
}
