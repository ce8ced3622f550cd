package inspector_test

import (
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	pb "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/sandbox"
)

// A wall on the border has a door. North of it, a street ends in a bridge that is shut.
const town = `
simulation: sandbox
world: {size: [40, 40], shards: [2, 1], rooms: true}
ground:
  obstacles: [[[20, 0], [21, 0], [21, 8], [20, 8]], [[20, 10], [21, 10], [21, 20], [20, 20]]]
  doors: {front: {line: [[20, 8], [20, 10]]}}
  exits: {east: [[39, 1], [39, 3]]}
lanes:
  lines:
    - {name: high-street, points: [[2, 30], [25, 30]]}
    - {name: bridge, points: [[25, 30], [38, 30]], gate: {shut: true}}
attributes: {person: {health: 70}}
state_trees:
  stroll: {states: {out: {states: {cross: {tasks: [{walk: {to: [36, 30]}}, {modify: {attribute: health, add: 5}}]}}}}}
  leave: {states: {go: {tasks: [leave]}}}
templates:
  walker: {traits: {motion: {}, walker: {}, attributes: {domain: person}, state_tree: {name: stroll}}}
  leaver: {traits: {motion: {}, navigator: {}, state_tree: {name: leave}}}
  stone: {traits: {motion: {}}}
`

func operatorOf(n *nodetest.Node) throngv1connect.OperatorServiceClient {
	return throngv1connect.NewOperatorServiceClient(http.DefaultClient, "http://"+n.Addr)
}

func explanationOf(t *testing.T, n *nodetest.Node, key string) *pb.Explanation {
	t.Helper()
	reply, err := operatorOf(n).GetEntity(t.Context(), connect.NewRequest(&pb.GetEntityRequest{Target: &pb.EntityTarget{By: &pb.EntityTarget_Key{Key: key}}}))
	if err != nil {
		t.Fatal(err)
	}
	return reply.Msg.GetExplanation()
}

func overlaysOf(t *testing.T, n *nodetest.Node, room string, box ...float64) *pb.Explanation {
	t.Helper()
	reply, err := operatorOf(n).GetOverlays(t.Context(), connect.NewRequest(&pb.GetOverlaysRequest{Room: room, Box: box}))
	if err != nil {
		t.Fatal(err)
	}
	return reply.Msg.GetOverlays()
}

// says checks an explanation, written as "label: text; " for each line and then "label [points]; " for each shape.
func says(t *testing.T, x *pb.Explanation, pattern string) {
	t.Helper()
	var text strings.Builder
	for _, line := range x.GetLines() {
		fmt.Fprintf(&text, "%s: %s; ", line.GetLabel(), line.GetText())
	}
	for _, shape := range x.GetShapes() {
		fmt.Fprintf(&text, "%s %.0f; ", shape.GetLabel(), shape.GetPoints())
	}
	if !regexp.MustCompile(pattern).MatchString(text.String()) {
		t.Errorf("%.2000q does not match %q", &text, pattern)
	}
}

