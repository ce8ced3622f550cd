package cluster

import (
	"errors"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/runner"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The roles of [throngv1.NodeStatus].
const (
	RoleWorld   = "world"
	RoleGateway = "gateway"
)

// onlooker is what a gateway node has in place of a runner. It shows the observers a boundary without shards for each
// tick that is sealed, and has the results of this node's inputs from the peers.
type onlooker struct {
	env      Env
	state    *ticklog.State
	roster   *membership.Roster
	observer runner.Observer
	revision func() (uint64, contract.Program)
	logger   zerolog.Logger

	results runner.Results
	// next is after the last tick whose results have come.
	next uint64
	// shown is the last boundary, and due is set if another is wanted though nothing has changed.
	shown        contract.Boundary
	layout       *throngv1.ClusterLayout
	due, showing bool
	// logged is set once the log has had an input or a command of this node.
	logged bool
}

func (o *onlooker) Results() *runner.Results { return &o.results }
func (o *onlooker) Loaded() bool             { return o.shown.Program != nil }

// Next goes by the leader too, so that results which were lost on their way are asked for.
func (o *onlooker) Next() uint64 {
	if leader := o.roster.Leader(); leader != nil && leader.Loaded && leader.Epoch == o.state.Epoch {
		return max(o.next, leader.Tick+1)
	}
	return o.next
}

func (o *onlooker) receive(r *throngv1.TickResults) {
	o.results.Remember(r.Tick, r.Results)
	o.next = max(o.next, r.Tick+1)
}

func (o *onlooker) advance() {
	s := o.state
	revision, program := o.revision()
	if o.showing || s.Epoch == 0 || program == nil {
		return
	}
	if !o.Loaded() {
		o.logger.Info().Uint64("tick", s.Head()).Msg("the gateway has joined the world")
	}
	b := o.shown
	if o.layout != s.Layout {
		o.layout, o.due, b.Owners, b.Nodes = s.Layout, true, s.OwnerNames(), ticklog.Names(s.Layout.Peers)
	}
	if !o.due && b.Tick >= s.Head() && b.History == s.History && b.Program == program {
		return
	}
	if b.History != s.History {
		b.Tick = 0
	}
	b.Tick, b.Epoch, b.History, b.Revision, b.Program, b.Visit = max(b.Tick, s.Head()), s.Epoch, s.History, revision, program, func(func(contract.View)) {}
	o.shown, o.due, o.showing = b, false, true
	o.env.Compute(func() { o.observer.Observe(b) }, func() { o.showing = false })
}

// check fails if the log has made room for newer processes, and would no longer take this one's inputs.
func (o *onlooker) check() error {
	known := o.state.Origin(o.roster.Boot()) != nil
	if o.logged && !known {
		return errors.New("the log has forgotten this gateway, which sent nothing while a thousand other processes came and went; start it again")
	}
	o.logged = known
	return nil
}

// ready is [Core.Ready] for a gateway.
func (o *onlooker) ready() error {
	if !o.Loaded() {
		return errors.New("the gateway has not joined the world")
	}
	return nil
}
