package cluster

import (
	"cmp"

	"github.com/throng-sim/throng/internal/cluster/archiving"
	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/following"
	"github.com/throng-sim/throng/internal/cluster/leader"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/revising"
	"github.com/throng-sim/throng/internal/cluster/runner"
	"github.com/throng-sim/throng/internal/cluster/saving"
	"github.com/throng-sim/throng/internal/cluster/staging"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
)

// New returns a node that has applied no entry. Nothing happens before the first Poll.
//
// Every connection between two parts is made in this file.
func New(cfg Config) *Core {
	c := &Core{cfg: cfg, state: ticklog.New()}
	c.env = advancingEnv{Env: cfg.Env, stopped: c.Stopped, advance: c.advance}
	c.roster = membership.NewRoster(c.env, c.state, membership.RosterConfig{
		Self: cfg.Self, Durable: cfg.Durable, Gateway: cfg.Gateway, Shape: cmp.Or(cfg.Shape, env.UsualShape),
	})
	c.succession = &membership.Succession{Env: c.env, Log: cfg.Log, Roster: c.roster}
	c.mailbox = parcel.New(cfg.Self.Boot, cfg.Env.Now, cfg.Env.Send)

	c.follower = &following.Follower{Config: following.Config{
		Env: c.env, State: c.state, Roster: c.roster, Mailbox: c.mailbox, Apply: c.Apply, Restore: c.Restore, Fail: c.Fail,
	}}
	files := saving.Config{
		Fast: cfg.Fast, Env: c.env, State: c.state, Roster: c.roster, Mailbox: c.mailbox, Store: cfg.Store, Logger: cfg.Logger,
		Heartbeat: c.heartbeat, Fail: c.Fail,
	}
	c.fetcher = saving.NewFetcher(files)
	c.saver = saving.NewSaver(files, c.fetcher)
	c.archiver = &archiving.Archiver{Config: archiving.Config{
		Archive: cfg.Archive, Spool: cfg.ArchiveSpool, Env: c.env, State: c.state, Roster: c.roster, Fetcher: c.fetcher, Logger: cfg.Logger, Heartbeat: c.heartbeat,
	}}
	c.programs = &revising.Programs{}
	c.trial = &staging.Trial{TrialConfig: staging.TrialConfig{
		Env: c.env, State: c.state, Roster: c.roster, Logger: cfg.Logger,
		Fetch: c.fetcher.Fetch, World: c.own, Scratch: cfg.Program.Scratch, Heartbeat: c.heartbeat, Fail: c.Fail,
	}}
	c.runner = &runner.Runner{Config: runner.Config{
		Durable: cfg.Durable, Env: c.env, State: c.state, Roster: c.roster, Mailbox: c.mailbox, Programs: c.programs, Observer: cfg.Program, Logger: cfg.Logger,
		Served: c.served, MigrationFailed: c.trial.Failed,
		Save: c.saver.Begin, Fetch: c.fetcher.Fetch, Heartbeat: c.heartbeat, Fail: c.Fail, Stopped: c.Stopped,
	}}
	c.gauges = &membership.Gauges{GaugesConfig: membership.GaugesConfig{
		Env: c.env, Log: cfg.Log, Roster: c.roster, Logger: cfg.Logger, Worked: c.runner.Worked, SlowLinks: cfg.SlowLinks,
	}}
	c.joiner = &membership.Joiner{JoinerConfig: membership.JoinerConfig{
		FolderCluster: cfg.ClusterID, FolderScenario: cfg.Scenario, FolderLineage: cfg.Lineage,
		HasScenario: cfg.HasScenario, Migrate: cfg.Migrate, Expect: cfg.Expect, Backup: cfg.Backup, StopAfter: cfg.StopAfter,
		Env: c.env, State: c.state, Roster: c.roster, Builder: cfg.Program, Logger: cfg.Logger,
		Bootstrap: cfg.Log.Bootstrap, Joined: c.joined, Running: c.runner.Active, Leading: c.leading,
		Heartbeat: c.heartbeat, Fail: c.Fail, Stopped: c.Stopped,
	}}
	c.programs.Config = revising.Config{
		Env: c.env, State: c.state, Builder: cfg.Program, Logger: cfg.Logger, Adopt: c.joiner.Revise, CaughtUp: c.joiner.CaughtUp, Fail: c.Fail,
	}
	c.requests = &requestQueue{
		durable: cfg.Durable, env: c.env, state: c.state, roster: c.roster, mailbox: c.mailbox, fetcher: c.fetcher, programs: c.programs,
		world: c.World, served: c.served, dismissed: c.joiner.Dismissed, unavailable: c.unavailable, toLeader: c.toLeader,
	}
	c.inputs = &inputQueue{
		env: c.env, state: c.state, roster: c.roster, runner: c.runner,
		request: c.Request, leading: c.leading, own: c.own, unavailable: c.unavailable, toLeader: c.toLeader,
	}
	if cfg.Gateway {
		c.onlooker = &onlooker{env: c.env, state: c.state, roster: c.roster, observer: cfg.Program, revision: c.Revision, logger: cfg.Logger}
		c.inputs.runner = c.onlooker
	}
	c.exit = &membership.Exit{ExitConfig: membership.ExitConfig{
		Env: c.env, State: c.state, Roster: c.roster, World: c.World,
		Running: c.runner.Active, Serving: c.requests.busy, Dismissed: c.joiner.Dismissed, NoQuorum: c.noQuorum,
		HandOver: func() bool { return c.leading() && c.leader.HandOver() }, Heartbeat: c.heartbeat, Stop: c.Stop,
	}}
	return c
}

func (c *Core) joined(revision uint64, world contract.Program, host contract.Host) {
	if c.joiner.StandsIn() {
		// The program is not that of the revision, so nothing may run under it.
		c.programs.Start(revision, nil)
		c.runner.Attach(0, world, host)
		return
	}
	c.programs.Start(revision, world)
	c.runner.Attach(revision, world, host)
}

func (c *Core) newLeader() *leader.Leader {
	cfg := &c.cfg
	return leader.New(leader.Config{
		Durable: cfg.Durable, Fast: cfg.Fast, Paused: cfg.Paused, Expect: cfg.Expect, CheckpointEvery: cfg.CheckpointEvery, Backup: cfg.Backup,
		Env: c.env, Log: cfg.Log, State: c.state, Roster: c.roster, Joiner: c.joiner, Runner: c.runner, Saver: c.saver, Logger: cfg.Logger,
		Recoveries: func() int { return len(c.seen.recoveries) }, Closing: c.exit.Closing, Report: c.requests.finalReport,
		Applied: c.advance, Resign: c.resign, Fail: c.Fail,
	})
}

// advancingEnv is the Env that the parts get. The end of a job is an event like any other: it is
// ignored once the node has stopped, and every part gets a turn after it.
type advancingEnv struct {
	Env
	stopped func() bool
	advance func()
}

func (e advancingEnv) Compute(run, then func())    { e.Env.Compute(run, e.event(then)) }
func (e advancingEnv) Background(run, then func()) { e.Env.Background(run, e.event(then)) }
func (e advancingEnv) Parallel(run, then func())   { e.Env.Parallel(run, e.event(then)) }

func (e advancingEnv) event(then func()) func() {
	return func() {
		if !e.stopped() {
			then()
			e.advance()
		}
	}
}
