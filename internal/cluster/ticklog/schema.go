package ticklog

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// maxFormer is how many earlier schemas the state remembers.
const maxFormer = 8

// schemaFacts is what follows from the JSON of a schema.
type schemaFacts struct {
	source  []byte
	schema  *contract.Schema
	hash    uint64
	packing *throngv1.InputPacking
}

// facts works out what the present schema implies, once for each.
func (s *State) facts() *schemaFacts {
	if s.known == nil || !bytes.Equal(s.known.source, s.Schema) {
		s.known = &schemaFacts{source: s.Schema, schema: &contract.Schema{}, hash: xxhash.Sum64(s.Schema)}
		// A schema that cannot be read differs from every build's, and the joiner says why.
		if json.Unmarshal(s.Schema, s.known.schema) == nil {
			s.known.packing = s.known.schema.Packing()
		}
	}
	s.known.source = s.Schema // The next comparison then finds the same memory, and ends at once.
	return s.known
}

// ParsedSchema returns the schema in force. The pointer changes only with it.
func (s *State) ParsedSchema() *contract.Schema { return s.facts().schema }

// SchemaHash is the hash of the JSON of the schema in force.
func (s *State) SchemaHash() uint64 { return s.facts().hash }

// PackingID names the way in which the schema in force packs inputs. It is zero until the world has started.
func (s *State) PackingID() uint64 { return s.facts().packing.GetId() }

// setSchema puts a schema in force. If it packs inputs in another way, those that the state holds keep a note of the old one.
func (s *State) setSchema(schema []byte) {
	old := s.facts().packing
	s.Schema = schema
	if old != nil && old.Id != s.PackingID() {
		s.retirePacking(old)
	}
}

// retirePacking remembers a packing, and gives it to the runs that name none.
func (s *State) retirePacking(old *throngv1.InputPacking) {
	s.FormerPackings = slices.DeleteFunc(s.FormerPackings, func(p *throngv1.InputPacking) bool { return p.Id == old.Id })
	s.FormerPackings = pushBounded(s.FormerPackings, old, maxFormer)
	for i, run := range s.Runs {
		if run.Packing == 0 {
			s.Runs[i] = withPacking(run, old.Id)
		}
	}
}

// withPacking copies a run, since snapshots and backups share it.
func withPacking(run *throngv1.InputRun, id uint64) *throngv1.InputRun {
	return &throngv1.InputRun{Tick: run.Tick, First: run.First, Inputs: run.Inputs, Origin: run.Origin, Numbers: run.Numbers, Bytes: run.Bytes, Packing: id}
}

// stale returns the ID of a packing, or zero if it is the one in force.
func (s *State) stale(packing uint64) uint64 {
	if packing == 0 || packing == s.PackingID() {
		return 0
	}
	return packing
}

// appendInputs appends the inputs of a run. Those of another schema come with the layouts that
// they were packed by, so that the program can convert them.
func (s *State) appendInputs(inputs []*throngv1.Input, run *throngv1.InputRun) []*throngv1.Input {
	if s.stale(run.Packing) == 0 {
		return append(inputs, run.Inputs...)
	}
	packing := s.formerPacking(run.Packing)
	for _, in := range run.Inputs {
		inputs = append(inputs, WithLayouts(in, packing))
	}
	return inputs
}

func (s *State) formerPacking(id uint64) *throngv1.InputPacking {
	return find(s.FormerPackings, func(p *throngv1.InputPacking) bool { return p.Id == id })
}

// KnowsPacking reports whether the state has the layouts of a packing.
func (s *State) KnowsPacking(id uint64) bool { return s.stale(id) == 0 || s.formerPacking(id) != nil }

// WithLayouts returns an input with the layouts that a packing, which may be nil, has for its payloads. One that has layouts keeps them.
func WithLayouts(in *throngv1.Input, packing *throngv1.InputPacking) *throngv1.Input {
	if len(in.Layouts) > 0 {
		return in
	}
	described := &throngv1.Input{Kind: in.Kind}
	for _, value := range contract.PackedValues(in) {
		described.Layouts = append(described.Layouts, packing.GetLayouts()[value.Key()])
	}
	return described
}

// addPackings lets a backup say how its inputs are packed, so that another build can restore it.
func (s *State) addPackings(h *throngv1.BackupHeader) {
	for i, run := range h.Runs {
		if run.Packing != s.stale(run.Packing) {
			h.Runs[i] = withPacking(run, 0)
		}
	}
	for _, p := range s.FormerPackings {
		if slices.ContainsFunc(h.Runs, func(run *throngv1.InputRun) bool { return run.Packing == p.Id }) {
			h.Packings = append(h.Packings, p)
		}
	}
	if present := s.facts().packing; present != nil && len(h.Runs) > 0 {
		h.Packings = append(h.Packings, present)
	}
}

// restorePackings is the reverse of addPackings.
func (s *State) restorePackings(h *throngv1.BackupHeader) {
	if n := len(h.Packings); n > 0 {
		s.FormerPackings = slices.Clone(h.Packings[:n-1])
		s.retirePacking(h.Packings[n-1])
	}
}
