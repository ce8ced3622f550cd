package shard_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// This file runs scripts on a sharded world and on a plain model of one world, and compares them after every tick.

const firstSide, sight = 64, 3

type (
	label struct{ N int }
	note  struct{ ID int }
)

// action is something that an entity does in a tick.
type action struct {
	actor ecs.Entity
	jump  *space.Position
	die   bool
	send  *letter
	// cancel is a letter that was sent in an earlier tick.
	cancel *letter
	// spawn is where to create an entity, under key if that is not zero.
	spawn *space.Position
	key   uint64
	label int
	// enter is the room to change to at once, sendTo the one to send a target to, and destroy one to destroy.
	enter, sendTo, destroy uint64
	target                 ecs.Entity
}

type letter struct {
	to    ecs.Entity
	key   uint64
	delay int
	back  bool

	id        int
	from      ecs.Entity
	sent, due uint64
	name      string // "note", "returned" or "taken"
	cancelled bool
	timer     signals.Timer
}

type arrival struct {
	name string
	id   int
	from ecs.Entity
	sent uint64
}

type model struct {
	t        *testing.T
	world    *throngtest.World
	sim      *shard.Simulation
	wrap     bool
	side     float64
	hasRooms bool

	// The script, and what the engine has done with it.
	mu      sync.Mutex
	script  map[uint64][]action
	arrived map[ecs.Entity][]arrival
	seen    map[ecs.Entity][]int

	at     map[ecs.Entity]space.Position
	labels map[ecs.Entity]int
	rooms  map[ecs.Entity]signals.Key
	// orders are the last tick's actions that take effect in the next.
	orders    []action
	keys      map[uint64]ecs.Entity
	pending   []*letter
	ever      []ecs.Entity
	next      int
	delivered map[string]int
}

// openWorld is the number that stands for no room.
const openWorld = 1

func roomNumbered(n uint64) signals.Key {
	if n == openWorld {
		return signals.Key{}
	}
	return signals.NumberKey(1000 + n)
}

func newModel(t *testing.T, columns, rows int, wrap bool, set ...string) *model {
	m := &model{
		t: t, wrap: wrap, side: firstSide, rooms: map[ecs.Entity]signals.Key{}, hasRooms: slices.Contains(set, "world.rooms=true"),
		script: map[uint64][]action{}, delivered: map[string]int{},
		at: map[ecs.Entity]space.Position{}, labels: map[ecs.Entity]int{}, keys: map[uint64]ecs.Entity{},
	}
	m.sim = shard.NewSimulation("model")
	shard.Fragment[label](m.sim, "label", shard.Visible())
	shard.Signal[note](m.sim, "note")
	m.sim.Processor("receive", m.receive)
	m.sim.Processor("act", m.act)
	m.world = throngtest.New(t, m.sim, throngtest.Options{
		Scenario: fmt.Sprintf("world: {size: [%d, %d], shards: [%d, %d], wrap: %t}", firstSide, firstSide, columns, rows, wrap),
		Set:      set,
	})
	return m
}

func (m *model) receive(p *ecs.Processor) {
	q := p.Query()
	positions, rooms := ecs.Read[space.Position](q), ecs.Read[space.Room](q, ecs.Optional)
	in := signals.NewInbox(p, q)
	notes, returned := signals.Receive(in, signals.Of[note](p)), signals.Returned(in, signals.Of[note](p))
	signals.Receive(in, signals.Of[shard.KeyTaken](p))
	near := space.NewNeighbourhood(p, sight)
	labels := space.Read[label](near)
	p.Run(func(ctx *ecs.Context) {
		m.mu.Lock()
		defer m.mu.Unlock()
		for mail := range in.Entities(ctx) {
			for d := range mail.Deliveries() {
				got := arrival{name: "taken", sent: d.Sent()}
				if n, ok := notes.Payload(d); ok {
					got = arrival{"note", n.ID, d.From(), d.Sent()}
				} else if n, ok := returned.Payload(d); ok {
					got = arrival{"returned", n.ID, 0, d.Sent()}
				}
				m.arrived[d.Entity()] = append(m.arrived[d.Entity()], got)
			}
		}
		for chunk := range q.Chunks(ctx) {
			for i, e := range chunk.Entities() {
				var room space.Room
				if all := rooms.Of(chunk); all != nil {
					room = all[i]
				}
				for n := range near.In(room).Circle(positions.Of(chunk)[i], sight) {
					m.seen[e] = append(m.seen[e], labels.Get(n).N)
				}
			}
		}
	})
}

