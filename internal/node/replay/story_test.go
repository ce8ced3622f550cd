package replay_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// game is the test game with a wind, so that a revision can change what the ticks do.
func game() *shard.Simulation {
	sim := testgame.New()
	sim.Configure(func(c *shard.Config) error {
		var weather struct{ Wind float64 }
		c.Processor("blow", func(p *ecs.Processor) {
			q := p.Query()
			positions := ecs.Write[space.Position](q)
			p.Run(func(ctx *ecs.Context) {
				for chunk := range q.Chunks(ctx) {
					for i := range chunk.Entities() {
						positions.Of(chunk)[i].Y += weather.Wind
					}
				}
			})
		})
		return c.Section("weather").Decode(&weather)
	})
	return sim
}

// story is an archive of the test game, with what the living world said at each tick.
//
// It has a checkpoint every 20 ticks. Awards come in ticks 3 and 45. The entity "scout" is there from tick 6
// to 69, and crosses a border in tick 9. After tick 30 a revision sets a wind, and adds an input to the schema.
type story struct {
	t       *testing.T
	archive string
	reports []string
	scout   string
}

const lastTick = 100

var smallWorld = []string{"--set=params.entities=30", "--set=world.shards=[2,2]", "--workers=1", "--checkpoint-every=1h", "--fast", "--paused"}

func record(t *testing.T) *story {
	t.Parallel()
	s := &story{t: t, archive: t.TempDir()}
	n := nodetest.Start(t, game(), append([]string{"--archive", s.archive}, smallWorld...)...).Await("paused")
	commands := map[int][]string{
		2:  {"input", "award", `{"player": "<b>ann</b>", "points": 7}`},
		5:  {"spawn", "wanderer", "--key", "scout", "--at", "197.5,50", "--values", `{"velocity": {"x": 30}}`},
		30: {"scenario", "apply", "--set", "weather.wind=2", "--set", "params.dash=true"},
		44: {"input", "award", `{"player": "bob", "points": 9}`},
		69: {"destroy", "--key", "scout"},
	}
	for tick := range lastTick + 1 {
		if tick > 0 {
			n.Do("step").Prints(t, "")
		}
		if command := commands[tick]; command != nil {
			n.Do(command...).Prints(t, "")
		}
		if tick > 0 && tick%20 == 0 {
			n.ArchiveCheckpoint(s.archive)
		}
		if tick == 6 {
			s.scout = ask[struct{ ID string }](t, n, "entity", "--key", "scout").ID
		}
		s.reports = append(s.reports, n.Do("--json", "report").Stdout)
	}
	n.Stop().Prints(t, "")
	return s
}

// copy returns the story with an archive of its own, for a subtest.
func (s story) copy(t *testing.T) *story {
	t.Parallel()
	from := os.DirFS(s.archive)
	s.t, s.archive = t, t.TempDir()
	if err := os.CopyFS(s.archive, from); err != nil {
		t.Fatal(err)
	}
	return &s
}

func replay(t *testing.T, source string, args ...string) *nodetest.Node {
	t.Helper()
	return nodetest.Start(t, game(), append([]string{"--replay", source, "--workers=1"}, args...)...)
}

func ask[T any](t *testing.T, n *nodetest.Node, args ...string) (answer T) {
	t.Helper()
	n.Do(append([]string{"--json"}, args...)...).Decode(t, &answer)
	return answer
}

// do runs a command whose arguments have no spaces.
func do(n *nodetest.Node, format string, values ...any) nodetest.Result {
	return n.Do(strings.Fields(fmt.Sprintf(format, values...))...)
}

// expectAt checks that a replay reports what the living world did at a tick.
func (s *story) expectAt(n *nodetest.Node, tick int) {
	s.t.Helper()
	if got := n.Do("--json", "report"); got.Stdout != s.reports[tick] || !strings.Contains(got.Stdout, `"hash"`) {
		s.t.Errorf("the replay reports %+v, and the world had %s", got, s.reports[tick])
	}
}

func (s *story) seek(n *nodetest.Node, ticks ...int) {
	s.t.Helper()
	for _, tick := range ticks {
		do(n, "seek %d", tick).Prints(s.t, fmt.Sprintf(`^Paused at tick %d\.`, tick))
		s.expectAt(n, tick)
	}
}
