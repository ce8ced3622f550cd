// Package fake is a world for the tests of replication: plain structs that a test changes at
// will, behind the same views as real shards.
package fake

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/replication/internal/feed"
)

// The world is a square, cut into two by two shards at first.
const (
	Size   = 100
	Shards = 4
)

type (
	// Position is the one fragment that every world has.
	Position struct{ X, Y, Z float64 }
	// Health has padding, and most kinds of lane.
	Health struct {
		Current int16
		Shield  float32 `throng:"shield,precision=0.5"`
		Alive   bool
		Killer  uint64
		Ratio   float32
		Resist  [2]uint8
	}
	// Purse is for its controller.
	Purse struct{ Gold uint32 }
	// Text is a bounded text.
	Text struct {
		Len  packed.TextLen
		Data [12]byte
	}
	// Orders is for a group.
	Orders struct{ Text Text }
	// List is a bounded list.
	List struct {
		Len   packed.ListLen
		Items [6]int32
	}
	// Bag is sparse.
	Bag struct{ Items List }
	// Mode is shared.
	Mode struct{ Mode uint8 }
	// Note is the event, the record and the globals.
	Note struct{ Serial uint32 }
	// Walk is an input.
	Walk struct{ X, Y float32 }
)

// The elements, in the order of the schema.
const (
	position = iota
	health
	purse
	orders
	burning
	hidden
	bag
	mode
	room
)

// The view policies.
const (
	Near = 1 + iota
	Anywhere
)

func typeOf[T any]() *packed.Type {
	t, err := packed.Of(reflect.TypeFor[T]())
	if err != nil {
		panic(err)
	}
	return t
}

// Schema is that of every fake world.
var Schema = &contract.Schema{
	Simulation: "fake",
	Elements: []contract.Element{
		{Name: "position", Kind: "fragment", Type: typeOf[Position](), Replicated: true, Precision: 0.01},
		{Name: "health", Kind: "fragment", Type: typeOf[Health](), Replicated: true},
		{Name: "purse", Kind: "fragment", Type: typeOf[Purse](), Replicated: true, Audience: contract.Controller},
		{Name: "orders", Kind: "fragment", Type: typeOf[Orders](), Replicated: true, Audience: contract.Group},
		{Name: "burning", Kind: "tag", Replicated: true},
		{Name: "hidden", Kind: "fragment", Type: typeOf[Purse]()},
		{Name: "bag", Kind: "sparse", Type: typeOf[Bag](), Replicated: true},
		{Name: "mode", Kind: "shared", Type: typeOf[Mode](), Replicated: true},
		{Name: "throng.room", Kind: "fragment", Type: typeOf[contract.Room]()},
	},
	Inputs:       []contract.Message{{Name: "wind", Type: typeOf[Walk]()}},
	PlayerInputs: []contract.Message{{Name: "walk", Type: typeOf[Walk]()}, {Name: "say", Type: typeOf[Orders]()}},
	Events:       []contract.Message{{Name: "note", Type: typeOf[Note]()}},
	Records:      []contract.Message{{Name: "note", Type: typeOf[Note]()}},
	Globals: []contract.Global{
		{Message: contract.Message{Name: "secret", Type: typeOf[Note]()}},
		{Message: contract.Message{Name: "score", Type: typeOf[Note]()}, Replicated: true},
	},
	Templates: []contract.Template{
		{Name: "walker", Representation: []contract.Representation{
			{Distance: 10, Mode: "high"}, {Distance: 20, Mode: "low"}, {Distance: 40, Mode: "instanced", Rate: 10},
		}},
		{Name: "rock"},
	},
	Policies: []contract.Policy{
		{Name: "near", Radius: 20, Fragments: []string{"position", "health", "purse", "orders", "burning"}},
		{Name: "anywhere", Everywhere: true, Fragments: []string{"position", "purse", "orders", "bag", "mode"}},
	},
	Sessions: &contract.Sessions{GraceTicks: 300, InputsPerTick: 2, InputBuffer: 4},
}

