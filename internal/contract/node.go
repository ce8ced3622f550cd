package contract

import (
	"context"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Node is what a running node offers to the gateway and the API. Its methods are safe
// for concurrent use.
type Node interface {
	// Name is the node's stable name.
	Name() string
	// Submit queues an input for the log and returns at once, with an error if the queue is
	// full or there is no quorum. The inputs that one node accepts are applied in order, each
	// once, whoever leads meanwhile. If done is not nil it is called once, and must not block.
	Submit(s Submission, done func(Receipt, error)) error
	// Ask has every node answer a question about its shards, all at the same tick, with the
	// function registered under topic. It also works while the world is paused or halted.
	Ask(ctx context.Context, topic string, question []byte) (tick uint64, answers [][]byte, err error)
	// Entities is about how many the world has.
	Entities() uint64
	// Wake asks for a Boundary soon, even if no tick runs.
	Wake()
}

// Submission is an input on its way to the log.
type Submission struct {
	Input *throngv1.Input
	// Client and Sequence, or else Key, make a retry through any node harmless:
	// the log drops the repeat, and the receipt names the tick of the first.
	Client   string
	Sequence uint64
	Key      string
	// Schema is the one by which the payloads were packed, so that they are converted if the world
	// has another by their tick. Nil stands for the one in force.
	Schema *Schema
}

// Receipt acknowledges an input: it is committed and, unless Pending, applied.
type Receipt struct {
	Tick uint64
	// Pending is set if the world is paused. Tick is then the one that the input waits for.
	Pending bool
	// Result is nil if the shards had nothing to say.
	Result *throngv1.InputResult
}

// Boundary is the time between two ticks, on one node. It is valid during the call that gets it.
//
// A node offers one after every tick that it has not offered before, so not in replay, and
// again for the same tick after a Wake, a move, a revision or a recovery. Within one History, Tick
// never goes back.
type Boundary struct {
	Tick, Epoch, History uint64
	// Revision numbers the scenario that the shards are under, from 1, and Program is its program.
	// When they change, any value may have, and change versions and chunk IDs are void even without Reloaded.
	Revision uint64
	Program  Program
	// Owners names the node that holds each shard, and Nodes all that run ticks.
	Owners, Nodes []string
	// Reloaded is set if shards here were loaded since the last boundary, so that
	// whatever was remembered about them, such as change versions, is void.
	Reloaded bool
	// Visit calls fn for each shard on this node. The calls run side by side.
	Visit func(fn func(View))
}
