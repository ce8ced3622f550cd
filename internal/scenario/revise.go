package scenario

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/throng-sim/throng/internal/base/textfile"
)

// Edit says how to make the next scenario of a running world. Its steps are taken in this order.
type Edit struct {
	// File, if Name is set, replaces the scenario. Assets are looked for in Dir, and then where the world has them.
	Name, Dir string
	File      []byte
	// Defaults takes the build's present defaults for all that the user has not written.
	Defaults bool
	// Set holds overrides of the form PATH=VALUE, and Unset the paths of keys or items to remove.
	Set, Unset []string
	// Open returns a text file that the new scenario names. Known is the text that the world has under
	// that path, or nil. Without Open, the known text is kept, and other files are read from the disk.
	Open func(path string, known []byte) ([]byte, error)
}

// Edit returns the next scenario. Build a world of it before comparing or storing it, so that its files are read.
func (s *Scenario) Edit(e Edit) (*Scenario, error) {
	defaults, err := s.parseDefaults(s.defaults)
	if err != nil {
		return nil, err
	}
	out := s.withRoot(s.root)
	if e.Name != "" {
		if out, err = s.parseNext(e.Name, e.File); err != nil {
			return nil, err
		}
	} else if e.Defaults {
		out.root = merge(defaults, written(s.root))
		for _, path := range s.removed {
			if out.root.at(path) != nil {
				out.root, _ = without(out.root, path, 0) // It is there.
			}
		}
		keepOrder(out.root, s.root, false)
		s.keepCore(out.root, coreKeys...)
	}
	for _, text := range e.Set {
		change, err := parseOverride(text)
		if err == nil {
			out.root, err = change.apply(out.root, 0)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, path := range e.Unset {
		if out.root, err = without(out.root, splitPath(path), 0); err != nil {
			return nil, fmt.Errorf("--unset %s: %w", clip(path), err)
		}
	}
	stillGone := slices.DeleteFunc(slices.Clone(s.removed), func(path []string) bool { return out.root.at(path) != nil })
	out.removed = append(stillGone, removals(nil, defaults, s.root, out.root)...)
	s.lendFiles(out, e)
	err = out.decodeCore()
	out.Follow(s)
	return out, err
}

// keepOrder gives the keys that v shares with an earlier tree the order that they had there. That is the user's, or
// else the order in which builds have added named things. Only inside a named thing can the defaults' own order change.
func keepOrder(v, earlier *value, inNamed bool) {
	if v.Kind != Mapping || earlier == nil || earlier.Kind != Mapping || inNamed && earlier.Default {
		return
	}
	had, fields := earlier.byKey(), map[string]field{}
	for _, f := range v.Fields {
		fields[f.Key] = f
		keepOrder(f.Value, had[f.Key], inNamed || earlier.ordered.Load())
	}
	keys := sharedKeys(earlier, v.byKey())
	for i, f := range v.Fields {
		if had[f.Key] != nil {
			v.Fields[i], keys = fields[keys[0]], keys[1:]
		}
	}
}

// parseNext reads a file that is to replace this scenario. One without keys is what a failed save leaves.
func (s *Scenario) parseNext(name string, text []byte) (*Scenario, error) {
	root, err := parseDocument(name, text, false)
	if err != nil {
		return nil, err
	}
	if len(root.Fields) == 0 {
		return nil, fmt.Errorf("%s is empty; to go back to the defaults, write \"simulation: %s\" in it", name, s.Simulation)
	}
	next, err := assemble(root, filepath.Dir(name), Options{Defaults: map[string]string{s.Simulation: s.defaults}})
	if err == nil {
		next.dir = s.dir
	}
	return next, err
}

// removals lists the keys below a path that the defaults and an earlier tree have, and that a later one lacks.
func removals(path []string, defaults, before, after *value) (paths [][]string) {
	if before == nil || after.Kind != Mapping {
		return nil
	}
	had, has := before.byKey(), after.byKey()
	for _, f := range defaults.Fields {
		below := append(slices.Clip(path), f.Key)
		if has[f.Key] != nil {
			paths = append(paths, removals(below, f.Value, had[f.Key], has[f.Key])...)
		} else if had[f.Key] != nil {
			paths = append(paths, below)
		}
	}
	return paths
}

// lendFiles tells the next scenario where its files are. Assets are read again, so one that has changed is a change.
func (s *Scenario) lendFiles(next *Scenario, e Edit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	files, assets := maps.Clone(s.files), maps.Clone(s.assets)
	next.locateAsset = func(path string) string {
		if beside := filepath.Join(e.Dir, filepath.FromSlash(path)); e.Dir != "" && !filepath.IsAbs(path) && exists(beside) {
			return beside
		}
		if known, ok := assets[path]; ok {
			return known.find(path)
		}
		return next.locate(path)
	}
	next.open = func(path string) ([]byte, error) {
		var known []byte
		if text, ok := files[path]; ok {
			known = []byte(text)
		}
		switch {
		case e.Open != nil:
			return e.Open(path, known)
		case known != nil:
			return known, nil
		}
		return textfile.Read(next.locate(path), MaxFileBytes)
	}
}

// written returns the part of a mapping that the user wrote.
func written(v *value) *value {
	if v.Kind != Mapping {
		return v
	}
	out := v.withoutChildren()
	for _, f := range v.Fields {
		if !f.Value.Default && f.Value.Kind != Absent {
			out.Fields = append(out.Fields, field{f.Key, f.Line, written(f.Value)})
		}
	}
	return out
}

// without returns v, which lies depth steps along a path, without what is at its end.
func without(v *value, path []string, depth int) (*value, error) {
	key, last := path[depth], depth == len(path)-1
	out := v.withoutChildren()
	out.Default, out.Fields, out.Items = false, slices.Clone(v.Fields), slices.Clone(v.Items)
	var err error
	item, notNumber := strconv.Atoi(key)
	switch i := v.index(key); {
	case i >= 0 && last:
		out.Fields = slices.Delete(out.Fields, i, i+1)
	case i >= 0:
		out.Fields[i].Value, err = without(v.Fields[i].Value, path, depth+1)
	case notNumber != nil || item < 0 || item >= len(v.Items):
		return nil, fmt.Errorf("%s has no %q", cmp.Or(strings.Join(path[:depth], "."), "the scenario"), clip(key))
	case last:
		out.Items = slices.Delete(out.Items, item, item+1)
	default:
		out.Items[item], err = without(v.Items[item], path, depth+1)
	}
	return out, err
}

// Revisable returns an error that names what a running world cannot change.
func Revisable(from, to *Scenario) error {
	var refused []string
	for _, c := range coreChanges(from, to) {
		if slices.Contains([]string{"simulation", "seed", "tick_rate", "world.wrap", "world.partition"}, c.Path) {
			refused = append(refused, fmt.Sprintf("%s cannot change in a running world: it is %s, and would be %s", c.Path, c.From, c.To))
		}
	}
	if from.World.Rooms && !to.World.Rooms {
		refused = append(refused, "world.rooms cannot be switched off, since all that is in rooms would fall into the open world")
	}
	if len(refused) > 0 {
		return errors.New(strings.Join(refused, "; "))
	}
	return nil
}

// Digest stands for what the user wrote. Form, defaults and the content of files do not count.
func (s *Scenario) Digest() string {
	var lines []string
	var walk func(path string, v *value)
	walk = func(path string, v *value) {
		if v.Kind == Scalar {
			lines = append(lines, fmt.Sprintf("%q=%q", path, canonical(v.Text)))
		}
		for i, item := range v.Items {
			walk(fmt.Sprintf("%s[%d]", path, i), item)
		}
		for _, f := range v.Fields {
			walk(joinPath(path, f.Key), f.Value)
		}
	}
	walk("", written(s.root))
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	return hex.EncodeToString(sum[:16])
}
