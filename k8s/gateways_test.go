package k8s

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/throng-sim/throng/internal/cli/bots"
)

const (
	botCount = 30
	// defaultGrace is how long a session outlives its connection. The test's game allows more, so the gaps are checked too.
	defaultGrace = 30 * time.Second
)

// scaleGateways has the autoscaler set a number of gateways, and waits for them.
func (c *cluster) scaleGateways(count int) []string {
	c.helm("upgrade", "--reuse-values", fmt.Sprintf("--set=gateways.autoscaler.minReplicas=%d,gateways.autoscaler.maxReplicas=%[1]d", count))
	return c.awaitGateways(count)
}

// awaitGateways waits until there are just so many gateways, all ready, and the world lists those and no others.
func (c *cluster) awaitGateways(count int) (pods []string) {
	c.Helper()
	c.until(fmt.Sprintf("there are %d gateways", count), func() error {
		out, err := c.try("get", "pods", "--selector=app.kubernetes.io/name=throng-gateway", "-o",
			`jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}`)
		pods = strings.Fields(strings.ReplaceAll(out, "=True", ""))
		if err != nil || len(pods) != count || strings.Contains(strings.Join(pods, ""), "=") {
			return cmp.Or(err, fmt.Errorf("the pods are %s", out))
		}
		var s status
		err = c.coordinator(&s, "status")
		slices.Sort(s.Gateways)
		return cmp.Or(err, expect(slices.Equal(s.Gateways, pods), "the pods are %v, and the status lists %v", pods, s.Gateways))
	})
	return pods
}

// awaitRoutes waits until the players' Service leads to each of some pods, which it does a moment after they are ready.
func (c *cluster) awaitRoutes(pods []string) {
	c.Helper()
	unseen := slices.Clone(pods)
	c.until("the Service leads to every gateway", func() error {
		var answer struct{ Node string }
		out, err := c.try("exec", "client", "--", "coordinator", "--addr=throng-gateway:7470", "--json", "status")
		err = cmp.Or(err, json.Unmarshal([]byte(out), &answer))
		unseen = slices.DeleteFunc(unseen, func(pod string) bool { return pod == answer.Node })
		return cmp.Or(err, expect(len(unseen) == 0, "%v have not answered", unseen))
	})
}

// awaitPlayers waits until some pods have so many players between them, and each has some.
func (c *cluster) awaitPlayers(pods []string, want int) {
	c.Helper()
	c.until(fmt.Sprintf("%v have %d players", pods, want), func() error {
		total := 0
		for _, pod := range pods {
			metrics, err := c.try("get", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:7470/proxy/metrics", c.namespace, pod))
			_, rest, _ := strings.Cut(metrics, "\nthrong_subscribed_players ")
			line, _, _ := strings.Cut(rest, "\n")
			players, _ := strconv.Atoi(line)
			if players == 0 {
				return cmp.Or(err, fmt.Errorf("%s has none", pod))
			}
			total += players
		}
		return expect(total == want, "they have %d", total)
	})
}

// startBots plays bots through the players' Service. The function that it returns stops them, and checks that none lost its session.
func (c *cluster) startBots(prefix string) (stop func() bots.Report) {
	finish := c.inClient("coordinator", "--addr=throng-gateway:7470", "--json", "bots", fmt.Sprint(botCount), "--prefix="+prefix, "--rate=2", "--duration=1h")
	return func() (report bots.Report) {
		c.must("", json.Unmarshal([]byte(finish()), &report))
		c.note("%d bots: %d lost, %d reconnections, %d inputs, at most %.0f ms between frames",
			report.Bots, report.Lost, report.Reconnections, report.InputsApplied, report.FrameGap.Max)
		if report.Bots != botCount || report.Lost > 0 || report.InputsRefused > 0 || report.InputsApplied == 0 || report.FrameGap.Max > float64(defaultGrace.Milliseconds()) {
			c.Errorf("the bots report %+v", report)
		}
		return report
	}
}

// scaleUnderBots goes from one gateway to three and back, with bots on each.
func (c *cluster) scaleUnderBots() {
	before, first := c.status(), c.awaitGateways(1)
	c.awaitRoutes(first)
	stopEarly := c.startBots("early-")
	c.awaitPlayers(first, botCount)

	c.note("scale to 3 gateways")
	three := c.scaleGateways(3)
	c.awaitRoutes(three)
	stopLate := c.startBots("late-")
	c.awaitPlayers(three, 2*botCount)

	c.note("scale to 1 gateway")
	c.awaitPlayers(c.scaleGateways(1), 2*botCount)
	if stopEarly().Reconnections+stopLate().Reconnections == 0 {
		c.Error("no bot had to move")
	}
	if after := c.status(); after.Recoveries != before.Recoveries {
		c.Errorf("scaling the gateways took %d recoveries", after.Recoveries-before.Recoveries)
	}
}
