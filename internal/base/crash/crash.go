// Package crash ends the process after a panic in code whose state cannot be trusted any more.
//
// Such a panic does not always end it by itself: net/http and Proto.Actor both recover from
// those on their goroutines, and would leave a node running on half-changed state. A node that
// dies is a fault that the cluster knows how to mend.
package crash

import (
	"fmt"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"
)

// OnPanic is for a defer statement. It ends the process if the function panics.
func OnPanic() {
	if reason := recover(); reason != nil {
		die(reason)
	}
}

// Supervised is the option for an actor whose panic must end the process. Proto.Actor's default
// would restart it with empty state.
var Supervised = actor.WithGuardian(supervisor{})

type supervisor struct{}

func (supervisor) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, _ *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	die(reason)
}

// die panics again on a goroutine where nothing can recover. The caller keeps its locks meanwhile.
func die(reason any) {
	report := fmt.Sprintf("%v\n\n%s", reason, debug.Stack())
	go func() { panic(report) }()
	select {}
}
