package contract

import (
	"github.com/throng-sim/throng/internal/packed"
)

// Schema describes a world to those who lack its Go types. It marshals to JSON.
type Schema struct {
	Simulation string `json:"simulation"`
	// Elements are the fragments, tags and resources. The first is always "position".
	Elements []Element `json:"elements"`
	Signals  []Message `json:"signals"`
	// Inputs come from backends and operators, PlayerInputs from players.
	Inputs       []Message `json:"inputs"`
	PlayerInputs []Message `json:"player_inputs"`
	Events       []Message `json:"events"`
	Records      []Message `json:"records"`
	Globals      []Global  `json:"globals"`
	Metrics      []string  `json:"metrics"`

	Templates []Template  `json:"templates"`
	Policies  []Policy    `json:"policies"`
	Sessions  *Sessions   `json:"sessions,omitempty"`
	Pipeline  []Processor `json:"pipeline"`
	// Scenery is what a map should draw beneath the entities, such as lanes.
	Scenery []Scenery `json:"scenery"`
	// Numberings is nil in a schema from the first release.
	Numberings []Numbering `json:"numberings"`
}

// Numbering is a list of names that the state refers to by their places, such as the states of a tree.
type Numbering struct {
	Name string `json:"name"`
	// Digest stands for the names and their order.
	Digest string `json:"digest"`
}

// Element is a registered fragment, tag or resource.
type Element struct {
	Name string `json:"name"`
	// Kind is "fragment", "tag", "shared", "const", "chunk", "sparse", "sparse_tag" or "resource".
	Kind string `json:"kind"`
	// Type is nil if the element is not plain data.
	Type       *packed.Type `json:"type,omitempty"`
	Replicated bool         `json:"replicated"`
	Visible    bool         `json:"visible"`
	Audience   Audience     `json:"audience"`
	// Precision is the step to which the compact encoding rounds the floats whose field sets none. Zero is exact.
	Precision float64 `json:"precision,omitempty"`
}

// Message is a named payload type.
type Message struct {
	Name string       `json:"name"`
	Type *packed.Type `json:"type"`
}

// Global is a value that all shards contribute to.
type Global struct {
	Message
	Replicated bool `json:"replicated"`
}

// Template is a named kind of entity.
type Template struct {
	Name string `json:"name"`
	// Representation says how clients should draw it, nearest first. It may be empty.
	Representation []Representation `json:"representation,omitempty"`
}

// Representation is how to draw an entity up to some distance from the viewer.
type Representation struct {
	Distance float64 `json:"distance"`
	// Mode is "high", "low", "instanced" or "none".
	Mode string `json:"mode"`
	// Rate is in updates a second. Zero is every frame.
	Rate float64 `json:"rate"`
}

// Policy is the most that a player may see.
type Policy struct {
	Name string `json:"name"`
	// Radius bounds the circle around the followed entity. If Everywhere is set, any area is allowed.
	Radius     float64 `json:"radius"`
	Everywhere bool    `json:"everywhere"`
	// Fragments names the replicated elements that the player may select.
	Fragments []string `json:"fragments"`
}

// Sessions are the rules for players. A world without them admits nobody.
type Sessions struct {
	// GraceTicks is how long a session lasts without a sign of presence.
	GraceTicks uint64 `json:"grace_ticks"`
	// InputsPerTick are applied for each player, and InputBuffer more may wait. Past that, new ones are dropped.
	InputsPerTick int `json:"inputs_per_tick"`
	InputBuffer   int `json:"input_buffer"`
}

// Processor is one step of the pipeline. They are listed in running order.
type Processor struct {
	Name  string   `json:"name"`
	Phase string   `json:"phase"`
	Group string   `json:"group"`
	After []string `json:"after"`
}

// Scenery is a layer of lines that never change.
type Scenery struct {
	Name  string         `json:"name"`
	Lines [][][2]float64 `json:"lines"`
}
