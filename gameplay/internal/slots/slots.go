// Package slots is how one entity, a keeper, hands out slots to entities on any shard.
//
// Only the keeper knows who holds its slots. A claimant numbers its claims with tickets, and ends each with
// a release whether it was answered or not. Signals arrive in the order sent, so a slot is granted again only
// after its holder has let go of it, and a late answer is known by its ticket.
//
// A package defines signal types of its own over those here. All of them are stored, so their fields cannot change.
package slots

import (
	"cmp"
	"slices"

	"github.com/throng-sim/throng/ecs"
)

// Max is the most slots that a keeper has.
const Max = 32

// Holder is the entity in a slot, with the ticket of its claim. It is zero for a free slot.
type Holder struct {
	Entity ecs.Entity
	Ticket uint32
}

// Claim asks a keeper for a slot.
type Claim struct {
	Ticket uint32
	// Of the claims of one tick, the furthest Along is answered first, and then the lowest Serial. No border affects that.
	Along  float64
	Serial uint64
}

// Compare puts the claim first that is to be answered first.
func (c Claim) Compare(other Claim) int {
	return cmp.Or(cmp.Compare(other.Along, c.Along), cmp.Compare(c.Serial, other.Serial))
}

// Grant answers a claim with the number of a slot, counting from 1, or with zero for none.
type Grant struct {
	Ticket uint32
	Number int32
}

// Release ends a claim.
type Release struct{ Ticket uint32 }

// Free frees the slot that a claim holds, if any. Call it after the tick's claims have been
// answered, because an entity can claim and die in one tick.
func (r Release) Free(holders []Holder, from ecs.Entity) {
	if i := slices.Index(holders, Holder{from, r.Ticket}); i >= 0 {
		holders[i] = Holder{}
	}
}

// Request is a claim that has reached its keeper.
type Request struct {
	Claim
	From ecs.Entity
	// Keeper is the keeper's row, and Holders its slots.
	Keeper  ecs.Row
	Holders []Holder
	// Grant is filled in by [Requests.Answer].
	Grant Grant
}

// Requests gathers the claims that the keepers of a shard get in a tick.
type Requests struct{ pending []Request }

// Add notes a request.
func (q *Requests) Add(r Request) {
	//hotloop:allow the slice keeps its capacity from tick to tick
	q.pending = append(q.pending, r)
}

// Answer gives each request its keeper's first free slot, and returns them in that order for the caller
// to send the grants. The result is valid until the next Add.
func (q *Requests) Answer() []Request {
	all := q.pending
	q.pending = all[:0]
	slices.SortFunc(all, func(a, b Request) int { return a.Compare(b.Claim) })
	for i := range all {
		r := &all[i]
		free := slices.Index(r.Holders, Holder{})
		if free >= 0 {
			r.Holders[free] = Holder{r.From, r.Ticket}
		}
		r.Grant = Grant{r.Ticket, int32(free + 1)}
	}
	return all
}
