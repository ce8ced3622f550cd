package host_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/sims/phold"
)

// hashing hashes its shards wherever a failure could leave them.
type hashing struct {
	contract.Host
	t    *testing.T
	tick *uint64
	seen map[string]string
}

func (h hashing) note() {
	for _, load := range h.Loads() {
		hashes, err := h.Hash([]int{load.Shard})
		if err != nil {
			h.t.Fatal(err)
		}
		h.seen[fmt.Sprint(*h.tick, h.Stage(), load.Shard)] = string(hashes[0])
	}
}

func (h hashing) Begin(tick contract.Tick) (contract.Round, error) {
	*h.tick = tick.Number
	defer h.note()
	return h.Host.Begin(tick)
}

func (h hashing) Exchange(in [][]byte) (contract.Round, *contract.Outcome, error) {
	defer h.note()
	return h.Host.Exchange(in)
}

func TestAHashWithinATickDependsOnNoPlacementAndChangesNothing(t *testing.T) {
	t.Run("one round", func(t *testing.T) { testHashesWithinTicks(t, contract.Unwrap(testgame.New()), 1) })
	t.Run("two rounds", func(t *testing.T) { testHashesWithinTicks(t, contract.Unwrap(phold.New()), 2, "params.entities=500") })
	t.Run("the kit", func(t *testing.T) { testHashesWithinTicks(t, contract.Unwrap(city.New()), 1, "params.entities=500") })
}

func testHashesWithinTicks(t *testing.T, sim contract.Simulation, rounds int, set ...string) {
	const ticks = 20
	run := func(hosts int, hash bool) (map[string]string, string) {
		l, seen := startOf(t, sim, hosts, false, set...), map[string]string{}
		for i := 0; hash && i < hosts; i++ {
			l.Hosts[i] = hashing{l.Hosts[i], t, new(uint64), seen}
		}
		for tick := range ticks {
			if _, err := l.Step(); err != nil {
				t.Fatal(err)
			}
			// A replay starts from loaded shards, and the run before it may not have.
			for shard := tick % 2; hosts > 1 && shard < 16; shard += 2 {
				if err := l.Move(shard, (shard+tick)%hosts); err != nil {
					t.Fatal(err)
				}
			}
		}
		report, err := l.Report(true)
		if err != nil {
			t.Fatal(err)
		}
		return seen, report.Hash
	}
	_, want := run(1, false)
	one, got := run(1, true)
	five, _ := run(5, true)
	if got != want || !maps.Equal(one, five) || len(one) < (1+rounds)*16*ticks {
		t.Errorf("the hash is %s, not %s, or the %d hashes on one host are not the %d on five", got, want, len(one), len(five))
	}
}
