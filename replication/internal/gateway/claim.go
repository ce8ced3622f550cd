package gateway

import (
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/interest"
)

const (
	// margin is how far, as a share of its radius, the claim reaches beyond a circle that moves.
	margin = 0.25
	// boostTicks is how long a widened claim lasts before a narrower one is tried.
	boostTicks = 512
	maxBoost   = 1 << 60
)

// claim is what a subscriber needs the replica to hold.
type claim struct {
	// version is that of the first interest to include it.
	version   uint64
	selection *Selection
	// everywhere, box and circle select by place.
	everywhere bool
	box        *interest.Box
	circle     interest.Circle
	// room is where that place is, if it is in one room alone.
	room contract.Room
	// narrowed is set if the view's reach has made the circle smaller, or made it a sample.
	narrowed         bool
	sample           float64
	listed           []uint64
	followed, anchor uint64
	self             uint64
	groups           groups
	// parked claims only word of the session.
	parked bool
}

func (s *Subscriber) need() claim {
	if s.parked {
		return claim{selection: s.Selection, parked: true}
	}
	v := &s.view
	c := claim{selection: s.Selection, followed: v.followed, anchor: v.anchor, self: v.self, groups: v.groups}
	if v.claimsRoom {
		c.room = v.room
	}
	switch {
	case v.limited:
		c.circle = v.limit
	case v.area:
		c.everywhere, c.box, c.circle = v.everywhere(), v.box, v.circle
	}
	// A player's listed entities must be within its limit, so a claim on all of that has them anyway.
	if !v.limited || v.reach < 1 {
		c.listed = v.listed
	}
	v.narrow(&c)
	return c
}

// covers reports whether a claim includes a need, with its circle at least slack from the edge.
func (c *claim) covers(need *claim, space *interest.Space, slack float64) bool {
	if c == nil || c.selection != need.selection || c.parked != need.parked || c.everywhere != need.everywhere || c.box != need.box ||
		c.followed != need.followed || c.anchor != need.anchor || c.sample < need.sample || c.narrowed != need.narrowed ||
		c.room != need.room || c.self != need.self || c.groups != need.groups || !slices.Equal(c.listed, need.listed) {
		return false
	}
	if need.circle.Radius == 0 {
		return true
	}
	dx, dy := space.Apart(c.circle.X, c.circle.Y, need.circle.X, need.circle.Y)
	return max(dx, dy)+need.circle.Radius+slack <= c.circle.Radius
}

// claim says whether a subscriber's view is in the replica, and asks for more before it would not be.
func (g *Gateway) claim(s *Subscriber) {
	need := s.need()
	if s.asked != nil && g.whole && g.honoured >= s.asked.version {
		if s.asked.circle.Radius > 0 && s.asked.selection == need.selection && s.asked.narrowed == need.narrowed &&
			s.asked.circle.Radius >= need.circle.Radius && !s.asked.covers(&need, &g.space, 0) {
			s.boost, s.boostedAt = min(4*s.boost, maxBoost), g.tick
		}
		// A moving circle drops its old claim along with its next change, to halve the traffic.
		g.changed = g.changed || s.held != nil && (need.narrowed || !s.held.covers(&need, &g.space, 0))
		s.held, s.asked = s.asked, nil
	}
	s.covered = g.whole && !s.parked && s.held.covers(&need, &g.space, 0)
	if s.asked != nil {
		return
	}
	narrow := s.boost > 1 && g.tick-s.boostedAt >= boostTicks
	if narrow {
		s.boost, s.boostedAt = max(s.boost/2, 1), g.tick
	}
	pad := 0.0
	if need.followed != 0 {
		pad = need.circle.Radius * margin * s.boost
	}
	// A claim that the reach has made needless goes too.
	narrow = narrow || need.narrowed && s.held != nil && (s.held.sample > need.sample || s.held.circle.Radius > 2*(need.circle.Radius+pad))
	if narrow || !s.held.covers(&need, &g.space, pad/2) {
		asked := need
		asked.circle.Radius += pad
		asked.version = g.version + 1
		s.asked, g.changed, g.urgent = &asked, true, g.urgent || !s.covered
	}
}

