// Package revising builds the programs of a world's revisions, and tries drafts on copies of shards.
//
// Both run the simulation's own hooks, which may be slow, so neither is on the tick's lane or the disk's.
package revising

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Builder is the node's side of revisions. Its methods may block, and are called from jobs only.
type Builder interface {
	// BuildRevision makes a program of a stored scenario. It is safe for concurrent use, and does not panic.
	BuildRevision(scenario []byte) (contract.Program, error)
	// Scratch returns a host for shards that never run. It is safe for concurrent use.
	Scratch(contract.Program) contract.Host
	// Revised notes, so that it outlives the process, the latest revision that the node knows.
	Revised(scenario []byte, lineage *throngv1.RevisionLineage) error
}

// Config is all that Programs can reach.
type Config struct {
	Env     env.Env
	State   *ticklog.State
	Builder Builder
	Logger  zerolog.Logger

	// Adopt gets the program of the latest revision, once it is built.
	Adopt func(number uint64, program contract.Program)
	// CaughtUp reports whether the state is the cluster's, and not one that a starting node passes through.
	CaughtUp func() bool
	Fail     func(error)
}

// Programs keeps a program for each revision and draft that the state has and this node has needed.
// Every member builds the latest revision by itself. The others are built when they are asked for.
type Programs struct {
	Config

	// latest is the last revision that was adopted, and zero until the node has joined.
	latest            uint64
	byNumber, byDraft map[uint64]*build
	// following is the build of the revision to adopt next.
	following *build
	// seen is the count of decisions at the last look.
	seen uint64
	// trials counts those under way, whatever has become of their drafts.
	trials int
}

// build is a program, or the job that makes it.
type build struct {
	done    bool
	program contract.Program
	err     error
	// waiting are called when it is done.
	waiting []func()
}

// Start takes the program with which the node has joined, or nil if it could not build that revision.
func (p *Programs) Start(number uint64, program contract.Program) {
	p.latest, p.byNumber, p.byDraft = number, map[uint64]*build{}, map[uint64]*build{}
	if program != nil {
		p.byNumber[number] = &build{done: true, program: program}
	}
}

// Advance follows the state.
func (p *Programs) Advance() {
	s := p.State
	if p.latest == 0 || p.seen == s.Revision && p.latest >= s.LatestRevision() {
		return
	}
	p.seen = s.Revision
	for _, v := range s.Verdicts {
		if b := p.byDraft[v.Draft]; b != nil && b.program != nil && v.Number > p.latest && p.byNumber[v.Number] == nil {
			p.byNumber[v.Number] = b
		}
	}
	p.follow()
	maps.DeleteFunc(p.byDraft, func(id uint64, _ *build) bool { return s.Draft(id) == nil && s.PendingRevision.GetDraft() != id })
	maps.DeleteFunc(p.byNumber, func(number uint64, _ *build) bool { return number < p.latest && s.ScenarioOf(number) == nil })
}

// follow builds one revision at a time. A node that reads an old log passes through many, whose
// assets may be gone, so a failure counts only once the node has caught up.
func (p *Programs) follow() {
	s, number := p.State, p.State.LatestRevision()
	if number <= p.latest || p.following != nil && !p.following.done && p.byNumber[number] == nil {
		return
	}
	program, err := p.Revision(number)
	p.following = p.byNumber[number]
	if err != nil && p.CaughtUp() {
		p.Fail(err)
	}
	if program == nil {
		return
	}
	p.latest, p.following = number, nil
	p.Logger.Info().Uint64("revision", number).Msg("this node takes the world's new revision of the scenario")
	p.Adopt(number, program)
	scenario, lineage := s.Scenario, s.Lineage
	p.Env.Background(func() { err = p.Builder.Revised(scenario, lineage) }, func() {
		if err != nil {
			p.Logger.Warn().Err(err).Msg("cannot note the revision in the data folder; the log has it")
		}
	})
}

// Revision returns the program of a revision, or two nils while it is being built.
func (p *Programs) Revision(number uint64) (contract.Program, error) {
	b := p.byNumber[number]
	if b == nil {
		scenario := p.State.ScenarioOf(number)
		if scenario == nil {
			return nil, fmt.Errorf("the log no longer has revision %d of the scenario", number)
		}
		b = p.begin(func() (contract.Program, error) {
			program, err := p.Builder.BuildRevision(scenario)
			if err != nil {
				return nil, fmt.Errorf("cannot run revision %d of the world's scenario: %w", number, err)
			}
			return program, nil
		})
		p.byNumber[number] = b
	}
	return b.program, b.err
}

// Pending is like Revision, for the pending one. Only a node that was not there for the trial has yet to build it.
func (p *Programs) Pending() (contract.Program, error) {
	pending := p.State.PendingRevision
	b := p.draft(pending.Draft, func() (*throngv1.RevisionText, error) { return pending.Text, nil })
	return b.program, b.err
}

func (p *Programs) draft(id uint64, read func() (*throngv1.RevisionText, error)) *build {
	if p.byDraft[id] == nil {
		p.byDraft[id] = p.begin(func() (contract.Program, error) {
			text, err := read()
			if err != nil {
				return nil, err
			}
			return p.buildText(text)
		})
	}
	return p.byDraft[id]
}

// buildText refuses a program whose schema is not that of the draft's author. Builds with other defaults can make one.
func (p *Programs) buildText(text *throngv1.RevisionText) (contract.Program, error) {
	program, err := p.Builder.BuildRevision(text.Scenario)
	if err != nil {
		return nil, err
	}
	var schema contract.Schema
	if err := json.Unmarshal(text.Schema, &schema); err != nil {
		return nil, fmt.Errorf("cannot read the revision's schema: %w", err)
	}
	if diff := program.Schema().Diff(&schema); len(diff) > 0 {
		return nil, fmt.Errorf("its build makes another world of the revision (%s); let all nodes run one build first", strings.Join(diff, "; "))
	}
	return program, nil
}

func (p *Programs) begin(run func() (contract.Program, error)) *build {
	var (
		b       build
		program contract.Program
		err     error
	)
	p.Env.Parallel(func() { program, err = run() }, func() {
		waiting := b.waiting
		b = build{done: true, program: program, err: err}
		for _, then := range waiting {
			then()
		}
	})
	return &b
}
