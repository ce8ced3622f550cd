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

// useDefaults is the key by which a file says that it is the whole scenario.
const useDefaults = "use_defaults"

// layOver puts a file over the defaults, unless it says not to.
func layOver(defaults, file *value) (*value, error) {
	use := true
	if err := (Node{value: file, at: file}).Get(useDefaults).Decode(&use); err != nil {
		return nil, err
	}
	if i := file.index(useDefaults); i >= 0 {
		file.Fields = slices.Delete(file.Fields, i, i+1)
	}
	if use {
		return merge(defaults, file), nil
	}
	markDefaults(file, defaults)
	return file, nil
}

// markDefaults marks the values of a file that are the same as the defaults, so that a later build's can replace them on request.
func markDefaults(v, defaults *value) {
	if defaults == nil {
		return
	}
	v.Default = len(compare(defaults, v)) == 0
	if v.Kind == Mapping && defaults.Kind == Mapping {
		byKey := defaults.byKey()
		for _, f := range v.Fields {
			markDefaults(f.Value, byKey[f.Key])
		}
	}
}

// override is one PATH=VALUE.
type override struct {
	path  []string
	value *value
}

func splitPath(path string) []string {
	return strings.Split(strings.NewReplacer("[", ".", "]", "").Replace(strings.TrimSpace(path)), ".")
}

func parseOverride(text string) (override, error) {
	source := "--set " + clip(text)
	path, written, ok := strings.Cut(text, "=")
	o := override{path: splitPath(path)}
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
