package shard

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/neighbours"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// router is a shard's side of the exchange.
//
// Why two rounds are enough: in round one a letter goes to a shard that held its target during the
// tick, or to the target's birth shard. The first knows where it has just handed the target, and
// the second hears of every move in that same round. So whoever gets the letter knows the final place.
type router struct {
	first, second tray
	out           contract.Output
	// owners gives the shard of each ghost. It is filled when it is first needed.
	owners flatmap.Map
}

// send ends a tick with round one.
func (s *state) send() (*contract.Output, error) {
	s.first.empty(s.id)
	s.second.empty(s.id)
	s.handed.Clear()
	_, waiting := s.office.Waiting()
	s.out = contract.Output{Results: s.results, Entities: uint64(s.world.Len() + len(s.output.spawns)), SignalBytes: uint64(waiting)}

	s.sendJournal()
	if err := s.findLeavers(); err != nil {
		return nil, err
	}
	if s.hasGhosts() {
		s.sendGhosts(&s.first)
	}
	s.handOff(&s.first)
	s.sendRequests()
	broadcasts := s.sendSignals()
	if parts := s.takeGlobals(); len(parts)+len(broadcasts) > 0 {
		s.out.Broadcast = &throngv1.Broadcast{From: uint32(s.id), Signals: broadcasts, Globals: parts}
	}
	s.ghosts = signalqueue.Recycle(s.ghosts)
	s.owners.Clear()

	s.out.Mail = s.first.filled
	for _, mail := range s.out.Mail {
		s.out.Routed = s.out.Routed || len(mail.Signals)+len(mail.Spawns) > 0
	}
	return &s.out, nil
}

// sendJournal tells other shards of this tick's deaths.
func (s *state) sendJournal() {
	s.host.TakeJournal(&s.journal)
	for _, e := range s.journal.Destroyed {
		if e.Shard() == s.id {
			s.keys.Release(uint64(e))
		} else {
			s.first.tell(e, died)
		}
	}
	for _, l := range s.journal.Orphans {
		s.office.Send(signalqueue.Header{Kind: orphanSignal, Delay: 1, To: signalqueue.Key{Low: uint64(l.Child)}}, encodeLink(l))
	}
	for _, l := range s.journal.Unlink {
		s.office.Send(signalqueue.Header{Kind: unlinkSignal, Delay: 1, To: signalqueue.Key{Low: uint64(l.Owner)}}, encodeLink(l))
	}
}

func encodeLink(l ecsaccess.Link) []byte {
	return le.AppendUint64(le.AppendUint64(make([]byte, 0, 16), uint64(l.Owner)), uint64(l.Child))
}

func decodeLink(b []byte) ecsaccess.Link {
	return ecsaccess.Link{Owner: ecs.Entity(le.Uint64(b)), Child: ecs.Entity(le.Uint64(b[8:]))}
}

// sendRequests sends keyed spawns to their home shards, and cancels to the shards of their timers.
func (s *state) sendRequests() {
	for _, spawn := range s.output.spawns {
		mail := s.first.to(signalqueue.Key{High: spawn.KeyHigh, Low: spawn.KeyLow}.Home(s.program.Shards()))
		mail.Spawns = append(mail.Spawns, spawn)
	}
	s.output.spawns = nil
	for run := s.office.Cancels; len(run) > 0; run = run[signalqueue.CancelSize:] {
		if shard := int(signalqueue.DecodeTimer(run).Shard); shard < s.program.Shards() {
			mail := s.first.to(shard)
			mail.Cancels = append(mail.Cancels, run[:signalqueue.CancelSize]...)
		}
	}
	s.office.Cancels = signalqueue.Recycle(s.office.Cancels)
}

// sendSignals routes the letters that are due in the next tick, and returns those for every shard.
func (s *state) sendSignals() (broadcasts []byte) {
	shards := s.program.Shards()
	for l := range signalqueue.Letters(s.office.Due()) {
		target := ecs.Entity(l.Target())
		switch key := l.Address(); {
		case l.Has(signalqueue.Broadcast):
			broadcasts = append(broadcasts, l...)
		case target == 0 && key.High != 0:
			// Even a key that is at home here waits for this exchange's deaths and births.
			s.first.forward(l, key.Home(shards))
		case target == 0 || target.Shard() >= shards || s.holds(target):
			s.office.Accept(l)
		default:
			s.first.forward(l, s.hint(target))
		}
	}
	return broadcasts
}

func (s *state) holds(e ecs.Entity) bool { return s.world.State(e) != ecs.Absent }

// hint returns a shard that will know where an entity is. Anything older than this tick could
// name one that the entity left a tick ago, and that has forgotten it.
func (s *state) hint(e ecs.Entity) int {
	if to, gone := s.whereTo(e); gone {
		return to
	}
	if owner, seen := s.ghostOwner(e); seen {
		return owner
	}
	return e.Shard()
}

// whereTo returns the shard of a native that is away, or of an immigrant that was just handed off.
func (s *state) whereTo(e ecs.Entity) (int, bool) {
	if e.Shard() == s.id {
		return s.host.Away(e)
	}
	to, ok := s.handed.Get(uint64(e))
	return int(to), ok
}

func (s *state) ghostOwner(e ecs.Entity) (int, bool) {
	if s.owners.Len() == 0 {
		for run := s.ghosts; len(run) > 0; {
			g := neighbours.FirstGhost(run)
			s.owners.Swap(g.Entity(), int32(g.Owner()))
			run = run[len(g):]
		}
	}
	owner, ok := s.owners.Get(uint64(e))
	return int(owner), ok
}

// livesElsewhere reports whether an entity that is not here is known to be alive.
func (s *state) livesElsewhere(e ecs.Entity) bool {
	_, away := s.host.Away(e)
	_, seen := s.ghostOwner(e)
	return away || seen
}

func (s *state) ReceiveFirst(mail []*throngv1.ShardMail, tally *contract.Tally) ([]*throngv1.ShardMail, error) {
	if tally != nil {
		s.office.Accept(tally.Signals)
		for i, total := range tally.Globals {
			if total != nil {
				s.program.globalRules[i].layout.Unpack(s.totals[i], total)
			}
		}
	}
	// The order matters: a key that a death has freed can be spawned under, and a letter
	// to a key reaches the entity that is born under it in this exchange.
	if err := s.admit(mail); err != nil {
		return nil, s.halt(err)
	}
	for _, m := range mail {
		for _, spawn := range m.Spawns {
			if err := s.spawnKeyed(spawn); err != nil {
				return nil, s.halt(err)
			}
		}
	}
	for _, m := range mail {
		s.keys.Address(m.Signals) // Mail is the receiver's to change.
		for l := range signalqueue.Letters(m.Signals) {
			if to, gone := s.whereTo(ecs.Entity(l.Target())); gone {
				s.second.forward(l, to)
			} else {
				s.office.Accept(l) // If its target is not here, it is a dead letter in the next tick.
			}
		}
	}
	return s.second.filled, nil
}

func (s *state) ReceiveSecond(mail []*throngv1.ShardMail) error {
	for _, m := range mail {
		s.office.Accept(m.Signals)
	}
	return s.halt(s.admit(mail))
}

// admit takes in entities, ghosts, news of emigrants, and cancels.
func (s *state) admit(mail []*throngv1.ShardMail) (err error) {
	for _, m := range mail {
		for run := m.Handoffs; len(run) > 0; {
			if _, run, err = s.host.Import(run); err != nil {
				return err
			}
		}
		s.first.reserve(s.ghosts, len(m.Ghosts))
		s.ghosts = append(s.ghosts, m.Ghosts...)
		for run := m.News; len(run) > 0; run = run[newsSize:] {
			if e, shard := ecs.Entity(le.Uint64(run)), int(le.Uint16(run[8:])); shard != died {
				s.host.SetAway(e, shard)
			} else if s.host.Free(e) {
				s.keys.Release(uint64(e))
			}
		}
		for run := m.Cancels; len(run) > 0; run = run[signalqueue.CancelSize:] {
			s.office.Revoke(signalqueue.DecodeTimer(run))
		}
	}
	s.owners.Clear()
	return nil
}

func (s *state) spawnKeyed(spawn *throngv1.KeyedSpawn) error {
	key := signalqueue.Key{High: spawn.KeyHigh, Low: spawn.KeyLow}
	if s.keys.Resolve(key) != 0 {
		if spawn.Spawner != 0 {
			header := signalqueue.Header{Kind: keyTakenSignal, Delay: 1, To: signalqueue.Key{Low: spawn.Spawner}}
			s.office.Send(header, le.AppendUint64(le.AppendUint64(nil, key.High), key.Low))
		} else if !s.replay {
			s.log.Warn("nothing was spawned, because the key is taken", "key", key.String(), "tick", s.tick)
		}
		return nil
	}
	bundle, _, err := ecsaccess.DecodeBundle(s.program.registry, spawn.Bundle)
	if err != nil {
		return err
	}
	e, err := s.host.Create(bundle)
	if err != nil {
		return err
	}
	s.keys.Bind(signalqueue.KeyEntry{Key: key, Entity: uint64(e)})
	return s.settle(&s.second, e)
}
