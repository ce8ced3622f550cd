// Package doctest holds the Go snippets of the docs to code that is compiled, and their commands to what those print.
package doctest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	snippet = regexp.MustCompile("(?s)```go\r?\n(.*?)```")
	// A page calls main what has to be an example in a test file.
	rename = strings.NewReplacer("func Example()", "func main()")
)

// Quotes fails the test unless a page has Go snippets, and each stands in a file that matches one of
// the patterns. White space does not count.
func Quotes(t *testing.T, page string, patterns ...string) {
	t.Helper()
	var sources strings.Builder
	for _, pattern := range patterns {
		files, err := filepath.Glob(pattern)
		if err != nil || len(files) == 0 {
			t.Fatalf("no file matches %s (%v)", pattern, err)
		}
		for _, file := range files {
			sources.WriteString(rename.Replace(words(read(t, file))))
		}
	}
	snippets := snippet.FindAllStringSubmatch(read(t, page), -1)
	if len(snippets) == 0 {
		t.Errorf("%s has no snippets", page)
	}
	for _, found := range snippets {
		if !strings.Contains(sources.String(), words(found[1])) {
			t.Errorf("this snippet of %s is not in %v:\n%s", page, patterns, found[1])
		}
	}
}

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
