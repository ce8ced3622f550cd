package ecs_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
)

// element lets the model treat every type as a small number.
type element struct {
	name     string
	value    func(n int32) any
	get      func(ecs.View) (int32, bool)
	add, set func(ecs.Target, ecs.Entity, int32)
	fastAdd  func(*ecs.World, ecs.Entity, int32)
	addBatch func(*ecs.World, []ecs.Entity, []int32)
	remove   func(ecs.Target, ecs.Entity)
	fastDrop func(*ecs.World, ecs.Entity)
	with     func(*ecs.Query, ecs.Presence)
	without  func(*ecs.Query)
	onAdd    func(*ecs.Processor) *ecs.Query
	onRemove func(*ecs.Processor) *ecs.Query
	keep     func(int32) int32 // what the type remembers of a number
}

func elementOf[T any](name string, wrap func(int32) T, unwrap func(T) int32) *element {
	return &element{
		name:  name,
		value: func(n int32) any { return wrap(n) },
		get: func(v ecs.View) (int32, bool) {
			if value, has := ecs.TryGet[T](v); has {
				return unwrap(value), true
			}
			return 0, false
		},
		add:     func(to ecs.Target, e ecs.Entity, n int32) { ecs.Add(to, e, wrap(n)) },
		set:     func(to ecs.Target, e ecs.Entity, n int32) { ecs.Set(to, e, wrap(n)) },
		fastAdd: func(w *ecs.World, e ecs.Entity, n int32) { ecs.Access[T](w).Add(e, wrap(n)) },
		addBatch: func(w *ecs.World, entities []ecs.Entity, numbers []int32) {
			var values []T
			for _, n := range numbers {
				values = append(values, wrap(n))
			}
			ecs.AddBatch(w, entities, values...)
		},
		remove:   ecs.Remove[T],
		fastDrop: func(w *ecs.World, e ecs.Entity) { ecs.Access[T](w).Remove(e) },
		with:     func(q *ecs.Query, p ecs.Presence) { ecs.With[T](q, p) },
		without:  ecs.Without[T],
		onAdd:    ecs.OnAdd[T],
		onRemove: ecs.OnRemove[T],
		keep:     func(n int32) int32 { return unwrap(wrap(n)) },
	}
}

func presenceOf[T any](name string) *element {
	return elementOf(name, func(int32) (v T) { return v }, func(T) int32 { return 0 })
}

var (
	elements = []*element{
		elementOf("position", func(n int32) Position { return Position{Y: float64(n)} }, func(p Position) int32 { return int32(p.Y) }),
		elementOf("health", func(n int32) Health { return Health{HP: n} }, func(h Health) int32 { return h.HP }),
		elementOf("squad", func(n int32) Squad { return Squad{ID: n % 3} }, func(s Squad) int32 { return s.ID }),
		elementOf("limits", func(n int32) Limits { return Limits{n % 2} }, func(l Limits) int32 { return l.Speed }),
		elementOf("burn", func(n int32) Burn { return Burn{n} }, func(b Burn) int32 { return b.Ticks }),
		elementOf("path", func(n int32) Path { return Path{[]byte{byte(n)}} }, func(p Path) int32 { return int32(p.Steps[0]) }),
		presenceOf[Red]("red"), presenceOf[Selected]("selected"), presenceOf[Budget]("budget"),
	}
	velocity = presenceOf[Velocity]("velocity")
)

type values map[*element]int32

// model runs random operations on a world and on plain maps.
type model struct {
	*fixture
	rng      *rand.Rand
	entities map[ecs.Entity]values
	owners   map[ecs.Entity]ecs.Entity
	handles  []ecs.Entity // all that were ever given out
	known    map[ecs.Entity]bool
	balance  map[*element]map[ecs.Entity]int // adds less removes, as observers saw them
	script   func(*ecs.Commands)
	cleaned  map[ecs.Entity]int
}

func TestRandomOperationsMatchAModel(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := newModel(t, seed)
			for i := range 240 {
				m.operate()
				if i%12 == 0 {
					m.tick() // erases the dying
					runtime.GC()
					m.compare()
				}
			}
		})
	}
}

