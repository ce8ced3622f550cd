package generate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/throng-sim/throng/internal/packed"
)

// maxIdentifier keeps the names of nested types within what C# allows.
const maxIdentifier = 120

// pascal turns any name into an identifier that starts with a capital, which no keyword of the three languages does.
// Punctuation divides words, and other letters than ASCII are spelled by their numbers.
func pascal(name string) string {
	var out strings.Builder
	start := true
	for _, r := range name {
		switch {
		case !unicode.IsLetter(r) && !unicode.IsDigit(r):
			start = true
			continue
		case r >= utf8.RuneSelf:
			fmt.Fprintf(&out, "U%04X", r)
		case start:
			out.WriteRune(unicode.ToUpper(r))
		default:
			out.WriteRune(r)
		}
		start = false
	}
	if out.Len() == 0 || unicode.IsDigit(rune(out.String()[0])) {
		return "X" + out.String()
	}
	return out.String()
}

// scope holds the identifiers that are taken in one namespace.
type scope map[string]bool

func newScope(reserved ...string) scope {
	s := scope{}
	for _, name := range reserved {
		s[name] = true
	}
	return s
}

// take returns the identifier, or else that with _2, _3 and so on. It also takes the result with each of the suffixes.
func (s scope) take(wanted string, suffixes ...string) string {
	wanted = wanted[:min(len(wanted), maxIdentifier)]
	suffixes = append([]string{""}, suffixes...)
	name := wanted
	for n := 2; slices.ContainsFunc(suffixes, func(suffix string) bool { return s[name+suffix] }); n++ {
		name = fmt.Sprintf("%s_%d", wanted, n)
	}
	for _, suffix := range suffixes {
		s[name+suffix] = true
	}
	return name
}

// takeAll returns an identifier for each name. Their order plays no part: of those that collide, the one in snake_case comes first.
func (s scope) takeAll(names []string, ending string, suffixes ...string) map[string]string {
	odd := func(name string) int {
		if packed.SnakeCase(pascal(name)) == name {
			return 0
		}
		return 1
	}
	identifiers := map[string]string{}
	for _, name := range slices.SortedFunc(slices.Values(names), func(a, b string) int { return cmp.Or(odd(a)-odd(b), cmp.Compare(a, b)) }) {
		identifiers[name] = s.take(pascal(name)+ending, suffixes...)
	}
	return identifiers
}

func messageNames(messages []message) (names []string) {
	for _, m := range messages {
		names = append(names, m.Name)
	}
	return names
}

func fieldNames(t *packed.Type) (names []string) {
	for _, f := range t.Fields {
		names = append(names, f.Name)
	}
	return names
}

// declaration is a type that gets a name: that of a message, or a struct inside one.
type declaration struct {
	identifier string
	layout     *packed.Type
	// noun and name are those of the message. A struct inside one has the noun "part".
	noun, name string
}

// declarations names a schema's types. Messages come first, so a struct inside one never takes the name of another.
type declarations struct {
	list       []declaration
	identifier map[*packed.Type]string
}

// declare reserves, with each message's identifier, that identifier with each of the suffixes.
func declare(s *schema, names scope, suffixes ...string) declarations {
	d := declarations{identifier: map[*packed.Type]string{}}
	var messages []declaration
	for _, section := range s.sections() {
		identifiers := names.takeAll(messageNames(section.messages), section.suffix, suffixes...)
		for _, m := range section.messages {
			messages = append(messages, declaration{identifiers[m.Name], m.Type, section.noun, m.Name})
		}
	}
	for _, m := range messages {
		d.add(m, names)
	}
	return d
}

func (d *declarations) add(outer declaration, names scope) {
	d.list = append(d.list, outer)
	d.identifier[outer.layout] = outer.identifier
	inner := func(t *packed.Type, name string) {
		for t.Elem != nil {
			t = t.Elem
		}
		if t.Kind == packed.Struct {
			d.add(declaration{names.take(outer.identifier + pascal(name)), t, "part", outer.identifier}, names)
		}
	}
	if outer.layout.Elem != nil {
		inner(outer.layout, "item")
	}
	for _, name := range slices.Sorted(slices.Values(fieldNames(outer.layout))) {
		inner(outer.layout.Field(name).Type, name)
	}
}

// summary says what the type is, for a comment.
func (d declaration) summary() string {
	if d.noun == "part" {
		return "a part of " + d.name
	}
	return "the " + d.noun + " " + quote(d.name)
}

// quote returns a string literal of JavaScript and C#. It is printable ASCII without the characters that mean
// something in a comment, in XML or in JSDoc, so it is safe in the comments of all three languages too.
func quote(text string) string {
	out := []byte{'"'}
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < ' ' || unit > '~' || strings.ContainsRune("\"\\/<>&@`", rune(unit)) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		} else {
			out = append(out, byte(unit))
		}
	}
	return string(append(out, '"'))
}

// defaultJSON returns the default that a field of a struct declares, or "".
func defaultJSON(t *packed.Type, f *packed.Field) string {
	if f.Default == "" {
		return ""
	}
	return string(f.Type.AppendJSON(nil, f.Of(t.Defaults())))
}
