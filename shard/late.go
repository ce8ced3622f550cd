package shard

import (
	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/step/neighbours"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The observers of a keyed spawn run in the exchange, after round one has gone. If they move, change or create
// other entities, the shard is unsettled: some of those belong elsewhere, or its ghosts are out of date.
// Round three mends both. It cannot be part of round two, whose signals need their targets to stay in place.

// spawnAll creates the keyed entities of round one, and finds out whether that has unsettled the shard.
func (s *state) spawnAll(mail []*throngv1.ShardMail) error {
	spawns := s.program.spawnsIn(mail)
	if len(spawns) == 0 {
		return nil
	}
	before := s.digestOfGhosts()
	for _, spawn := range spawns {
		if err := s.spawnKeyed(spawn); err != nil {
			return err
		}
	}
	if err := s.border.findLateLeavers(); err != nil {
		return err
	}
	s.unsettled = len(s.border.leavers) > 0 || s.digestOfGhosts() != before+s.second.digestOfGhosts()
	s.border.leavers = s.border.leavers[:0]
	return nil
}

// digestOfGhosts is that of the ghosts which the shard would send now.
func (s *state) digestOfGhosts() uint64 {
	s.third.empty()
	s.visibility.sendGhosts(&s.third)
	return s.third.digestOfGhosts()
}

// digestOfGhosts covers those of the entities that stay with the sender. It is a sum, so their order does not count.
func (o *outgoing) digestOfGhosts() (sum uint64) {
	for _, m := range o.filled {
		for run := m.Ghosts; len(run) > 0; {
			ghost := neighbours.FirstGhost(run)
			run = run[len(ghost):]
			if ghost.Owner() == o.from {
				sum += xxhash.Sum64(ghost)
			}
		}
	}
	return sum
}

func (s *state) Unsettled() bool { return s.unsettled }

func (s *state) SendThird() ([]*throngv1.ShardMail, error) {
	s.watch.engine(stages.Exchange)
	defer s.watch.engine("")
	s.third.empty()
	if err := s.border.findLateLeavers(); err != nil {
		return nil, s.halt(err)
	}
	s.sendLate(&s.third)
	return s.third.filled, nil
}

// sendLate sends all ghosts again, and the leavers with the signals that have arrived for them.
func (s *state) sendLate(out *outgoing) {
	s.visibility.sendGhosts(out)
	s.border.leavers = s.directory.handOff(out, s.border.leavers)
	s.router.sendAfterLeavers(out)
}

func (s *state) ReceiveThird(mail []*throngv1.ShardMail, unsettled []uint32) error {
	s.ghosts.forget(unsettled)
	return s.ReceiveSecond(mail)
}
