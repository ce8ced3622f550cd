package scenario

import (
	"bytes"
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"
)

// whole returns the tree as a file that needs no defaults, so that what is deleted from it stays deleted.
func (s *Scenario) whole() *value {
	out := &value{Kind: Mapping}
	out.put("simulation", &value{Kind: Scalar, Text: s.Simulation})
	out.put(useDefaults, &value{Kind: Scalar, Text: "false"})
	for _, f := range s.root.Fields {
		if f.Key != "simulation" && f.Value.Kind != Absent {
			out.Fields = append(out.Fields, f)
		}
	}
	return out
}

// YAML returns the scenario as the text of a file.
func (s *Scenario) YAML() (string, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	root, _ := s.whole().toYAML()
	root.Style = 0
	err := encoder.Encode(root)
	return text.String(), err
}

// toYAML also returns about how wide the value is on one line. Narrow ones are written so.
func (v *value) toYAML() (n *yaml.Node, width int) {
	switch v.Kind {
	case Absent:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}, 4
	case Scalar:
		return scalarYAML(v.Text, v.Quoted), len(v.Text)
	case List:
		n = &yaml.Node{Kind: yaml.SequenceNode}
	default:
		n = &yaml.Node{Kind: yaml.MappingNode}
	}
	for _, item := range v.Items {
		child, size := item.toYAML()
		n.Content, width = append(n.Content, child), width+size+2
	}
	for _, f := range v.Fields {
		child, size := f.Value.toYAML()
		n.Content, width = append(n.Content, scalarYAML(f.Key, f.Key == "<<"), child), width+len(f.Key)+size+4
	}
	if width <= 60 {
		n.Style = yaml.FlowStyle
	}
	return n, width
}

func scalarYAML(text string, quoted bool) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	if quoted || slices.Contains([]string{"", "~", "null", "Null", "NULL"}, text) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// JSON returns the scenario as an object, with its keys in order. It can be saved as a file too.
func (s *Scenario) JSON() []byte { return s.whole().appendJSON(nil) }

func (v *value) appendJSON(out []byte) []byte {
	quote := func(out []byte, text string) []byte {
		quoted, _ := json.Marshal(text) // A string always marshals.
		return append(out, quoted...)
	}
	switch v.Kind {
	case Absent:
		return append(out, "null"...)
	case Scalar:
		var number json.Number
		if !v.Quoted && (v.Text == "true" || v.Text == "false" || json.Unmarshal([]byte(v.Text), &number) == nil && string(number) == v.Text) {
			return append(out, v.Text...)
		}
		return quote(out, v.Text)
	case List:
		out = append(out, '[')
		for _, item := range v.Items {
			out = append(item.appendJSON(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	}
	out = append(out, '{')
	for _, f := range v.Fields {
		out = append(f.Value.appendJSON(append(quote(out, f.Key), ':')), ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}
