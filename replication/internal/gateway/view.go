package gateway

import (
	"math"
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// view is a selection at one tick: its keys resolved, its circle placed and, for a player,
// all of it cut to the policy. Every decision on who sees what is made by its methods.
type view struct {
	space     *interest.Space
	listed    []uint64 // sorted
	templates []bool
	// area is set if entities are selected by place: those in box and circle, where they are set.
	area   bool
	box    *interest.Box
	circle interest.Circle // none if the radius is zero
	// followed is the entity at the centre.
	followed uint64
	// reach is the share of the area that counts.
	reach float64
	// If roomed is set, the view is into one room, which lives on a shard. It is that of the anchor, if there is one.
	roomed bool
	room   contract.Room
	shard  int
	anchor uint64
	// claimsRoom is set if the shards are asked for that room alone, and not for the same place in all rooms.
	claimsRoom bool

	player bool
	policy uint32
	self   uint64
	groups groups
	// limited is set if the policy allows only what is in limit, which holds nothing if its radius is zero.
	limited bool
	limit   interest.Circle
}

// groups lists a player's, each once, and then has zeros.
type groups [1 + contract.MaxGroups]uint32

func groupsOf(p *throngv1.FeedPlayer) (all groups) {
	n := 0
	add := func(group uint32) {
		if group != 0 && n < len(all) && !all.has(group) {
			all[n], n = group, n+1
		}
	}
	add(p.GetGroup())
	for _, group := range p.GetGroups() {
		add(group)
	}
	return all
}

func (g *groups) list() []uint32 {
	if n := slices.Index(g[:], 0); n >= 0 {
		return g[:n]
	}
	return g[:]
}

func (g *groups) has(group uint32) bool { return group != 0 && slices.Contains(g.list(), group) }

// class is how close a subscriber is to an entity.
type class int

const (
	stranger class = iota
	teammate
	controller
	classes
)

func classFor(a contract.Audience) class {
	switch a {
	case contract.Everyone:
		return stranger
	case contract.Group:
		return teammate
	}
	return controller
}

func (v *view) class(t *traits) class {
	switch {
	case !v.player, t.entity == v.self, t.access.Controller == v.self:
		return controller
	case v.groups.has(t.access.Group):
		return teammate
	}
	return stranger
}

func (v *view) sees(t *traits) bool {
	if v.player {
		if v.policy == 0 {
			return false
		}
		if t.entity == v.self {
			return true
		}
		class := v.class(t)
		if class < classFor(t.access.Audience) {
			return false
		}
		if !t.placed && class > stranger {
			return v.templates == nil || v.templates[t.template] || v.lists(t.entity)
		}
		if v.limited && !(t.placed && v.allows(t.x, t.y)) || !v.sharesRoom(t) {
			return false
		}
	}
	if v.area && (v.templates == nil || v.templates[t.template]) && v.sharesRoom(t) {
		if (t.placed && v.encloses(t.x, t.y) || v.box == nil && v.circle.Radius == 0) && v.reaches(t) {
			return true
		}
	}
	return len(v.listed) > 0 && v.lists(t.entity)
}

// addressed reports whether an event's audience includes the subscriber.
func (v *view) addressed(e *throngv1.FeedEvent) bool {
	if v.forOtherRoom(e) {
		return false
	}
	return !v.player || v.policy != 0 && (e.GetPlayer() == 0 || e.GetPlayer() == v.self) && (e.GetGroup() == 0 || v.groups.has(e.GetGroup()))
}

func (v *view) lists(entity uint64) bool {
	_, found := slices.BinarySearch(v.listed, entity)
	return found
}

func (v *view) allows(x, y float64) bool { return v.limit.Radius > 0 && v.space.Inside(&v.limit, x, y) }

func (v *view) encloses(x, y float64) bool {
	return (v.box == nil || v.box.Contains(x, y)) && (v.circle.Radius == 0 || v.space.Inside(&v.circle, x, y))
}

// holds reports whether a place is in view.
func (v *view) holds(x, y float64) bool {
	return v.area && v.encloses(x, y) && (!v.limited || v.allows(x, y))
}

// everywhere reports whether place does not matter.
func (v *view) everywhere() bool { return v.area && !v.limited && v.box == nil && v.circle.Radius == 0 }

// focus returns the circle that distances are measured in. Its radius is zero if there is none.
func (v *view) focus() interest.Circle {
	switch {
	case v.limited:
		return v.limit
	case v.box != nil:
		b := v.box
		return interest.Circle{X: (b.MinX + b.MaxX) / 2, Y: (b.MinY + b.MaxY) / 2, Radius: math.Hypot(b.MaxX-b.MinX, b.MaxY-b.MinY) / 2}
	}
	return v.circle
}

// updateView works out a subscriber's view from the replica, and keeps its claim ahead of it.
func (g *Gateway) updateView(s *Subscriber) {
	selection := s.Selection
	v := view{space: &g.space, listed: selection.entities, templates: selection.templates, area: !selection.onlyListed(), box: selection.box, reach: s.reach}
	if selection.circle != nil {
		v.circle = *selection.circle
	}
	if len(selection.keys) > 0 {
		v.listed = g.listed(s)
	}
	radius := selection.follow.GetRadius()
	v.followed = selection.follow.GetEntity()
	if v.followed == 0 && selection.follow.GetKey() != "" {
		v.followed = g.keys[selection.follow.GetKey()]
	}
	if s.Player != nil {
		s.session = g.currentSession(s)
		radius = g.restrict(s, &v, radius)
	}
	if g.catalog.Room >= 0 && (v.player || radius > 0 || selection.room != noRoom || g.catalog.OpenWorld) {
		g.enterRoom(s, &v)
	}
	if radius > 0 {
		g.centre(s, &v, radius)
	}
	if v.policy != s.view.policy || v.self != s.view.self || v.groups != s.view.groups {
		g.reshape(s)
	}
	s.view = v
	g.claim(s)
}

// listed returns the entities that a subscriber names, by handle or by key.
func (g *Gateway) listed(s *Subscriber) []uint64 {
	if s.listedFor != s.Selection || s.listedAt != g.keysChanged {
		s.listed, s.listedFor, s.listedAt = slices.Clone(s.Selection.entities), s.Selection, g.keysChanged
		for _, key := range s.Selection.keys {
			if entity, ok := g.keys[key]; ok {
				s.listed = append(s.listed, entity)
			}
		}
		slices.Sort(s.listed)
	}
	return s.listed
}

// restrict cuts a player's view to the policy, and returns the radius to follow with.
func (g *Gateway) restrict(s *Subscriber, v *view, radius float64) float64 {
	p, policies := s.session, g.catalog.World.Policies
	if p.GetPolicy() == 0 || int(p.GetPolicy()) > len(policies) {
		*v = view{space: v.space, player: true, limited: true, reach: 1}
		return 0
	}
	v.player, v.policy, v.self, v.groups = true, p.GetPolicy(), p.GetEntity(), groupsOf(p)
	policy, follow := &policies[v.policy-1], s.Selection.follow
	v.limited = !policy.Everywhere
	if v.limited || follow.GetEntity() == 0 && follow.GetKey() == "" {
		v.followed = p.GetFollow()
	}
	switch {
	case v.limited && radius > 0:
		return min(radius, policy.Radius)
	case v.limited, follow == nil && v.everywhere():
		return policy.Radius
	}
	return radius
}

// centre places the circle that follows an entity. If there is none to follow, the area is empty.
func (g *Gateway) centre(s *Subscriber, v *view, radius float64) {
	target, _ := g.replica.find(v.followed)
	// A player may not learn where a hidden entity is by following it.
	if !target.placed || !v.sharesRoom(&target) || !usable(target.x, target.y) ||
		v.followed != s.session.GetFollow() && v.class(&target) < classFor(target.access.Audience) {
		v.area = false
		return
	}
	circle := interest.Circle{X: target.x, Y: target.y, Radius: radius}
	if v.limited {
		v.limit = circle
	} else {
		v.circle = circle
	}
}

// shapeFor returns the fragments of an entity that a subscriber sees.
func (g *Gateway) shapeFor(s *Subscriber, at int32, exact bool) *codec.Shape {
	form := g.replica.formOf(at)
	t := traits{entity: g.replica.headers[at].entity}
	if form.guarded {
		t = g.replica.traits(at)
	}
	class := s.view.class(&t)
	i := 2 * (form.shape.id*int(classes) + int(class))
	if exact {
		i++
	}
	if i < len(s.shapes) && s.shapes[i] != nil {
		return s.shapes[i]
	}
	return g.newShape(s, i, form.shape, class, exact)
}

func (g *Gateway) newShape(s *Subscriber, i int, all *shape, class class, exact bool) *codec.Shape {
	if i >= len(s.shapes) {
		s.shapes = append(s.shapes, make([]*codec.Shape, i+1-len(s.shapes))...)
	}
	world := g.catalog.World
	s.shapes[i] = codec.NewShape(g.catalog.Client, all.fragments, func(fragment int) bool {
		element := &world.Elements[g.catalog.Elements[fragment]]
		return s.Selection.fragments[fragment] && class >= classFor(element.Audience) &&
			(!s.view.player || slices.Contains(world.Policies[s.view.policy-1].Fragments, element.Name))
	}, exact)
	return s.shapes[i]
}
