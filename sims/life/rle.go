package life

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxCells bounds a pattern, since a few bytes of RLE can describe any number of cells.
const maxCells = 10_000_000

// pattern is a set of live cells within a rectangle. Y counts down from the top, as in the file.
type pattern struct {
	width, height int
	cells         [][2]int
}

var (
	header = regexp.MustCompile(`(?i)^x\s*=\s*(\d+)\s*,\s*y\s*=\s*(\d+)\s*(?:,\s*rule\s*=\s*(.*?))?\s*,?$`)
	// A rule is written with letters in either order, or as survival/birth without them.
	birthFirst    = regexp.MustCompile(`^b(\d*)/?s(\d*)$`)
	survivalFirst = regexp.MustCompile(`^s?(\d*)(?:/b?|b)(\d*)$`)
)

// parseRLE reads a pattern for a torus of the given size. An error starts with its line.
func parseRLE(text string, width, height int) (*pattern, error) {
	r := reader{torus: [2]int{width, height}}
	number := 0
	for line := range strings.Lines(text) {
		number++
		if err := r.line(strings.TrimSpace(line)); err != nil {
			return nil, fmt.Errorf("%d: %w", number, err)
		}
		if r.ended {
			return &r.pattern, nil
		}
	}
	return nil, fmt.Errorf(`%d: the pattern does not end with "!"; is the file cut short?`, max(number, 1))
}

// reader builds a pattern from an RLE file, a line at a time. x and y are where the next run starts.
type reader struct {
	pattern
	torus          [2]int
	started, ended bool
	x, y           int
	// count is the run length read so far. Some programs wrap lines in the middle of one.
	count int
}

func (r *reader) line(line string) error {
	switch {
	case strings.HasPrefix(line, "#r "):
		return r.rule(strings.TrimSpace(line[3:]))
	case line == "" || line[0] == '#':
		return nil
	case !r.started && (line[0] == 'x' || line[0] == 'X'):
		r.started = true
		return r.header(line)
	}
	r.started = true
	for _, c := range line {
		if err := r.symbol(c); err != nil || r.ended {
			return err
		}
	}
	return nil
}

func (r *reader) header(line string) error {
	m := header.FindStringSubmatch(line)
	if m == nil {
		return fmt.Errorf(`the header %.60q is not like "x = 3, y = 3, rule = B3/S23"`, line)
	}
	if m[3] != "" {
		if err := r.rule(m[3]); err != nil {
			return err
		}
	}
	// Too many digits give the largest int, which does not fit either.
	width, _ := strconv.Atoi(m[1])
	height, _ := strconv.Atoi(m[2])
	return r.growTo(width, height)
}

func (r *reader) rule(written string) error {
	rule, grid, bounded := strings.Cut(strings.ToLower(strings.ReplaceAll(written, " ", "")), ":")
	var birth, survival string
	if m := birthFirst.FindStringSubmatch(rule); m != nil {
		birth, survival = m[1], m[2]
	} else if m := survivalFirst.FindStringSubmatch(rule); m != nil {
		birth, survival = m[2], m[1]
	}
	named := slices.Contains([]string{"life", "conway"}, rule)
	if !named && (birth != "3" || survival != "23" && survival != "32") {
		return fmt.Errorf("the pattern has the rule %.40q, and this simulation runs only Conway's B3/S23", written)
	}
	if bounded && grid != fmt.Sprintf("t%d,%d", r.torus[0], r.torus[1]) {
		return fmt.Errorf("the rule %.40q asks for another grid than this %d x %d torus", written, r.torus[0], r.torus[1])
	}
	return nil
}

// growTo makes the pattern at least this large.
func (r *reader) growTo(width, height int) error {
	r.width, r.height = max(r.width, width), max(r.height, height)
	if r.width > r.torus[0] || r.height > r.torus[1] {
		return fmt.Errorf("a pattern of %d x %d cells does not fit in a world of %d x %d; raise world.size",
			r.width, r.height, r.torus[0], r.torus[1])
	}
	return nil
}

func (r *reader) symbol(c rune) error {
	run := max(r.count, 1)
	switch c {
	case '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		r.count = r.count*10 + int(c-'0')
		if r.count > maxCells {
			return fmt.Errorf("a run is longer than %d cells", maxCells)
		}
		return nil
	case ' ', '\t':
		return nil
	case 'b', '.':
		r.x += run
	case 'o', 'A':
		if err := r.growTo(r.x+run, r.y+1); err != nil {
			return err
		}
		if len(r.cells)+run > maxCells {
			return fmt.Errorf("the pattern has more than %d live cells", maxCells)
		}
		for range run {
			r.cells = append(r.cells, [2]int{r.x, r.y})
			r.x++
		}
	case '$':
		r.x, r.y = 0, r.y+run
	case '!':
		r.ended = true
		if r.count != 0 {
			return errors.New(`a run length stands before "!" with no cell`)
		}
	default:
		return fmt.Errorf("%q is not part of a two-state RLE pattern, which has only digits and \"bo$!\"", c)
	}
	r.count = 0
	return nil
}
