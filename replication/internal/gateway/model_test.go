package gateway_test

import (
	"bytes"
	"math"
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/fake"
)

// model states the documented rules of who sees what, over the whole state and with none of the gateway's code.
type model struct {
	state       *fake.State
	wrap, keyed bool
	openWorld   bool
	selection   *throngv1.Selection
	player      *contract.Player // nil for a backend
}

func (m *model) policy() *contract.Policy { return &fake.Schema.Policies[m.player.Policy-1] }
func (m *model) blind() bool              { return m.player != nil && m.player.Policy == 0 }
func (m *model) limited() bool            { return m.player != nil && !m.policy().Everywhere }

func (m *model) within(p, centre *fake.Position, radius float64) bool {
	if p == nil || centre == nil {
		return false
	}
	dx, dy := math.Abs(p.X-centre.X), math.Abs(p.Y-centre.Y)
	if m.wrap {
		dx, dy = min(dx, fake.Size-dx), min(dy, fake.Size-dy)
	}
	return math.Hypot(dx, dy) <= radius
}

func (m *model) among(audience contract.Audience, id uint64) bool {
	if m.player == nil || audience == contract.Everyone {
		return true
	}
	access := m.state.Entities[id].Access
	return id == m.player.Entity || access.Controller == m.player.Entity ||
		audience == contract.Group && m.inGroup(access.Group)
}

// allowed applies the policy's radius.
func (m *model) allowed(p *fake.Position) bool {
	if !m.limited() {
		return true
	}
	radius := m.policy().Radius
	if f := m.selection.GetFollow(); f != nil {
		radius = min(radius, f.GetRadius())
	}
	return m.within(p, m.state.Entities[m.player.Follow].Position, radius)
}

func (m *model) inArea(p *fake.Position) bool {
	s := m.selection
	if room, _ := m.room(); s.GetRoom() != "" && room != m.named() {
		return false
	}
	if b := s.GetBox(); b != nil {
		return p != nil && p.X >= b.GetMinX() && p.X <= b.GetMaxX() && p.Y >= b.GetMinY() && p.Y <= b.GetMaxY()
	}
	if c := s.GetCircle(); c != nil {
		return m.within(p, &fake.Position{X: c.GetX(), Y: c.GetY()}, c.GetRadius())
	}
	f := s.GetFollow()
	if f == nil {
		return len(s.GetEntities())+len(s.GetKeys()) == 0 || len(s.GetTemplates()) > 0 || s.GetRoom() != ""
	}
	if m.limited() {
		return true
	}
	target := m.target()
	known := m.player == nil || target == m.player.Follow || m.among(m.state.Entities[target].Access.Audience, target)
	return known && m.inRoom(target) && m.within(p, m.state.Entities[target].Position, f.GetRadius())
}

func (m *model) target() uint64 {
	f := m.selection.GetFollow()
	if f.GetKey() != "" {
		return m.state.Keys[f.GetKey()]
	} else if f.GetEntity() == 0 {
		return m.player.Follow
	}
	return f.GetEntity()
}

// room returns the one that the subscriber looks into, if it is kept to one.
func (m *model) room() (room contract.Room, kept bool) {
	switch {
	case m.player != nil:
		followed, exists := m.state.Entities[m.player.Follow]
		if !exists && m.openWorld {
			followed = m.state.Entities[m.player.Entity]
		}
		return followed.Room, m.keyed || m.openWorld
	case m.selection.GetRoom() != "":
		return m.named(), true
	case m.selection.GetFollow() != nil:
		return m.state.Entities[m.target()].Room, m.keyed || m.openWorld
	}
	return room, m.openWorld
}

// named returns the key of the selection's room, which is a number of one digit.
func (m *model) named() contract.Room {
	return contract.Room{1, uint64(m.selection.GetRoom()[0] - '0')}
}

func (m *model) lists(id uint64) bool {
	s := m.selection
	return id != 0 && (slices.Contains(s.GetEntities(), id) || slices.ContainsFunc(s.GetKeys(), func(key string) bool { return m.state.Keys[key] == id }))
}

func (m *model) inRoom(id uint64) bool {
	e := m.state.Entities[id]
	room, kept := m.room()
	return !kept || e.Room == room || m.player != nil && e.Position == nil && e.Room == contract.Room{}
}

func (m *model) sees(id uint64) bool {
	e, exists := m.state.Entities[id]
	if !exists || m.blind() || !m.among(e.Access.Audience, id) {
		return false
	}
	s, listed := m.selection, m.lists(id)
	ofTemplate := len(s.GetTemplates()) == 0 || e.Template > 0 && slices.Contains(s.GetTemplates(), fake.Schema.Templates[e.Template-1].Name)
	switch {
	case m.player != nil && id == m.player.Entity:
		return true
	case m.player != nil && e.Position == nil && m.among(contract.Group, id):
		return listed || ofTemplate
	}
	return m.allowed(e.Position) && (listed && (m.player == nil || m.inRoom(id)) || ofTemplate && m.inArea(e.Position) && m.inRoom(id))
}

func (m *model) shows(id uint64, element int) bool {
	e, described := m.state.Entities[id], fake.Schema.Elements[element]
	_, has := e.Packed(element)
	return has && described.Replicated && m.among(described.Audience, id) &&
		(len(m.selection.GetFragments()) == 0 || slices.Contains(m.selection.GetFragments(), described.Name)) &&
		(m.player == nil || slices.Contains(m.policy().Fragments, described.Name))
}

// addressed reports whether an event's audience includes the subscriber.
func (m *model) addressed(e fake.Event) bool {
	anyRoom := m.player == nil && m.lists(e.Entity) && (m.openWorld || m.selection.GetRoom() != "")
	if room, kept := m.room(); kept && !anyRoom && e.Room != (contract.Room{}) && e.Room != room {
		return false
	}
	return m.player == nil || !m.blind() && (e.Player == 0 || e.Player == m.player.Entity) && (e.Group == 0 || m.inGroup(e.Group))
}

// hears reports whether the subscriber must get an event. before is the model of the tick before.
func (m *model) hears(e fake.Event, before *model) bool {
	switch p := (&fake.Position{X: e.Position[0], Y: e.Position[1]}); {
	case !m.addressed(e):
		return false
	case e.Entity != 0:
		return m.sees(e.Entity) || before.sees(e.Entity)
	case e.HasPosition:
		room, _ := m.room()
		return m.allowed(p) && m.inArea(p) && (!m.openWorld || e.Room == room)
	}
	return true
}

// alike reports whether a client's value is the true one, to within each lane's step.
func alike(f *codec.Fragment, got, want []byte, exact bool) bool {
	for _, l := range f.Lanes {
		a, b := got[l.Offset:][:l.Size], want[l.Offset:][:l.Size]
		if bytes.Equal(a, b) {
			continue
		}
		if exact || l.Kind != codec.Stepped || !(math.Abs(codec.Float(a)-codec.Float(b)) <= l.Step/2+1e-9) {
			return false
		}
	}
	return true
}

func (m *model) inGroup(group uint32) bool {
	return group != 0 && (group == m.player.Group || slices.Contains(m.player.Groups[:], group))
}
