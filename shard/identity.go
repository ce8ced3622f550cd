package shard

import (
	"cmp"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/neighbours"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// With world.identity, each entity has a number that no cut affects. Package ecs gives those out. This file has the
// shard's side: ghosts carry them, and they take the place of handles and shards wherever those decide an order.

// noIdentity is the ID of the identity fragment in a world without one.
const noIdentity ecs.TypeID = -1

func (p *program) identified() bool { return p.identityID != noIdentity }

// addIdentity comes after all other elements, so that the key changes the ID of none.
func (p *program) addIdentity() {
	p.identityID = noIdentity
	if !p.scenario.World.Identity {
		return
	}
	p.noteUnregistered(len(p.registry.Types()))
	if err := ecsaccess.RegisterIdentity(p.registry); err != nil {
		p.mistakes = append(p.mistakes, err)
		return
	}
	p.identityID = ecs.TypeID(len(p.elements))
	p.elements = append(p.elements, options{kind: ecs.KindFragment})
}

func (s *state) connectIdentity() {
	s.visibility.identityID = s.program.identityID
	if s.program.identified() {
		s.store.Identify(s.directory.hasPlace, s.ghosts.identityOf)
		s.queue.OrderByIdentity()
	}
}

// noteIdentities is called at the start of a tick, so that tasks can look ghosts up side by side.
func (g *ghosts) noteIdentities() {
	g.identities.Clear()
	for run := g.data; len(run) > 0; {
		ghost := neighbours.FirstGhost(run)
		g.identities.Put(ghost.Entity(), ghost.Identity())
		run = run[len(ghost):]
	}
}

func (g *ghosts) identityOf(e ecs.Entity) uint64 {
	if id := g.identities.Find(uint64(e)); id != nil {
		return *id
	}
	return 0
}

// identityOf returns that of a player's entity, or its handle in a world without identities.
func (s *sessions) identityOf(p player) uint64 {
	if !s.program.identified() {
		return uint64(p.entity)
	}
	return *(*uint64)(s.store.Value(p.entity, s.program.identityID)) // SAFETY: the fragment is one such number.
}

// rankAt returns the rank of an input by its place in the tick, or of a hook by its place among the hooks.
func rankAt(index int) uint64 { return uint64(index) + 1 }

// rankOfSpawn decides between those who ask for one key at once, as the ranks of signals decide their order.
func (s *state) rankOfSpawn(ctx *ecs.Context, spawner ecs.Entity, bundle *ecs.Bundle) uint64 {
	if !s.program.identified() {
		return 0
	}
	if rank := ecsaccess.Rank(ctx, spawner); rank != 0 {
		return rank
	}
	return ecsaccess.HashBundle(s.world, bundle)
}

// spawnsIn returns the keyed spawns of round one, by rank and then by shard.
func (p *program) spawnsIn(mail []*throngv1.ShardMail) (spawns []*throngv1.KeyedSpawn) {
	for _, m := range mail {
		spawns = append(spawns, m.Spawns...)
	}
	if p.identified() {
		slices.SortStableFunc(spawns, func(a, b *throngv1.KeyedSpawn) int { return cmp.Compare(a.Rank, b.Rank) })
	}
	return spawns
}

// countIdentities tells the operator of a switch of world.identity.
func (m *Migration) countIdentities(had bool) {
	switch has := m.state.program.identified(); {
	case has && !had:
		m.Count("get an identity, and other random numbers", m.World.Len())
	case had && !has:
		m.Count("lose their identity, and get other random numbers", m.World.Len())
	}
}
