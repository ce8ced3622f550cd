package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidwall/jsonc"
	"go.yaml.in/yaml/v3"

	"github.com/throng-sim/throng/internal/base/textfile"
)

// parseDocument reads a whole scenario, which is a mapping.
func parseDocument(source string, raw []byte, isDefault bool) (*value, error) {
	if len(raw) > MaxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %s", source, textfile.Size(MaxBytes))
	}
	text, err := textfile.Normalize(source, raw)
	if err != nil {
		return nil, err
	}
	root, err := (&parser{source: source, isDefault: isDefault}).parse(text)
	if err != nil {
		return nil, err
	}
	if root.Kind == Absent {
		root.Kind = Mapping
	}
	if root.Kind != Mapping {
		node := Node{value: root, at: root}
		return nil, node.Errorf("a scenario is a mapping with keys such as \"simulation: NAME\", not %s", node.describe())
	}
	return root, nil
}

// parser turns YAML into values, expanding aliases within the limits.
type parser struct {
	source    string
	isDefault bool
	// noLines is for text that has no file.
	noLines       bool
	values, bytes int
}

func (p *parser) line(line int) int {
	if p.noLines {
		return 0
	}
	return line
}

func (p *parser) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s: %s", place(p.source, p.line(line)), fmt.Sprintf(format, args...))
}

var blankTabs = regexp.MustCompile(`(?m)^[ \t]*\t[ \t]*(#.*)?$`)

var versionDirective = regexp.MustCompile(`\A((?:[ \t]*(?:#.*)?\n|%TAG.*\n)*)%YAML[ \t]+1\.2\b`)

func (p *parser) parse(text []byte) (*value, error) {
	// The library reads YAML 1.2 too, but refuses to be told so.
	text = versionDirective.ReplaceAll(jsonAsYAML(text), []byte("${1}%YAML 1.1"))
	root := &value{Source: p.source, Default: p.isDefault}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil && blankTabs.Match(text) {
			// The library refuses a tab even on a line without content, where it means nothing.
			return p.parse(blankTabs.ReplaceAll(text, []byte("$1")))
		} else if err != nil {
			return nil, p.syntaxError(text, err)
		}
		v, err := p.convert(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case v.Kind == Absent:
		case root.Kind != Absent:
			return nil, p.errorf(document.Line, "a second document starts here; a scenario is one document")
		default:
			root = v
		}
	}
}

var surrogatePair = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)

// jsonAsYAML removes from valid JSON the little that YAML reads differently. Other text is returned as it is.
func jsonAsYAML(text []byte) []byte {
	plain := jsonc.ToJSON(text)
	if !json.Valid(plain) {
		return text
	}
	plain = bytes.ReplaceAll(plain, []byte("\t"), []byte(" "))
	return surrogatePair.ReplaceAllFunc(plain, func(escape []byte) []byte {
		if len(escape) == 2 {
			return escape
		}
		high, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
		low, _ := strconv.ParseUint(string(escape[8:]), 16, 16)
		return utf8.AppendRune(nil, utf16.DecodeRune(rune(high), rune(low)))
	})
}

func (p *parser) convert(n *yaml.Node, depth int) (*value, error) {
	p.values++
	p.bytes += len(n.Value)
	switch {
	case depth > MaxDepth:
		return nil, p.errorf(n.Line, "is nested more than %d deep", MaxDepth)
	case p.values > MaxValues:
		return nil, p.errorf(n.Line, "has more than %d values, counting what aliases repeat", MaxValues)
	case p.bytes > 4*MaxBytes:
		return nil, p.errorf(n.Line, "has more than %s of text, counting what aliases repeat", textfile.Size(4*MaxBytes))
	case n.Kind == yaml.AliasNode:
		return p.convert(n.Alias, depth+1)
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		return nil, p.errorf(n.Line, "the YAML tag %s is not supported", clip(n.Tag))
	}
	v := &value{Source: p.source, Line: p.line(n.Line), Default: p.isDefault}
	switch {
	case n.Kind == yaml.MappingNode:
		v.Kind = Mapping
		return v, p.convertFields(v, n, depth)
	case n.Kind == yaml.SequenceNode:
		v.Kind = List
		for _, child := range n.Content {
			item, err := p.convert(child, depth+1)
			if err != nil {
				return nil, err
			}
			v.Items = append(v.Items, item)
		}
	case n.Tag != "!!null":
		v.Kind, v.Text, v.Quoted = Scalar, n.Value, n.Style != 0
	}
	return v, nil
}

func (p *parser) convertFields(v *value, n *yaml.Node, depth int) error {
	lines := map[string]int{}
	var merged []*value
	for i := 0; i+1 < len(n.Content); i += 2 {
		key := n.Content[i]
		if key.Kind != yaml.ScalarNode {
			return p.errorf(key.Line, "a key must be a name")
		}
		p.bytes += len(key.Value)
		child, err := p.convert(n.Content[i+1], depth+1)
		if err != nil {
			return err
		}
		// In {speed: 1,5} the 5 is a key without a value.
		if i > 0 && child.Kind == Absent && n.Style&yaml.FlowStyle != 0 {
			if number := n.Content[i-1].Value + "," + key.Value; commaNumber.MatchString(number) {
				return p.errorf(key.Line, "%s: %s", clip(n.Content[i-2].Value), commaHint(number))
			}
		}
		if first, repeated := lines[key.Value]; repeated {
			return p.errorf(key.Line, "the key %q is repeated; it is first on line %d", clip(key.Value), first)
		}
		lines[key.Value] = key.Line
		switch {
		case key.Tag != "!!merge":
			v.Fields = append(v.Fields, field{key.Value, p.line(key.Line), child})
		case child.Kind == List:
			merged = child.Items
		default:
			merged = []*value{child}
		}
	}
	for _, other := range merged {
		if other.Kind != Mapping {
			return p.errorf(lines["<<"], "<< merges mappings only")
		}
		for _, f := range other.Fields {
			if _, taken := lines[f.Key]; !taken {
				lines[f.Key] = f.Line
				v.Fields = append(v.Fields, f)
			}
		}
	}
	return nil
}
