package shard

import (
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// This file has the order in which a shard's parts send and receive, in the two rounds after a tick.

// send ends a tick with round one.
func (s *state) send() (*contract.Output, error) {
	s.first.empty()
	s.second.empty()
	s.unsettled = false
	_, waiting := s.queue.Waiting()
	s.sent = contract.Output{Entities: uint64(s.world.Len() + len(s.outputs.merged.spawns)), SignalBytes: uint64(waiting)}

	s.store.TakeJournal(&s.journal)
	s.directory.beginExchange(&s.first, s.journal.Destroyed)
	sendLinks(s.queue, &s.journal)
	if err := s.border.findLeavers(); err != nil {
		return nil, err
	}
	s.visibility.sendGhosts(&s.first)
	if s.territories.cutting {
		s.visibility.sendPast(&s.first, s.border.keyed)
		s.visibility.sight.Forget(func(int) bool { return true })
	}
	s.border.leavers = s.directory.handOff(&s.first, s.border.leavers)
	s.outputs.sendSpawns(&s.first, s.program.scenario.Homes())
	s.router.sendCancels(&s.first)
	broadcasts := s.router.send(&s.first)
	if parts := s.globals.take(); len(parts)+len(broadcasts) > 0 || s.weighing != nil {
		s.sent.Broadcast = &throngv1.Broadcast{From: uint32(s.id), Signals: broadcasts, Globals: parts, Weighing: s.weighing}
	}
	s.ghosts.clear()

	s.sent.Mail, s.sent.Results = s.first.filled, s.calls.results
	s.sent.Routed, _ = s.store.Twins() // They may need round three, which only follows round two.
	for _, mail := range s.sent.Mail {
		s.sent.Routed = s.sent.Routed || len(mail.Signals)+len(mail.Spawns) > 0
	}
	return &s.sent, nil
}

func (s *state) ReceiveFirst(mail []*throngv1.ShardMail, tally *contract.Tally) ([]*throngv1.ShardMail, error) {
	s.watch.engine(stages.Exchange)
	defer s.watch.engine("")
	if tally != nil {
		s.queue.Accept(tally.Signals)
		s.rooms.holdKeys(tally.Signals)
		defer s.rooms.releaseKeys()
		s.globals.receive(tally.Globals)
		if err := s.territories.receive(tally); err != nil {
			return nil, s.halt(err)
		}
	}
	// The order matters: a key that a death has freed can be spawned under, and a letter
	// to a key reaches the entity that is born under it in this exchange.
	if err := s.admit(mail); err != nil {
		return nil, s.halt(err)
	}
	if err := s.spawnAll(mail); err != nil {
		return nil, s.halt(err)
	}
	if _, met := s.store.Twins(); met { // Their ghosts have gone out with the identities that they had before.
		s.unsettled = true
	}
	for _, m := range mail {
		s.router.receive(m.Signals, &s.second)
	}
	return s.second.filled, nil
}

func (s *state) ReceiveSecond(mail []*throngv1.ShardMail) error {
	s.watch.engine(stages.Exchange)
	defer s.watch.engine("")
	return s.halt(s.receiveLate(mail))
}

// receiveLate takes mail whose signals have found their shard.
func (s *state) receiveLate(mail []*throngv1.ShardMail) error {
	for _, m := range mail {
		s.queue.Accept(m.Signals)
	}
	return s.admit(mail)
}

// admit takes in entities, directory updates, ghosts and cancels.
func (s *state) admit(mail []*throngv1.ShardMail) error {
	for _, m := range mail {
		if err := s.directory.receive(m); err != nil {
			return err
		}
		s.ghosts.add(m.Ghosts)
		s.visibility.sight.Learn(m.Past)
		s.router.receiveCancels(m.Cancels)
	}
	return nil
}

// spawnKeyed creates an entity on its key's home shard, and sends it on in round two.
func (s *state) spawnKeyed(spawn *throngv1.KeyedSpawn) error {
	key := signalqueue.Key{High: spawn.KeyHigh, Low: spawn.KeyLow}
	if s.keys.Resolve(key) != 0 || s.rooms.holds(key) {
		if spawn.Spawner != 0 {
			header := signalqueue.Header{Kind: keyTakenSignal, Delay: 1, To: signalqueue.Key{Low: spawn.Spawner}}
			s.queue.Send(header, le.AppendUint64(le.AppendUint64(nil, key.High), key.Low))
		} else {
			s.clock.logger().Warn("nothing was spawned, because the key is taken", "key", key.String(), "tick", s.clock.tick)
		}
		return nil
	}
	bundle, _, err := ecsaccess.DecodeBundle(s.program.registry, spawn.Bundle)
	if err != nil {
		return err
	}
	e, err := s.store.CreateUnder(key.Hash(), bundle)
	if err != nil {
		return err
	}
	s.keys.Bind(signalqueue.KeyEntry{Key: key, Entity: uint64(e)})
	c, row := s.store.Locate(e)
	if c == nil || c.Dying() {
		return nil
	}
	if err := s.border.checkRow(c, row); err != nil {
		return err
	}
	s.visibility.sendGhostOf(&s.second, c, row)
	s.border.leavers = s.directory.handOff(&s.second, s.border.leavers)
	return nil
}
