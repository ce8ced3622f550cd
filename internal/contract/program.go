package contract

import (
	"cmp"
	"io/fs"
	"log/slog"

	"github.com/throng-sim/throng/internal/base/sealed"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Simulation is a program that can be run with a scenario.
type Simulation interface {
	Name() string
	// Defaults is the simulation's default scenario, as YAML.
	Defaults() string
	// Page is the simulation's web page, or nil.
	Page() fs.FS
	// Build checks the scenario, reads the files that it names, and makes a program of it.
	Build(*scenario.Scenario) (Program, error)
}

// Unwrap returns the Simulation that is sealed in a *shard.Simulation, which keeps these methods out of its API.
func Unwrap[T any, P interface {
	*T
	Simulation
}](simulation sealed.Holder[T]) Simulation {
	return P(sealed.Open(simulation))
}

// Program is a simulation bound to a scenario. It never changes, and is safe for concurrent use.
type Program interface {
	Scenario() *scenario.Scenario
	Schema() *Schema
	Shards() int
	// Report joins the summaries of all shards, given in any order.
	Report(tick uint64, parts []*throngv1.ShardSummary) (Report, error)

	// NewShard returns the shard that state was saved from. For nil, it is one that awaits set-up or,
	// if a revision has added it, the round before its first tick.
	NewShard(id int, state []byte, env Environment) (Shard, error)
	// Plan sorts out the inputs of a tick, once for all shards on a node.
	Plan(Tick) *Plan
	// Tally merges what all shards of the world said in round one. Broadcasts are in shard order.
	Tally(tick uint64, broadcasts []*throngv1.Broadcast, entities, signalBytes uint64) (*Tally, error)
}

// Report is the state of a world in brief.
type Report struct {
	Tick     uint64 `json:"tick"`
	Entities uint64 `json:"entities"`
	Hash     string `json:"hash"`
	// Stats are int64, uint64 or float64, or nil if there is no finite value.
	Stats map[string]any `json:"stats"`
}

// Plan is a tick with its inputs sorted by who acts on them. Numbers are places in Inputs.
type Plan struct {
	Tick
	// ByPlayer and Presence go to whichever shard holds the player, by the key as text.
	ByPlayer map[string][]int
	Presence map[string][]*throngv1.PlayerConnection
	// ByShard is applied after that shard's processors.
	ByShard map[int][]int
	// Sets, Destroys and Acks concern every shard.
	Sets, Destroys, Acks []int
	// Cuts are the orders to split or merge.
	Cuts []int
}

// Environment is what a node lends a shard. None of it affects the state.
type Environment struct {
	Executor interface{ Run(n int, body func(int)) }
	Log      *slog.Logger
	// Checked turns on the slow checks for mistakes in processors.
	Checked bool
}

// Shard is one shard's state and step function. Calls must not overlap.
// Mail that a shard returns stays valid until its next Step.
type Shard interface {
	View
	// Migrated reports whether the shard must take part in a round before its next tick: SendMigrated, then ReceiveMigrated.
	// A new program may have another margin, so such shards trade ghosts. If the world has a new shape, they also trade entities.
	Migrated() bool
	SendMigrated() ([]*throngv1.ShardMail, error)
	// ReceiveMigrated also gets the sorted list of those shards.
	ReceiveMigrated(mail []*throngv1.ShardMail, from []uint32) error

	// Step runs a tick and returns round one of the exchange.
	Step(*Plan) (*Output, error)
	// ReceiveFirst takes round one, ordered by sender, and returns round two.
	// It may be left out if there is no mail and the tally is nil.
	ReceiveFirst(mail []*throngv1.ShardMail, tally *Tally) ([]*throngv1.ShardMail, error)
	// ReceiveSecond takes round two, ordered by sender. It may be left out if there is no mail.
	ReceiveSecond(mail []*throngv1.ShardMail) error
	// Unsettled reports whether observers have changed, in ReceiveFirst, what round one should have carried.
	// Only such a shard has a SendThird. If any has, all get ReceiveThird, with the sorted list of those shards.
	Unsettled() bool
	SendThird() ([]*throngv1.ShardMail, error)
	ReceiveThird(mail []*throngv1.ShardMail, unsettled []uint32) error

	Save() ([]byte, error)
	// SaveOver is Save into the memory of an earlier result, if that has room. A loaded shard keeps no part of its saved state.
	SaveOver(buffer []byte) ([]byte, error)
	// Hash is that of Summarize. It may also be called in the middle of a tick.
	Hash() ([]byte, error)
	Summarize(hash bool) (*throngv1.ShardSummary, error)
	// Measure fills in all of a load but its times of whole ticks.
	Measure(*ShardLoad)
	// Running names a processor that is running, if any. Unlike the other methods, it may be called at any time.
	Running() string
	// Close releases local fragments and bridged objects.
	Close()
}

// Output is what a shard's step has for others.
type Output struct {
	Mail []*throngv1.ShardMail
	// Broadcast is nil if there is nothing for all shards.
	Broadcast *throngv1.Broadcast
	// Routed is set if the mail holds a signal or a keyed spawn, which may need round two.
	Routed  bool
	Results []*throngv1.InputResult
	// Entities and SignalBytes include those in the mail.
	Entities, SignalBytes uint64
}

// Tally is what every shard learns from the broadcasts of a tick. It is nil if there were none.
type Tally struct {
	Signals []byte
	// Globals holds the packed totals, or nil for one that nobody contributed to.
	Globals [][]byte
	Ended   bool
	// Remaps is set if the next tick changes to another map, which is nil for the bare grid.
	Remaps bool
	Map    *throngv1.ShardMap
	// Findings is what a weighing has found, without the boxes. It is nil if none was due.
	Findings *throngv1.Survey
}

// BuildStored makes a program of a scenario that a world has stored, under this build's defaults.
func BuildStored(sim Simulation, s *scenario.Scenario) (Program, error) {
	choices, err := s.Rebase(sim.Defaults())
	for _, choice := range choices {
		program, failure := sim.Build(choice)
		if failure == nil {
			return program, nil
		}
		err = cmp.Or(err, failure)
	}
	return nil, err
}