func (m *model) act(p *ecs.Processor) {
	p.After("receive")
	positions := ecs.Write[space.Position](p.Query())
	notes, registry := signals.Of[note](p), p.World().Registry()
	p.Run(func(ctx *ecs.Context) {
		for _, a := range m.script[ctx.Tick] {
			switch {
			case !ctx.Alive(a.actor):
			case a.jump != nil:
				*positions.Find(ctx, a.actor) = *a.jump
			case a.enter != 0:
				ecs.Set(ctx.Defer(), a.actor, space.Room{Key: roomNumbered(a.enter)})
			case a.sendTo != 0:
				shard.SendToRoom(ctx, a.target, roomNumbered(a.sendTo), landing(a))
			case a.destroy != 0:
				shard.DestroyRoom(ctx, roomNumbered(a.destroy))
			case a.die:
				ctx.Defer().Destroy(a.actor)
			case a.send != nil:
				e := signals.Envelope{From: a.actor, To: a.send.to, Delay: a.send.delay, Return: a.send.back}
				if a.send.key != 0 {
					e.Key = signals.NumberKey(a.send.key)
				}
				a.send.timer = notes.Send(ctx, e, note{a.send.id})
			case a.cancel != nil:
				if got, want := notes.Cancel(ctx, a.cancel.timer), ctx.Tick+2 <= a.cancel.due; got != want {
					panic(fmt.Sprintf("Cancel says %t in tick %d for a signal due in %d", got, ctx.Tick, a.cancel.due))
				}
			case a.key != 0:
				shard.SpawnUnder(ctx, signals.NumberKey(a.key), ecs.NewBundle(registry, *a.spawn, label{a.label}), a.actor)
			default:
				ctx.Defer().Create(ecs.NewBundle(registry, *a.spawn, label{a.label}))
			}
		}
	})
}

func landing(a action) space.Position {
	return space.Position{X: float64(a.label % 9), Y: float64(a.label % 70)}
}

// place adds an entity from outside. That takes a tick, in which nothing may be due.
func (m *model) place(x, y float64) ecs.Entity {
	m.next++
	m.arrived, m.seen = map[ecs.Entity][]arrival{}, map[ecs.Entity][]int{}
	e := m.world.Spawn("", space.Position{X: x, Y: y}, label{m.next})
	m.born(e, m.next, space.Position{X: x, Y: y})
	return e
}

func (m *model) born(e ecs.Entity, n int, at space.Position) {
	if slices.Contains(m.ever, e) {
		m.t.Fatalf("tick %d: the handle %s is given out again", m.world.Tick(), e)
	}
	m.labels[e], m.ever = n, append(m.ever, e)
	m.move(e, at)
}

func (m *model) move(e ecs.Entity, to space.Position) {
	if m.wrap {
		to.X, to.Y = math.Mod(math.Mod(to.X, m.side)+m.side, m.side), math.Mod(math.Mod(to.Y, m.side)+m.side, m.side)
	}
	m.at[e] = to
}

func (m *model) alive() []ecs.Entity { return slices.Sorted(maps.Keys(m.at)) }

// tick runs one tick on both, and compares them.
func (m *model) tick(actions ...action) {
	m.t.Helper()
	now := m.world.Tick() + 1
	for i := range actions {
		m.next++
		actions[i].label = m.next
		if actions[i].send != nil {
			l := actions[i].send
			l.id, l.from, l.sent, l.due, l.name = m.next, actions[i].actor, now, now+uint64(max(l.delay, 1)), "note"
		}
	}
	m.script[now], m.arrived, m.seen = actions, map[ecs.Entity][]arrival{}, map[ecs.Entity][]int{}
	m.world.Step(1)
	for e, at := range m.at { // A new size counts from the round before the tick.
		m.move(e, at)
	}
	doomed := m.doomed()
	m.checkNeighbours(now, doomed)
	for _, e := range doomed {
		m.kill(e)
		m.delivered["destroyed"]++
	}
	m.checkArrivals(now)
	m.apply(now, slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return slices.Contains(doomed, a.actor) }))
	for e, want := range m.at {
		if got, ok := throngtest.TryGet[space.Position](m.world, e); !ok || got != want {
			m.t.Fatalf("tick %d: %s is at %v (%t), want %v", now, e, got, ok, want)
		}
	}
	if m.world.Len() != len(m.at) {
		m.t.Fatalf("tick %d: the world has %d entities, the model %d", now, m.world.Len(), len(m.at))
	}
}

func (m *model) checkArrivals(now uint64) {
	m.t.Helper()
	want := map[ecs.Entity][]arrival{}
	for _, l := range m.pending {
		if l.due != now || l.cancelled {
			continue
		}
		to := cmp.Or(l.to, m.keys[l.key])
		if _, alive := m.at[to]; alive {
			want[to] = append(want[to], arrival{l.name, l.id, l.from, l.sent})
			m.delivered[l.name]++
			continue
		}
		m.delivered["dead"]++
		if l.back {
			m.pending = append(m.pending, &letter{to: l.from, id: l.id, sent: now, due: now + 1, name: "returned"})
		}
	}
	for e, got := range m.arrived {
		lastOf := map[ecs.Entity]int{}
		for i, a := range got {
			if i > 0 && a.sent < got[i-1].sent || a.from != 0 && a.id < lastOf[a.from] {
				m.t.Fatalf("tick %d: %s got its signals out of order: %v", now, e, got)
			}
			lastOf[a.from] = a.id
		}
		slices.SortFunc(got, byID)
	}
	for _, list := range want {
		slices.SortFunc(list, byID)
	}
	if !maps.EqualFunc(m.arrived, want, slices.Equal) {
		m.t.Fatalf("tick %d:\n got %v\nwant %v", now, m.arrived, want)
	}
}

