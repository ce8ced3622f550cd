package host

import (
	"fmt"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
)

// returned is the panic of an actor whose shard has returned an error. That is how a processor's
// panic arrives: the pipeline catches it on the worker that ran it, which need not be the actor's.
type returned struct{ err error }

// failed is the result of a request that ended in a panic.
type failed struct {
	// who is the actor's address.
	who    *actor.PID
	reason any
	stack  string
}

// supervisor is the strategy for every shard actor. Proto.Actor's default would restart the actor
// with empty state, and the world would run on without those entities. This one reports the failure,
// and the host turns it into the halt. The actor keeps its shard, since a failed save or visit has
// changed nothing, and after a failed tick the shard must still be released.
type supervisor struct{ host *actor.PID }

// HandleFailure implements actor.SupervisorStrategy. As a guardian it runs on top of the
// panicking stack, so it can still read that.
func (s *supervisor) HandleFailure(system *actor.ActorSystem, children actor.Supervisor, who *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	system.Root.Send(s.host, &failed{who, reason, string(debug.Stack())})
	children.ResumeChildren(who)
}

// err is the failure as the host's caller sees it.
func (f *failed) err(tick uint64, shard int) error {
	halt := &contract.Halt{Tick: tick, Shard: shard, Processor: "(engine)", Message: fmt.Sprint(f.reason), Stack: f.stack}
	switch reason := f.reason.(type) {
	case returned:
		return reason.err
	case *memlimit.Error:
		halt.Stack = "" // It is a limit, and no mistake in the code that met it.
	}
	return halt
}
