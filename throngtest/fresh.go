package throngtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/base/sealed"
	"github.com/throng-sim/throng/internal/history/diverge"
	"github.com/throng-sim/throng/shard"
)

// A simulation is made of closures, so another process can only get it by running the test that makes it.
// That process is told which of the test's simulations it is for. When it comes to that one, it does the run
// that it was asked for, and ends. It runs no clean-up, which could remove what the first process still uses.
// Instead it has a temporary folder of its own, and takes the processes that it has started with it.
const (
	switchVariable = "THRONGTEST_PROCESS"
	useVariable    = "THRONGTEST_USE"
	dirVariable    = "THRONGTEST_DIR"

	// maxFresh bounds the simulations, and the checks, of one test that get such a process. Each runs all of the test before it.
	maxFresh = 8
	// arrivalTime is how long that process may take to come to its simulation. It may wait for a lock that the first one holds.
	arrivalTime = 20 * time.Second
)

var (
	errSwitchedOff     = errors.New(switchVariable + " is off")
	errNoTest          = errors.New("only a test can be run again in a new process")
	errTestMain        = errors.New("a new process would run TestMain again; if that is safe, set " + switchVariable + "=on")
	errTooMany         = fmt.Errorf("only the first %d simulations and checks of a test get a new process", maxFresh)
	errOtherSimulation = errors.New("this test sets the simulation up in another way in a new process")
)

var (
	// A test may change these two.
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()
	arrival     = limitArrival()

	testsMu sync.Mutex
	// tests has those that are running, by name.
	tests = map[string]*testUses{}
)

// testUses lists the simulations of a test in the order of their first use, and counts the checks.
type testUses struct {
	sims   []*shard.Simulation
	checks int
}

// use names a simulation in a way that holds in another process.
type use struct {
	test   string
	number int
	of     *testUses
}

func (u use) String() string { return fmt.Sprint(u.number, " ", u.test) }

func isFresh() bool { return os.Getenv(useVariable) != "" }

func limitArrival() *time.Timer {
	if !isFresh() {
		return nil
	}
	return time.AfterFunc(arrivalTime, func() { endFresh(fmt.Errorf("the test has not come to its simulation in %v", arrivalTime)) })
}

func endFresh(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	endGroup()
	os.Exit(1) // The first process goes by the result's file.
}

// useOf is called before a simulation runs. In a process that was started for it, it does not return.
func useOf(t testing.TB, sim *shard.Simulation) use {
	u := register(t, sim)
	if arrival != nil && os.Getenv(useVariable) == u.String() {
		arrival.Stop()
		endFresh(diverge.Serve(context.Background(), os.Getenv(dirVariable), sealed.Open(sim).Build))
	}
	return u
}

// nameOf allows for a stand-in that embeds a nil TB, as one in an example must.
func nameOf(t testing.TB) string {
	defer func() { _ = recover() }()
	return t.Name()
}

func register(t testing.TB, sim *shard.Simulation) use {
	u := use{test: nameOf(t)}
	if !strings.HasPrefix(u.test, "Test") {
		return u
	}
	testsMu.Lock()
	defer testsMu.Unlock()
	if tests[u.test] == nil {
		tests[u.test] = &testUses{}
		t.Cleanup(func() {
			testsMu.Lock()
			defer testsMu.Unlock()
			delete(tests, u.test)
		})
	}
	u.of = tests[u.test]
	if len(u.of.sims) < maxFresh && !slices.Contains(u.of.sims, sim) {
		u.of.sims = append(u.of.sims, sim)
	}
	u.number = slices.Index(u.of.sims, sim)
	return u
}

// runsFromMain reports whether the generated main has started the tests itself, and so there is no TestMain.
var runsFromMain = sync.OnceValue(func() bool {
	stacks := make([]byte, 256<<10) // The main goroutine comes second.
	return regexp.MustCompile(`\ntesting\.\(\*M\)\.Run\(.*\n.*\nmain\.main\(`).Match(stacks[:runtime.Stack(stacks, true)])
})

// admit counts a check, and returns the reason if it gets no new process.
func (u use) admit() error {
	switch mode := os.Getenv(switchVariable); {
	case mode == "off":
		return errSwitchedOff
	case mode != "on" && mode != "":
		return fmt.Errorf("%s is %q, and not on or off", switchVariable, mode)
	case u.of == nil || !testing.Testing():
		return errNoTest
	case mode == "" && !runsFromMain():
		return errTestMain
	}
	testsMu.Lock()
	defer testsMu.Unlock()
	u.of.checks++
	if u.number < 0 || u.of.checks > maxFresh {
		return errTooMany
	}
	return nil
}

// command returns what starts a process for the simulation, or why there is none.
func (u use) command() (func(context.Context, string) *exec.Cmd, error) {
	self, err := os.Executable()
	if err := errors.Join(u.admit(), err); err != nil {
		return nil, err
	}
	levels := strings.Split(u.test, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	args := []string{"-test.run=" + strings.Join(levels, "/")}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.short" || f.Name == "test.timeout" {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	return func(ctx context.Context, dir string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, self, args...)
		cmd.Dir, cmd.WaitDelay = startDir, time.Second
		cmd.Env = append(slices.Clone(startEnv), useVariable+"="+u.String(), dirVariable+"="+dir, "TMPDIR="+dir, "TMP="+dir, "GOTMPDIR="+dir)
		startGroup(cmd)
		return cmd
	}, nil
}
