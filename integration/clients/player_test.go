package clients

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

const (
	stride = 5
	// underWay is how many inputs a walking player keeps pending.
	underWay = 8
)

// frame is a driver's line of that name.
type frame struct {
	tick, applied, entity, steps uint64
	full                         bool
	node                         string
	x                            float64
	inView                       int
}

// player is a running driver. It checks every frame against the inputs that it has sent.
type player struct {
	name, key string
	commands  io.Writer

	mu sync.Mutex
	// walking makes it keep inputs under way.
	walking bool
	// steps holds, for each sequence from 0, the steps that the inputs up to it make.
	steps []uint64
	// doomed is the sequence of the input that the handler will refuse.
	doomed uint64
	// echoing is the sequence of the last "echo".
	echoing          uint64
	last             frame
	tokens, fulls    int
	shards           map[int]bool
	refusals, events []string
	shown, closed    string
	failure          error
}

func startPlayer(t *testing.T, d driver, key string, args ...string) *player {
	p := &player{name: d.name, key: key, steps: []uint64{0}, shards: map[int]bool{}}
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), d.command[0], slices.Concat(d.command[1:], []string{key}, args)...)
	cmd.Stderr = &log
	p.commands = must(cmd.StdinPipe())
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for lines.Scan() {
			p.do(func() { p.hear(lines.Text()) })
		}
		err := cmd.Wait()
		p.do(func() { p.check(p.closed != "", "the driver has ended: %v\n%s", err, &log) })
	}()
	return p
}

func (p *player) do(action func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	action()
}

// check keeps the first failure, for the story to find.
func (p *player) check(holds bool, format string, args ...any) {
	if !holds && p.failure == nil {
		p.failure = fmt.Errorf(format, args...)
	}
}

func (p *player) tell(command string) {
	_, _ = fmt.Fprintln(p.commands, command) // A driver that has ended is reported by its reader.
}

// send gives a command that sends an input.
func (p *player) send(command string, steps uint64) {
	p.steps = append(p.steps, p.steps[p.sent()]+steps)
	p.tell(command)
}

func (p *player) sent() uint64 { return uint64(len(p.steps) - 1) }

func (p *player) hear(line string) {
	switch word, rest, _ := strings.Cut(line, " "); word {
	case "frame":
		var f frame
		_, err := fmt.Sscan(rest, &f.tick, &f.full, &f.applied, &f.node, &f.entity, &f.x, &f.steps, &f.inView)
		p.check(err == nil, "%q: %v", line, err)
		p.see(f)
	case "token":
		p.tokens++
	case "refused":
		p.refusals = append(p.refusals, rest)
	case "event":
		p.events = append(p.events, rest)
	case "shown":
		p.shown = rest
	case "closed":
		p.closed = rest
		p.check(rest == "left", "it has closed: %s", rest)
	default:
		p.check(false, "the driver says %q", line)
	}
}

func (p *player) see(f frame) {
	last := p.last
	inOrder := f.tick > last.tick || f.full && f.tick == last.tick
	p.check(inOrder && f.applied >= last.applied && (p.fulls == 0 || f.entity == last.entity), "%+v comes after %+v", f, last)
	steps := p.steps[min(f.applied, p.sent())]
	p.check(f.applied <= p.sent() && f.steps == steps && f.x == math.Mod(float64(steps*stride), worldSize), "%+v should have %d steps, of %d inputs", f, steps, p.sent())
	wanted := 0
	if p.doomed != 0 && f.applied >= p.doomed {
		wanted = 1
	}
	p.check(len(p.refusals) == wanted, "%+v comes after the refusals %q", f, p.refusals)

	p.last = f
	p.shards[int(f.x/100)] = true
	if f.full {
		p.fulls++
	}
	for p.walking && p.sent() < f.applied+underWay {
		p.send(fmt.Sprint("move ", stride), 1)
	}
}

// party is all the players, who go through the story side by side.
type party struct {
	t       *testing.T
	players []*player
}

func (all party) each(action func(*player)) {
	for _, p := range all.players {
		p.do(func() { action(p) })
	}
}

// await waits until something holds for each player, and ends the test if one has failed a check.
func (all party) await(what string, holds func(*player) bool) {
	all.t.Helper()
	for _, p := range all.players {
		harness.Await(all.t, p.name+" "+what, func() bool {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.failure != nil {
				all.t.Fatalf("%s, on the way %s: %v", p.name, what, p.failure)
			}
			return holds(p)
		})
	}
}

// awaitSteps waits until each player has sent more inputs, and seen them applied.
func (all party) awaitSteps(what string, steps uint64) {
	all.t.Helper()
	goals := map[*player]uint64{}
	all.each(func(p *player) { goals[p] = p.steps[p.sent()] + steps })
	all.await(what, func(p *player) bool { return p.last.steps >= goals[p] })
}

// connections returns how many full frames each player has had.
func (all party) connections() map[*player]int {
	counts := map[*player]int{}
	all.each(func(p *player) { counts[p] = p.fulls })
	return counts
}
