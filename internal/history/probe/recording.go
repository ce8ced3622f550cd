package probe

import (
	"bytes"
	"encoding/gob"
	"slices"

	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/host"
)

// Recording holds what each stage of one tick has changed, by shard. Package gob can encode it.
type Recording [][]Step

// Step is a stage with the items that it has changed, as they were before and after.
type Step struct {
	Name, Deferred string
	Pass           int
	// Player is the key of the player whose input was being applied.
	Player        string
	Destroyers    map[uint64]string
	Before, After State
}

// Record watches the one tick that step runs.
func Record(world *host.Local, step func() error) (Recording, error) {
	recording := make(Recording, len(world.Owners))
	last, spare := make([]buffer, len(recording)), new(buffer)
	for shard, state := range CaptureShards(world, 0) {
		last[shard].items = state
	}
	defer Watch(world, nil)
	Watch(world, func(stage Stage, shard Shard) {
		s := Step{Name: stage.Name, Deferred: stage.Deferred, Pass: stage.Pass, Player: stage.Input.GetPlayer().GetKey(), Destroyers: stage.Destroyers}
		pairs(last[stage.Shard].items, spare.capture(shard, 0), func(x, y *stages.Item) bool {
			if !same(x, y) {
				s.Before, s.After = s.Before.withCopy(x), s.After.withCopy(y)
			}
			return true
		})
		last[stage.Shard], *spare = *spare, last[stage.Shard]
		recording[stage.Shard] = append(recording[stage.Shard], s)
	})
	return recording, step()
}

// RecordSetUp returns a world that has just been set up, as one stage that has made it all.
func RecordSetUp(world *host.Local) (recording Recording) {
	for _, state := range CaptureShards(world, 0) {
		recording = append(recording, []Step{{Name: "(setup)", After: state}})
	}
	return recording
}

func (s State) withCopy(item *stages.Item) State {
	if item == nil {
		return s
	}
	kept := *item
	kept.Value = slices.Clone(item.Value)
	return append(s, kept)
}

// Items counts the items that a recording holds.
func (r Recording) Items() (n int) {
	for _, steps := range r {
		for _, s := range steps {
			n += 1 + len(s.Before) + len(s.After)
		}
	}
	return n
}

// Parting is where two runs of a tick first differ. Before has the first run's value, and After the second's.
type Parting struct {
	Difference
	// Author is the processor, input or stage of the engine, and Player the key of the input's player.
	Author, Player string
}

// Part compares two recordings of a tick that have started from the same state. It returns nil if they agree.
func Part(a, b Recording) (first *Parting) {
	for shard := range min(len(a), len(b)) {
		switch p := partSteps(a[shard], b[shard]); {
		case p == nil:
		case p.Author != stages.Exchange:
			return p
		case first == nil: // The cause may be in another shard's mail.
			first = p
		}
	}
	return first
}

func partSteps(a, b []Step) *Parting {
	for len(a)+len(b) > 0 {
		// Only one run may have a stage, as when a processor has deferred nothing in the other.
		var x, y Step
		switch {
		case len(a) > 0 && len(b) > 0 && a[0].sameStage(b[0]):
			x, y, a, b = a[0], b[0], a[1:], b[1:]
		case len(a) > 0 && !slices.ContainsFunc(b, a[0].sameStage):
			x, a = a[0], a[1:]
			y.Name = x.Name
		default:
			y, b = b[0], b[1:]
			x.Name = y.Name
		}
		for d := range Differences(x.outcome(y), y.outcome(x)) {
			stage := Stage{Name: x.Name, Destroyers: x.Destroyers}
			if y.Destroyers[d.Entity] != "" {
				stage.Destroyers = y.Destroyers
			}
			return &Parting{d, stage.Author(d.Entity), max(x.Player, y.Player)}
		}
	}
	return nil
}

// sameStage ignores the name of a batch that is destroyed, which is only that of its first author.
func (s Step) sameStage(other Step) bool {
	if s.Deferred == "destroy" {
		return other.Deferred == s.Deferred
	}
	return s.Name == other.Name && s.Deferred == other.Deferred && s.Pass == other.Pass
}

// outcome returns what a step has left of the items that it or the other has changed.
func (s Step) outcome(other Step) State {
	state := slices.Clone(s.After)
	pairs(s.Before, other.Before, func(own, theirs *stages.Item) bool {
		if own == nil {
			state = append(state, *theirs)
		}
		return true
	})
	state.sort()
	return state
}

// encodedState has each label once. Its items have none, and Labelled gives the index of theirs.
type encodedState struct {
	Labels   []*stages.Label
	Labelled []int
	Items    []stages.Item
}

// GobEncode implements gob.GobEncoder.
func (s State) GobEncode() ([]byte, error) {
	var e encodedState
	index := map[*stages.Label]int{}
	for _, item := range s {
		if _, known := index[item.Label]; !known {
			index[item.Label] = len(e.Labels)
			e.Labels = append(e.Labels, item.Label)
		}
		e.Labelled = append(e.Labelled, index[item.Label])
		item.Label = nil
		e.Items = append(e.Items, item)
	}
	var out bytes.Buffer
	err := gob.NewEncoder(&out).Encode(e)
	return out.Bytes(), err
}

// GobDecode implements gob.GobDecoder.
func (s *State) GobDecode(data []byte) error {
	var e encodedState
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&e); err != nil {
		return err
	}
	for i, label := range e.Labelled {
		e.Items[i].Label = e.Labels[label]
	}
	*s = e.Items
	return nil
}