// Interest returns the interest to send to every node, or nil if it is the same as the last.
func (g *Gateway) Interest() *throngv1.FeedInterest {
	if !g.changed {
		return nil
	}
	g.version++
	in := &throngv1.FeedInterest{Gateway: g.name, Boot: g.boot, Version: g.version, Idle: len(g.subscribers) == 0, Urgent: g.urgent, Direct: g.direct}
	in.Catalog = g.catalog.Digest
	for i := range g.shards {
		in.Restarts = append(in.Restarts, g.shards[i].restart)
	}
	fragments := make([]bool, len(g.catalog.Elements))
	rooms := map[contract.Room]*throngv1.FeedRoom{}
	for _, s := range g.subscribers {
		if s.Player != nil {
			in.Players = append(in.Players, s.Player.GetKey())
		}
		for _, c := range []*claim{s.held, s.asked} {
			if c == nil || c.parked {
				continue
			}
			include(in, fragments, c)
			if c.room == noRoom {
				g.includeArea(in, c)
			} else {
				g.includeRoom(in, rooms, c)
			}
		}
	}
	for fragment, wanted := range fragments {
		if wanted {
			in.Elements = append(in.Elements, uint32(g.catalog.Elements[fragment]))
		}
	}
	if room := g.catalog.Room; room >= 0 {
		in.Elements = append(in.Elements, uint32(room))
	}
	switch {
	case in.Everything && g.catalog.OpenWorld:
		in.Boxes, in.Templates = nil, nil
	case in.Everything:
		in.Boxes, in.Templates, in.Entities, in.Groups, in.Rooms = nil, nil, nil, nil, nil
	}
	in.Templates, in.Entities, in.Groups, in.Keys = distinct(in.Templates), distinct(in.Entities), distinct(in.Groups), distinct(in.Keys)
	g.interest, g.changed, g.urgent, g.direct = in, false, false, false
	return in
}

// include adds all of a claim but its area to an interest.
func include(in *throngv1.FeedInterest, fragments []bool, c *claim) {
	for fragment, wanted := range c.selection.fragments {
		fragments[fragment] = fragments[fragment] || wanted
	}
	in.Keys = append(in.Keys, c.selection.keys...)
	if key := c.selection.follow.GetKey(); key != "" {
		in.Keys = append(in.Keys, key)
	}
	in.Entities = append(append(in.Entities, c.listed...), c.followed, c.anchor, c.self)
	in.AllEvents = in.AllEvents || c.narrowed
	in.Groups = append(in.Groups, c.groups.list()...)
}

func (g *Gateway) includeArea(in *throngv1.FeedInterest, c *claim) {
	in.Sample, in.Boxes = max(in.Sample, c.sample), g.appendBoxes(in.Boxes, c)
	switch {
	case c.everywhere && c.selection.templates == nil:
		in.Everything = true
	case c.everywhere:
		for template, wanted := range c.selection.templates {
			if wanted {
				in.Templates = append(in.Templates, uint32(template))
			}
		}
	}
}

// appendBoxes appends the corners of the boxes that hold a claim's area.
func (g *Gateway) appendBoxes(corners []float64, c *claim) []float64 {
	var storage [4]interest.Box
	boxes := storage[:0]
	switch {
	case c.box != nil:
		boxes = append(boxes, *c.box)
	case c.circle.Radius > 0:
		boxes = g.space.Cover(boxes, c.circle)
	}
	for _, b := range boxes {
		corners = append(corners, b.MinX, b.MinY, b.MaxX, b.MaxY)
	}
	return corners
}

// distinct sorts a list, and drops repeats and zeros.
func distinct[T uint32 | uint64 | string](list []T) []T {
	slices.Sort(list)
	var zero T
	return slices.DeleteFunc(slices.Compact(list), func(v T) bool { return v == zero })
}
