package client

import (
	"iter"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// Mirror is a copy of a subscriber's view at one tick. It is not safe for concurrent use.
type Mirror struct {
	// The callbacks, where set, run once a frame has been applied whole: first leaves, then enters, updates and events.
	OnLeave, OnEnter, OnUpdate func(*Entity)
	OnEvent                    func(Event)

	schema  *codec.Schema
	decoder *codec.Decoder
	space   interest.Space
	globals map[string]Value
	frame   Frame
	// trails is set once the program has shown that it interpolates.
	trails bool
	// hold is for how many ticks after an update the node may leave the next one out of its frames.
	hold uint64
	// gone holds the entities of a world that the mirror has left, until the next frame reports them.
	gone []*Entity
	// readers holds a *Fragment for each type that ReadFragment has read.
	readers map[readerKey]any
}

// Frame is what one frame changed. It and its slices are valid until the next.
type Frame struct {
	Tick, History uint64
	// Full is set if the node sent the whole view, as it does first and after a reconnection.
	// The lists below still hold only what differs from the frame before.
	Full bool
	// If the history has changed, an ID may be in both Left and Entered.
	Left, Entered, Updated []*Entity
	Events                 []Event
	// Globals names those that the frame set.
	Globals []string
	// EventsMissed is set if events before this frame may have been lost.
	EventsMissed bool
	// Truncated is set if Selection.MaxEntities has kept some entity out.
	Truncated bool
	// Applied is the sequence of the player's last input whose effect is in this state.
	Applied uint64
	// Current is set unless the node has yet to act on a call of Client.Select.
	Current bool
	// Refused holds the inputs and selections that the node has refused since the frame before.
	Refused []*Error
	// Size is the frame's length in bytes, and Arrived when it was read.
	Size    int
	Arrived time.Time
}

// Event is something that happened in the world.
type Event struct {
	Name string
	Tick uint64
	// Entity is zero, and Position empty, if the event has none.
	Entity   uint64
	Position []float64
	Payload  Value
}

// NewMirror returns an empty mirror, for a program that gets compact frames by its own means.
// The schema is that of the stream's welcome.
func NewMirror(schema string) (*Mirror, error) {
	m := new(Mirror)
	return m, m.restart(schema)
}

func (m *Mirror) restart(text string) error {
	schema, err := codec.ParseSchema(text)
	if err != nil {
		return err
	}
	if m.decoder != nil {
		m.gone = slices.AppendSeq(m.gone, m.Entities())
	}
	m.schema, m.decoder, m.globals = schema, codec.NewDecoder(schema), map[string]Value{}
	m.space = interest.Space{Size: schema.Size, Wrap: schema.Wrap}
	return nil
}

// Apply decodes a frame into the mirror. A Client does this for its own. After an error the mirror is empty for good.
func (m *Mirror) Apply(in *throngv1.CompactFrame) (*Frame, error) {
	changes, err := m.decoder.Apply(in)
	if err != nil {
		return nil, err
	}
	f, previous := &m.frame, m.frame.Tick
	*f = Frame{
		Tick: in.GetTick(), History: f.History, Full: in.GetFull(), EventsMissed: in.GetEventsMissed(), Truncated: in.GetTruncated(),
		Applied: in.GetApplied(), Current: true, Left: append(f.Left[:0], m.gone...), Entered: f.Entered[:0], Updated: f.Updated[:0],
	}
	m.gone = nil
	if f.Full {
		f.History = in.GetHistory()
	}
	for _, e := range changes.Left {
		f.Left = append(f.Left, e.Owner.(*Entity))
	}
	for _, e := range changes.Entered {
		entity := &Entity{state: e, mirror: m, schema: m.schema}
		e.Owner, f.Entered = entity, append(f.Entered, entity)
	}
	for _, e := range changes.Updated {
		f.Updated = append(f.Updated, e.Owner.(*Entity))
	}
	if m.trails {
		each(f.Entered, func(e *Entity) { e.record(f.Tick, f.Tick) })
		each(f.Updated, func(e *Entity) { e.record(f.Tick, previous) })
	}
	if err := m.applyMessages(in); err != nil {
		return nil, err
	}
	m.notify()
	return f, nil
}

func (m *Mirror) applyMessages(in *throngv1.CompactFrame) error {
	for _, e := range in.GetEvents() {
		message, data, err := codec.Payload(m.schema.Events, e.GetType(), e.GetPayload())
		if err != nil {
			return err
		}
		m.frame.Events = append(m.frame.Events, Event{message.Name, e.GetTick(), e.GetEntity(), e.GetPosition(), Value{message.Type, data}})
	}
	for _, g := range in.GetGlobals() {
		message, data, err := codec.Payload(m.schema.Globals, g.GetIndex(), g.GetPayload())
		if err != nil {
			return err
		}
		m.globals[message.Name], m.frame.Globals = Value{message.Type, data}, append(m.frame.Globals, message.Name)
	}
	return nil
}

func (m *Mirror) notify() {
	each(m.frame.Left, m.OnLeave)
	each(m.frame.Entered, m.OnEnter)
	each(m.frame.Updated, m.OnUpdate)
	each(m.frame.Events, m.OnEvent)
}

func each[T any](list []T, fn func(T)) {
	if fn != nil {
		for _, v := range list {
			fn(v)
		}
	}
}

// Tick returns the tick that the mirror shows.
func (m *Mirror) Tick() uint64 { return m.frame.Tick }

// TickRate returns the world's ticks a second.
func (m *Mirror) TickRate() float64 { return m.schema.TickRate }

// Len returns how many entities are in view.
func (m *Mirror) Len() int { return len(m.decoder.Entities()) }

// Entity returns an entity in view, or nil.
func (m *Mirror) Entity(id uint64) *Entity {
	if e := m.decoder.Entity(id); e != nil {
		return e.Owner.(*Entity)
	}
	return nil
}

// Entities yields the entities in view, in the order in which they entered.
func (m *Mirror) Entities() iter.Seq[*Entity] {
	return func(yield func(*Entity) bool) {
		for _, e := range m.decoder.Entities() {
			if !yield(e.Owner.(*Entity)) {
				return
			}
		}
	}
}

// Global returns a replicated global.
func (m *Mirror) Global(name string) (Value, bool) {
	v, ok := m.globals[name]
	return v, ok
}

// Entity is an entity in a mirror. Once it has left, it keeps its last values.
type Entity struct {
	// Data is free for the program's use, as for the object that draws the entity.
	Data any

	state  *codec.Entity
	mirror *Mirror
	schema *codec.Schema
	trail  *trail // nil without a position, or while the mirror keeps no trails
}

// ID returns the entity's handle, which is the same on every shard and for every subscriber.
func (e *Entity) ID() uint64 { return e.state.ID }

// Template returns the name of the entity's template, or "".
func (e *Entity) Template() string { return e.schema.TemplateName(e.state.Template) }

// Destroyed reports whether the entity left because it no longer exists.
func (e *Entity) Destroyed() bool { return e.state.Destroyed }

// Fragments names the fragments and tags that the subscriber sees of the entity.
func (e *Entity) Fragments() []string { return e.names(e.state.Fragments()) }

// Changed names the fragments that the entity's last update changed or added.
func (e *Entity) Changed() []string { return e.names(e.state.Changed()) }

// Removed names the fragments that the entity's last update took away.
func (e *Entity) Removed() []string { return e.names(e.state.Removed()) }

func (e *Entity) names(fragments []int) []string {
	names := make([]string, len(fragments))
	for i, f := range fragments {
		names[i] = e.schema.Fragments[f].Name
	}
	return names
}

// Value returns a fragment or tag. It is valid until the next frame.
func (e *Entity) Value(fragment string) (Value, bool) {
	i := e.schema.Fragment(fragment)
	data, ok := e.state.Value(i)
	if !ok {
		return Value{}, false
	}
	return Value{e.schema.Fragments[i].Type, data}, true
}

// Value is a fragment, an event's payload or a global, whatever its type.
type Value struct {
	layout *packed.Type
	data   []byte
}

// MarshalJSON returns the value as JSON. Entities and 64-bit integers are strings.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.layout == nil {
		return []byte("null"), nil
	}
	return v.layout.AppendJSON(nil, v.data), nil
}
