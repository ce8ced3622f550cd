package simtest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// flaw is where a change goes wrong.
type flaw int

const (
	sound flaw = iota
	failsToBuild
	failsInTheTrial
	failsAtTheSwitch
	diesAtTheSwitch
	// buildsOtherwise gives another schema, as a build with other defaults may.
	buildsOtherwise
)

// change is a scenario to revise a world with. It adds a template to the schema, and salt to a toy's numbers.
type change struct {
	salt uint64
	flaw flaw
	// node is the only one with the flaw, if it is set. Unless the flaw is lasting, it ends when the change takes hold.
	node    string
	lasting bool
	// padding makes the scenario larger.
	padding int
	// grows is how many shards it adds.
	grows int

	model    model
	scenario *scenario.Scenario
	// These are set once it is a revision: the tick that it follows, and the shards right after it.
	decided   bool
	tick      uint64
	summaries []*throngv1.ShardSummary
}

func (c *change) has(f flaw, p *process) bool {
	return c.flaw == f && (c.node == "" || c.node == p.name) && (c.lasting || !c.decided)
}

// revised is the program of a change.
type revised struct {
	contract.Program
	*change
	odd bool
}

func (r revised) Scenario() *scenario.Scenario { return r.scenario }

func (r revised) Schema() *contract.Schema {
	schema := *r.Program.Schema()
	schema.Templates = append(slices.Clip(schema.Templates), contract.Template{Name: fmt.Sprint(r.salt, r.odd)})
	return &schema
}

// program makes a change known to all processes, and returns it as an operator's node has built it.
func (s *sim) program(c change) revised {
	c.salt = uint64(len(s.changes) + 1)
	c.model = s.modelOf(s.log.state.LatestRevision()).revise(s, &c)
	s.changes[string(c.scenario.Marshal())] = &c
	if s.migrate && s.isChanged() {
		return revised{Program: c.model.world(changedBuild), change: &c}
	}
	return revised{Program: c.model.world(referenceBuild), change: &c}
}

func (s *sim) modelOf(revision uint64) model {
	if revision <= 1 {
		return s.model
	}
	return s.revisions[revision-2].model
}

// grownToy is a toy after a revision.
type grownToy struct {
	*toy
	count int
}

func (t *toy) revise(s *sim, c *change) model { return grownToy{t, t.shards}.revise(s, c) }

func (g grownToy) revise(s *sim, c *change) model {
	text := fmt.Sprintf("{tick_rate: 10, salt: %d, padding: x%s}", c.salt, strings.Repeat("x", c.padding))
	var err error
	if c.scenario, err = scenario.Parse(scenarioFile, []byte(text), scenario.Options{Defaults: map[string]string{"toy": ""}}); err != nil {
		s.fail("%v", err)
	}
	return grownToy{g.toy, g.count + c.grows}
}

func (g grownToy) world(build string) contract.Program {
	return toyWorld{toy: g.toy, count: g.count, build: build}
}

// revise returns a command that applies a change to the revision that the world has now.
func (s *sim) revise(c change) func(*cluster.Request) {
	base, program := s.log.state.LatestRevision(), s.program(c)
	return func(r *cluster.Request) { r.Revise(base, program) }
}

func (p *process) BuildRevision(stored []byte) (contract.Program, error) {
	c := p.changes[string(stored)]
	switch {
	case c == nil:
		return p.model.world(p.build), nil
	case c.has(failsToBuild, p):
		return nil, errors.New("the asset is missing")
	}
	return revised{Program: c.model.world(p.build), change: c, odd: c.has(buildsOtherwise, p)}, nil
}

func (p *process) Revised(stored []byte, lineage *throngv1.RevisionLineage) error {
	if p.folder.full {
		return errors.New("no space left on device")
	}
	p.folder.scenario, p.folder.lineage = stored, lineage
	return nil
}

func (p *process) Parallel(run, then func()) {
	p.after(p.between(time.Millisecond, p.slowestBuild), p, func() {
		run()
		then()
	})
}

func (p *process) Scratch(w contract.Program) contract.Host {
	host := p.hostOf(w)
	if r, ok := w.(revised); ok && r.has(failsInTheTrial, p) || p.machine.flaw == failsInTheTrial {
		return unloadable{host}
	}
	return host
}

// hostOf returns a host without shards that has a program.
func (p *process) hostOf(w contract.Program) contract.Host {
	host := p.model.host(p.build)
	if _, err := host.Prepare(w); err != nil {
		p.fail("%v", err)
	}
	host.Commit()
	return flawedHost{host, p}
}

type unloadable struct{ contract.Host }

func (unloadable) Load(int, []byte) error { return errors.New("a field cannot be converted") }

type flawedHost struct {
	contract.Host
	p *process
}

func (h flawedHost) Prepare(w contract.Program) ([]contract.Migrated, error) {
	switch r, ok := w.(revised); {
	case ok && r.has(failsAtTheSwitch, h.p):
		return nil, &contract.Halt{Message: "a hook panicked"}
	case ok && r.has(diesAtTheSwitch, h.p):
		panic(errDeath)
	}
	return h.Host.Prepare(w)
}

