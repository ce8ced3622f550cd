package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// formatVersion is the highest that this build reads. Only a scenario with a past needs version 2.
const formatVersion = 2

// stored is a scenario in the tick log and in backups.
type stored struct {
	Version  int               `json:"version"`
	Dir      string            `json:"dir"`
	Sources  []string          `json:"sources"`
	Root     storedValue       `json:"root"`
	Files    map[string]string `json:"files,omitempty"`
	Assets   map[string]asset  `json:"assets,omitempty"`
	Defaults string            `json:"defaults,omitempty"`
	Removed  [][]string        `json:"removed,omitempty"`
	Past     *past             `json:"past,omitempty"`
}

// storedValue has short keys because a scenario with lanes holds very many values.
type storedValue struct {
	Key      string        `json:"k,omitempty"`
	KeyLine  int           `json:"kl,omitempty"`
	Kind     Kind          `json:"t,omitempty"`
	Text     string        `json:"v,omitempty"`
	Quoted   bool          `json:"q,omitempty"`
	Children []storedValue `json:"c,omitempty"`
	Source   int           `json:"s,omitempty"`
	Line     int           `json:"l,omitempty"`
	Default  bool          `json:"d,omitempty"`
	Ordered  bool          `json:"o,omitempty"`
}

// Marshal returns the scenario with the files read so far, so call it after the world is built.
// The bytes depend on where the file was; compare scenarios with [Diff].
func (s *Scenario) Marshal() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	out := stored{Version: 1, Past: s.past, Dir: s.dir, Files: s.files, Assets: s.assets, Defaults: s.defaults, Removed: s.removed}
	if s.past != nil {
		out.Version = formatVersion
	}
	out.Root = out.pack(s.root)
	data, err := json.Marshal(out)
	if err != nil {
		panic(err) // strings and numbers always marshal
	}
	return data
}

func (s *stored) pack(v *value) storedValue {
	source := slices.Index(s.Sources, v.Source)
	if source < 0 {
		source, s.Sources = len(s.Sources), append(s.Sources, v.Source)
	}
	out := storedValue{Kind: v.Kind, Text: v.Text, Quoted: v.Quoted, Source: source, Line: v.Line, Default: v.Default, Ordered: v.ordered.Load()}
	for _, item := range v.Items {
		out.Children = append(out.Children, s.pack(item))
	}
	for _, f := range v.Fields {
		child := s.pack(f.Value)
		child.Key, child.KeyLine = f.Key, f.Line
		out.Children = append(out.Children, child)
	}
	return out
}

// Unmarshal reads what [Scenario.Marshal] wrote.
func Unmarshal(data []byte) (*Scenario, error) {
	var in stored
	err := json.Unmarshal(data, &in)
	if in.Version > formatVersion {
		return nil, fmt.Errorf("the stored scenario has format version %d, and this build reads up to %d", in.Version, formatVersion)
	}
	if err == nil && (in.Version < 1 || in.Root.Kind != Mapping) {
		err = errors.New("it has no version or no content")
	}
	if p := in.Past; err == nil && p != nil && (p.Homes < 1 || p.Homes > p.Shards || p.Shards > MaxShards) {
		err = errors.New("its count of shards is out of range")
	}
	if err != nil {
		return nil, fmt.Errorf("the stored scenario is damaged: %w", err)
	}
	s := &Scenario{past: in.Past, root: in.unpack(in.Root), dir: in.Dir, files: in.Files, assets: in.Assets, defaults: in.Defaults, removed: in.Removed}
	return s, s.decodeCore()
}

func (s *stored) unpack(in storedValue) *value {
	v := &value{Kind: min(in.Kind, Mapping), Text: in.Text, Quoted: in.Quoted, Line: in.Line, Default: in.Default}
	v.ordered.Store(in.Ordered)
	if in.Source >= 0 && in.Source < len(s.Sources) {
		v.Source = s.Sources[in.Source]
	}
	for _, child := range in.Children {
		if v.Kind == List {
			v.Items = append(v.Items, s.unpack(child))
		} else {
			v.Fields = append(v.Fields, field{child.Key, child.KeyLine, s.unpack(child)})
		}
	}
	return v
}
