package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	defaultQueryLimit = 100
	maxQueryLimit     = 10_000
	// maxQueryBytes bounds the packed values in an answer. A query for large entities lists fewer.
	maxQueryBytes = 4 << 20
	// positionElement is the position's index in every schema.
	positionElement = 0
)

// query is what each node is asked. It has names, since builds may order their types differently.
type query struct {
	Entity    uint64
	Fragments []string
	Template  string
	Box       []float64
	Room      contract.Room
	// OpenWorld leaves out the entities that are in rooms.
	OpenWorld bool
	After     uint64
	Limit     int
	// Explain asks for each entity's explanation too.
	Explain bool
}

type queryAnswer struct {
	Total    uint64
	Entities []foundEntity
}

type foundEntity struct {
	ID                        uint64
	Shard                     int
	Node, Template, Fragments string
	Explanation               *pb.Explanation `json:",omitempty"`

	template uint16
}

func (e foundEntity) state() *pb.EntityState {
	return &pb.EntityState{Id: e.ID, Shard: uint32(e.Shard), Node: e.Node, Template: e.Template, Fragments: e.Fragments}
}

// lowest returns the limit entities with the lowest IDs, in order.
func lowest(entities []foundEntity, limit int) []foundEntity {
	slices.SortFunc(entities, func(a, b foundEntity) int { return cmp.Compare(a.ID, b.ID) })
	return entities[:min(len(entities), limit)]
}

func (o *operator) QueryEntities(ctx context.Context, r *connect.Request[pb.QueryEntitiesRequest]) (*connect.Response[pb.QueryEntitiesResponse], error) {
	if err := checkBox(r.Msg.Box); err != nil {
		return nil, err
	}
	if r.Msg.Limit > maxQueryLimit {
		return nil, invalid("a query lists at most %d entities at a time", maxQueryLimit)
	}
	tick, found, err := o.query(ctx, query{
		Fragments: r.Msg.Fragments, Template: r.Msg.Template, Box: r.Msg.Box, Room: parseRoom(r.Msg.Room),
		After: r.Msg.After, Limit: cmp.Or(int(r.Msg.Limit), defaultQueryLimit),
	})
	if err != nil {
		return nil, err
	}
	response := &pb.QueryEntitiesResponse{Tick: tick, Total: found.Total}
	for _, entity := range found.Entities {
		response.Entities = append(response.Entities, entity.state())
	}
	return respond(response, nil)
}

func checkBox(box []float64) error {
	unbounded := func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }
	if len(box) != 0 && (len(box) != 4 || slices.ContainsFunc(box, unbounded) || box[0] > box[2] || box[1] > box[3]) {
		return invalid("a box is X0,Y0,X1,Y1 with X0 <= X1 and Y0 <= Y1, not %v", box[:min(len(box), 8)])
	}
	return nil
}

func parseRoom(name string) contract.Room {
	if name == "" {
		return contract.Room{}
	}
	key := signalqueue.ParseKey(name)
	return contract.Room{key.High, key.Low}
}

func (o *operator) GetEntity(ctx context.Context, r *connect.Request[pb.GetEntityRequest]) (*connect.Response[pb.GetEntityResponse], error) {
	found, err := o.entity(ctx, r.Msg.Target)
	if r.Msg.AllowMissing && connect.CodeOf(err) == connect.CodeNotFound {
		return respond(&pb.GetEntityResponse{}, nil)
	}
	return respond(found, err)
}

func (o *operator) entity(ctx context.Context, target *pb.EntityTarget) (*pb.GetEntityResponse, error) {
	id, err := o.resolve(ctx, target)
	if err != nil {
		return nil, err
	}
	tick, found, err := o.query(ctx, query{Entity: id, Limit: 1, Explain: true})
	if err != nil {
		return nil, err
	}
	if len(found.Entities) == 0 {
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("there is no entity %d at tick %d", id, tick))
	}
	return &pb.GetEntityResponse{Tick: tick, Entity: found.Entities[0].state(), Explanation: found.Entities[0].Explanation}, nil
}

func (o *operator) resolve(ctx context.Context, target *pb.EntityTarget) (uint64, error) {
	if err := checkTarget(target); err != nil || target.GetId() != 0 {
		return target.GetId(), err
	}
	tick, ids, err := ask[uint64](ctx, o.node, topicResolve, target.GetKey())
	if err != nil {
		return 0, err
	}
	if id := cmp.Or(ids...); id != 0 {
		return id, nil
	}
	return 0, connect.NewError(connect.CodeNotFound, fmt.Errorf("no entity has the key %.128q at tick %d", target.GetKey(), tick))
}

func answerResolve(b contract.Boundary, key string) uint64 {
	var found atomic.Uint64
	b.Visit(func(v contract.View) {
		if id, ok := v.Resolve(key); ok {
			found.Store(id)
		}
	})
	return found.Load()
}

func (o *operator) query(ctx context.Context, q query) (tick uint64, all queryAnswer, err error) {
	w, err := o.world()
	if err != nil {
		return 0, all, err
	}
	if q.Room == (contract.Room{}) {
		shape := w.Scenario().World
		q.OpenWorld = len(q.Box) > 0 && shape.Rooms && !shape.Keyed
	} else if err := checkHasRooms(w); err != nil {
		return 0, all, err
	}
	m, err := newMatcher(w.Schema(), q)
	if err != nil {
		return 0, all, err
	}
	tick, answers, err := ask[queryAnswer](ctx, o.node, topicQuery, q)
	if err != nil {
		return 0, all, err
	}
	for _, answer := range answers {
		all.Total += answer.Total
		all.Entities = append(all.Entities, answer.Entities...)
	}
	all.Entities = lowest(all.Entities, m.Limit)
	return tick, all, nil
}

