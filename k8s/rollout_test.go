package k8s

import (
	"cmp"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/testing/oracle"
)

// crowd has few and slow signals and entities, so that three nodes and Kubernetes fit on two cores.
var crowd = oracle.Phold{Entities: 100_000, Events: 1, Seed: 5, Size: oracle.DefaultPhold.Size, Speed: 2, MaxDelay: 90}

// timeSwitch watches a pod from the client's. The function that it returns waits for the next switch of schema, and says how long the world paused.
func (c *cluster) timeSwitch(pod string) (await func() string) {
	token := strings.TrimSpace(c.kubectl("exec", pod, "--", "coordinator", "token", "--role", "operator"))
	address := net.JoinHostPort(c.kubectl("get", "pod", pod, "-o", "jsonpath={.status.podIP}"), "7470")
	return c.meanwhile(func() (string, error) {
		return c.try("exec", "client", "--", "throng-node", "time-switch", address, token)
	})
}

// inClient starts a tool of the game in the client pod. The function that it returns stops it, and gives its output.
func (c *cluster) inClient(args ...string) (stop func() string) {
	var stdout, stderr strings.Builder
	kubectl := []string{"--kubeconfig", c.kubeconfig, "--namespace", c.namespace, "exec", "-i", "client", "--", "throng-node"}
	cmd := exec.CommandContext(c.Context(), "kubectl", append(kubectl, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	stdin, err := cmd.StdinPipe()
	c.must("", err)
	c.must("", cmd.Start())
	return func() string {
		defer time.AfterFunc(timeLimit, func() { _ = cmd.Cancel() }).Stop()
		if err := cmp.Or(stdin.Close(), cmd.Wait()); err != nil {
			c.Fatalf("%s: %v: %s", args[0], err, &stderr)
		}
		return strings.TrimSpace(stdout.String())
	}
}

// play starts players at the gateways. The function that it returns stops them, and says what they have earned.
func (c *cluster) play() (stop func() string) {
	token := strings.TrimSpace(c.kubectl("exec", "throng-0", "--", "coordinator", "token", "--role", "backend"))
	stop = c.inClient("play", "throng-gateway:7470", token)
	c.until("the players earn", func() error {
		var report struct{ Stats stats }
		return cmp.Or(c.coordinator(&report, "report"), expect(report.Stats.Coins > 0, "they have no coins"))
	})
	return stop
}

// replace lets an update replace a pod, and waits until all pods are ready and the status passes a test.
func (c *cluster) replace(pod int, what string, holds func(status) bool) {
	c.release(pod)
	c.awaitStatus(what, holds)
}

func (c *cluster) awaitStatus(what string, holds func(status) bool) {
	c.until(what, func() error {
		var s status
		if err := c.coordinator(&s, "status"); err != nil {
			return err
		}
		sound := s.State == "running" && len(s.Nodes) == 3 && s.Nodes[0].Alive && s.Nodes[1].Alive && s.Nodes[2].Alive
		return expect(sound && holds(s), "the status is %+v", s)
	})
	c.kubectl("wait", "--for=condition=Ready", "pod", "--selector=app.kubernetes.io/name=throng", "--timeout=90s")
}

func TestChartScalesAndRollsOutUnderPlayers(t *testing.T) {
	c := newCluster(t)
	image, loadingNext := c.loadImage("./k8s/testdata/game")(), c.loadImage("./k8s/testdata/changed")
	c.install(image, crowd)
	c.settled(3)
	c.scaleUnderBots()
	next := loadingNext()
	// Every pod from here on starts with a stale ConfigMap. Only set-up reads this parameter, so the oracle still holds.
	c.must("", c.coordinator(nil, "scenario", "apply", "--set", "params.events=3"))
	inputs, stopPlayers := c.feed(), c.play()
	lastIsStaged := func(s status) bool { return s.Nodes[2].Staged && s.Nodes[2].Shards == 0 }

	c.note("a rollout that is undone before the switch")
	c.release(3)
	c.kubectl("set", "image", "statefulset/throng", "node="+next)
	c.replace(2, "the first new pod is staged", lastIsStaged)
	c.kubectl("rollout", "undo", "statefulset/throng")
	c.settled(3)

	c.note("a rollout by Helm, of the gateway too, with a crash in the middle")
	c.release(3)
	_, tag, _ := strings.Cut(next, ":")
	c.helm("upgrade", "--reuse-values", "--force-conflicts", "--set=image.tag="+tag) // The image's last change was kubectl's.
	c.replace(2, "the first new pod is staged", lastIsStaged)
	c.killContainer("throng-0", image)
	var crashed status
	c.awaitStatus("the old pod is back", func(s status) bool {
		crashed = s
		return s.Recoveries > 0 && s.Nodes[0].Shards > 0 && lastIsStaged(s)
	})
	pause := c.timeSwitch("throng-2")
	c.replace(1, "the new pods have the world", func(s status) bool { return s.Nodes[0].Outdated && s.Nodes[0].Shards == 0 })
	c.note("the switch paused %d entities for %s", crowd.Entities, strings.TrimSpace(pause()))
	c.must("", c.coordinator(nil, "input", "gift", `{"level": 7}`))
	c.release(0)
	c.kubectl("rollout", "status", "statefulset/throng")
	c.kubectl("rollout", "status", "deployment/throng-gateway")
	last := c.settled(3)
	c.note("%d recoveries until the crash was over, and %d in all", crashed.Recoveries, last.Recoveries)
	if last.Revision != 2 || last.History != 1 {
		t.Errorf("the status is %+v", last)
	}
	if log := c.kubectl("logs", "throng-1"); !strings.Contains(log, "earlier revision") {
		t.Errorf("the pod does not say that its scenario is stale:\n%s", log)
	}

	coins := stopPlayers()
	if got := c.verify(crowd, inputs); fmt.Sprint(got.Coins) != coins || got.Novelty != 7 {
		t.Errorf("the players have earned %s coins, and the stats are %+v", coins, got)
	}
}
