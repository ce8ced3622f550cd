package scenario

import (
	"bytes"
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Version 3 of the YAML library gives the place of a syntax error only in its message. Version 4 and
// goccy/go-yaml give positions, but each refuses files that users may have: see TestLenientYAMLIsRead.
var (
	yamlError   = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	inexactLine = regexp.MustCompile(`did not find expected (key|'|node)|unknown anchor|control characters`)
	oddSpace    = regexp.MustCompile(`[\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}]`)
	tabIndented = regexp.MustCompile(`(?m)^ *\t[ \t]*[^#\s]`)
)

// syntaxError turns the library's error into one with the right line, and names the causes that an editor does not show.
func (p *parser) syntaxError(text []byte, err error) error {
	line, cause := 1, err.Error()
	if match := yamlError.FindStringSubmatch(cause); match != nil {
		cause = match[2]
		if match[1] != "" {
			line, _ = strconv.Atoi(match[1])
		}
	}
	if strings.Contains(cause, "exceeded max depth") {
		return p.errorf(line, "is nested more than %d deep", MaxDepth)
	}
	if strings.Contains(cause, "tab character") || strings.Contains(cause, "cannot start any token") {
		if at := tabIndented.FindIndex(text); at != nil {
			return p.errorf(1+bytes.Count(text[:at[0]], []byte("\n")), "is indented with a tab; YAML needs spaces")
		}
	}
	if at := oddSpace.FindIndex(text); at != nil {
		cause += fmt.Sprintf("; line %d has %+q, which is not a plain space", 1+bytes.Count(text[:at[0]], []byte("\n")), text[at[0]:at[1]])
	} else if strings.Contains(cause, "cannot start any token") {
		cause = "a value cannot start with `, @ or % unless it is quoted"
	}
	if inexactLine.MatchString(cause) {
		line = firstFailingLine(text, err)
	}
	return p.errorf(line, "not valid YAML or JSON: %s", cause)
}

// firstFailingLine returns how many lines it takes to get the same error. For some errors
// the library names no line, or the one before the enclosing block.
func firstFailingLine(text []byte, failure error) int {
	lines := bytes.SplitAfter(text, []byte("\n"))
	return 1 + sort.Search(len(lines)-1, func(i int) bool {
		// With a comma after it, a cut through a sound list or mapping fails in another way.
		for _, ending := range []string{"", ","} {
			err := yaml.Unmarshal(append(bytes.Join(lines[:i+1], nil), ending...), new(yaml.Node))
			if err == nil || err.Error() != failure.Error() {
				return false
			}
		}
		return true
	})
}
