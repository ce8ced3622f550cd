package k8s

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/testing/oracle"
)

// feeder sends inputs until it is stopped, each one again and again until it is acknowledged.
type feeder struct {
	stop    context.CancelFunc
	done    sync.WaitGroup
	mu      sync.Mutex
	applied []oracle.Injection
}

func (c *cluster) feed() *feeder {
	ctx, stop := context.WithCancel(c.Context())
	f := &feeder{stop: stop}
	f.done.Go(func() {
		for n := uint64(1); ctx.Err() == nil; n++ {
			token := oracle.Mix(n)
			var receipt struct{ Tick uint64 }
			for c.coordinator(&receipt, "input", "inject", fmt.Sprintf(`{"token": %d}`, token), "--timeout=5s", fmt.Sprint("--idempotency-key=", n)) != nil {
				if c.Context().Err() != nil {
					return
				}
				time.Sleep(300 * time.Millisecond)
			}
			f.mu.Lock()
			f.applied = append(f.applied, oracle.Injection{Tick: receipt.Tick, Token: token})
			f.mu.Unlock()
			time.Sleep(200 * time.Millisecond)
		}
	})
	c.Cleanup(f.done.Wait)
	return f
}

func (f *feeder) count() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.applied)
}

func TestWorldSurvivesOperations(t *testing.T) {
	c := newCluster(t)
	world := oracle.DefaultPhold
	world.Entities, world.Seed = 2000, 5
	image, gameImage := c.loadImage("./cmd/node")(), c.loadImage("./k8s/testdata/game")
	c.deploy(image, world)
	last := c.settled(3)
	if _, err := c.try("exec", "client", "--", "coordinator", "--addr", "throng:7470", "--secret-file=", "status"); err == nil || !strings.Contains(err.Error(), "needs a token") {
		t.Fatalf("without a token: got %v", err)
	}
	inputs := c.feed()

	// step makes a change, waits for the world to settle, and returns how many recoveries it took.
	step := func(name string, nodes int, change func()) uint64 {
		start, before := time.Now(), last
		change()
		last = c.settled(nodes)
		sent := inputs.count()
		c.until("inputs flow", func() error { return expect(inputs.count() > sent, "none was acknowledged") })
		t.Logf("%s: %.0f s, %d recoveries, tick %d, %d inputs", name, time.Since(start).Seconds(), last.Recoveries-before.Recoveries, last.Tick, sent)
		return last.Recoveries - before.Recoveries
	}
	step("delete the leader's pod", 3, func() { c.kubectl("delete", "pod", last.Leader) })
	if step("kill a container", 3, func() { c.killContainer(last.Leader, gameImage()) }) == 0 {
		t.Error("the kill caused no recovery, so it was not a crash")
	}
	if recoveries := step("rollout restart", 3, func() {
		c.release(3)
		c.kubectl("rollout", "restart", "statefulset/throng")
		for pod := 2; pod >= 0; pod-- {
			c.kubectl("rollout", "status", "statefulset/throng")
			c.release(pod)
		}
		c.kubectl("rollout", "status", "statefulset/throng")
	}); recoveries != 0 {
		t.Errorf("the rolling restart needed %d recoveries", recoveries)
	}
	upgraded := last.Tick
	step("scale to 5", 5, func() { c.kubectl("scale", "statefulset/throng", "--replicas=5") })
	step("scale to 3", 3, func() {
		for _, name := range []string{"throng-4", "throng-3"} {
			c.kubectl("exec", "throng-0", "--", "coordinator", "remove", name)
		}
		c.kubectl("scale", "statefulset/throng", "--replicas=3")
		c.kubectl("delete", "pvc", "data-throng-3", "data-throng-4")
	})
	step("scale to 0 and back", 3, func() {
		c.stopAll()
		c.kubectl("scale", "statefulset/throng", "--replicas=3")
	})
	c.awaitGateways(2)
	c.verify(world, inputs)
	c.restore(world, inputs.applied, upgraded)
	c.awaitGateways(2)
}

// stats are those of phold, and of the game that is built on it.
type stats struct{ Received, Checksum, Coins, Novelty uint64 }

// verify stops the inputs and the world, and checks the stats against the oracle's.
func (c *cluster) verify(world oracle.Phold, inputs *feeder) stats {
	inputs.stop()
	inputs.done.Wait()
	return c.expectStats(world, inputs.applied)
}

// expectStats leaves the world paused.
func (c *cluster) expectStats(world oracle.Phold, inputs []oracle.Injection) stats {
	var report struct {
		Tick  uint64
		Stats stats
	}
	// The step lets the last input arrive, so that its loss would show.
	c.must("", c.coordinator(nil, "step", fmt.Sprint(world.MaxDelay+1)))
	c.must("", c.coordinator(&report, "report"))
	if received, checksum := world.Run(report.Tick, inputs...); report.Stats.Received != received || report.Stats.Checksum != checksum {
		c.Errorf("at tick %d after %d inputs: got %+v, want received %d, checksum %d", report.Tick, len(inputs), report.Stats, received, checksum)
	}
	return report.Stats
}

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// release lets an update replace the pods from a number up.
func (c *cluster) release(pod int) {
	c.kubectl("patch", "statefulset/throng", "-p", fmt.Sprintf(`{"spec":{"updateStrategy":{"rollingUpdate":{"partition":%d}}}}`, pod))
}

func (c *cluster) restarts(pod string) string {
	out, _ := c.try("get", "pod", pod, "-o", "jsonpath={.status.containerStatuses[0].restartCount}")
	return cmp.Or(out, "0")
}

// killContainer crashes a node from a debug container that shares its processes.
func (c *cluster) killContainer(pod, image string) {
	before := c.restarts(pod)
	c.kubectl("debug", pod, "--image", image, "--target=node", "--profile=restricted", "--attach=false", "--", "throng-node", "crash-process-1")
	c.until("the container has restarted", func() error { return expect(c.restarts(pod) != before, "it has not") })
}