// newModel gives odd seeds observers, and every other pair a clean-up processor.
func newModel(t *testing.T, seed uint64) *model {
	m := &model{
		rng: rand.New(rand.NewPCG(seed, 1)), entities: map[ecs.Entity]values{}, owners: map[ecs.Entity]ecs.Entity{},
		known: map[ecs.Entity]bool{}, balance: map[*element]map[ecs.Entity]int{},
	}
	w := ecs.NewWorld(ecs.Config{Registry: newRegistry(), Checked: true})
	m.fixture = standalone(t, w)
	m.do("script", func(ctx *ecs.Context) {
		if script := m.script; script != nil {
			m.script = nil
			script(ctx.Defer())
		}
	})
	if seed&1 != 0 {
		m.observe()
	}
	if seed&2 != 0 {
		m.cleaned = map[ecs.Entity]int{}
		m.watch("clean-up", func(p *ecs.Processor) *ecs.Query {
			q := p.Query()
			q.Dying()
			return q
		}, func(_ *ecs.Context, e ecs.Entity) { m.cleaned[e]++ })
	}
	return m
}

func (m *model) observe() {
	for _, el := range elements {
		seen := map[ecs.Entity]int{}
		m.balance[el] = seen
		count := func(step, want int) func(*ecs.Context, ecs.Entity) {
			return func(ctx *ecs.Context, e ecs.Entity) {
				seen[e] += step
				if _, has := el.get(ctx.View(e)); !has || seen[e] != want {
					m.t.Errorf("observers of %s count %d for %s, which has it: %v", el.name, seen[e], e, has)
				}
			}
		}
		m.watch("add "+el.name, el.onAdd, count(1, 1))
		m.watch("remove "+el.name, el.onRemove, count(-1, 0))
	}
	// An entity that is given a velocity is replaced by another, from inside an observer.
	m.watch("replace", velocity.onAdd, func(ctx *ecs.Context, e ecs.Entity) {
		b, vs := m.someValues()
		m.born(ctx.Defer().Create(b), vs)
		ctx.Defer().Destroy(e)
		m.kill(e)
	})
}

func (m *model) number() int32         { return m.rng.Int32N(100) }
func (m *model) someElement() *element { return elements[m.rng.IntN(len(elements))] }

func (m *model) someValues() (*ecs.Bundle, values) {
	vs, b := values{}, m.bundle()
	for range m.rng.IntN(4) {
		el, n := m.someElement(), m.number()
		vs[el], b = el.keep(n), b.With(el.value(n))
	}
	return b, vs
}

// someHandle may be dead.
func (m *model) someHandle() ecs.Entity {
	if len(m.handles) == 0 {
		return 0
	}
	recent := min(len(m.handles), []int{8, 1 << 30}[m.rng.IntN(2)])
	return m.handles[len(m.handles)-1-m.rng.IntN(recent)]
}

func (m *model) someAlive() ecs.Entity {
	e := m.someHandle()
	if m.entities[e] == nil {
		b, vs := m.someValues()
		e = m.Create(b)
		m.born(e, vs)
	}
	return e
}

// someBatch mixes a run of handles, in either direction, with loose ones and duplicates.
func (m *model) someBatch() []ecs.Entity {
	start := m.rng.IntN(len(m.handles) + 1)
	batch := slices.Clone(m.handles[start:min(len(m.handles), start+m.rng.IntN(2500))])
	if m.rng.IntN(2) == 0 {
		slices.Reverse(batch)
	}
	for range m.rng.IntN(20) {
		batch = append(batch, m.someHandle())
	}
	return slices.DeleteFunc(batch, func(e ecs.Entity) bool { return m.State(e) == ecs.Dying })
}

func (m *model) born(e ecs.Entity, vs values) {
	if m.known[e] {
		m.t.Fatalf("handle %s was given out twice", e)
	}
	m.entities[e], m.known[e], m.handles = maps.Clone(vs), true, append(m.handles, e)
}

func (m *model) change(e ecs.Entity, add, remove values) {
	if vs := m.entities[e]; vs != nil {
		for el := range remove {
			delete(vs, el)
		}
		maps.Copy(vs, add)
	}
}

func (m *model) kill(e ecs.Entity) {
	delete(m.entities, e)
	delete(m.owners, e)
	for child, owner := range m.owners {
		if owner == e {
			m.kill(child)
		}
	}
}

