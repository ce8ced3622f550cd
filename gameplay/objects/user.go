package objects

import (
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/rooms"
	"github.com/throng-sim/throng/gameplay/internal/slots"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// Stage is how far a user has come with a slot.
type Stage uint8

const (
	// Idle has no claim.
	Idle Stage = iota
	// Claiming waits for an object's answer.
	Claiming
	// Holding has a slot, and may be on its way there.
	Holding
	// Using has been told to [Use] its slot.
	Using
)

// User is the fragment "objects.user". It is only to be read.
type User struct {
	Stage Stage
	// Object is zero while the user is Idle.
	Object ecs.Entity
	// Slot counts from 1, and Place is where it is in the world. Both are zero unless the user is Holding or Using.
	Slot  int32
	Place space.Position

	ticket uint32
	// room is the one in which the claim was made.
	room space.Room
	// search is zero for a claim on one object.
	search search
}

// outbox sends what ends a claim.
type outbox struct {
	releases signals.Signal[release]
	left     signals.Signal[Left]
}

func newOutbox(p *ecs.Processor) outbox { return outbox{signals.Of[release](p), signals.Of[Left](p)} }

// release ends a user's claim, if it has one.
func (o outbox) release(ctx *ecs.Context, e ecs.Entity, u *User) {
	if u.Stage != Idle {
		o.releases.Send(ctx, signals.Envelope{From: e, To: u.Object}, release{u.ticket})
	}
	o.forget(ctx, e, u)
}

// forget makes a user Idle. It is enough where the object has ended the claim.
func (o outbox) forget(ctx *ecs.Context, e ecs.Entity, u *User) {
	if u.Stage == Using {
		o.left.Send(ctx, signals.Envelope{From: e, To: u.Object}, Left{u.Slot})
	}
	*u = User{ticket: u.ticket}
}

// serving carries out the orders of one shard's users.
type serving struct {
	outbox
	reach float64
	// near is nil if no template is a user.
	near    *space.Neighbourhood
	objects space.Column[Object]

	users     ecs.Column[User]
	positions ecs.Column[space.Position]
	serials   ecs.Column[traits.Serial]
	rooms     rooms.Column

	claims   signals.Signal[claim]
	claimed  signals.Signal[Claimed]
	noneFree signals.Signal[NoneFree]
	inUse    signals.Signal[InUse]
	lost     signals.Signal[Lost]
	entered  signals.Signal[Entered]
}

func (all *catalog) serveUsers(p *ecs.Processor) {
	conf.BeforeTrees(p)
	q := p.Query()
	s := &serving{
		outbox: newOutbox(p), reach: all.reach,
		users: ecs.Write[User](q), positions: ecs.Read[space.Position](q), serials: ecs.Read[traits.Serial](q, ecs.Optional), rooms: rooms.Read(all.world, q),
		claims: signals.Of[claim](p), claimed: signals.Of[Claimed](p), noneFree: signals.Of[NoneFree](p),
		inUse: signals.Of[InUse](p), lost: signals.Of[Lost](p), entered: signals.Of[Entered](p),
	}
	if all.reach > 0 {
		s.near = space.NewNeighbourhood(p, all.reach)
		s.objects = space.Read[Object](s.near)
	}
	inbox := signals.NewInbox(p, q)
	orders, grants := signals.Receive(inbox, signals.Of[Order](p)), signals.Receive(inbox, signals.Of[grant](p))
	undelivered := signals.Returned(inbox, s.claims)
	p.Run(func(ctx *ecs.Context) {
		// Orders come first, so that nothing is reported of a claim that an order has ended.
		for d, order := range orders.All(ctx) {
			s.obey(ctx, d.Row, order)
		}
		if all.world.Rooms {
			s.followRooms(ctx, q)
		}
		for d, g := range grants.All(ctx) {
			s.hear(ctx, d.Row, g)
		}
		for d, c := range undelivered.All(ctx) {
			s.hear(ctx, d.Row, grant{Grant: slots.Grant{Ticket: c.Claim.Ticket}})
		}
	})
}

func toSelf(e ecs.Entity) signals.Envelope { return signals.Envelope{From: e, To: e} }

func (s *serving) obey(ctx *ecs.Context, row ecs.Row, order Order) {
	e, u := row.Entity(), s.users.Get(row)
	if order.verb == useOrder {
		if u.Stage == Holding {
			u.Stage = Using
			s.entered.Send(ctx, signals.Envelope{From: e, To: u.Object}, Entered{u.Slot})
			s.inUse.Send(ctx, toSelf(e), InUse{})
		}
		return
	}
	s.release(ctx, e, u)
	switch {
	case order.verb == releaseOrder:
	case order.object.IsZero():
		s.find(ctx, row, order.search)
	default:
		// Its distance is not known, so it ranks after those who have found the object nearby.
		s.claim(ctx, row, order.object, math.MaxFloat64, search{})
	}
}

// find has an idle user claim the nearest object with a free slot, or tells it that there is none.
func (s *serving) find(ctx *ecs.Context, row ecs.Row, wanted search) {
	e, nearest, distance2 := row.Entity(), ecs.Entity(0), math.Inf(1)
	if s.near != nil && wanted != (search{}) && wanted.within >= 0 {
		area := s.near.In(s.rooms.Get(row))
		for n := range area.Circle(*s.positions.Get(row), min(wanted.within, s.reach)) {
			if o := s.objects.Get(n); n.Distance2 < distance2 && o.Free() > 0 && o.Kind == wanted.kind && area.Entity(n) != e {
				nearest, distance2 = area.Entity(n), n.Distance2
			}
		}
	}
	if nearest.IsZero() {
		s.noneFree.Send(ctx, toSelf(e), NoneFree{})
		return
	}
	s.claim(ctx, row, nearest, distance2, wanted)
}

func (s *serving) claim(ctx *ecs.Context, row ecs.Row, object ecs.Entity, distance2 float64, wanted search) {
	e, u, serial := row.Entity(), s.users.Get(row), traits.Serial{}
	if own := s.serials.Get(row); own != nil {
		serial = *own
	}
	*u = User{Stage: Claiming, Object: object, ticket: u.ticket + 1, room: s.rooms.Get(row), search: wanted}
	asked := slots.Claim{Ticket: u.ticket, Along: -distance2, Serial: serial.OrIdentity(ctx, e)}
	s.claims.Send(ctx, signals.Envelope{From: e, To: object, Return: true}, claim{asked, u.room})
}

// hear takes an object's answer to a claim, or its word that it has taken the slot back.
func (s *serving) hear(ctx *ecs.Context, row ecs.Row, g grant) {
	e, u := row.Entity(), s.users.Get(row)
	switch {
	case u.Stage == Idle || u.ticket != g.Grant.Ticket:
	case g.Grant.Number > 0:
		u.Stage, u.Slot, u.Place = Holding, g.Grant.Number, g.Place
		s.claimed.Send(ctx, toSelf(e), Claimed{})
	case u.Stage == Claiming:
		// The neighbourhood shows by now that the object is full or gone, so the search moves on.
		wanted := u.search
		s.forget(ctx, e, u)
		s.find(ctx, row, wanted)
	default:
		s.forget(ctx, e, u)
		s.lost.Send(ctx, toSelf(e), Lost{})
	}
}

// followRooms ends the claims of those who have left the room in which they made them.
func (s *serving) followRooms(ctx *ecs.Context, q *ecs.Query) {
	for c := range q.Chunks(ctx) {
		users, room := s.users.Of(c), s.rooms.Of(c)
		for i, e := range c.Entities() {
			u := &users[i]
			if u.Stage == Idle || u.room == rooms.At(room, i) {
				continue
			}
			if u.Stage == Claiming {
				s.noneFree.Send(ctx, toSelf(e), NoneFree{})
			} else {
				s.lost.Send(ctx, toSelf(e), Lost{})
			}
			s.release(ctx, e, u)
		}
	}
}

// releaseOnDestroy frees the slot of a user that is destroyed.
func releaseOnDestroy(p *ecs.Processor) {
	q := ecs.OnRemove[User](p)
	users, out := ecs.Write[User](q), newOutbox(p)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			all := users.Of(c)
			for i, e := range c.Entities() {
				out.release(ctx, e, &all[i])
			}
		}
	})
}
