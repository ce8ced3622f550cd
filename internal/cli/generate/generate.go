// Package generate writes typed fragments, inputs, events and globals for the clients.
//
// A schema's names are a stranger's text. They reach the output in two ways only: as identifiers
// that a scope has made, of ASCII letters, digits and underscores, and as literals made by quote.
// File names are fixed.
package generate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/packed"
)

// schemaFormat is the version of the clients' schema that this package reads.
const schemaFormat = 1

// Languages are those that code can be generated in.
var Languages = []string{"csharp", "go", "typescript"}

// Options say what to generate, and where.
type Options struct {
	Language string
	Dir      string
	// Package is the Go package or the C# namespace. The default comes from Dir in Go, and from the simulation in C#.
	Package string
}

// Check refuses options that no schema could be generated with.
func (o Options) Check() error {
	switch {
	case o.Language == "":
		return fmt.Errorf("--lang is missing; it is one of %s", strings.Join(Languages, ", "))
	case o.Language == "javascript":
		return errors.New("use --lang typescript, which also writes plain JavaScript")
	case !slices.Contains(Languages, o.Language):
		return fmt.Errorf("there is no language %q; %s", o.Language, suggest.Hint(o.Language, Languages))
	case o.Dir == "":
		return fmt.Errorf("--out is missing; it is the folder for the %s code", o.Language)
	case o.Package == "":
	case o.Language == "typescript":
		return fmt.Errorf("--package %q does not apply to TypeScript", o.Package)
	case o.Language == "go" && !isGoPackage(o.Package):
		return fmt.Errorf("--package %q is not the name of a Go package", o.Package)
	case o.Language == "csharp" && !namespacePattern.MatchString(o.Package):
		return fmt.Errorf("--package %q is not a C# namespace, such as Game.Net", o.Package)
	}
	return nil
}

// Write generates code from the clients' schema, as docs/wire.md defines it, and returns the paths of the files.
func Write(schemaJSON string, o Options) ([]string, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	s, err := parseSchema(schemaJSON)
	if err != nil {
		return nil, fmt.Errorf("the node's schema is unreadable: %w", err)
	}
	var files []file
	switch o.Language {
	case "go":
		files, err = goFiles(s, o)
	case "typescript":
		files = typeScriptFiles(s)
	default:
		files = csharpFiles(s, o)
	}
	if err != nil {
		return nil, err
	}
	return save(o.Dir, files)
}

type schema struct {
	Format                             int
	Simulation                         string
	Fragments, Inputs, Events, Globals []message
	Templates                          []message // without types
}

type message struct {
	Name string
	Type *packed.Type
}

// section is the messages of one kind.
type section struct {
	noun string
	// suffix ends the names of its types.
	suffix   string
	messages []message
}

func (s *schema) sections() []section {
	return []section{{"fragment", "", s.Fragments}, {"input", "Input", s.Inputs}, {"event", "Event", s.Events}, {"global", "Global", s.Globals}}
}

// parseSchema sorts the messages, so that the order of registration does not show in the code.
func parseSchema(text string) (*schema, error) {
	s := new(schema)
	if err := json.Unmarshal([]byte(text), s); err != nil {
		return nil, err
	}
	if s.Format != schemaFormat {
		return nil, fmt.Errorf("it has format %d, and this coordinator reads format %d", s.Format, schemaFormat)
	}
	byName := func(a, b message) int { return cmp.Compare(a.Name, b.Name) }
	slices.SortFunc(s.Templates, byName)
	for _, section := range s.sections() {
		slices.SortFunc(section.messages, byName)
		for i, m := range section.messages {
			if m.Type == nil || i > 0 && m.Name == section.messages[i-1].Name {
				return nil, fmt.Errorf("the %s %q has no type, or two", section.noun, m.Name)
			}
		}
	}
	return s, nil
}

// code is a source file that is being written.
type code struct{ strings.Builder }

func (c *code) line(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }
