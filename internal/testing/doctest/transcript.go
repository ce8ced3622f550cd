package doctest

import (
	"regexp"
	"strings"
	"testing"
)

var (
	console  = regexp.MustCompile("(?s)```console\r?\n(.*?)```")
	prompt   = regexp.MustCompile(`(?m)^\$ `)
	argument = regexp.MustCompile(`'[^']*'|\S+`)
)

// Command is a line that a page types into a shell.
type Command struct {
	Args []string
	// Background is set if the line ends in "&".
	Background bool
	// Output is what the page shows under it.
	Output string
}

// Transcript returns the commands of each console block of a page. Of the shell's syntax it knows
// single quotes, comments, "&", and a backslash at the end of a line.
func Transcript(t *testing.T, page string) (blocks [][]Command) {
	t.Helper()
	for _, block := range console.FindAllStringSubmatch(strings.ReplaceAll(read(t, page), "\r", ""), -1) {
		var commands []Command
		for _, text := range prompt.Split(strings.ReplaceAll(block[1], "\\\n", ""), -1)[1:] {
			line, output, _ := strings.Cut(text, "\n")
			line, _, _ = strings.Cut(line, " # ")
			line, background := strings.CutSuffix(strings.TrimSpace(line), " &")
			command := Command{Background: background, Output: output}
			for _, word := range argument.FindAllString(line, -1) {
				command.Args = append(command.Args, strings.Trim(word, "'"))
			}
			commands = append(commands, command)
		}
		blocks = append(blocks, commands)
	}
	return blocks
}

// Figures maps the numbers on a page that differ from run to run, such as ticks, to those of this run.
// One that has not been printed yet maps to "".
type Figures map[string]string

var number = regexp.MustCompile(`\d+`)

// Fill puts this run's numbers in the place of the page's.
func (f Figures) Fill(text string) string {
	return number.ReplaceAllStringFunc(text, func(onPage string) string {
		if f[onPage] == "" {
			return onPage
		}
		return f[onPage]
	})
}

// Match reports whether a command has printed what the page shows, and learns the figures that are new.
// White space does not count, and "..." on the page stands for anything.
func (f Figures) Match(shown, printed string) bool {
	var learned []string
	pattern := number.ReplaceAllStringFunc(regexp.QuoteMeta(words(shown)), func(onPage string) string {
		if value, varies := f[onPage]; !varies || value != "" {
			return f.Fill(onPage)
		}
		learned = append(learned, onPage)
		return `(\d+)`
	})
	found := regexp.MustCompile("^" + strings.ReplaceAll(pattern, `\.\.\.`, ".*") + "$").FindStringSubmatch(words(printed))
	for i, onPage := range learned {
		if found == nil || f[onPage] != "" && f[onPage] != found[i+1] {
			return false
		}
		f[onPage] = found[i+1]
	}
	return found != nil
}
