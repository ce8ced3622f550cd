package objects

import "github.com/throng-sim/throng/ecs"

// Order is the signal "objects.order", for an entity with a [User]. A user has one claim at most, so
// [Find] and [Claim] release an earlier one. The zero Order only releases.
type Order struct {
	verb   verb
	search search
	object ecs.Entity
}

type verb uint8

const (
	releaseOrder verb = iota
	findOrder
	claimOrder
	useOrder
)

// search is what a user looks for.
type search struct {
	kind   ecs.Text[[24]byte]
	within float64
}

// Find orders a claim on the nearest object of a kind that has a free slot, in the user's room and within
// a distance, which [UserTrait.Reach] bounds. If others get there first, the user tries the next nearest.
func Find(kind string, within float64) Order {
	order := Order{verb: findOrder}
	if order.search.kind.Set(kind) && within >= 0 { // No object has a kind that does not fit.
		order.search.within = min(within, maxWithin)
		return order
	}
	return Order{verb: findOrder}
}

// maxWithin keeps infinity out of the state.
const maxWithin = 1e300

// Claim orders a claim on one object, however far away in the user's room.
func Claim(object ecs.Entity) Order { return Order{verb: claimOrder, object: object} }

// Use says that the user has reached the slot that it holds. Without one, it does nothing.
func Use() Order { return Order{verb: useOrder} }

// The signals that a user gets.
type (
	// Claimed is the signal "objects.claimed": the user holds a slot, and its [User] says which.
	Claimed struct{}
	// NoneFree is the signal "objects.none_free": a [Find] or [Claim] has got no slot.
	NoneFree struct{}
	// InUse is the signal "objects.using", which answers [Use].
	InUse struct{}
	// Lost is the signal "objects.lost": the slot is no longer the user's. The object is gone, has moved
	// or has other slots, or the user has left the room.
	Lost struct{}
)

// The signals that an object gets, with the user as their sender.
type (
	// Entered is the signal "objects.entered": a user has begun to use a slot.
	Entered struct{ Slot int32 }
	// Left is the signal "objects.left": that use has ended, for whatever reason.
	Left struct{ Slot int32 }
)
