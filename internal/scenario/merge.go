package scenario

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// merge lays over on top of base. Mappings merge by key, null keeps the base, and all else replaces it.
func merge(base, over *value) *value {
	switch {
	case base == nil:
		return over
	case over.Kind == Absent:
		return base
	case base.Kind != Mapping || over.Kind != Mapping:
		return over
	}
	out := over.withoutChildren()
	out.Fields = slices.Clone(base.Fields)
	places := make(map[string]int, len(out.Fields))
	for i, f := range out.Fields {
		places[f.Key] = i
	}
	for _, f := range over.Fields {
		if i, ok := places[f.Key]; ok {
			out.Fields[i] = field{f.Key, f.Line, merge(out.Fields[i].Value, f.Value)}
		} else {
			out.Fields = append(out.Fields, f)
		}
	}
	return out
}

// withoutStaleDefaults drops from v the defaults whose keys base does not have.
func withoutStaleDefaults(v, base *value) *value {
	if v.Kind != Mapping {
		return v
	}
	out := v.withoutChildren()
	for _, f := range v.Fields {
		if current := base.get(f.Key); current != nil || !f.Value.Default {
			out.Fields = append(out.Fields, field{f.Key, f.Line, withoutStaleDefaults(f.Value, current)})
		}
	}
	return out
}

// override is one PATH=VALUE.
type override struct {
	path  []string
	value *value
}

func parseOverride(text string) (override, error) {
	source := "--set " + clip(text)
	path, written, ok := strings.Cut(text, "=")
	path = strings.NewReplacer("[", ".", "]", "").Replace(strings.TrimSpace(path))
	o := override{path: strings.Split(path, ".")}
	if !ok || slices.Contains(o.path, "") || len(o.path) > MaxDepth {
		return o, fmt.Errorf("%s: write PATH=VALUE, such as params.entities=1000", source)
	}
	if !utf8.ValidString(text) {
		return o, fmt.Errorf("%s: is not valid UTF-8", source)
	}
	// Anything but a list, a mapping or a quoted text is taken as it is, so that a path may hold '#' or ': '.
	written = strings.TrimSpace(written)
	if written == "" || !strings.Contains(`[{"'`, written[:1]) {
		o.value = &value{Kind: Scalar, Text: written, Source: source}
		return o, nil
	}
	var err error
	o.value, err = (&parser{source: source, noLines: true}).parse([]byte(written))
	return o, err
}

// apply returns v, which lies depth steps along the path, with the override made.
func (o override) apply(v *value, depth int) (*value, error) {
	if depth == len(o.path) {
		return merge(v, o.value), nil
	}
	if v == nil || v.Kind == Absent {
		v = &value{Kind: Mapping, Source: o.value.Source}
	}
	key, parent := o.path[depth], strings.Join(o.path[:depth], ".")
	out := v.withoutChildren()
	out.Default = false
	switch v.Kind {
	case Mapping:
		child, err := o.apply(v.get(key), depth+1)
		if err != nil {
			return nil, err
		}
		out.Fields = slices.Clone(v.Fields)
		out.put(key, child)
		return out, nil
	case List:
		i, err := strconv.Atoi(key)
		if err != nil || i < 0 || i >= len(v.Items) {
			return nil, fmt.Errorf("%s: %s is a list of %d, counted from 0, and has no item %q", o.value.Source, parent, len(v.Items), key)
		}
		out.Items = slices.Clone(v.Items)
		out.Items[i], err = o.apply(v.Items[i], depth+1)
		return out, err
	}
	return nil, fmt.Errorf("%s: %s is a single value, and has no key %q", o.value.Source, parent, key)
}
