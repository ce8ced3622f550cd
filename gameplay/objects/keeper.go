package objects

import (
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/rooms"
	"github.com/throng-sim/throng/gameplay/internal/slots"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// This file is the object's side. It is a keeper in the way of package slots, which can also take a slot back.
// It does so with a grant of no slot. That reaches the user no later than the slot's next grant reaches another.

// maxDrift is how far an object may move before the places that it has told its users count as wrong.
const maxDrift = 0.5

// layout is the const shared fragment with what a template says of its slots.
type layout struct {
	Kind   ecs.Text[[24]byte]
	Slots  int32
	Places [slots.Max]space.Position
}

func (l *layout) empty() Object { return Object{Kind: l.Kind, Slots: l.Slots} }

// keeper is the fragment that says who holds an object's slots.
type keeper struct {
	// At and Room are where the object was when it last granted a slot while all were free.
	At      space.Position
	Room    space.Room
	Holders [slots.Max]slots.Holder
}

// The signals between users and objects.
type (
	// A claim's Along is the negative of the user's squared distance, so that the nearest is served first.
	claim struct {
		Claim slots.Claim
		Room  space.Room
	}
	grant struct {
		Grant slots.Grant
		Place space.Position
	}
	release slots.Release
)

func (k *keeper) taken() (mask uint32) {
	for i := range k.Holders {
		if k.Holders[i] != (slots.Holder{}) {
			mask |= 1 << i
		}
	}
	return mask
}

// evict takes all slots back.
func (k *keeper) evict(ctx *ecs.Context, grants signals.Signal[grant], object ecs.Entity) {
	for _, h := range &k.Holders {
		if h != (slots.Holder{}) {
			grants.Send(ctx, signals.Envelope{From: object, To: h.Entity}, grant{Grant: slots.Grant{Ticket: h.Ticket}})
		}
	}
	*k = keeper{}
}

// keeping hands out the slots of one shard's objects.
type keeping struct {
	world        space.World
	objects      ecs.Column[Object]
	keepers      ecs.Column[keeper]
	layouts      ecs.Column[layout]
	positions    ecs.Column[space.Position]
	orientations ecs.Column[motion.Orientation]
	rooms        rooms.Column

	claims   signals.Receiver[claim]
	releases signals.Receiver[release]
	grants   signals.Signal[grant]
	requests slots.Requests
}

func (all *catalog) keep(p *ecs.Processor) {
	// The query matches any entity, so that a claim on something that is no object is refused, and not left without an answer.
	q := p.Query()
	k := &keeping{world: all.world, rooms: rooms.Read(all.world, q), grants: signals.Of[grant](p)}
	k.objects, k.keepers, k.layouts = ecs.Write[Object](q, ecs.Optional), ecs.Write[keeper](q, ecs.Optional), ecs.Read[layout](q, ecs.Optional)
	k.positions, k.orientations = ecs.Read[space.Position](q, ecs.Optional), ecs.Read[motion.Orientation](q, ecs.Optional)
	inbox := signals.NewInbox(p, q)
	k.claims, k.releases = signals.Receive(inbox, signals.Of[claim](p)), signals.Receive(inbox, signals.Of[release](p))

	// The search for moved objects only reads, so that it does not mark them all as changed.
	placed := p.Query()
	objects, keepers, positions := ecs.Read[Object](placed), ecs.Read[keeper](placed), ecs.Read[space.Position](placed)
	inRooms := rooms.Read(all.world, placed)
	p.Run(func(ctx *ecs.Context) {
		for c := range placed.Chunks(ctx) {
			object, held, at, room := objects.Of(c), keepers.Of(c), positions.Of(c), inRooms.Of(c)
			for i, e := range c.Entities() {
				if object[i].Taken != 0 && (rooms.At(room, i) != held[i].Room || k.drifted(held[i].At, at[i])) {
					k.keepers.Find(ctx, e).evict(ctx, k.grants, e)
					k.objects.Find(ctx, e).Taken = 0
				}
			}
		}
		// Releases come first, so that a slot can change hands in one tick, and last for those that end a claim of this tick.
		k.free(ctx)
		k.answer(ctx)
		k.free(ctx)
	})
}

func (k *keeping) drifted(from, to space.Position) bool {
	dx, dy := k.world.Offset(from, to)
	way := vec.V{X: dx, Y: dy}
	return way.Dot(way) > maxDrift*maxDrift
}

func (k *keeping) free(ctx *ecs.Context) {
	for d, r := range k.releases.All(ctx) {
		if object, held := k.objects.Get(d.Row), k.keepers.Get(d.Row); object != nil && held != nil {
			slots.Release(r).Free(held.Holders[:], d.From())
			object.Taken = held.taken()
		}
	}
}

func (k *keeping) answer(ctx *ecs.Context) {
	for d, c := range k.claims.All(ctx) {
		r := slots.Request{Claim: c.Claim, From: d.From(), Keeper: d.Row}
		l, held := k.layouts.One(d.Row.Chunk()), k.keepers.Get(d.Row)
		if l != nil && held != nil && k.objects.Get(d.Row) != nil && k.positions.Get(d.Row) != nil && k.rooms.Get(d.Row) == c.Room {
			r.Holders = held.Holders[:min(max(l.Slots, 0), slots.Max)]
		}
		k.requests.Add(r)
	}
	for _, r := range k.requests.Answer() {
		answer := grant{Grant: r.Grant}
		if r.Grant.Number > 0 {
			object, held := k.objects.Get(r.Keeper), k.keepers.Get(r.Keeper)
			if object.Taken == 0 {
				held.At, held.Room = *k.positions.Get(r.Keeper), k.rooms.Get(r.Keeper)
			}
			object.Taken |= 1 << (r.Grant.Number - 1)
			answer.Place = k.place(r.Keeper, r.Grant.Number)
		}
		k.grants.Send(ctx, signals.Envelope{From: r.Keeper.Entity(), To: r.From}, answer)
	}
}

// place returns where in the world a slot is.
func (k *keeping) place(object ecs.Row, number int32) space.Position {
	at, offset, ahead := *k.positions.Get(object), k.layouts.One(object.Chunk()).Places[number-1], vec.V{X: 1}
	if facing := k.orientations.Get(object); facing != nil && vec.V(*facing).Len() > 0 {
		ahead = vec.V(*facing).Scale(1 / vec.V(*facing).Len())
	}
	way := ahead.Scale(offset.X).Sub(ahead.Right().Scale(offset.Y))
	return space.Position{X: k.fit(at.X+way.X, k.world.Width), Y: k.fit(at.Y+way.Y, k.world.Height), Z: at.Z + offset.Z}
}

func (k *keeping) fit(at, size float64) float64 {
	if !k.world.Wrap {
		return min(max(at, 0), size)
	}
	if at < 0 || at >= size {
		return math.Mod(math.Mod(at, size)+size, size)
	}
	return at
}

// evictOnDestroy tells the users of an object that it is gone.
func evictOnDestroy(p *ecs.Processor) {
	q := ecs.OnRemove[keeper](p)
	keepers, grants := ecs.Write[keeper](q), signals.Of[grant](p)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			held := keepers.Of(c)
			for i, e := range c.Entities() {
				held[i].evict(ctx, grants, e)
			}
		}
	})
}

// migrate has objects follow the kind and slots of their templates. Users' numbers and places would then be wrong, so they lose them.
func migrate(m *shard.Migration) error {
	ctx, grants := m.Context, signals.Of[grant](m.Context)
	shard.EditEntities(m, func(e ecs.Entity, own, was, now *layout) {
		switch view := ctx.View(e); {
		case was == nil || *own != *was:
		case now == nil:
			m.Count("stop being objects", 1)
			ecs.Remove[keeper](ctx.Defer(), e)
			ecs.Remove[Object](ctx.Defer(), e)
		case *now != *was && ecs.Has[keeper](view) && ecs.Has[Object](view):
			m.Count("take the new slots of their template, and end all claims", 1)
			ecs.Edit[keeper](view).evict(ctx, grants, e)
			*own, *ecs.Edit[Object](view) = *now, now.empty()
		}
	})
	return nil
}
