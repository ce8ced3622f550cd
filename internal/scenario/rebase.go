package scenario

import "maps"

// Rebase returns a stored scenario under the defaults of another build, as the world should take it,
// and then as it may have to. No value changes in either.
//
// The first gains what the defaults have gained, but for what is under new_worlds. A named thing that it has already, such as a template
// or a state tree, stays whole as it is. The second follows the defaults key by key, and loses those
// that are gone. It is for a build that cannot run the first, as when a template names a fragment that it lacks.
func (s *Scenario) Rebase(defaults string) ([]*Scenario, error) {
	now, err := s.parseDefaults(defaults)
	if err != nil {
		return nil, err
	}
	before, err := s.parseDefaults(s.defaults)
	if err != nil {
		return nil, err
	}
	gains, _, _ := splitDefaults(s.Simulation, defaults) // It has just been read.
	var choices []*Scenario
	for _, keepWhole := range []bool{true, false} {
		out := s.withRoot(rebase(s.root, before, now, gains, keepWhole))
		out.defaults, out.stored, out.open, out.locateAsset = defaults, s, s.open, s.locateAsset
		s.mu.Lock()
		out.files, out.assets = maps.Clone(s.files), maps.Clone(s.assets)
		s.mu.Unlock()
		s.keepCore(out.root, coreKeys...)
		if err := out.decodeCore(); err != nil {
			return nil, err
		}
		choices = append(choices, out)
	}
	return choices, nil
}

// Stored returns the scenario that this one was rebased from, or nil.
func (s *Scenario) Stored() *Scenario { return s.stored }

func (s *Scenario) parseDefaults(text string) (*value, error) {
	return parseDefaults(s.Simulation, text)
}

func (s *Scenario) withRoot(root *value) *Scenario {
	return &Scenario{past: s.past, root: root, dir: s.dir, overridden: s.overridden, defaults: s.defaults, removed: s.removed}
}

// keepCore gives a tree this scenario's values for some of the engine's own keys.
func (s *Scenario) keepCore(root *value, keys ...string) {
	for _, key := range keys {
		kept := s.root.get(key)
		if kept == nil {
			kept = &value{Kind: Absent}
		}
		root.put(key, kept)
	}
}

// rebase takes v from one set of defaults to another. A key that the old defaults had and v lacks was removed on purpose.
// Gains is the part of the new defaults that v may take keys from.
func rebase(v, before, now, gains *value, keepWhole bool) *value {
	if v.Kind == Absent && gains != nil && before == nil {
		return gains
	}
	if v.Kind != Mapping {
		return v
	}
	// Only named things are read in order.
	named := keepWhole && v.ordered.Load()
	out, own := v.withoutChildren(), v.byKey()
	for _, f := range v.Fields {
		switch current := now.get(f.Key); {
		case named:
			out.Fields = append(out.Fields, f)
		case current != nil || !f.Value.Default || keepWhole && f.Value.ordered.Load():
			out.Fields = append(out.Fields, field{f.Key, f.Line, rebase(f.Value, before.get(f.Key), current, gains.get(f.Key), keepWhole)})
		}
	}
	if gains != nil {
		for _, f := range gains.Fields {
			if own[f.Key] == nil && before.get(f.Key) == nil {
				out.Fields = append(out.Fields, f)
			}
		}
	}
	return out
}

// Untaken lists the defaults that have changed since the world stored this scenario, and that it does not follow.
func (s *Scenario) Untaken() []Change {
	taken, err := s.Edit(Edit{Defaults: true})
	if err != nil {
		return nil // The same defaults were read when s was made.
	}
	return Changes(s, taken)
}
