package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testenv"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
	"github.com/throng-sim/throng/shard/space"
)

const roundTrip = 150 * time.Millisecond

var nodeEnv = []string{asNode + "=staged", "GORACE=atexit_sleep_ms=0"}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// stagedGame starts ann, bob and cat at known places, with too much health to die.
func stagedGame() *throng.Simulation {
	marks := map[string]space.Position{"ann": {X: 195, Y: 50}, "bob": {X: 180, Y: 100}, "cat": {X: 180, Y: 150}}
	sim := wholeGame()
	sim.Processor("stage", func(p *ecs.Processor) {
		q := ecs.OnAdd[Profile](p)
		profiles, positions, health := ecs.Read[Profile](q), ecs.Write[space.Position](q), ecs.Write[Health](q)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				for i, profile := range profiles.Of(chunk) {
					if at, ok := marks[profile.Name.String()]; ok {
						positions.Of(chunk)[i], health.Of(chunk)[i] = at, Health{1e6}
					}
				}
			}
		})
	})
	return sim
}

// joinFromAfar connects a player with a round trip of 150 ms.
func joinFromAfar(t *testing.T, n *harness.Node, name, team string) *client.Client {
	ctx := harness.Context(t)
	admitted := must(client.NewBackend(n.Address, "", nil).Admit(ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: name, Data: []byte(team)})))
	c := must(client.Dial(ctx, client.Options{Addresses: []string{harness.NewLink(t, n.Address, roundTrip).Address}, Token: admitted.Msg.GetToken()}))
	t.Cleanup(func() { c.Close() })
	return c
}

// run takes a step for each frame, to and fro across the border at X = 200, until the context ends.
// Each step must be drawn at once, and never be corrected.
func run(ctx context.Context, t *testing.T, c *client.Client) {
	walker := must(client.Predict(c, client.Prediction[[3]float64, Walk]{
		Input: "walk", Read: (*client.Entity).Position, Position: func(at [3]float64) [3]float64 { return at },
		Step: func(at [3]float64, way Walk) [3]float64 { return [3]float64{at[0] + way.X, at[1]} }, // A stride is 1.
	}))
	for x, way := 180.0, 1.0; ; {
		if _, err := c.Next(ctx); err != nil {
			if ctx.Err() == nil {
				t.Error(err)
			}
			return
		}
		if c.Pending() < lateSteps/2 {
			must(walker.Send(Walk{X: way}))
			x += way
		}
		if drawn, _ := walker.Drawn(time.Now()); drawn[0] != x || walker.Corrections() > 0 {
			t.Errorf("the runner is drawn at %v and not at X = %v, after %d corrections", drawn, x, walker.Corrections())
			return
		}
		if math.Abs(x-200) == 20 {
			way = math.Copysign(1, 200-x)
		}
	}
}

// runInJavaScript starts a runner like that of run, and returns the function that stops it.
func runInJavaScript(t *testing.T, node string, n *harness.Node) (stop func()) {
	cmd := exec.CommandContext(harness.Context(t), node, "--experimental-websocket", "testdata/run.js")
	var log strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), "THRONG_ADDR="+harness.NewLink(t, n.Address, roundTrip).Address), &log
	input, output := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, started := bufio.NewReader(output).ReadString('\n')
	return func() {
		if err := errors.Join(started, input.Close(), cmd.Wait()); err != nil {
			t.Errorf("the JavaScript runner: %v\n%s", err, &log)
		}
	}
}

// hunter draws a runner as the page does, and shoots at that picture.
type hunter struct {
	*client.Client
	ctx    context.Context
	clock  client.Clock
	runner uint64
}

func (h *hunter) next() *client.Frame {
	f := must(h.Next(h.ctx))
	h.clock.Observe(f)
	return f
}

func (h *hunter) drawn(tick float64) Shoot {
	at, _ := h.Mirror().Entity(h.runner).PositionAt(tick)
	return Shoot{at[0], at[1]}
}

// outcome waits for the world's word on a shot. It is not known if the shot was refused, or its event was lost.
func (h *hunter) outcome(sequence uint64) (hit bool, tick uint64, known bool) {
	for {
		f := h.next()
		for _, e := range f.Events {
			var shot Shot
			if e.Name == "shot" && e.Payload.Decode(&shot) == nil {
				return uint64(shot.Victim) == h.runner, e.Tick, true
			}
		}
		if f.Applied >= sequence {
			return false, 0, false
		}
	}
}

// hunt shoots at where the runner is drawn until one shot tells. That is one by whose arrival the runner is well away,
// and whose picture is still in the world's past; so a busy machine only takes more shots.
func (h *hunter) hunt(rewind bool, side func(x float64) bool) (hit bool) {
	for {
		h.next()
		seen := h.clock.Tick(time.Now())
		target, claim := h.drawn(seen), seen
		if !rewind {
			claim = math.MaxUint32 // It counts as the present.
		}
		if !side(target.X) || seen < float64(h.Mirror().Tick())-6 {
			continue
		}
		hit, tick, known := h.outcome(must(h.SendAt("shoot", target, claim)))
		if known && float64(tick-1)-seen <= rewindTime*h.clock.TickRate && math.Abs(h.drawn(float64(tick-1)).X-target.X) > 2*bodyRadius {
			return hit
		}
	}
}

