package k8s

import (
	"fmt"
	"slices"

	"github.com/throng-sim/throng/internal/testing/oracle"
)

// restore loses all volumes, and goes back to a tick of the archive as docs/kubernetes.md says.
func (c *cluster) restore(world oracle.Phold, inputs []oracle.Injection, tick uint64) {
	before := c.status()
	c.stopAll()
	c.kubectl("delete", "pvc", "data-throng-0", "data-throng-1", "data-throng-2")
	c.kubectl("set", "env", "statefulset/throng",
		"THRONG_RESTORE=/archive/first", fmt.Sprint("THRONG_RESTORE_TO=", tick), "THRONG_ARCHIVE=/archive/second", "THRONG_PAUSED=true")
	c.kubectl("scale", "statefulset/throng", "--replicas=3")
	c.kubectl("rollout", "status", "statefulset/throng")
	if got := c.status(); got.Tick != tick || got.History <= before.History {
		c.Fatalf("restored to tick %d after history %d: got %+v", tick, before.History, got)
	}
	c.expectStats(world, slices.DeleteFunc(slices.Clone(inputs), func(in oracle.Injection) bool { return in.Tick > tick }))
	c.note("restored to tick %d of %d", tick, before.Tick)
}

func (c *cluster) status() (s status) {
	c.until("a node answers", func() error { return c.coordinator(&s, "status") })
	return s
}

func (c *cluster) stopAll() {
	c.kubectl("scale", "statefulset/throng", "--replicas=0")
	c.kubectl("wait", "--for=delete", "pod", "--selector=app.kubernetes.io/name=throng", "--timeout=90s")
}
