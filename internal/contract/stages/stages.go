// Package stages is the contract by which a tick is watched from within: a shard reports each [Stage]
// as it ends, and lists its state as [Item]s. Package probe builds on it.
package stages

import (
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Stage is a stretch of one shard's tick, all of whose changes have one author.
//
// A processor has a stage for its run. What it defers takes effect at a flush, which goes by kind of
// command. So it has a further stage for each kind that it has used.
type Stage struct {
	Tick  uint64
	Shard int
	// Name is that of a processor, an observer or an input. The engine's own stages are in parentheses:
	// (setup), (engine), (sessions), (rooms), (handoff) and (exchange), and for inputs without a handler
	// (join), (attach), (leave), (spawn), (set), (destroy), (signal) and (ack).
	Name string
	// Pass is the pump pass of a processor, or 0.
	Pass int
	// Deferred is empty for a run. In a flush it is "outputs" (signals, records and parts of globals),
	// "create", "add", "change", "set", "remove", "destroy" or "do".
	Deferred string
	// Input is set while an input is applied, also in the stages of the observers that it sets off.
	Input *throngv1.Input
	// Destroyers is set in a "destroy" stage, since all processors' entities are destroyed in one batch.
	Destroyers map[uint64]string
}

// The stages in which a shard sends its mail, and takes in that of others.
const (
	Handoff  = "(handoff)"
	Exchange = "(exchange)"
)

// Author returns the name of whatever has changed an entity in this stage.
func (s *Stage) Author(entity uint64) string {
	if name, ok := s.Destroyers[entity]; ok {
		return name
	}
	return s.Name
}

// Watcher is called at the end of each stage, on the shard's goroutine. It may read the shard during the call.
type Watcher func(Stage, Shard)

// Shard is a shard that can be watched. Nothing here changes its state.
type Shard interface {
	// Watch sets the watcher, or nil, between two ticks. A watched shard runs one processor at a time.
	Watch(Watcher)
	// Items lists the state, in the order of [Item.Compare] as far as entities and their elements go.
	// With an entity other than zero, it lists only that one and its elements. An item's value is reused after the call.
	Items(entity uint64, each func(Item))
	// Deliveries lists this tick's signals for an entity, in order. It is for the end of a processor's stage.
	Deliveries(entity uint64, each func(Delivery))
}

// Delivery is a signal in the tick in which it arrives. Its payload is only valid during the call that lists it.
type Delivery struct {
	Name         string
	Type         *packed.Type
	Payload      []byte
	Sender, Sent uint64
	// Place tells it from the shard's other signals of this tick, and Given counts the inboxes that have yielded it so far.
	Place, Given int
}

// Kind says what an item is.
type Kind uint8

// The kinds.
const (
	// Entity says that an entity exists. Its value has the shard, the owner, and whether it is dying.
	Entity Kind = iota
	// Element is a fragment or tag of an entity.
	Element
	Resource
	Global
	// Part is what a shard has contributed to a global in this tick.
	Part
	// Signal has a delay of one tick, and Timer a longer one. Their entity is the sender, or else the target.
	Signal
	Timer
	Record
	// Engine is the rest: keys, ghosts, the order of rows, change marks and counters.
	Engine
)

// String returns the kind's name.
func (k Kind) String() string {
	return [...]string{"entity", "fragment", "resource", "global", "part of a global", "signal", "timer", "record", "engine"}[k]
}

// MarshalText makes a kind its name in JSON.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// Label is what many items have in common.
type Label struct {
	Kind Kind
	Name string
	// Type is nil if the value is not plain data.
	Type *packed.Type
}

// Item is one value of a shard's state.
type Item struct {
	*Label
	Entity uint64
	// Place tells apart the signals and records of one name.
	Place [2]uint64
	Shard int
	Value []byte
}