// Entity is the state of one entity. A nil fragment is absent. A test replaces fragments, and never writes through them.
type Entity struct {
	Position *Position
	Health   *Health
	Purse    *Purse
	Orders   *Orders
	Burning  bool
	Bag      *Bag
	Mode     *Mode
	Template uint16
	Access   contract.Access
	Room     contract.Room
}

// memory returns an element as it lies in memory.
func (e *Entity) memory(element int) ([]byte, bool) {
	switch element {
	case position:
		return bytesOf(e.Position)
	case health:
		return bytesOf(e.Health)
	case purse:
		return bytesOf(e.Purse)
	case orders:
		return bytesOf(e.Orders)
	case bag:
		return bytesOf(e.Bag)
	case mode:
		return bytesOf(e.Mode)
	}
	return nil, element == burning && e.Burning
}

func bytesOf[T any](p *T) ([]byte, bool) {
	if p == nil {
		return nil, false
	}
	// SAFETY: the bytes are those of *p, which holds no pointer.
	return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)), true
}

// Packed returns an element in packed form.
func (e *Entity) Packed(element int) ([]byte, bool) {
	memory, ok := e.memory(element)
	if len(memory) == 0 {
		return nil, ok
	}
	// SAFETY: memory is a value of the element's type.
	return Schema.Elements[element].Type.Pack(nil, unsafe.Pointer(&memory[0])), true
}

// Event is an event, and the shard that emits it.
type Event struct {
	contract.Event
	Shard int
}

// State is all of a world at one tick.
type State struct {
	Tick, History uint64
	Entities      map[uint64]Entity
	Keys          map[string]uint64
	Players       map[string]contract.Player
	Score         uint32
	Outbox        [Shards][]contract.Record
	// Added counts the shards beyond the first that may hold entities.
	Added int
	// These are of this tick alone.
	Events     []Event
	Departures []contract.Departure
	Refusals   []contract.Refusal
}

// Clone returns a copy that later changes do not reach.
func (s *State) Clone() *State {
	c := *s
	c.Entities, c.Keys, c.Players = maps.Clone(s.Entities), maps.Clone(s.Keys), maps.Clone(s.Players)
	return &c
}

// ShardOf returns the shard that holds an entity.
func (s *State) ShardOf(id uint64) int {
	p := s.Entities[id].Position
	if p == nil {
		return int(id % Shards)
	}
	shard := 0
	if p.X >= Size/2 {
		shard++
	}
	if p.Y >= Size/2 {
		shard += 2
	}
	if strip := int(math.Abs(p.X) / 10); strip < s.Added {
		return Shards + strip
	}
	return shard
}

// Emit adds a note about an entity to this tick's events.
func (s *State) Emit(entity uint64, serial uint32) {
	s.Events = append(s.Events, Event{contract.Event{Entity: entity, Payload: NotePayload(serial)}, s.ShardOf(entity)})
}

// NotePayload returns a packed Note.
func NotePayload(serial uint32) []byte {
	return []byte{byte(serial), byte(serial >> 8), byte(serial >> 16), byte(serial >> 24)}
}

// World is a State that tests change, and the views of it as of the last Commit.
type World struct {
	State
	Catalog     *feed.Catalog
	Wrap, Keyed bool
	// OpenWorld is set if there are rooms beside the open world.
	OpenWorld bool
	// ChunkRows is small at first, so that rows often change chunks.
	ChunkRows int
	// Resolved counts the look-ups of keys.
	Resolved atomic.Int64
	// Now is the state at the last Commit.
	Now     *State
	version uint64
	ids     map[string]uint64
	views   []view
	// revision counts the calls of AddShards.
	revision uint64
}

// NewWorld returns an empty world before its first Commit.
func NewWorld(wrap bool) *World {
	s := &scenario.Scenario{TickRate: 30, World: scenario.World{Size: [2]float64{Size, Size}, Wrap: wrap}}
	return &World{
		State:   State{Entities: map[uint64]Entity{}, Keys: map[string]uint64{}, Players: map[string]contract.Player{}},
		Catalog: feed.NewCatalog(Schema, s, Shards), Wrap: wrap, ChunkRows: 4, ids: map[string]uint64{}, views: make([]view, Shards),
	}
}

