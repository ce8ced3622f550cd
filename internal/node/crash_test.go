package node

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/base/crash"
)

func brokenCore() { panic("the core is broken") }

// Both callers recover from a panic, as net/http and an actor's mailbox do.
var callersOfTheCore = map[string]func(){
	"a request": func() {
		defer func() { _ = recover() }()
		newLoop(nil).Do(brokenCore)
	},
	"an actor": func() {
		root := actor.NewActorSystem().Root
		pid := root.Spawn(actor.PropsFromFunc(func(actor.Context) { brokenCore() }, crash.Supervised))
		_ = root.PoisonFuture(pid).Wait()
	},
}

func TestAPanicInTheCoreEndsTheProcessWithItsStack(t *testing.T) {
	if caller := os.Getenv("THRONG_TEST_CALLER"); caller != "" {
		callersOfTheCore[caller]()
		return
	}
	for caller := range callersOfTheCore {
		process := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		process.Env = append(os.Environ(), "THRONG_TEST_CALLER="+caller)
		output, _ := process.CombinedOutput()
		text := string(output)
		if process.ProcessState.ExitCode() != 2 || !strings.Contains(text, "panic: the core is broken") || !strings.Contains(text, "node.brokenCore") {
			t.Errorf("called by %s: exit code %d after\n%s", caller, process.ProcessState.ExitCode(), text)
		}
	}
}