func (h *toyHost) Prepare(w contract.Program) ([]contract.Migrated, error) {
	r, _ := w.(revised)
	h.prepared, h.preparedShards = new(uint64), w.Shards()
	if r.change != nil {
		*h.prepared = r.salt
	}
	return []contract.Migrated{{What: "are salted", Entities: uint64(h.held())}}, nil
}

func (h *toyHost) Commit() {
	h.salt, h.prepared = *h.prepared, nil
	h.state = append(h.state, make([]*toyShard, h.preparedShards)...)[:h.preparedShards]
	for _, s := range h.state {
		if s != nil {
			s.value = mix(s.value + h.salt)
		}
	}
}

func (h *toyHost) Abort() { h.prepared = nil }

// judged notes a revision that has taken hold.
func (c *checker) judged() {
	state := c.s.log.state
	if state.LatestRevision() == uint64(len(c.revisions))+1 {
		return
	}
	ch := c.changes[string(state.Scenario)]
	ch.decided, ch.tick = true, state.Earlier[len(state.Earlier)-1].Until
	c.revisions = append(c.revisions, ch)
	if ch.flaw != sound && ch.node == "" || uint64(len(c.summaries)) > ch.tick+1 {
		c.s.fail("a revision with flaw %d took hold after tick %d, when %d ticks had run", ch.flaw, ch.tick, len(c.summaries))
	}
}

// reviseReference gives the undisturbed world the revisions that come before a tick.
func (c *checker) reviseReference(next uint64) {
	for _, ch := range c.revisions {
		if ch.summaries != nil || ch.tick >= next {
			continue
		}
		_, err := c.reference.Prepare(revised{Program: ch.model.world(referenceBuild), change: ch})
		if err == nil {
			c.reference.Commit()
			for ; c.shards < ch.model.world(referenceBuild).Shards() && err == nil; c.shards++ {
				err = c.reference.Create(c.shards)
			}
		}
		if err == nil {
			ch.summaries, err = c.reference.Summarize(true)
		}
		if err != nil {
			c.s.fail("the undisturbed world failed: %v", err)
		}
	}
}

// truths returns the summaries at the boundary after a tick: first under the revision in which it ran, then under each that follows there.
func (c *checker) truths(tick uint64) (first uint64, all [][]*throngv1.ShardSummary) {
	first, all = 1, [][]*throngv1.ShardSummary{c.truth(tick)}
	c.reviseReference(tick + 1)
	for _, ch := range c.revisions {
		if ch.tick < tick {
			first++
		} else if ch.tick == tick {
			all = append(all, ch.summaries)
		}
	}
	return first, all
}

// truthAt checks a boundary's revision, and returns what its shards should be.
func (p *process) truthAt(b contract.Boundary) []*throngv1.ShardSummary {
	first, all := p.truths(b.Tick)
	if b.Revision < first || b.Revision-first >= uint64(len(all)) {
		p.fail("%s has revision %d after tick %d", p.name, b.Revision, b.Tick)
	}
	foreign := len(b.Program.Schema().Elements) > 0 != (p.build == changedBuild) && p.migrate
	if r, _ := b.Program.(revised); b.Revision == 1 && r.change != nil || b.Revision > 1 && r.change != p.revisions[b.Revision-2] && !foreign {
		p.fail("%s has another program than that of revision %d", p.name, b.Revision)
	}
	if last := p.boundary; last != nil && b.History == last.History && b.Revision < last.Revision {
		p.fail("%s went from revision %d to %d", p.name, last.Revision, b.Revision)
	}
	return all[b.Revision-first]
}

// reviseSomehow applies a change of any kind, or two at once. What the operator hears must be so.
func (c *chaos) reviseSomehow(m, other *machine) {
	for _, via := range []*machine{m, other}[:1+c.rand.IntN(3)/2] {
		if via.process == nil {
			continue
		}
		ch := change{flaw: pick(c.sim, []flaw{sound, sound, sound, sound, failsToBuild, failsInTheTrial, failsAtTheSwitch})}
		if c.chance(0.5) {
			ch.node = other.name
		}
		if c.chance(0.5) {
			ch.grows = 1 + c.rand.IntN(4)
		}
		if c.chance(0.1) {
			ch.padding = 140 << 10
		}
		c.note("revise through %s, with flaw %d on %q", via.name, ch.flaw, ch.node)
		base, program := c.log.state.LatestRevision(), c.program(ch)
		via.process.core.Request(func(r *cluster.Request, err error) {
			c.note("the revision through %s ends: %v", via.name, err)
			if err == nil && (r.Revision != base+1 || c.revisions[base-1] != program.change || r.Tick != program.tick) ||
				errors.Is(err, cluster.ErrRefused) && program.decided {
				c.fail("a change of revision %d gave revision %d after tick %d, and %v", base, r.Revision, r.Tick, err)
			}
		}).Revise(base, program)
	}
	// The next fault should often meet it.
	if c.chance(0.7) && c.within(2*time.Second, c.revising) {
		c.run(c.between(0, 30*time.Millisecond))
		if all := c.processes(); len(all) > 0 {
			c.injectFault(pick(c.sim, all).machine)
		}
	}
}

func (s *sim) revising() bool { return s.log.state.PendingRevision != nil }
