package contract

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/internal/packed"
)

// Diff lists how the types that shards store and exchange differ from those of an older
// schema. If there is no difference, nodes of both builds can run one world.
func (s *Schema) Diff(old *Schema) []string {
	var lines []string
	for i, now := range s.sections() {
		lines = append(lines, diffSection(old.sections()[i], now)...)
	}
	if old.Numberings == nil || s.Numberings == nil {
		return lines
	}
	return append(lines, diffSection(old.numberings(), s.numberings())...)
}

func (s *Schema) numberings() section {
	all := section{noun: "numbering"}
	for _, n := range s.Numberings {
		all.entries = append(all.entries, entry{n.Name, n.Digest})
	}
	return all
}

// Fingerprint is equal for schemas between which Diff finds nothing, unless only one is from the first release.
func (s *Schema) Fingerprint() uint64 {
	digest := xxhash.New()
	for _, section := range append(s.sections(), s.numberings()) {
		for _, e := range section.entries {
			fmt.Fprintln(digest, section.noun, e.name, e.layout)
		}
	}
	return digest.Sum64()
}

// section is a list of things that are numbered by their place in it.
type section struct {
	noun    string
	entries []entry
}

type entry struct{ name, layout string }

func (s *Schema) sections() []section {
	var elements, globals, templates, policies, metrics []entry
	for _, e := range s.Elements {
		layout := e.Kind + " " + layoutOf(e.Type)
		if e.Visible {
			layout += ", visible"
		}
		if e.Replicated {
			layout += ", replicated"
		}
		elements = append(elements, entry{e.Name, layout})
	}
	for _, g := range s.Globals {
		globals = append(globals, entry{g.Name, layoutOf(g.Type)})
	}
	for _, t := range s.Templates {
		templates = append(templates, entry{name: t.Name})
	}
	for _, p := range s.Policies {
		policies = append(policies, entry{name: p.Name})
	}
	for _, name := range s.Metrics {
		metrics = append(metrics, entry{name: name})
	}
	return []section{
		{"element", elements}, messages("signal", s.Signals), messages("input", s.Inputs),
		messages("player input", s.PlayerInputs), messages("event", s.Events), messages("record", s.Records),
		{"global", globals}, {"template", templates}, {"policy", policies}, {"metric", metrics},
	}
}

func messages(noun string, list []Message) section {
	s := section{noun: noun}
	for _, m := range list {
		s.entries = append(s.entries, entry{m.Name, layoutOf(m.Type)})
	}
	return s
}

func layoutOf(t *packed.Type) string {
	if t == nil {
		return "(not plain data)"
	}
	return t.String()
}

func diffSection(old, now section) []string {
	var lines []string
	before := map[string]string{}
	for _, e := range old.entries {
		before[e.name] = e.layout
	}
	for _, e := range now.entries {
		layout, ok := before[e.name]
		delete(before, e.name)
		switch {
		case !ok:
			lines = append(lines, fmt.Sprintf("%s %q is new", now.noun, e.name))
		case layout != e.layout:
			lines = append(lines, fmt.Sprintf("%s %q was %s and is now %s", now.noun, e.name, layout, e.layout))
		}
	}
	for _, e := range old.entries {
		if _, gone := before[e.name]; gone {
			lines = append(lines, fmt.Sprintf("%s %q is gone", now.noun, e.name))
		}
	}
	if len(lines) > 0 {
		return lines
	}
	for i, e := range now.entries {
		if e.name != old.entries[i].name {
			return []string{fmt.Sprintf("%s %q is registered in another order", now.noun, e.name)}
		}
	}
	return nil
}
