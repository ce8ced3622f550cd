package generate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/throng-sim/throng/internal/packed"
)

// typeScriptFiles returns one module twice: as TypeScript, and as JavaScript with declarations. Neither imports anything.
func typeScriptFiles(s *schema) []file {
	top := fmt.Sprintf("%s\n// These are the types of the simulation %s.\n\n", header, quote(s.Simulation))
	types, value := typeScriptTypes(s), typeScriptValue(s)
	const comment = "/** Give this to connect, as the option \"types\". */\n"
	return []file{
		{"throng-schema.ts", top + types + comment + "export const types: Types = " + value},
		{"throng-schema.mjs", top + comment + "export const types = " + value},
		{"throng-schema.d.mts", top + types + comment + "export declare const types: Types;\n"},
	}
}

type typeScriptWriter struct {
	code
	declarations
	// sending is set while the types are those of an input.
	sending bool
}

func typeScriptTypes(s *schema) string {
	w := &typeScriptWriter{declarations: declare(s, newScope("Fragments", "Inputs", "Events", "Globals", "Messages", "Template", "Types"))}
	for _, d := range w.list {
		if d.noun != "part" {
			w.sending = d.noun == "input"
		}
		w.declareType(d)
	}
	for _, section := range s.sections() {
		w.line("/** The %ss, by name. */\nexport type %ss = {", section.noun, pascal(section.noun))
		for _, m := range section.messages {
			w.line("  %s: %s;", property(m.Name), w.identifier[m.Type])
		}
		w.line("};\n")
	}
	templates := []string{`""`}
	for _, t := range s.Templates {
		templates = append(templates, quote(t.Name))
	}
	w.line("/** The template of an entity. */\nexport type Template = %s;\n", strings.Join(templates, " | "))
	w.line(`/** With Fragments, the arguments of the type Client. */
export type Messages = {
  inputs: Inputs;
  event: { [K in keyof Events]: { name: K; payload: Events[K] } }[keyof Events];
  globals: Globals;
};

export type Types = { described: unknown; typed?: { fragments: Fragments; messages: Messages } };
`)
	return w.String()
}

// inherited are the properties that every object has. They cannot be optional, since TypeScript would find the inherited one.
var inherited = []string{"constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString", "toString", "valueOf"}

func (w *typeScriptWriter) declareType(d declaration) {
	w.line("/** This is %s. */", d.summary())
	switch {
	case d.layout.Kind != packed.Struct:
		w.line("export type %s = %s;\n", d.identifier, w.typeOf(d.layout))
	case len(d.layout.Fields) == 0:
		w.line("export type %s = { [name: string]: never };\n", d.identifier)
	default:
		w.line("export type %s = {", d.identifier)
		for _, f := range d.layout.Fields {
			name := property(f.Name)
			if w.sending && !slices.Contains(inherited, f.Name) {
				name += "?"
			}
			w.line("  %s: %s;", name, w.typeOf(f.Type))
		}
		w.line("};\n")
	}
}

var plainProperty = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func property(name string) string {
	if plainProperty.MatchString(name) {
		return name
	}
	return quote(name)
}

func (w *typeScriptWriter) typeOf(t *packed.Type) string {
	switch t.Kind {
	case packed.Struct:
		return w.identifier[t]
	case packed.Array, packed.List:
		elem := w.typeOf(t.Elem)
		if strings.HasSuffix(elem, "bigint") {
			elem = "(" + elem + ")"
		}
		return elem + "[]"
	case packed.Bool:
		return "boolean"
	case packed.Text:
		return "string"
	case packed.Int64, packed.Uint64, packed.Entity:
		if w.sending {
			return "string | number | bigint"
		}
		return "string"
	default:
		return "number"
	}
}

// typeScriptValue describes the types to the client, which keeps values true to them under a later schema.
func typeScriptValue(s *schema) string {
	var c code
	c.line("{\n  described: {")
	for _, section := range s.sections() {
		c.line("    %ss: [", section.noun)
		for _, m := range section.messages {
			c.line("      { name: %s, type: %s },", quote(m.Name), shape(m.Type))
		}
		c.line("    ],")
	}
	c.line("  },\n};")
	return c.String()
}

func shape(t *packed.Type) string {
	text := "{ kind: " + quote(string(t.Kind))
	if t.Elem != nil {
		text += fmt.Sprintf(", len: %d, elem: %s", t.Len, shape(t.Elem))
	}
	var fields []string
	for _, f := range t.Fields {
		field := fmt.Sprintf("{ name: %s, type: %s", quote(f.Name), shape(f.Type))
		if given := defaultJSON(t, &f); given != "" {
			field += ", default: " + quote(given)
		}
		fields = append(fields, field+" }")
	}
	if fields != nil {
		text += ", fields: [" + strings.Join(fields, ", ") + "]"
	}
	return text + " }"
}