// answerQuery first picks the entities and then reads only those, since the world waits meanwhile.
func (o *operator) answerQuery(b contract.Boundary, q query) queryAnswer {
	var answer queryAnswer
	m, err := newMatcher(b.Program.Schema(), q)
	if err != nil {
		return answer
	}
	var mu sync.Mutex
	b.Visit(func(v contract.View) {
		found, total := m.scan(v)
		mu.Lock()
		defer mu.Unlock()
		answer.Total += total
		answer.Entities = append(answer.Entities, found...)
		if len(answer.Entities) > 2*m.Limit {
			answer.Entities = lowest(answer.Entities, m.Limit)
		}
	})
	answer.Entities = lowest(answer.Entities, m.Limit)
	byShard := map[int][]*foundEntity{}
	for i := range answer.Entities {
		entity := &answer.Entities[i]
		entity.Node = o.node.Name()
		byShard[entity.Shard] = append(byShard[entity.Shard], entity)
	}
	b.Visit(func(v contract.View) {
		for _, entity := range byShard[v.Shard()] {
			m.describe(v, entity)
			if explainer, ok := v.(contract.Explainer); ok && q.Explain {
				entity.Explanation = explainer.Explain(entity.ID)
			}
		}
	})
	return answer
}

// matcher is a query with its names resolved.
type matcher struct {
	query
	schema *contract.Schema
	// template counts from 1.
	template uint16
	// Matching entities have all of perChunk and perEntity.
	perChunk, perEntity, shown []int
}

func newMatcher(schema *contract.Schema, q query) (*matcher, error) {
	m := &matcher{query: q, schema: schema}
	if q.Template != "" {
		i, err := findTemplate(schema, q.Template)
		if err != nil {
			return nil, err
		}
		m.template = uint16(i + 1)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(q.Fragments))) {
		i, err := findFragment(schema, name)
		if err != nil {
			return nil, err
		}
		if kind := schema.Elements[i].Kind; kind == "sparse" || kind == "sparse_tag" {
			m.perEntity = append(m.perEntity, i)
		} else {
			m.perChunk = append(m.perChunk, i)
		}
	}
	size := 1
	for i, element := range schema.Elements {
		// The template is shown by its name.
		byDefault := len(q.Fragments) == 0 && element.Name != "throng.template"
		if readable(element) && (byDefault || i == positionElement || slices.Contains(q.Fragments, element.Name)) {
			m.shown = append(m.shown, i)
			if element.Type != nil {
				size += element.Type.PackedSize
			}
		}
	}
	m.Limit = max(1, min(q.Limit, maxQueryBytes/size))
	return m, nil
}

// scan counts the matches on a shard, and returns those that may be listed.
func (m *matcher) scan(v contract.View) (found []foundEntity, total uint64) {
	if m.Entity != 0 && !v.Holds(m.Entity) {
		return nil, 0
	}
	var scratch []byte
	hasAll := func(id uint64, elements []int) bool {
		for _, element := range elements {
			var ok bool
			if scratch, ok = v.Read(scratch[:0], id, element); !ok {
				return false
			}
		}
		return true
	}
	ceiling := uint64(math.MaxUint64)
	v.Chunks(func(c *contract.Chunk) {
		if !hasAll(c.Entities[0], m.perChunk) {
			return
		}
		for row, id := range c.Entities {
			var template uint16
			if c.Templates != nil {
				template = c.Templates[row]
			}
			if m.Entity != 0 && id != m.Entity || m.template != 0 && template != m.template || !m.inBox(c, row) || !m.inRoom(c, row) || !hasAll(id, m.perEntity) {
				continue
			}
			total++
			if id > m.After && id <= ceiling {
				found = append(found, foundEntity{ID: id, Shard: v.Shard(), template: template})
			}
		}
		if len(found) > 2*m.Limit {
			found = lowest(found, m.Limit)
			ceiling = found[m.Limit-1].ID
		}
	})
	return lowest(found, m.Limit), total
}

func (m *matcher) inBox(c *contract.Chunk, row int) bool {
	if len(m.Box) != 4 || c.Positions == nil {
		return len(m.Box) != 4
	}
	p := &c.Positions[row]
	return p[0] >= m.Box[0] && p[1] >= m.Box[1] && p[0] <= m.Box[2] && p[1] <= m.Box[3]
}

func (m *matcher) inRoom(c *contract.Chunk, row int) bool {
	var room contract.Room
	if c.Rooms != nil {
		room = c.Rooms[row]
	}
	return room == m.Room || m.Room == contract.Room{} && !m.OpenWorld
}

func (m *matcher) describe(v contract.View, entity *foundEntity) {
	if t := int(entity.template); t > 0 && t <= len(m.schema.Templates) {
		entity.Template = m.schema.Templates[t-1].Name
	}
	out := []byte{'{'}
	for _, i := range m.shown {
		payload, ok := v.Read(nil, entity.ID, i)
		if !ok {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		element := m.schema.Elements[i]
		name, _ := json.Marshal(element.Name) // a string always marshals
		out = append(append(out, name...), ':')
		if element.Type == nil {
			out = append(out, "{}"...)
		} else {
			out = element.Type.AppendJSON(out, payload)
		}
	}
	entity.Fragments = string(append(out, '}'))
}