// hitsAcross stops the world, lets something happen to it, and then shoots at a picture from before that.
func (h *hunter) hitsAcross(n *harness.Node, event func()) bool {
	var seen float64
	for {
		n.AwaitTicks(8) // to reload
		n.Do("pause")
		for last := n.AwaitState("paused").Tick; h.Mirror().Tick() < last; {
			h.next()
		}
		seen = float64(h.Mirror().Tick()) - 6.5
		if math.Abs(h.drawn(seen).X-h.drawn(seen+6.5).X) > 2*bodyRadius {
			break
		}
		n.Do("resume") // The runner had just turned round.
	}
	target := h.drawn(seen)
	event()
	sequence := must(h.SendAt("shoot", target, seen))
	time.Sleep(roundTrip) // The shot is on its way, and the past must not run out meanwhile.
	before := healthOf(n, h.runner)
	n.Do("resume")
	for applied := false; !applied; { // Its event may be lost with a node, so the runner's health tells.
		applied = h.next().Applied >= sequence
	}
	n.AwaitTicks(2)
	return healthOf(n, h.runner) == before-damage
}

func healthOf(n *harness.Node, id uint64) int32 {
	var entity struct{ Fragments struct{ Health Health } }
	if err := json.Unmarshal([]byte(n.Do("entity", fmt.Sprint(id))), &entity); err != nil {
		panic(err)
	}
	return entity.Fragments.Health.Points
}

func TestAtARoundTripOf150msARunnerIsNeverCorrectedAndIsHitWhereDrawn(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, must(os.Executable()), 3, "--set", "params.bots=0")
	for _, n := range cluster.Nodes {
		n.Env = nodeEnv
	}
	cluster.Start()
	cluster.AwaitHealth()
	front, others := cluster.Leader()
	front.Do("move", "0", others[0].Name)
	front.Do("move", "1", front.Name)

	ann, bob := joinFromAfar(t, front, "ann", "red"), joinFromAfar(t, front, "bob", "blue")
	ctx, stop := context.WithCancel(harness.Context(t))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { run(ctx, t, bob) })
	var node string
	t.Run("with a JavaScript runner too", func(t *testing.T) { node = testenv.Tool(t, "node") })
	if node != "" {
		defer runInJavaScript(t, node, front)()
	}
	h := &hunter{Client: ann, ctx: ctx, runner: bob.Entity(), clock: client.Clock{TickRate: ann.Mirror().TickRate(), Delay: 100 * time.Millisecond}}
	for ann.Mirror().Entity(h.runner) == nil {
		h.next()
	}

	if !h.hunt(true, func(x float64) bool { return x > 194 && x < 200 }) {
		t.Error("a shot has missed a runner who was drawn on the shooter's side of the border")
	}
	if !h.hunt(true, func(x float64) bool { return x > 200 }) {
		t.Error("a shot has missed a runner who was drawn beyond the border")
	}
	if h.hunt(false, func(float64) bool { return true }) {
		t.Error("a shot has hit without rewind")
	}
	front.Do("move", "1", others[0].Name) // under the runner's feet
	if !h.hitsAcross(front, func() { front.Do("move", "0", others[1].Name) }) {
		t.Error("a shot has missed after the shooter's shard moved")
	}
	if !h.hitsAcross(front, func() {
		cluster.AwaitHealth()
		others[1].Kill()
		cluster.AwaitHealth()
	}) {
		t.Error("a shot has missed after the shooter's node died")
	}
}

func TestThePagePlaysInChromium(t *testing.T) {
	chromium, node := testenv.Tool(t, "chromium"), testenv.Tool(t, "node")
	if _, err := os.Stat(filepath.Join(testenv.Root(t), "node_modules", "playwright-core")); err != nil {
		testenv.Missing(t, `needs "npm ci" at the root of the repository`)
	}
	t.Parallel()
	n := harness.Lone(t, must(os.Executable()), "--set", "params.bots=0", "--set", "params.loot=0")
	n.Env = nodeEnv
	n.Start()
	n.AwaitState("running")
	n.Do("spawn", "avatar", "--at", "195,30", "--values", `{"profile": {"name": "<i>bob</i>", "team": 2}, "health": {"points": 1}}`)

	cmd := exec.CommandContext(harness.Context(t), node, "testdata/play.js")
	cmd.Env = append(os.Environ(), "THRONG_ADDR="+harness.NewLink(t, n.Address, roundTrip).Address, "CHROMIUM="+chromium)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
