package ticklog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// MaxStep is the most ticks that one step may ask for.
	MaxStep = 1 << 40
	// maxOperations bounds the questions that wait for a world which is not answering.
	maxOperations = 4096
)

// command applies an operator's command, and leaves its result in the origin's record,
// where the origin finds it even if it catches up by a snapshot.
func (s *State) command(c *throngv1.LogCommand) {
	origin := s.ensureOrigin(c.Origin)
	if c.Number <= origin.Command {
		return
	}
	origin.Command, origin.Error, origin.Peers = c.Number, "", nil
	if err := s.execute(c); err != nil {
		origin.Error = err.Error()
	}
	origin.Epoch, origin.Tick, origin.Operation = s.Epoch, s.Head(), s.LastOperation
	switch c.Kind.(type) {
	case *throngv1.LogCommand_Ask:
		origin.Peers = Boots(s.Layout)
	case *throngv1.LogCommand_Step:
		origin.Tick = s.StepTo
	case *throngv1.LogCommand_DraftPart:
	default:
		s.Revision++
	}
}

func (s *State) execute(c *throngv1.LogCommand) error {
	if c.Refusal != "" {
		return errors.New(c.Refusal)
	}
	if s.Epoch == 0 {
		return errors.New("the world has not started")
	}
	switch kind := c.Kind.(type) {
	case *throngv1.LogCommand_Pause:
		s.Paused, s.StepTo = true, 0
	case *throngv1.LogCommand_Resume:
		s.resume(kind.Resume)
	case *throngv1.LogCommand_Step:
		return s.step(kind.Step)
	case *throngv1.LogCommand_Ask:
		if len(s.Operations) >= maxOperations {
			return errors.New("too many questions are waiting for the world")
		}
		s.schedule(&throngv1.LogOperation{Kind: &throngv1.LogOperation_Ask{Ask: kind.Ask}})
	case *throngv1.LogCommand_Move:
		return s.move(kind.Move)
	case *throngv1.LogCommand_Drain:
		return s.drain(kind.Drain, false)
	case *throngv1.LogCommand_Remove:
		return s.drain(kind.Remove, true)
	case *throngv1.LogCommand_Rebalance:
		s.Pins, s.Unbalanced = nil, true
	case *throngv1.LogCommand_Checkpoint:
		s.CheckpointDue = true
	case *throngv1.LogCommand_DraftPart:
		return s.addPart(c.Origin, kind.DraftPart)
	case *throngv1.LogCommand_DiscardDraft:
		s.discardDraft(kind.DiscardDraft)
	case *throngv1.LogCommand_Revise:
		return s.revise(kind.Revise)
	default:
		return errors.New("unknown command")
	}
	return nil
}

// schedule puts an operation after the last tick that may run.
func (s *State) schedule(op *throngv1.LogOperation) {
	s.LastOperation++
	op.Id, op.Tick = s.LastOperation, s.Head()
	s.Operations = append(s.Operations, op)
}

func (s *State) resume(r *throngv1.LogResume) {
	if len(r.Disable)+len(r.Enable) > 0 {
		from := s.Head() + 1
		off := slices.Concat(s.Disabled(s.Sealed+1), r.Disable)
		off = slices.DeleteFunc(off, func(name string) bool { return slices.Contains(r.Enable, name) })
		slices.Sort(off)
		s.Switches = slices.DeleteFunc(s.Switches, func(sw *throngv1.ProcessorSwitch) bool { return sw.Tick >= from })
		s.Switches = append(s.Switches, &throngv1.ProcessorSwitch{Tick: from, Disabled: slices.Compact(off)})
	}
	s.Paused, s.StepTo, s.Halt = false, 0, nil
}

func (s *State) step(ticks uint64) error {
	switch {
	case s.Halt != nil:
		return fmt.Errorf("the world has halted in tick %d; only resume tries it again", s.Halt.Tick)
	case s.Ended:
		return errors.New("the simulation has ended the run")
	case ticks > MaxStep:
		return fmt.Errorf("a step is at most %d ticks", uint64(MaxStep))
	}
	s.Paused, s.StepTo = true, max(s.StepTo, s.Sealed)+ticks
	return nil
}

func (s *State) move(m *throngv1.LogMove) error {
	member := s.Member(m.Node)
	switch {
	case int(m.Shard) >= len(s.Layout.Owners):
		return fmt.Errorf("there is no shard %d; the shards are 0 to %d", m.Shard, len(s.Layout.Owners)-1)
	case member == nil:
		return s.unknownNode(m.Node)
	case member.Removing:
		return fmt.Errorf("node %s is being removed", m.Node)
	case s.Peer(m.Node) == nil:
		return fmt.Errorf("node %s is not running", m.Node)
	case s.Peer(m.Node).Idle:
		return fmt.Errorf("node %s has another schema than the world, so it cannot hold shards", m.Node)
	}
	member.Drained = 0
	if s.Pins == nil {
		s.Pins = map[uint32]string{}
	}
	s.Pins[m.Shard] = m.Node
	return nil
}

func (s *State) drain(name string, remove bool) error {
	member := s.Member(name)
	if member == nil {
		return s.unknownNode(name)
	}
	if !slices.ContainsFunc(s.Layout.Peers, func(p *throngv1.ClusterPeer) bool { return p.Name != name && !p.Idle && !s.Draining(p) }) {
		return fmt.Errorf("no other node can take the shards of %s", name)
	}
	member.Drained = s.Peer(name).GetBoot()
	member.Removing = member.Removing || remove
	maps.DeleteFunc(s.Pins, func(_ uint32, node string) bool { return node == name })
	return nil
}

func (s *State) unknownNode(name string) error {
	names := make([]string, len(s.Members))
	for i, m := range s.Members {
		names[i] = m.Name
	}
	return fmt.Errorf("there is no node %q; the nodes are %s", name, strings.Join(names, ", "))
}