func TestTheKitExplainsOnANodeAGatewayAndAReplay(t *testing.T) {
	t.Parallel()
	archive, file, peers := t.TempDir(), nodetest.File(t, "town.yaml", town), harness.FreeAddress(t)
	n := nodetest.Start(t, sandbox.New(), "--scenario", file, "--archive", archive, "--paused", "--fast", "--name=world", "--data-dir", t.TempDir(), "--cluster-listen", peers, "--expect=1").Await("paused")
	n.Do("spawn", "walker", "--at=3,30", "--key=ann").Prints(t, "")
	n.Do("spawn", "leaver", "--at=15,2", "--key=bob").Prints(t, "")
	n.Do("spawn", "stone", "--at=5,5", "--key=stone", "--room=7").Prints(t, "")
	n.Do("step", "3").Prints(t, "")
	says(t, overlaysOf(t, n, ""), `^closed gate \[25 30 38 30\]; open door \[20 8 20 10\]; $`)
	n.Do("signal", "ground.switch", "--key=stone", "--payload", `{"door": 0, "closed": true}`).Prints(t, "")
	n.Do("signal", "crowd.switch", "--key=stone", "--payload", `{"lane": 2, "state": 1}`).Prints(t, "")
	n.Do("step", "7").Prints(t, "")

	check := func(n *nodetest.Node) {
		t.Helper()
		says(t, explanationOf(t, n, "ann"), `^state: out > cross, since tick \d, in the tree stroll; .*lane: high-street; goal: 36.0, 30.0 on bridge; gate ahead: bridge is closed; `)
		says(t, explanationOf(t, n, "ann"), `health: 75 \(base 70, plus 5\); route \[3 30 25 30 36 30\]; goal \[36 30\]; $`)
		says(t, explanationOf(t, n, "bob"), `^state: go, .*goal: the exit east; goal \[39 1 39 3\]; route \[15 2 20 8 .*39 2\]; $`)
		says(t, overlaysOf(t, n, ""), `^closed gate .*open door `)
		says(t, overlaysOf(t, n, "7"), `^open gate .*closed door `)
		says(t, overlaysOf(t, n, "empty"), `^closed gate .*open door `)
		says(t, overlaysOf(t, n, "", 0, 0, 40, 20), `^open door [^;]*; $`)
		n.Do("entity", "--key=ann").Prints(t, `(?s)^Entity .*\n\nstate +out > cross.*\n\nattributes `)
	}
	check(n)
	check(nodetest.Start(t, sandbox.New(), "--role=gateway", "--name=gateway", "--cluster-listen", harness.FreeAddress(t), "--join", peers).Await("paused"))
	n.ArchiveCheckpoint(archive)
	n.Stop()
	replay := nodetest.Start(t, sandbox.New(), "--replay", archive).Await("paused")
	if _, err := operatorOf(replay).Seek(t.Context(), connect.NewRequest(&pb.SeekRequest{Tick: 10})); err != nil {
		t.Fatal(err)
	}
	check(replay)
}

type (
	mood    struct{ Level int32 }
	marked  struct{}
	weather struct{ Rain int32 }
)

func moody(explained bool) *throng.Simulation {
	sim := throng.NewSimulation("moody")
	throng.Fragment[mood](sim, "mood")
	throng.Tag[marked](sim, "marked")
	throng.Resource[weather](sim, "weather")
	if !explained {
		return sim
	}
	throng.Explain(sim, func(*throng.Explanation, marked) { panic("no words") })
	throng.Explain(sim, func(x *throng.Explanation, m mood) {
		w, _ := throng.Peek[weather](x)
		x.Text("mood\xff", "%d at tick %d in rain %d%s", m.Level, x.Tick, w.Rain, strings.Repeat("é", 1000))
		x.Draw("lost", 0, space.Position{X: math.NaN()})
		x.Draw("nothing", 0)
		for range 30_000 {
			x.Text("more", "")
			x.Draw("spot", 0, space.Position{})
		}
	})
	return sim
}

func TestAFaultyExplainerHarmsNothing(t *testing.T) {
	t.Parallel()
	var outputs [2]string
	for i, explained := range []bool{false, true} {
		n := nodetest.Start(t, moody(explained), "--paused").Await("paused")
		n.Do("spawn", "--at=1,1", "--key=ann", `--values={"mood": {"level": 3}, "marked": {}}`).Prints(t, "")
		n.Do("step", "2").Prints(t, "")
		if x := explanationOf(t, n, "ann"); explained {
			says(t, x, `^\(error\): the hook for inspector_test.marked panicked: no words; mood\x{fffd}: 3 at tick 2 in rain 0é{491}; (more: ; ){98}\(cut short\): [^;]*; spot `)
			if len(x.GetShapes()) != 20_000 {
				t.Errorf("there are %d points", len(x.GetShapes()))
			}
		}
		if overlaysOf(t, n, "") != nil {
			t.Error("a simulation without overlays has some")
		}
		n.Do("step").Prints(t, "")
		outputs[i] = n.Do("--json", "report").Stdout + n.Do("--json", "schema").Stdout
	}
	if outputs[0] != outputs[1] || !strings.Contains(outputs[0], `"hash"`) {
		t.Errorf("explainers have changed the hash or the schema:\n%s\n%s", outputs[0], outputs[1])
	}

	sim := moody(false)
	throng.Explain(sim, func(*throng.Explanation, weather) {})
	if r := nodetest.Run(t, sim); r.Code == 0 || !strings.Contains(r.Stderr, "weather is explained, but is not a registered fragment or tag") {
		t.Errorf("a resource can be explained: %+v", r)
	}
}
