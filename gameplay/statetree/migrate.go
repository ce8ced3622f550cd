package statetree

import (
	"fmt"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/signals"
)

const treesName, statesPrefix, outlinesName = "statetree.trees", "statetree.states.", "statetree.outlines"

// Of the entities that lose their states on a shard, so many select again in one tick, over so many ticks at most.
// Their new tasks may be expensive to begin, as a walk is.
const wokenAtOnce, wakingTicks = 128, 16

// outline is what a later program must know of a state, to take entities out of it.
type outline struct {
	Parent int `json:"parent"`
	// Tasks is a digest of what is written, and Kinds has the names by which the tasks are registered.
	Tasks string   `json:"tasks"`
	Kinds []string `json:"kinds,omitempty"`
	Leaf  bool     `json:"leaf,omitempty"`
}

func (f *catalog) declare(c *shard.Config) {
	trees, outlines := make([]string, len(f.trees)), map[string][]outline{}
	for i, t := range f.trees {
		trees[i] = t.name
		var names []string
		for _, s := range t.states {
			s.outline.Parent, s.outline.Leaf = int(s.path[max(s.depth()-1, 0)].id), len(s.children) == 0
			names, outlines[t.name] = append(names, s.label.Name.String()), append(outlines[t.name], s.outline)
		}
		c.Numbering(statesPrefix+t.name, names)
	}
	c.Numbering(treesName, trees)
	c.Remember(outlinesName, outlines)
	c.OnMigrate(f.migrate) // It follows the simulation's own hooks, so a task that stops finds the entity migrated.
}

// passage is the way from one state of an earlier program to this one.
type passage struct {
	// path is the old one, the root first.
	path []oldState
	// The entity stays in the first kept of those states. It enters the rest of the way to target, and selects from there.
	kept   int
	tree   *tree // nil if it has none left
	target *state
	// what says what happens, and is empty if the entity goes on as it was.
	what string
}

// oldState is a state of an earlier program. same is this program's state of that name, if it has the same tasks.
type oldState struct {
	outline
	name string
	same *state
}

func (f *catalog) migrate(m *shard.Migration) error {
	var outlines map[string][]outline
	m.Recall(outlinesName, &outlines)
	trees, ring := m.Renumbering(treesName), signals.Of[alarm](m.Context)
	type key struct {
		tree, leaf uint16
		next       *tree
	}
	passages, woken, t := map[key]*passage{}, 0, &evaluator{catalog: f}
	shard.EditEntities(m, func(e ecs.Entity, own, was, now *mind) {
		k := key{own.Tree, own.Leaf, f.nextTree(trees, own, was, now)}
		p := passages[k]
		if p == nil {
			name := trees.Name(int(own.Tree))
			p = f.findPassage(name, f.oldPath(m, name, outlines[name], int(own.Leaf)), k.next)
			passages[k] = p
		}
		begun := own.Path[0].Entered != 0 || own.Leaf != 0
		if p.what != "" && begun && m.Context.Alive(e) {
			t.leaveOld(m.Context, e, own, p)
			ring.Send(m.Context, signals.Envelope{To: e, Delay: 1 + woken/wokenAtOnce%wakingTicks}, alarm{})
			woken++
			m.Count(p.what, 1)
		}
		if p.tree == nil {
			ecs.Remove[mind](m.Context.Defer(), e)
			ecs.Remove[State](m.Context.Defer(), e)
			return
		}
		own.Tree, own.Leaf = p.tree.id, p.target.id
	})
	return nil
}

// nextTree returns the tree that an entity goes on with: its template's, unless it was given another that is still there.
func (f *catalog) nextTree(trees shard.Renumbering, own, was, now *mind) *tree {
	id, stillThere := trees.New(int(own.Tree))
	switch {
	case stillThere && (was == nil || was.Tree != own.Tree):
		return f.trees[id]
	case now != nil:
		return f.trees[now.Tree]
	}
	return nil
}

func (f *catalog) oldPath(m *shard.Migration, tree string, outlines []outline, leaf int) (path []oldState) {
	names := m.Renumbering(statesPrefix + tree)
	for id := leaf; id < len(outlines) && len(path) < maxDepth; id = outlines[id].Parent {
		old := oldState{outline: outlines[id], name: names.Name(id)}
		if t := f.named[tree]; t != nil && t.named[old.name] != nil && t.named[old.name].outline.Tasks == old.Tasks {
			old.same = t.named[old.name]
		}
		path = append(path, old)
		if id == 0 {
			break
		}
	}
	slices.Reverse(path)
	return path
}

func (f *catalog) findPassage(from string, path []oldState, to *tree) *passage {
	p := &passage{path: path, tree: to}
	if to == nil {
		p.what = fmt.Sprintf("lose the tree %q", from)
		return p
	}
	p.target = to.states[0]
	if to.name != from || len(path) == 0 {
		p.what = fmt.Sprintf("leave the tree %q, and start the tree %q afresh", from, to.name)
		return p
	}
	for _, old := range path {
		if s := to.named[old.name]; s != nil {
			p.target = s
		}
	}
	for p.kept < min(len(path), len(p.target.path)) && path[p.kept].same == p.target.path[p.kept] {
		p.kept++
	}
	switch leaf := path[len(path)-1]; {
	case to.named[leaf.name] == nil:
		p.what = fmt.Sprintf("lose the state %q of the tree %q, and select another", leaf.name, from)
	case p.kept < len(path) || leaf.Leaf != p.target.outline.Leaf:
		p.what = fmt.Sprintf("enter the state %q of the tree %q again, since it has changed", leaf.name, from)
	}
	return p
}

// leaveOld stops the tasks of the states that an entity does not stay in, and has [evaluator.start] take it from there.
func (t *evaluator) leaveOld(ctx *ecs.Context, e ecs.Entity, own *mind, p *passage) {
	serial, _ := ecs.TryGet[traits.Serial](ctx.View(e))
	*t = evaluator{catalog: t.catalog, Agent: Agent{Context: ctx, Entity: e, Rand: ctx.RandFor(serial.OrIdentity(ctx, e)), mind: own}}
	for depth := len(p.path) - 1; depth >= p.kept; depth-- {
		switch old := p.path[depth]; {
		case own.Path[depth].Entered == 0:
		case old.same != nil:
			t.leave(old.same, depth)
		default:
			t.depth = depth
			for _, kind := range slices.Backward(old.Kinds) {
				if abandon := t.abandon[kind]; abandon != nil {
					abandon(&t.Agent)
				}
			}
		}
	}
	clear(own.Path[p.kept:])
	own.Started = false
	if p.target != nil && ecs.Has[State](ctx.View(e)) {
		*ecs.Edit[State](ctx.View(e)) = p.target.label
	}
}
