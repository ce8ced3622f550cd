package runner

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A trade brings each node the mail for it and what all have in common, and ends only when all have begun it.
//
// Any node may write to any other, so a node must learn whom to wait for. Among few, each sends every other a batch,
// which takes one trip. Among many, only real mail is sent. A report of it goes up a tree, and comes down merged.

// The phases of a trade, in the order in which a node waits for them.
const (
	phaseUp = iota
	phaseDown
	phaseMail
	phases
)

var errDamagedReport = errors.New("a report of the exchange arrived damaged")

// party is the nodes of a trade. The first so many listen, and the rest only send. The first is the root of the tree.
type party struct {
	boots           []uint64
	self, listeners int
}

// key returns that of a step's first phase.
func (r *Runner) key(tick, step uint64) parcel.Key {
	return parcel.Key{Epoch: r.epoch, Tick: tick, Step: step * phases}
}

func inPhase(key parcel.Key, phase uint64) parcel.Key {
	key.Step += phase
	return key
}

// trade sends a round, and goes on with what this node gets. That is nothing unless it listens.
func (r *Runner) trade(p party, key parcel.Key, out contract.Round, then func(in [][]byte)) {
	direct, mail := len(p.boots) <= r.Roster.Shape().Few, inPhase(key, phaseMail)
	report := &throngv1.RoundReport{Common: out.Common}
	for to, boot := range p.boots[:p.listeners] {
		if to == p.self || !direct && len(out.Mail[to]) == 0 {
			continue
		}
		batch := out.Mail[to]
		if direct {
			batch = append(batch, out.Common...)
		}
		if !r.put(boot, mail, batch) {
			return
		}
		report.Letters = append(report.Letters, uint32(p.self), uint32(to))
	}
	collect := func(common []byte, senders []uint64) {
		if p.self >= p.listeners {
			senders = nil
		}
		r.gather(mail, mail, senders, func(in [][]byte) {
			if p.self < p.listeners {
				r.Mailbox.AllReached(key)
			}
			then(append(in, common))
		})
	}
	if direct {
		collect(out.Common, slices.Delete(slices.Clone(p.boots), p.self, p.self+1))
	} else {
		branch{r, p, key, collect}.up(report)
	}
}

// branch is a node's place in the tree of one trade.
type branch struct {
	*Runner
	party   party
	first   parcel.Key
	collect func(common []byte, senders []uint64)
}

func (b branch) parent(node int) int { return (node - 1) / b.Roster.Shape().FanOut }

// children returns the range of them among the first so many nodes.
func (b branch) children(among int) (from, to int) {
	fanOut := b.Roster.Shape().FanOut
	return min(b.party.self*fanOut+1, among), min((b.party.self+1)*fanOut+1, among)
}

// up adds the children's reports to this node's, and passes that to its parent.
func (b branch) up(report *throngv1.RoundReport) {
	p, down := b.party, inPhase(b.first, phaseDown)
	from, to := b.children(len(p.boots))
	b.gather(b.first, down, p.boots[from:to], func(parts [][]byte) {
		for _, part := range parts {
			theirs := b.read(part)
			report.Common, report.Letters = append(report.Common, theirs.Common...), append(report.Letters, theirs.Letters...)
		}
		switch parent := p.boots[b.parent(p.self)]; {
		case b.Stopped():
		case p.self == 0:
			b.down(report)
		case !b.send(parent, b.first, report):
		case p.self >= p.listeners:
			b.collect(nil, nil)
		default:
			b.gather(down, inPhase(b.first, phaseMail), []uint64{parent}, func(merged [][]byte) { b.down(b.read(merged[0])) })
		}
	})
}

// down gives each child what is common, and the letters for it and those below it.
func (b branch) down(merged *throngv1.RoundReport) {
	p := b.party
	from, to := b.children(p.listeners)
	letters := make([][]uint32, to-from)
	var senders []uint64
	for letter := range slices.Chunk(merged.Letters, 2) {
		node := int(letter[1])
		for node >= to && node > p.self {
			node = b.parent(node)
		}
		if int(letter[1]) == p.self {
			senders = append(senders, p.boots[letter[0]])
		} else if node >= from {
			letters[node-from] = append(letters[node-from], letter...)
		}
	}
	for i, boot := range p.boots[from:to] {
		b.send(boot, inPhase(b.first, phaseDown), &throngv1.RoundReport{Common: merged.Common, Letters: letters[i]})
	}
	if !b.Stopped() {
		b.collect(merged.Common, senders)
	}
}

func (b branch) send(to uint64, key parcel.Key, report *throngv1.RoundReport) bool {
	data, err := proto.Marshal(report)
	if err != nil {
		b.Fail(err)
	}
	return err == nil && b.put(to, key, data)
}

// read stops the node if a report is damaged, and returns an empty one.
func (b branch) read(data []byte) *throngv1.RoundReport {
	report := &throngv1.RoundReport{}
	if proto.Unmarshal(data, report) != nil || len(report.Letters)%2 != 0 ||
		slices.ContainsFunc(report.Letters, func(node uint32) bool { return int(node) >= len(b.party.boots) }) {
		b.Fail(errDamagedReport)
		report.Reset()
	}
	return report
}
