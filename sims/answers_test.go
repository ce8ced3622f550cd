package sims_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/oracle"
	"github.com/throng-sim/throng/internal/testing/testenv"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/drift"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/sims/life"
	"github.com/throng-sim/throng/sims/phold"
	"github.com/throng-sim/throng/throngtest"
)

func TestPholdGivesTheOraclesStats(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 25 {
		p := oracle.Phold{
			Entities: 1 + r.Uint64N(200), Events: r.Uint64N(4), Seed: r.Uint64() >> r.IntN(64), Size: 1 + r.Uint64N(300),
			Speed: r.Uint64N(1000) >> r.IntN(10), MaxDelay: 1 + r.Uint64N(25),
		}
		text := fmt.Sprintf("seed: %d\nworld: {size: [%d, %[2]d], shards: [%d, %d]}\nparams: {entities: %d, events: %d, speed: %d, max_delay: %d}",
			p.Seed, p.Size, 1+r.IntN(5), 1+r.IntN(5), p.Entities, p.Events, p.Speed, p.MaxDelay)
		w := throngtest.New(t, phold.New(), throngtest.Options{Scenario: text})
		var injected []oracle.Injection
		for range 10 {
			w.Step(r.IntN(6))
			token := r.Uint64()
			if err := w.Send("inject", phold.Hop{Token: token}); err != nil {
				t.Fatal(err)
			}
			injected = append(injected, oracle.Injection{Tick: w.Tick(), Token: token})
		}
		if received, checksum := p.Run(w.Tick(), injected...); w.Stats()["received"] != received || w.Stats()["checksum"] != checksum {
			t.Fatalf("%s\ngot %v, want %d and %d", text, w.Stats(), received, checksum)
		}
	}
}

func TestTheGoOracleAgreesWithTheDefinition(t *testing.T) {
	script := testenv.Oracle(t, "phold.py")
	if _, err := exec.LookPath("python3"); err != nil {
		testenv.Missing(t, "needs python3")
	}
	out, err := exec.Command("python3", script, "--ticks=60", "--entities=77", "--events=3", "--seed=9876543210987",
		"--size=50", "--speed=170", "--max_delay=7", "--inject=5:18446744073709551615").Output()
	var want struct{ Received, Checksum uint64 }
	if err := cmp.Or(err, json.Unmarshal(out, &want)); err != nil {
		t.Fatal(err)
	}
	p := oracle.Phold{Entities: 77, Events: 3, Seed: 9876543210987, Size: 50, Speed: 170, MaxDelay: 7}
	if received, checksum := p.Run(60, oracle.Injection{Tick: 5, Token: math.MaxUint64}); received != want.Received || checksum != want.Checksum {
		t.Fatalf("got %d and %d, want %+v", received, checksum, want)
	}
}

// populations runs life, and returns the population of every generation.
func populations(t *testing.T, ticks uint64, set ...string) (all []int64) {
	t.Helper()
	_, err := throng.Run(t.Context(), life.New(), throng.RunOptions{Ticks: ticks, Set: set, Series: func(r throng.Report) {
		all = append(all, r.Stats["population"].(int64))
	}})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestLifeGivesGollysPopulations(t *testing.T) {
	table, err := os.ReadFile(testenv.Oracle(t, "life/expected.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	grids := []string{"[1, 1]", "[4, 4]", "[3, 5]", "[7, 2]", "[16, 1]", "[2, 2]"}
	runs := map[string][]int64{}
	for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		var file string
		var size, generation, want int64
		if _, err := fmt.Sscan(line, &file, &size, &generation, &want); err != nil {
			t.Fatal(err)
		}
		last := int64(1000)
		if testenv.Race { // The race detector needs minutes for the larger patterns.
			last = 100
		}
		if runs[file] == nil {
			runs[file] = populations(t, uint64(last), "params.pattern="+testenv.Oracle(t, "life/"+file),
				fmt.Sprintf("world.size=[%d, %[1]d]", size), "world.shards="+grids[len(runs)%len(grids)])
		}
		if generation <= last && runs[file][generation] != want {
			t.Errorf("%s has %d cells in generation %d, want %d", file, runs[file][generation], generation, want)
		}
	}
}

func TestLifeGivesPublishedResults(t *testing.T) {
	if got := populations(t, 1103, "world.size=[1024, 1024]", "world.shards=[2, 2]")[1103]; got != 116 {
		t.Errorf("the R-pentomino ends with %d cells, want 116", got)
	}
	diehard := filepath.Join(t.TempDir(), "die hard.rle")
	if err := os.WriteFile(diehard, []byte("#N Die hard\r\nx = 8, y = 3\r\n6bo$2o$bo3b\r\n3o!\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	// Shards that are narrower than the margin need ghosts from beyond their neighbours.
	if got := populations(t, 130, "params.pattern="+diehard, "world.size=[40, 40]", "world.shards=[27, 3]"); got[129] == 0 || got[130] != 0 {
		t.Errorf("diehard has %d and %d cells in generations 129 and 130", got[129], got[130])
	}
}

// Sums over neighbours depend on their order, so the same flock on any grid shows that no border does.
func TestFlockIsTheSameOnEveryGrid(t *testing.T) {
	for _, wrap := range []string{"world.wrap=true", "world.wrap=false"} {
		var first []space.Position
		for _, grid := range []string{"[1, 1]", "[2, 1]", "[5, 12]"} {
			w := throngtest.New(t, flock.New(), throngtest.Options{Set: []string{wrap, "world.size=[100, 90]", "params.entities=300", "world.shards=" + grid}})
			w.Step(60)
			var birds []space.Position
			for _, at := range throngtest.All[space.Position](w) {
				birds = append(birds, at)
			}
			slices.SortFunc(birds, func(a, b space.Position) int { return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y)) })
			if first == nil {
				first = birds
			}
			if len(birds) != 300 || !slices.Equal(birds, first) {
				t.Errorf("%s: the %d birds of grid %s differ from those of one shard", wrap, len(birds), grid)
			}
		}
	}
}

func TestDriftersKeepTheirSpeedAndStayInside(t *testing.T) {
	w := throngtest.New(t, drift.New(), throngtest.Options{Set: []string{"world.size=[20, 10]", "params.entities=200", "params.speed=50"}})
	speeds := func() (sum float64) {
		for _, v := range throngtest.All[drift.Velocity](w) {
			sum += math.Hypot(v.X, v.Y)
		}
		return sum
	}
	before := speeds()
	w.Step(100)
	for e, at := range throngtest.All[space.Position](w) {
		if at.X < 0 || at.X > 20 || at.Y < 0 || at.Y > 10 {
			t.Errorf("%s is at %v", e, at)
		}
	}
	if after := speeds(); math.Abs(after-before) > 1e-6 || before < 200*20 || before > 200*30 {
		t.Errorf("the speeds add up to %v, and then %v", before, after)
	}
}
