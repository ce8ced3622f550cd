package ecs_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// The guide quotes the examples, so its code compiles and prints what it says.
func TestTheGuideQuotesTheExamples(t *testing.T) {
	guide, err := os.ReadFile("../docs/ecs.md")
	ok(t, err)
	examples, err := os.ReadFile("example_test.go")
	ok(t, err)
	words := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	snippets := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllSubmatch(guide, -1)
	if len(snippets) == 0 {
		t.Error("the guide has no snippets")
	}
	for _, snippet := range snippets {
		if !strings.Contains(words(examples), words(snippet[1])) {
			t.Errorf("this snippet is not in example_test.go:\n%s", snippet[1])
		}
	}
}
