// Package feed holds what publishers and gateways share: the catalog of what is replicated,
// and the format of the entity records in a feed.
package feed

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	"github.com/throng-sim/throng/replication/internal/codec"
)

// Format is the version of FeedMessage and of the records in it.
const Format = 2

// Position is the element that places an entity. Gateways get it even if it is not replicated.
const Position = 0

// Catalog relates a world's schema to the part of it that clients see. It never changes.
type Catalog struct {
	World  *contract.Schema
	Client *codec.Schema
	// Shards is how many the world had when the catalog was made. A revision may have added more.
	Shards int
	// Digest is the same for two catalogs by which a feed reads the same.
	Digest uint64
	// Room is the element that names an entity's room, or -1 if the world has none. Gateways get it like the position.
	Room int
	// OpenWorld is set if the rooms lie beside an open world, which then counts as the room with the zero key.
	OpenWorld bool
	// Sizes gives each element's packed size, or -1 if it is never in a feed.
	Sizes []int
	// Fragments gives each element's index in the client's schema, or -1, and Elements is the reverse.
	Fragments, Elements []int
	// Globals gives the index in the world's schema of each global in the client's.
	Globals []int
}

// NewCatalog returns the catalog of a world.
func NewCatalog(world *contract.Schema, s *scenario.Scenario, shards int) *Catalog {
	c := &Catalog{World: world, Shards: shards, Room: -1, OpenWorld: hasOpenWorld(s), Client: &codec.Schema{
		Format: codec.Format, Simulation: world.Simulation, TickRate: s.TickRate, Size: s.World.Size, Wrap: s.World.Wrap,
		Fragments: []codec.Fragment{}, Globals: []codec.Message{}, Templates: []codec.Template{},
		Events: messages(world.Events), Inputs: messages(world.PlayerInputs),
	}}
	for i, e := range world.Elements {
		if e.Name == "throng.room" && (s.World.Keyed || s.World.Rooms) {
			c.Room = i
		}
		c.addElement(i, e)
	}
	for i, g := range world.Globals {
		if g.Replicated {
			c.Globals = append(c.Globals, i)
			c.Client.Globals = append(c.Client.Globals, codec.Message{Name: g.Name, Type: TypeOf(g.Type)})
		}
	}
	for _, t := range world.Templates {
		template := codec.Template{Name: t.Name, Representation: []codec.Representation{}}
		for _, r := range t.Representation {
			template.Representation = append(template.Representation, codec.Representation(r))
		}
		c.Client.Templates = append(c.Client.Templates, template)
	}
	digest := xxhash.New()
	for _, e := range world.Elements {
		fmt.Fprintln(digest, e.Name, TypeOf(e.Type))
	}
	for _, t := range world.Templates {
		fmt.Fprintln(digest, t.Name)
	}
	c.Digest = digest.Sum64()
	return c
}

func hasOpenWorld(s *scenario.Scenario) bool { return s.World.Rooms && !s.World.Keyed }

// RoomNamed returns the key of a room that a caller names, or zero for no name. The error is for the caller to read.
func (c *Catalog) RoomNamed(name string) (contract.Room, error) {
	if name == "" {
		return contract.Room{}, nil
	}
	if c.Room < 0 {
		return contract.Room{}, fmt.Errorf("the world has no rooms, so none is named %.64q; rooms need world.rooms or a keyed partition", name)
	}
	key := signalqueue.ParseKey(name)
	return contract.Room{key.High, key.Low}, nil
}

// Fits reports whether the gateway, the API and the clients would make no difference between the catalog and that of a revision.
// Signals count because they are part of the packing that each input names.
func (c *Catalog) Fits(revised *contract.Schema, s *scenario.Scenario) bool {
	if s.World.Size != c.Client.Size || hasOpenWorld(s) != c.OpenWorld {
		return false
	}
	known := func(s *contract.Schema) []any {
		return []any{s.Elements, s.Signals, s.Inputs, s.PlayerInputs, s.Events, s.Records, s.Globals, s.Templates, s.Policies, s.Sessions}
	}
	a, _ := json.Marshal(known(c.World)) // A schema has been marshalled before.
	b, _ := json.Marshal(known(revised))
	return bytes.Equal(a, b)
}

func (c *Catalog) addElement(index int, e contract.Element) {
	size, fragment := -1, -1
	tag := e.Kind == "tag" || e.Kind == "sparse_tag"
	if e.Replicated && e.Kind != "resource" && (tag || e.Type != nil) {
		size, fragment = TypeOf(e.Type).PackedSize, len(c.Elements)
		c.Elements = append(c.Elements, index)
		c.Client.Fragments = append(c.Client.Fragments, codec.NewFragment(e.Name, TypeOf(e.Type), e.Precision))
	} else if index == Position || index == c.Room {
		size = e.Type.PackedSize
	}
	c.Sizes = append(c.Sizes, size)
	c.Fragments = append(c.Fragments, fragment)
}

// Sparse reports whether an element lives outside the chunks.
func (c *Catalog) Sparse(element int) bool {
	kind := c.World.Elements[element].Kind
	return kind == "sparse" || kind == "sparse_tag"
}

// TypeOf returns t, or an empty struct for something without data.
func TypeOf(t *packed.Type) *packed.Type {
	if t == nil {
		return &packed.Type{Kind: packed.Struct}
	}
	return t
}

func messages(in []contract.Message) []codec.Message {
	out := make([]codec.Message, len(in))
	for i, m := range in {
		out[i] = codec.Message{Name: m.Name, Type: TypeOf(m.Type)}
	}
	return out
}
