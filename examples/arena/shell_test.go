package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/throng-sim/throng/internal/cli/operator"
	"github.com/throng-sim/throng/internal/testing/doctest"
	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// shell runs the commands of the guide, in a folder and on ports of its own.
type shell struct {
	t         *testing.T
	dir       string
	addresses map[string]string
	figures   doctest.Figures

	// jobs are the commands that were put in the background.
	jobs       []job
	bots       int
	recoveries uint64
}

// job is a node, or bots with the way to end them.
type job struct {
	node *harness.Node
	stop func()
}

const defaultAddress = "127.0.0.1:7470"

func (sh *shell) free(onPage string) string {
	if sh.addresses[onPage] == "" {
		sh.addresses[onPage] = harness.FreeAddress(sh.t)
	}
	return sh.addresses[onPage]
}

func (sh *shell) run(commands []doctest.Command) {
	for _, c := range commands {
		args := slices.Clone(c.Args[1:])
		for i, arg := range args {
			switch {
			case strings.HasPrefix(arg, "127.0.0.1:"):
				args[i] = sh.free(arg)
			case i > 0 && slices.Contains([]string{"--data-dir", "--archive", "--replay"}, args[i-1]):
				args[i] = filepath.Join(sh.dir, arg)
			default:
				args[i] = sh.figures.Fill(arg)
			}
		}
		switch program := c.Args[0]; {
		case program == "arena" && c.Background:
			sh.startNode(args)
		case program == "coordinator" && c.Background:
			sh.startBots(args)
		case program == "coordinator":
			if printed := sh.coordinator(sh.t.Context(), args...); c.Output != "" && !sh.figures.Match(c.Output, printed) {
				sh.t.Fatalf("%v prints\n%s\nand the guide shows\n%s", c.Args, printed, sh.figures.Fill(c.Output))
			}
		case program == "sleep":
			sh.settle()
		case program == "kill":
			sh.kill(args)
		case program != "wait":
			sh.t.Fatalf("cannot run %v", c.Args)
		}
	}
}

func (sh *shell) coordinator(ctx context.Context, args ...string) string {
	var out, log strings.Builder
	args = append([]string{"--addr", sh.free(defaultAddress), "--timeout", harness.Patience.String()}, args...)
	if operator.Run(ctx, args, &out, &log) != 0 && ctx.Err() == nil {
		sh.t.Errorf("%v: %s", args, &log)
	}
	return out.String()
}

func (sh *shell) startNode(args []string) {
	self, err := os.Executable()
	if err != nil {
		sh.t.Fatal(err)
	}
	n := harness.Lone(sh.t, self, args...)
	n.Address, n.Env = sh.free(defaultAddress), []string{asNode + "=1", "GORACE=atexit_sleep_ms=0"}
	if i := slices.Index(args, "--listen"); i >= 0 {
		n.Address = args[i+1]
	}
	n.Start()
	n.Await("an answer", func(*throngv1.Status) bool { return true })
	sh.jobs = append(sh.jobs, job{node: n})
}

func (sh *shell) startBots(args []string) {
	sh.bots, _ = strconv.Atoi(args[1])
	ctx, cancel := context.WithCancel(sh.t.Context())
	var playing sync.WaitGroup
	playing.Go(func() { sh.coordinator(ctx, args...) })
	sh.t.Cleanup(playing.Wait)
	sh.jobs = append(sh.jobs, job{stop: func() {
		cancel()
		playing.Wait()
	}})
}

// settle stands for a sleep. It waits until the cluster is whole, has taken two more checkpoints, and has paid every bot's allowance.
func (sh *shell) settle() {
	n, running := sh.jobs[0].node, 0
	if !n.Running() {
		return // The cluster has stopped, and a replay answers once it has started.
	}
	for _, j := range sh.jobs {
		if j.node != nil && j.node.Running() {
			running++
		}
	}
	status := n.Await("a whole cluster", func(s *throngv1.Status) bool {
		alive := slices.DeleteFunc(s.Nodes, func(n *throngv1.NodeStatus) bool { return !n.Alive })
		return s.State == "running" && len(alive) == running && s.Checkpoint.GetCopies() > 1
	})
	harness.Await(sh.t, "the allowances", func() bool {
		return strings.Count(n.Do("query", "--fragments", "purse"), fmt.Sprintf(`{"gold":%d}`, allowance)) == sh.bots
	})
	for range 2 {
		status = n.Await("a checkpoint", func(s *throngv1.Status) bool { return s.Checkpoint.GetTick() > status.Checkpoint.GetTick() })
	}
	sh.recoveries = status.Recoveries
}

func (sh *shell) kill(args []string) {
	var nodes []*harness.Node
	for _, arg := range args {
		number, err := strconv.Atoi(strings.TrimPrefix(arg, "%"))
		switch {
		case err != nil || number < 0:
		case sh.jobs[number-1].node == nil:
			sh.jobs[number-1].stop()
		case args[0] == "-9":
			sh.jobs[number-1].node.Kill()
		default:
			nodes = append(nodes, sh.jobs[number-1].node)
		}
	}
	harness.Terminate(nodes...)
}