// UseRooms makes the world a keyed one. Shards still go by position, which a gateway cannot tell.
func (w *World) UseRooms() {
	s := &scenario.Scenario{TickRate: 30, World: scenario.World{Size: [2]float64{Size, Size}, Wrap: w.Wrap, Keyed: true}}
	w.Catalog, w.Keyed = feed.NewCatalog(Schema, s, Shards), true
}

// UseOpenWorld gives the world rooms beside its open world.
func (w *World) UseOpenWorld() {
	s := &scenario.Scenario{TickRate: 30, World: scenario.World{Size: [2]float64{Size, Size}, Wrap: w.Wrap, Rooms: true}}
	w.Catalog, w.OpenWorld = feed.NewCatalog(Schema, s, Shards), true
}

// AddShards is a revision at the last boundary. Each new shard is empty there, and takes over a strip of the world
// in the next tick, for as long as strips are left.
func (w *World) AddShards(n int) {
	for range n {
		w.views = append(w.views, view{world: w, shard: len(w.views)})
	}
	w.Added += n
	w.revision++
}

// program is as much of one as a publisher asks for.
type program struct {
	contract.Program
	shards int
}

func (p program) Shards() int { return p.shards }

// Change changes an entity, or creates it.
func (w *World) Change(id uint64, change func(*Entity)) {
	e := w.Entities[id]
	change(&e)
	w.Entities[id] = e
}

// Place moves an entity, or creates it.
func (w *World) Place(id uint64, x, y float64) {
	w.Change(id, func(e *Entity) { e.Position = &Position{X: x, Y: y} })
}

// Commit ends a tick: the views show the state, and the next tick starts. The first ends State.Tick.
func (w *World) Commit() {
	w.Now = w.Clone()
	w.version++
	members := make([][]uint64, len(w.views))
	for _, id := range slices.Sorted(maps.Keys(w.Entities)) {
		members[w.ShardOf(id)] = append(members[w.ShardOf(id)], id)
	}
	for shard := range w.views {
		old := w.views[shard]
		v := view{world: w, shard: shard, members: members[shard]}
		for _, id := range old.members {
			if _, alive := w.Entities[id]; !alive {
				v.destroyed = append(v.destroyed, id)
			} else if w.ShardOf(id) != shard {
				v.handedOff = append(v.handedOff, id)
			}
		}
		v.layOut(old.chunks)
		w.views[shard] = v
	}
	w.Tick, w.Events, w.Departures, w.Refusals = w.Tick+1, nil, nil, nil
}

// Rest ends a tick in which nothing has happened. It is quicker than Commit.
func (w *World) Rest() {
	now := *w.Now
	now.Tick, w.Now = w.Tick, &now
	w.Tick++
}

// Boundary returns the boundary of a node that holds these shards, or all if none is named.
func (w *World) Boundary(shards ...int) contract.Boundary {
	return contract.Boundary{Tick: w.Now.Tick, History: w.Now.History, Revision: w.revision, Program: program{shards: len(w.views)}, Visit: func(fn func(contract.View)) {
		for shard := range w.views {
			if shards == nil || slices.Contains(shards, shard) {
				fn(&w.views[shard])
			}
		}
	}}
}

type view struct {
	world                         *World
	shard                         int
	members, destroyed, handedOff []uint64
	chunks                        []*contract.Chunk
}

// layOut puts the members in chunks, and raises the versions of just the columns that differ from before.
func (v *view) layOut(before []*contract.Chunk) {
	archetypes := map[string][]uint64{}
	for _, id := range v.members {
		e := v.world.Now.Entities[id]
		key := fmt.Sprint(e.Position != nil, e.Health != nil, e.Purse != nil, e.Orders != nil, e.Burning, e.Mode, e.Template != 0, e.Access != contract.Access{}, e.Room != contract.Room{})
		archetypes[key] = append(archetypes[key], id)
	}
	for _, key := range slices.Sorted(maps.Keys(archetypes)) {
		for rows := range slices.Chunk(archetypes[key], v.world.ChunkRows) {
			key += "+"
			if v.world.ids[key] == 0 {
				v.world.ids[key] = uint64(len(v.world.ids) + 1)
			}
			c := v.chunk(v.world.ids[key], rows)
			if i := slices.IndexFunc(before, func(old *contract.Chunk) bool { return old.ID == c.ID }); i >= 0 {
				keepVersions(c, before[i])
			}
			v.chunks = append(v.chunks, c)
		}
	}
}

