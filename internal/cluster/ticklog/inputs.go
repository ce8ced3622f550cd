package ticklog

import (
	"slices"
	"sort"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// RepeatWindow is how many of the latest keys and sequences are remembered.
	RepeatWindow = 1 << 16
	maxClients   = 1 << 16
	maxOrigins   = 1024
)

// Fate says where an input went. For a repeat, that is where the first one went.
type Fate struct {
	// Number is the input's place among those of its origin.
	Number uint64
	Tick   uint64
	Index  uint32
	// Forgotten is set if the input was dropped because its sequence is too old to tell whether it is a repeat.
	Forgotten bool
}

type repeatKey struct {
	client, key string
	sequence    uint64
}

func keyOf(client string, sequence uint64, key string) repeatKey {
	if client != "" {
		return repeatKey{client: client, sequence: sequence}
	}
	return repeatKey{key: key}
}

func (s *State) seal(e *throngv1.LogSeal, watch uint64) (fates []Fate) {
	if s.Epoch == 0 {
		return nil
	}
	s.addDigests(e.Digests)
	if s.Ended {
		return nil
	}
	for _, batch := range e.Batches {
		fates = s.accept(batch, batch.Origin == watch, fates)
	}
	s.Sealed = s.Sealable(e.Through)
	return fates
}

// accept takes the inputs of a batch that come next for their origin. Earlier ones were
// sent again, and after a gap the origin will send them again.
func (s *State) accept(batch *throngv1.SubmissionBatch, watched bool, fates []Fate) []Fate {
	origin := s.ensureOrigin(batch.Origin)
	run := &throngv1.InputRun{Tick: s.Sealed + 1, Origin: batch.Origin}
	if n := len(s.Runs); n > 0 && s.Runs[n-1].Tick == run.Tick {
		run.First = s.Runs[n-1].First + uint32(len(s.Runs[n-1].Inputs))
	}
	for i, sub := range batch.Submissions {
		number := batch.First + uint64(i)
		if number != origin.Inputs+1 {
			continue
		}
		origin.Inputs = number
		fate, repeat := s.findRepeat(sub)
		if !repeat {
			if packing := s.stale(sub.Packing); packing != run.Packing {
				s.addRun(run)
				run = &throngv1.InputRun{Tick: run.Tick, Origin: run.Origin, First: run.First + uint32(len(run.Inputs)), Packing: packing}
			}
			fate = Fate{Tick: run.Tick, Index: run.First + uint32(len(run.Inputs))}
			run.Inputs = append(run.Inputs, sub.Input)
			run.Numbers = append(run.Numbers, number)
			run.Bytes += Size(sub)
			s.remember(sub, fate)
		}
		if watched {
			fate.Number = number
			fates = append(fates, fate)
		}
	}
	s.addRun(run)
	return fates
}

func (s *State) addRun(run *throngv1.InputRun) {
	if len(run.Inputs) > 0 {
		s.Runs = append(s.Runs, run)
		s.inputBytes += run.Bytes
	}
}

// Size is what an input counts toward the limits in bytes: its encoding, and the memory around it.
func Size(sub *throngv1.LogSubmission) uint64 { return uint64(proto.Size(sub)) + 128 }

// findRepeat looks an input up among the latest RepeatWindow. For a client whose sequences have left
// that window, the state keeps only the highest, and anything up to it may or may not be a repeat.
func (s *State) findRepeat(sub *throngv1.LogSubmission) (Fate, bool) {
	if sub.Client == "" && sub.Key == "" {
		return Fate{}, false
	}
	if r := s.repeats[keyOf(sub.Client, sub.Sequence, sub.Key)]; r != nil {
		return Fate{Tick: r.Tick, Index: r.Index}, true
	}
	if highest, ok := s.Forgotten[sub.Client]; ok && sub.Sequence <= highest {
		return Fate{Forgotten: true}, true
	}
	return Fate{}, false
}

