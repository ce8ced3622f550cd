package scenario

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/throng-sim/throng/internal/base/suggest"
)

// Kind says what a Node holds.
type Kind uint8

// The kinds. A null counts as absent.
const (
	Absent Kind = iota
	Scalar
	List
	Mapping
)

// value is one value of the tree. Once a scenario is loaded only its ordered mark changes.
type value struct {
	Kind   Kind
	Text   string
	Quoted bool
	Items  []*value
	Fields []field

	Source string
	Line   int
	// Default is set if the value comes from the simulation, not from the user.
	Default bool
	// ordered is set once somebody has read a mapping in order, which gives its order a meaning.
	ordered atomic.Bool
}

// field is one key of a mapping, with its value. Fields keep the order in which they were written.
type field struct {
	Key string
	// Line is that of the key.
	Line  int
	Value *value
}

func (v *value) index(key string) int {
	if v == nil {
		return -1
	}
	return slices.IndexFunc(v.Fields, func(f field) bool { return f.Key == key })
}

func (v *value) get(key string) *value {
	if i := v.index(key); i >= 0 {
		return v.Fields[i].Value
	}
	return nil
}

// at returns the value at the end of some keys, or nil.
func (v *value) at(path []string) *value {
	for _, key := range path {
		v = v.get(key)
	}
	return v
}

func (v *value) put(key string, child *value) {
	if i := v.index(key); i >= 0 {
		v.Fields[i] = field{key, child.Line, child}
		return
	}
	v.Fields = append(v.Fields, field{key, child.Line, child})
}

// byKey is for code that looks up every key, where get would be quadratic.
func (v *value) byKey() map[string]*value {
	out := make(map[string]*value, len(v.Fields))
	for _, f := range v.Fields {
		out[f.Key] = f.Value
	}
	return out
}

// withoutChildren returns a copy of v without children.
func (v *value) withoutChildren() *value {
	return &value{Kind: v.Kind, Source: v.Source, Line: v.Line, Default: v.Default}
}

func place(source string, line int) string {
	if line == 0 {
		return source
	}
	return source + ":" + strconv.Itoa(line)
}

// Node is a place in a scenario, with whatever is written there. The zero Node is absent.
type Node struct {
	value *value
	// at is the value itself or, if there is none, the nearest one around it.
	at   *value
	path string
}

// Field is an entry of a mapping.
type Field struct {
	Key   string
	Value Node
}

// Kind says what is written here.
func (n Node) Kind() Kind {
	if n.value == nil {
		return Absent
	}
	return n.value.Kind
}

// Present reports whether anything is written here.
func (n Node) Present() bool { return n.Kind() != Absent }

// Scalar returns the text of a scalar, and "" for anything else.
func (n Node) Scalar() string {
	if n.Kind() != Scalar {
		return ""
	}
	return n.value.Text
}

// Get returns the entry of a mapping, which is absent if there is none.
func (n Node) Get(key string) Node { return n.entry(key, n.value.get(key)) }

func (n Node) entry(key string, v *value) Node {
	child := Node{value: v, at: v, path: joinPath(n.path, key)}
	if v == nil {
		child.at = n.at
	}
	return child
}

func joinPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

// Fields returns the entries of a mapping in the order written, defaults first. It is nil for anything else.
func (n Node) Fields() []Field {
	if n.Kind() != Mapping {
		return nil
	}
	n.value.ordered.Store(true)
	fields := make([]Field, len(n.value.Fields))
	for i, f := range n.value.Fields {
		fields[i] = Field{f.Key, n.entry(f.Key, f.Value)}
	}
	return fields
}

// Items returns the items of a list. It is nil for anything else.
func (n Node) Items() []Node {
	if n.Kind() != List {
		return nil
	}
	items := make([]Node, len(n.value.Items))
	for i, v := range n.value.Items {
		items[i] = Node{value: v, at: v, path: n.path + "[" + strconv.Itoa(i) + "]"}
	}
	return items
}

// Errorf returns an error that starts with the file, line and key of this node.
func (n Node) Errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if n.path != "" {
		err = fmt.Errorf("%s: %w", n.path, err)
	}
	if n.at == nil {
		return err
	}
	return fmt.Errorf("%s: %w", place(n.at.Source, n.at.Line), err)
}

func (n Node) unknownKey(f field, valid []string) error {
	hint := "nothing can be set here"
	if len(valid) > 0 {
		hint = suggest.Hint(f.Key, valid)
	}
	return fmt.Errorf("%s: unknown key %q; %s", place(f.Value.Source, f.Line), clip(joinPath(n.path, f.Key)), hint)
}

// describe words the value for "must be ..., not ...".
func (n Node) describe() string {
	switch n.Kind() {
	case Scalar:
		if n.value.Quoted {
			return fmt.Sprintf("the text %q", clip(n.value.Text))
		}
		return strconv.Quote(clip(n.value.Text))
	case List:
		return fmt.Sprintf("a list of %d", len(n.value.Items))
	case Mapping:
		return "a mapping"
	}
	return "nothing"
}

func clip(text string) string {
	const most = 80
	if len(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s...", most, text)
}