func (v *view) chunk(id uint64, rows []uint64) *contract.Chunk {
	entities, version := v.world.Now.Entities, v.world.version
	c, first := &contract.Chunk{ID: id, Entities: rows, Version: version}, entities[rows[0]]
	for _, row := range rows {
		e := entities[row]
		if p := e.Position; p != nil {
			c.Positions = append(c.Positions, [3]float64{p.X, p.Y, p.Z})
		}
		if e.Room != (contract.Room{}) {
			c.Rooms = append(c.Rooms, e.Room)
		}
		if e.Template != 0 {
			c.Templates = append(c.Templates, e.Template)
		}
		if e.Access != (contract.Access{}) {
			c.Access = append(c.Access, e.Access)
		}
	}
	for element := range Schema.Elements {
		if memory, has := first.memory(element); has && element != bag {
			column := contract.Column{Element: element, Data: slices.Clone(memory), Version: version}
			for _, row := range rows[1:] {
				if e := entities[row]; element != mode {
					more, _ := e.memory(element)
					column.Data, column.Stride = append(column.Data, more...), len(memory)
				}
			}
			c.Columns = append(c.Columns, column)
		}
	}
	return c
}

func keepVersions(c, old *contract.Chunk) {
	if !slices.Equal(c.Entities, old.Entities) {
		return
	}
	same := slices.Equal(c.Templates, old.Templates) && slices.Equal(c.Access, old.Access) && slices.Equal(c.Rooms, old.Rooms)
	for i := range c.Columns {
		if bytes.Equal(c.Columns[i].Data, old.Columns[i].Data) {
			c.Columns[i].Version = old.Columns[i].Version
		} else {
			same = false
		}
	}
	if same {
		c.Version = old.Version
	}
}

func (v *view) Shard() int               { return v.shard }
func (v *view) Version() uint64          { return v.world.version }
func (v *view) Destroyed() []uint64      { return v.destroyed }
func (v *view) HandedOff() []uint64      { return v.handedOff }
func (v *view) Home(key string) int      { return len(key) % Shards }
func (v *view) Holds(entity uint64) bool { return slices.Contains(v.members, entity) }
func (v *view) DroppedRecords() uint64   { return 0 }

func (v *view) Outbox() []contract.Record {
	if v.shard >= Shards {
		return nil
	}
	return v.world.Now.Outbox[v.shard]
}

func (v *view) Chunks(fn func(*contract.Chunk)) {
	for _, c := range v.chunks {
		fn(c)
	}
}

func (v *view) Read(dst []byte, entity uint64, element int) ([]byte, bool) {
	e := v.world.Now.Entities[entity]
	data, ok := e.Packed(element)
	return append(dst, data...), ok && v.Holds(entity)
}

func (v *view) Resolve(key string) (uint64, bool) {
	v.world.Resolved.Add(1)
	entity, ok := v.world.Now.Keys[key]
	return entity, ok && v.Home(key) == v.shard
}

func (v *view) Events() (events []contract.Event) {
	for _, e := range v.world.Now.Events {
		if e.Shard == v.shard {
			events = append(events, e.Event)
		}
	}
	return events
}

func (v *view) Players() (players []contract.Player) {
	for _, key := range slices.Sorted(maps.Keys(v.world.Now.Players)) {
		if p := v.world.Now.Players[key]; v.Holds(p.Entity) {
			players = append(players, p)
		}
	}
	return players
}

func (v *view) Departures() []contract.Departure {
	if v.shard != 1 {
		return nil
	}
	return v.world.Now.Departures
}

func (v *view) Refusals() []contract.Refusal {
	if v.shard != 1 {
		return nil
	}
	return v.world.Now.Refusals
}

func (v *view) Global(dst []byte, global int) []byte {
	if !Schema.Globals[global].Replicated {
		panic("a global that is not replicated was read")
	}
	return append(dst, NotePayload(v.world.Now.Score)...)
}
