package contract

import (
	"fmt"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Host runs the shards that are placed on one node. It does no I/O, and what it returns
// depends only on the calls made, apart from measured times.
//
// Calls block until the work is done and must not overlap. A tick is one Begin, then
// Exchange until it returns an Outcome. The other methods are for the time between ticks,
// except that Drop may abandon a tick: after that, or after any error from Begin or
// Exchange, every shard must be dropped before the host is used again.
type Host interface {
	// Create adds a shard that has not been set up. Set-up is its tick 0. After a revision that has added
	// the shard, it joins the world before the next tick instead.
	Create(shard int) error
	// Load adds a shard from what Save returned, migrating it if the schema has changed.
	Load(shard int, state []byte) error
	// Drop forgets a shard. It does nothing if the shard is not here.
	Drop(shard int)
	// Save copies the state of these shards. The caller owns the bytes.
	Save(shards []int) ([][]byte, error)

	// Prepare loads a copy of each shard here under another program, and keeps both until Commit or Abort.
	// After an error the host is as it was.
	Prepare(Program) ([]Migrated, error)
	// Commit goes on with the prepared program and its shards. Abort drops them, if there are any.
	Commit()
	Abort()

	// Begin runs a tick on every shard here, and returns the first round of the exchange.
	// A panic in the simulation comes back as a *Halt.
	Begin(tick Tick) (Round, error)
	// Exchange takes every peer's Common of the current round, this node's too, and all Mail for this node. They may
	// come in any order, and be joined end to end. It returns either the next round or the outcome; all peers get the same kind.
	Exchange(in [][]byte) (Round, *Outcome, error)

	// Summarize returns each shard's part of a report, in shard order. Hashing costs as much as a save.
	Summarize(hash bool) ([]*throngv1.ShardSummary, error)
	// Hash returns the hashes that Summarize would give these shards. It may also be called between the calls of a tick.
	Hash(shards []int) ([][]byte, error)
	// Stage says how far the shards are, whatever their placement: 0 between ticks, and otherwise
	// the round of their mail that comes next. It is negative if the tick has yet to run.
	Stage() int
	// Visit calls fn for each shard here, on the shard's actor, so calls run side by side.
	Visit(fn func(View))
	// Loads returns the figures of the shards here, in shard order. Unlike the other methods, it may be called at any time.
	Loads() []ShardLoad
	// Working lists the shards that are in the middle of a request, with the stacks of the goroutines that run them.
	// It may be called at any time, and stops the process for a moment.
	Working() (shards []Working, stack string)
	// Close stops the shard actors and workers.
	Close()
}

// Round is what a peer sends in one round of the exchange. The caller owns the bytes.
type Round struct {
	// Common is for every peer.
	Common []byte
	// Mail is by peer, and nil for each that gets none.
	Mail [][]byte
}

// Working is a shard at work. Outside the pipeline its processor is "(engine)", as in a [Halt].
type Working struct {
	Shard     int
	Processor string
}

// Tick says what to run, and who else runs it.
type Tick struct {
	Number uint64
	// Inputs are all the inputs of this tick, in log order. Tick 0 has none.
	Inputs []*throngv1.Input
	// Peers counts the nodes in this exchange, and Self is this node's index among them.
	// A peer need not hold any shard.
	Peers, Self int
	// Owners gives the index of the peer that holds each shard.
	Owners []int
	// Replay silences the simulation's log.
	Replay bool
	// Disabled names the processors that are switched off.
	Disabled []string
	// Idle is set on a node that holds no shard because its build has another schema. It takes
	// part in the exchange without reading the inputs or the broadcasts, so its outcome is never Ended.
	Idle bool
}

// Outcome is what every peer knows about a tick once its exchange is over.
type Outcome struct {
	// Results are those of all shards on all peers, in the order of their inputs.
	Results []*throngv1.InputResult
	// Ended is set once the simulation has ended the run. No further tick should be run.
	Ended bool
}

// Halt is a panic in the simulation's code, or a limit that it has passed. It would
// happen again in every replay. If several shards fail, it is that of the lowest.
type Halt struct {
	Tick      uint64
	Shard     int
	Processor string
	Message   string
	Stack     string
}

// Error names the place and the cause, without the stack.
func (h *Halt) Error() string {
	return fmt.Sprintf("tick %d, shard %d, processor %s: %s", h.Tick, h.Shard, h.Processor, h.Message)
}

// ShardLoad is what a shard holds and has cost. The counts start when the shard comes
// to this host, and none of it is part of the state.
type ShardLoad struct {
	Shard    int
	Entities int
	Ghosts   int
	Timers   int
	Players  int
	// Records wait in the outbox.
	Records int
	// Last is the working time of the latest tick, and Total that of all Ticks.
	Last, Total time.Duration
	Ticks       uint64
	// Processors is the mean time of a run, in the order of Schema.Pipeline.
	Processors []time.Duration

	Handoffs, Signals, DeadLetters, DroppedRecords uint64

	// Migrated says what loading the shard under another program did to its entities. It is sorted by What.
	Migrated []Migrated
	// Survey is set on shard 0 of a world that splits or has rooms. It never changes.
	Survey *throngv1.Survey
}

// Migrated counts the entities that a migration has changed in one way.
type Migrated struct {
	// What follows the count in a sentence, as in `lose the state "flee" of the tree "guard", and start it afresh`.
	What     string `json:"what"`
	Entities uint64 `json:"entities"`
}