func (m *model) operate() {
	el, n := m.someElement(), m.number()
	one := values{el: el.keep(n)}
	add, added := m.someValues()
	remove, removed := m.someValues()
	e := m.someAlive()
	switch m.rng.IntN(14) {
	case 0:
		reserved := m.Reserve()
		m.Build(reserved, add)
		m.born(reserved, added)
	case 1:
		m.CreateBatch(add, []int{3, 70, 2300}[m.rng.IntN(3)], func(c ecs.Chunk, _ int) {
			for _, e := range c.Entities() {
				m.born(e, added)
			}
		})
	case 2:
		el.add(m.World, e, n)
		m.change(e, one, nil)
	case 3:
		el.fastAdd(m.World, e, n)
		m.change(e, one, nil)
	case 4:
		el.fastDrop(m.World, e)
		m.change(e, nil, one)
	case 5:
		m.Change(e, add, remove)
		m.change(e, added, removed)
	case 6:
		batch := m.someBatch()
		m.ChangeBatch(batch, add, remove)
		for _, e := range batch {
			m.change(e, added, removed)
		}
	case 7:
		batch := m.someBatch()
		numbers := make([]int32, len(batch))
		for i, e := range batch {
			numbers[i] = m.number()
			m.change(e, values{el: el.keep(numbers[i])}, nil)
		}
		el.addBatch(m.World, batch, numbers)
	case 8:
		m.Destroy(e)
		m.kill(e)
	case 9:
		batch := m.someBatch()
		m.DestroyBatch(batch)
		for _, e := range batch {
			m.kill(e)
		}
	case 10:
		m.adopt(e)
	case 11:
		if len(m.balance) > 0 {
			velocity.add(m.World, e, 0)
		}
	default:
		m.deferSome()
	}
}

func (m *model) adopt(owner ecs.Entity) {
	for range 3 {
		child, above := m.someAlive(), owner
		for above != 0 && above != child {
			above = m.owners[above]
		}
		if above == 0 {
			m.SetOwner(child, owner)
			m.owners[child] = owner
		}
	}
}

// deferSome pushes commands in random order, and applies them to the model in flush order.
func (m *model) deferSome() {
	var stages [5][]func()
	m.script = func(c *ecs.Commands) {
		for range 40 {
			e, el, n := m.someHandle(), m.someElement(), m.number()
			add, remove := values{el: el.keep(n)}, values(nil)
			stage := m.rng.IntN(6)
			switch stage {
			case 0:
				el.add(c, e, n)
			case 1:
				more, moreValues := m.someValues()
				less, lessValues := m.someValues()
				c.Change(e, more, less)
				add, remove = moreValues, lessValues
			case 2:
				el.set(c, e, n)
			case 3:
				el.remove(c, e)
				add, remove = nil, add
			case 4:
				c.Destroy(e)
				stages[stage] = append(stages[stage], func() { m.kill(e) })
				continue
			default:
				b, vs := m.someValues()
				m.born(c.Create(b), vs)
				continue
			}
			stages[stage] = append(stages[stage], func() { m.change(e, add, remove) })
		}
	}
	m.tick()
	for _, apply := range slices.Concat(stages[:]...) {
		apply()
	}
}

func (m *model) compare() {
	t := m.t
	ok(t, m.host.Check())
	saved := m.host.Save(nil)
	ok(t, m.host.Load(saved, nil))
	if !bytes.Equal(saved, m.host.Save(nil)) {
		t.Fatal("a load changed the snapshot")
	}
	equal(t, m.Len(), len(m.entities))
	for _, e := range m.handles {
		vs, view := m.entities[e], m.View(e)
		if m.Alive(e) != (vs != nil) || m.Owner(e) != m.owners[e] || (m.cleaned != nil && vs == nil && m.cleaned[e] != 1) {
			t.Fatalf("%s is %s, owned by %s, cleaned up %d times", e, m.State(e), m.Owner(e), m.cleaned[e])
		}
		for _, el := range elements {
			got, has := el.get(view)
			want, wanted := vs[el]
			if seen := m.balance[el]; has != wanted || got != want || (seen != nil && (seen[e] == 1) != has) {
				t.Fatalf("%s of %s is %d, %v; want %d, %v; observers count %d", el.name, e, got, has, want, wanted, seen[e])
			}
		}
	}
	m.handles = slices.DeleteFunc(m.handles, func(e ecs.Entity) bool { return m.entities[e] == nil && m.rng.IntN(20) > 0 })
	m.compareQuery()
}

func (m *model) compareQuery() {
	order := m.rng.Perm(len(elements))
	all, none, either, or := elements[order[0]], elements[order[1]], elements[order[2]], elements[order[3]]
	q := m.Query()
	all.with(q, ecs.All)
	none.without(q)
	either.with(q, ecs.Any)
	or.with(q, ecs.Any)
	var want []ecs.Entity
	for e, vs := range m.entities {
		has := func(el *element) bool { _, has := vs[el]; return has }
		matches := has(all) && !has(none) && (has(either) || has(or))
		if _, found := q.Find(m.Context(), e); found != matches {
			m.t.Fatalf("Find of %s gave %v", e, found)
		}
		if matches {
			want = append(want, e)
		}
	}
	got := q.AppendEntities(m.Context(), nil)
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) || q.Count(m.Context()) != len(want) {
		m.t.Fatalf("a query found %d entities and counted %d, want %d", len(got), q.Count(m.Context()), len(want))
	}
}