func byID(a, b arrival) int { return a.id - b.id }

// checkNeighbours expects the doomed to be seen, since neighbours are as of the last tick's end.
func (m *model) checkNeighbours(now uint64, doomed []ecs.Entity) {
	m.t.Helper()
	shape := space.World{Width: m.side, Height: m.side, Wrap: m.wrap}
	for e, at := range m.at {
		if slices.Contains(doomed, e) {
			continue
		}
		var want []int
		for other, there := range m.at {
			if dx, dy := shape.Offset(at, there); dx*dx+dy*dy <= sight*sight && m.rooms[e] == m.rooms[other] {
				want = append(want, m.labels[other])
			}
		}
		slices.Sort(want)
		slices.Sort(m.seen[e])
		if !slices.Equal(m.seen[e], want) {
			m.t.Fatalf("tick %d: %s at %v sees %v, want %v", now, e, at, m.seen[e], want)
		}
	}
}

func (m *model) apply(now uint64, actions []action) {
	m.t.Helper()
	handles := map[int]ecs.Entity{}
	for e, l := range throngtest.All[label](m.world) {
		handles[l.N] = e
	}
	for _, a := range actions {
		switch {
		case a.jump != nil:
			m.move(a.actor, *a.jump)
		case a.enter != 0:
			m.rooms[a.actor] = roomNumbered(a.enter)
		case a.send != nil:
			m.pending = append(m.pending, a.send)
		case a.cancel != nil && now+2 <= a.cancel.due:
			a.cancel.cancelled = true
		}
	}
	m.applyRooms(actions)
	// Which of several spawners wins a free key is up to the engine, but exactly one must.
	for _, a := range actions {
		switch e := handles[a.label]; {
		case a.spawn == nil:
		case e != 0 && m.keys[a.key] == 0:
			m.born(e, a.label, *a.spawn)
			if a.key != 0 {
				m.keys[a.key] = e
			}
		case e == 0 && a.key != 0:
			m.pending = append(m.pending, &letter{to: a.actor, sent: now + 1, due: now + 2, name: "taken"})
		default:
			m.t.Fatalf("tick %d: the spawn under key %d gave %s, and the key has %s", now, a.key, e, m.keys[a.key])
		}
	}
	for _, a := range actions {
		if a.key != 0 && m.keys[a.key] == 0 {
			m.t.Fatalf("tick %d: nobody got the free key %d", now, a.key)
		}
	}
}

// doomed lists those in the rooms that the last tick has destroyed, unless it has sent them somewhere.
func (m *model) doomed() (doomed []ecs.Entity) {
	for e, room := range m.rooms {
		if slices.ContainsFunc(m.orders, func(a action) bool { return a.destroy != 0 && room == roomNumbered(a.destroy) }) &&
			!slices.ContainsFunc(m.orders, func(a action) bool { return a.sendTo != 0 && a.target == e }) {
			doomed = append(doomed, e)
		}
	}
	return doomed
}

func (m *model) kill(victim ecs.Entity) {
	delete(m.at, victim)
	delete(m.rooms, victim)
	maps.DeleteFunc(m.keys, func(_ uint64, e ecs.Entity) bool { return e == victim })
}

// applyRooms has the dead die, and then follows the last tick's orders to move.
func (m *model) applyRooms(actions []action) {
	for _, a := range actions {
		if a.die {
			m.kill(a.actor)
		}
	}
	for _, a := range m.orders {
		if _, alive := m.at[a.target]; alive && a.sendTo != 0 {
			m.rooms[a.target] = roomNumbered(a.sendTo)
			m.move(a.target, landing(a))
			m.delivered["sent"]++
		}
	}
	m.orders = actions
}

// reshape revises the world between two ticks.
func (m *model) reshape(side float64, set ...string) {
	m.t.Helper()
	if _, err := m.world.Revise(throngtest.Revision{Set: append(set, fmt.Sprintf("world.size=[%v, %v]", side, side))}); err != nil {
		m.t.Fatal(err)
	}
	m.side, m.hasRooms = side, m.hasRooms || slices.Contains(set, "world.rooms=true")
}

// finish lets all signals arrive, and checks that a run with moves gives the same state.
func (m *model) finish() {
	m.t.Helper()
	for slices.ContainsFunc(m.pending, func(l *letter) bool { return l.due > m.world.Tick() }) {
		m.tick()
	}
	m.t.Setenv("THRONGTEST_PROCESS", "off") // The processors follow this model's script, which a new process lacks.
	m.world.AssertDeterministic()
}
