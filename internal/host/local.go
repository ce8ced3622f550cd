package host

import (
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/contract/stages"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Local runs a whole world in one process, without a log or a network. It gives the same
// states as a cluster, and serves tests, parameter sweeps and benchmarks.
type Local struct {
	World contract.Program
	// Hosts stand in for nodes. With more than one, mail between them is encoded as for the wire.
	Hosts []contract.Host
	// Owners gives the index of the host that holds each shard.
	Owners []int
	// Tick is the last one that has run.
	Tick uint64
	// Ended is set once the simulation has ended the run.
	Ended bool
	// Watcher, if set, hears of each stage of each tick. Its calls for different shards may run side by side.
	Watcher stages.Watcher
	// Disabled names the processors that are switched off, and Replay silences the simulation's log.
	Disabled []string
	Replay   bool
}

// NewLocal spreads a world over some hosts and runs its set-up.
func NewLocal(world contract.Program, hosts int, o Options) (*Local, error) {
	return LoadLocal(world, 0, nil, hosts, o)
}

// LoadLocal is like NewLocal, but starts from the saved states of a tick if they are not nil.
// Those may be of an earlier revision, which had fewer shards.
func LoadLocal(world contract.Program, tick uint64, states [][]byte, hosts int, o Options) (_ *Local, err error) {
	l := &Local{World: world, Tick: tick}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	for range hosts {
		l.Hosts = append(l.Hosts, New(world, o))
	}
	for shard, state := range states {
		l.Owners = append(l.Owners, shard%hosts)
		if err = l.Hosts[shard%hosts].Load(shard, state); err != nil {
			return nil, err
		}
	}
	if err = l.createRest(); err != nil {
		return nil, err
	}
	if states == nil {
		if _, err = l.run(0, nil); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// createRest adds the shards that the program has and the hosts lack.
func (l *Local) createRest() error {
	for shard := len(l.Owners); shard < l.World.Shards(); shard++ {
		l.Owners = append(l.Owners, shard%len(l.Hosts))
		if err := l.Hosts[l.Owners[shard]].Create(shard); err != nil {
			return err
		}
	}
	return nil
}

// Step runs the next tick. After an error the world can only be closed.
func (l *Local) Step(inputs ...*throngv1.Input) (*contract.Outcome, error) {
	return l.run(l.Tick+1, inputs)
}

func (l *Local) run(number uint64, inputs []*throngv1.Input) (outcome *contract.Outcome, err error) {
	if l.Watcher != nil {
		l.Visit(func(v contract.View) { v.(stages.Shard).Watch(l.Watcher) })
		defer l.Visit(func(v contract.View) { v.(stages.Shard).Watch(nil) })
	}
	n := len(l.Hosts)
	sent := make([]contract.Round, n)
	for i, h := range l.Hosts {
		tick := contract.Tick{Number: number, Inputs: inputs, Peers: n, Self: i, Owners: l.Owners, Disabled: l.Disabled, Replay: l.Replay}
		if sent[i], err = h.Begin(tick); err != nil {
			return nil, err
		}
	}
	for outcome == nil {
		next := make([]contract.Round, n)
		for i, h := range l.Hosts {
			var in [][]byte
			for _, round := range sent {
				if round.Mail != nil {
					in = append(in, round.Common, round.Mail[i])
				}
			}
			if next[i], outcome, err = h.Exchange(in); err != nil {
				return nil, err
			}
		}
		sent = next
	}
	l.Tick, l.Ended = number, outcome.Ended
	return outcome, nil
}

// Move takes a shard to another host, by saving and loading it.
func (l *Local) Move(shard, to int) error {
	from := l.Hosts[l.Owners[shard]]
	states, err := from.Save([]int{shard})
	if err != nil {
		return err
	}
	from.Drop(shard)
	l.Owners[shard] = to
	return l.Hosts[to].Load(shard, states[0])
}

// Save returns the state of every shard.
func (l *Local) Save() ([][]byte, error) {
	states := make([][]byte, len(l.Owners))
	for shard, owner := range l.Owners {
		saved, err := l.Hosts[owner].Save([]int{shard})
		if err != nil {
			return nil, err
		}
		states[shard] = saved[0]
	}
	return states, nil
}

// Summarize returns each shard's part of a report, in shard order.
func (l *Local) Summarize(hash bool) ([]*throngv1.ShardSummary, error) {
	parts := make([]*throngv1.ShardSummary, len(l.Owners))
	for _, h := range l.Hosts {
		some, err := h.Summarize(hash)
		if err != nil {
			return nil, err
		}
		for _, part := range some {
			parts[part.Shard] = part
		}
	}
	return parts, nil
}

// Report describes the world as it is now.
func (l *Local) Report(hash bool) (contract.Report, error) {
	parts, err := l.Summarize(hash)
	if err != nil {
		return contract.Report{}, err
	}
	return l.World.Report(l.Tick, parts)
}

// Visit calls fn for each shard. Calls may run side by side.
func (l *Local) Visit(fn func(contract.View)) {
	for _, h := range l.Hosts {
		h.Visit(fn)
	}
}

// Close stops the hosts.
func (l *Local) Close() {
	for _, h := range l.Hosts {
		h.Close()
	}
}
