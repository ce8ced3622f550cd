package cli

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/term"
)

// Console is standard error with, on a terminal, a line of progress below all that is written to it.
type Console struct {
	out      io.Writer
	terminal *os.File

	mu   sync.Mutex
	line string
}

// NewConsole returns a console that writes to out.
func NewConsole(out io.Writer) *Console {
	c := &Console{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		c.terminal = file
	}
	return c
}

// Terminal reports whether a person is probably watching.
func (c *Console) Terminal() bool { return c.terminal != nil }

// Write writes whole lines above the progress line.
func (c *Console) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	n, err := c.out.Write(text)
	if c.line != "" {
		fmt.Fprint(c.out, c.line)
	}
	return n, err
}

// erase uses spaces, which every terminal understands.
func (c *Console) erase() {
	if c.line != "" {
		fmt.Fprintf(c.out, "\r%*s\r", len(c.line), "")
	}
}

func (c *Console) show(line string) {
	if width, _, err := term.GetSize(int(c.terminal.Fd())); err == nil && width > 1 && len(line) >= width {
		line = line[:width-1]
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	c.line = line
	fmt.Fprint(c.out, line)
}

// Progress shows what describe returns, a few times a second, until stop is called.
// Off a terminal it does nothing.
func (c *Console) Progress(describe func() string) (stop func()) {
	if !c.Terminal() {
		return func() {}
	}
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(250 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				c.show(Printable(describe()))
			case <-quit:
				c.show("")
				return
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(quit)
		<-done
	})
}

// TickProgress words how far a run from one tick to another has come, at a rate in ticks a second.
func TickProgress(from, tick, to uint64, rate float64) string {
	line := fmt.Sprintf("tick %s of %s", Grouped(tick), Grouped(to))
	if from <= tick && tick < to {
		line += fmt.Sprintf(" (%.0f%%)", math.Floor(100*float64(tick-from)/float64(to-from)))
		if seconds := float64(to-tick) / rate; seconds < 1e9 {
			line += fmt.Sprintf(", %.0f ticks/s, %s left", rate, time.Duration(seconds+1)*time.Second)
		}
	}
	return line
}

// Grouped formats a number for people, as in 1,000,000.
func Grouped(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
