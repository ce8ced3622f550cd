package generate

import (
	"fmt"
	"go/format"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/throng-sim/throng/internal/packed"
)

const module = "github.com/throng-sim/throng"

func isGoPackage(name string) bool { return token.IsIdentifier(name) && name != "_" }

// goPackage is named after its folder, if that will do.
func goPackage(o Options) string {
	if o.Package != "" {
		return o.Package
	}
	dir, _ := filepath.Abs(o.Dir) // The fallback serves if this fails.
	if name := filepath.Base(dir); isGoPackage(name) {
		return name
	}
	return "schema"
}

type goWriter struct {
	code
	declarations
	imports map[string]bool
}

func goFiles(s *schema, o Options) ([]file, error) {
	names := newScope()
	w := &goWriter{declarations: declare(s, names, "Name", "Of"), imports: map[string]bool{}}
	templates := names.takeAll(messageNames(s.Templates), "Template")
	for _, t := range s.Templates {
		w.line("// %s is the template %s.\nconst %[1]s = %[3]s\n", templates[t.Name], quote(t.Name), strconv.QuoteToASCII(t.Name))
	}
	for _, d := range w.list {
		if err := w.declareType(d); err != nil {
			return nil, fmt.Errorf("%s: %w", d.summary(), err)
		}
		w.declareAccess(d)
	}

	var out code
	out.line("%s\n\n// These are the types of the simulation %s.\n\npackage %s\n", header, quote(s.Simulation), goPackage(o))
	if len(w.imports) > 0 {
		out.line("import (")
		for path := range w.imports { // Formatting sorts them.
			out.line("%q", module+path)
		}
		out.line(")\n")
	}
	text, err := format.Source([]byte(out.String() + w.String()))
	return []file{{"throng_schema.go", string(text)}}, err
}

func (w *goWriter) declareType(d declaration) error {
	w.line("// %s is %s.", d.identifier, d.summary())
	if d.layout.Kind != packed.Struct {
		// A defined type would lose the methods of a text or a list, and an entity would become a number.
		w.line("type %s = %s\n", d.identifier, w.typeOf(d.layout))
		return nil
	}
	if len(d.layout.Fields) == 0 {
		w.line("type %s struct{}\n", d.identifier)
		return nil
	}
	members := newScope()
	if d.noun == "input" {
		members = newScope("InputName", "Send")
	}
	identifiers := members.takeAll(fieldNames(d.layout), "")
	w.line("type %s struct {", d.identifier)
	for _, f := range d.layout.Fields {
		tag, err := goTag(f)
		if err != nil {
			return err
		}
		w.line("%s %s %s", identifiers[f.Name], w.typeOf(f.Type), tag)
	}
	w.line("}\n")
	return nil
}

func goTag(f packed.Field) (string, error) {
	// A node's names and defaults come from such tags, so it sends none of these.
	if f.Name == "" || f.Name == "-" || strings.ContainsAny(f.Name, ",=") || strings.Contains(f.Default, ",") {
		return "", fmt.Errorf("no tag can describe the field %q", f.Name)
	}
	options := f.Name
	if f.Default != "" {
		options += ",default=" + f.Default
	}
	tag := "throng:" + strconv.QuoteToASCII(options)
	if strconv.CanBackquote(tag) {
		return "`" + tag + "`", nil
	}
	return strconv.Quote(tag), nil
}

func (w *goWriter) typeOf(t *packed.Type) string {
	switch t.Kind {
	case packed.Struct:
		return w.identifier[t]
	case packed.Array:
		return fmt.Sprintf("[%d]%s", t.Len, w.typeOf(t.Elem))
	case packed.List:
		w.imports["/ecs"] = true
		return fmt.Sprintf("ecs.List[%s, [%d]%[1]s]", w.typeOf(t.Elem), t.Len)
	case packed.Text:
		w.imports["/ecs"] = true
		return fmt.Sprintf("ecs.Text[[%d]byte]", t.Len)
	case packed.Entity:
		w.imports["/ecs"] = true
		return "ecs.Entity"
	default:
		return string(t.Kind)
	}
}

// goAccess holds the function for each noun, with the type's identifier as its argument.
var goAccess = map[string]string{
	"fragment": `// %[1]sOf returns the fragment, or false if the subscriber sees none on the entity.
func %[1]sOf(e *client.Entity) (%[1]s, bool) { return client.ReadFragment[%[1]s](e, %[1]sName) }
`,
	"event": `// %[1]sOf returns the payload, or false for another event.
func %[1]sOf(e client.Event) (payload %[1]s, ok bool) {
	if e.Name != %[1]sName {
		return payload, false
	}
	return client.Read[%[1]s](e.Payload)
}
`,
	"global": `// %[1]sOf returns the global, or false if the mirror has none.
func %[1]sOf(m *client.Mirror) (%[1]s, bool) {
	value, _ := m.Global(%[1]sName)
	return client.Read[%[1]s](value)
}
`,
	"input": `// InputName makes it a [client.Input].
func (%[1]s) InputName() string { return %[1]sName }

// Send sends the input, and returns its sequence.
func (in %[1]s) Send(c *client.Client) (uint64, error) { return c.Send(%[1]sName, in) }
`,
}

func (w *goWriter) declareAccess(d declaration) {
	if d.noun == "part" {
		return
	}
	w.line("// %sName is the world's name for %[1]s.\nconst %[1]sName = %s\n", d.identifier, strconv.QuoteToASCII(d.name))
	if d.noun != "input" || d.layout.Kind == packed.Struct { // An alias takes no methods.
		w.imports["/replication/client"] = true
		w.line(goAccess[d.noun], d.identifier)
	}
}