// remember keeps each sequence by itself, not just a client's highest, because a client
// that uses two nodes at once may reach the log out of order.
func (s *State) remember(sub *throngv1.LogSubmission, fate Fate) {
	if sub.Client == "" && sub.Key == "" {
		return
	}
	r := &throngv1.LogRepeat{Client: sub.Client, Sequence: sub.Sequence, Key: sub.Key, Tick: fate.Tick, Index: fate.Index}
	s.Repeats = append(s.Repeats, r)
	s.repeats[keyOf(r.Client, r.Sequence, r.Key)] = r
	if len(s.Repeats) <= RepeatWindow {
		return
	}
	old := s.Repeats[0]
	s.Repeats[0], s.Repeats = nil, s.Repeats[1:]
	delete(s.repeats, keyOf(old.Client, old.Sequence, old.Key))
	if old.Client != "" {
		highest, known := s.Forgotten[old.Client]
		if !known && (s.Forgotten == nil || len(s.Forgotten) == maxClients) {
			s.Forgotten = map[string]uint64{}
		}
		s.Forgotten[old.Client] = max(highest, old.Sequence)
	}
}

// Origin returns how far the log has got with a boot's inputs and commands, or nil.
func (s *State) Origin(boot uint64) *throngv1.LogOrigin {
	for _, o := range slices.Backward(s.Origins) {
		if o.Boot == boot {
			return o
		}
	}
	return nil
}

// ensureOrigin returns a boot's record, and makes it the last. When there are too many, the first that is no peer's makes room.
func (s *State) ensureOrigin(boot uint64) *throngv1.LogOrigin {
	for i, o := range slices.Backward(s.Origins) {
		if o.Boot == boot {
			s.Origins = append(slices.Delete(s.Origins, i, i+1), o)
			return o
		}
	}
	if len(s.Origins) >= maxOrigins {
		if i := slices.IndexFunc(s.Origins, func(o *throngv1.LogOrigin) bool { return PeerIndex(s.Layout, o.Boot) < 0 }); i >= 0 {
			s.Origins = slices.Delete(s.Origins, i, i+1)
		}
	}
	s.Origins = append(s.Origins, &throngv1.LogOrigin{Boot: boot})
	return s.Origins[len(s.Origins)-1]
}

// Locate finds the fate of an input that was applied in an entry which this node
// never saw, because it caught up by a snapshot.
func (s *State) Locate(origin, number uint64, sub *throngv1.LogSubmission) (Fate, bool) {
	for _, run := range slices.Backward(s.Runs) {
		if run.Origin != origin {
			continue
		}
		if i, ok := slices.BinarySearch(run.Numbers, number); ok {
			return Fate{Number: number, Tick: run.Tick, Index: run.First + uint32(i)}, true
		}
	}
	fate, ok := s.findRepeat(sub)
	fate.Number = number
	return fate, ok
}

// RunsAfter returns the inputs of all ticks after one. The list is valid until the next entry.
func (s *State) RunsAfter(tick uint64) []*throngv1.InputRun {
	return s.Runs[sort.Search(len(s.Runs), func(i int) bool { return s.Runs[i].Tick > tick }):]
}

// Inputs returns the inputs of a tick, in order.
func (s *State) Inputs(tick uint64) (inputs []*throngv1.Input) {
	if tick == 0 {
		return nil
	}
	for _, run := range s.RunsAfter(tick - 1) {
		if run.Tick != tick {
			break
		}
		inputs = s.appendInputs(inputs, run)
	}
	return inputs
}

// InputBytes is the size of all the inputs that the state holds.
func (s *State) InputBytes() uint64 { return s.inputBytes }

// InputBytesAfter is the size of the inputs of all ticks after one.
func (s *State) InputBytesAfter(tick uint64) (n uint64) {
	for _, run := range s.RunsAfter(tick) {
		n += run.Bytes
	}
	return n
}

// dropInputs forgets what only a replay of ticks up to this one would need.
func (s *State) dropInputs(through uint64) {
	if through <= s.TrimmedTick {
		return
	}
	s.TrimmedTick = through
	s.Runs = slices.Clone(s.RunsAfter(through))
	s.Digests = slices.Clone(digestsAfter(s.Digests, through))
	s.inputBytes = s.InputBytesAfter(through)
	for len(s.Switches) > 1 && s.Switches[1].Tick <= through {
		s.Switches = s.Switches[1:]
	}
	s.Builds = slices.DeleteFunc(s.Builds, func(b *throngv1.LogBuild) bool { return b.Until != nil && *b.Until <= through })
}

func (s *State) trim(e *throngv1.LogTrim) {
	if e.Epoch != s.Epoch {
		return
	}
	s.Operations = slices.DeleteFunc(s.Operations, func(op *throngv1.LogOperation) bool { return op.Id <= e.Operation })
	s.dropInputs(e.Tick)
}
