package host_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/testing/testgame"
)

func start(t *testing.T, hosts int, actors bool, set ...string) *host.Local {
	t.Helper()
	return startOf(t, contract.Unwrap(testgame.New()), hosts, actors, set...)
}

func startOf(t *testing.T, sim contract.Simulation, hosts int, actors bool, set ...string) *host.Local {
	t.Helper()
	s, err := scenario.Load(sim.Name(), scenario.Options{Defaults: map[string]string{sim.Name(): sim.Defaults()}, Set: set})
	if err != nil {
		t.Fatal(err)
	}
	world, err := sim.Build(s)
	if err != nil {
		t.Fatal(err)
	}
	var o host.Options
	if actors {
		o.System = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
		t.Cleanup(o.System.Shutdown)
	}
	l, err := host.NewLocal(world, hosts, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

func TestActorsMovesAndEmptyPeersChangeNothing(t *testing.T) {
	plain, moving := start(t, 1, false), start(t, 20, true)
	for tick := range 40 {
		_, err1 := plain.Step()
		_, err2 := moving.Step()
		moving.Visit(func(contract.View) { panic("a faulty reader") })
		if err := errors.Join(err1, err2, moving.Move(tick%16, tick*7%20)); err != nil {
			t.Fatal(err)
		}
	}
	want, err1 := plain.Report(true)
	got, err2 := moving.Report(true)
	if err1 != nil || err2 != nil || got.Hash != want.Hash {
		t.Errorf("got %v, %v; want %v, %v", got, err2, want, err1)
	}
	var entities, handoffs int
	for _, load := range plain.Hosts[0].Loads() {
		entities, handoffs = entities+load.Entities, handoffs+int(load.Handoffs)
	}
	if entities != 200 || handoffs < 180 {
		t.Errorf("the loads have %d entities and %d handoffs", entities, handoffs)
	}
}

func TestAPanicIsAHaltAndNoRestart(t *testing.T) {
	l := start(t, 2, true, "params.panic_at=1")
	_, err := l.Step()
	var halt *contract.Halt
	if !errors.As(err, &halt) || halt.Tick != 1 || halt.Shard != 15 || halt.Processor != "bomb" || !strings.Contains(halt.Stack, "testgame") {
		t.Errorf("got %#v", err)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	l := start(t, 2, false)
	h := l.Hosts[0]
	states, _ := h.Save([]int{0})
	_, saveErr := h.Save([]int{1})
	_, _, idleErr := h.Exchange(nil)
	_, placeErr := h.Begin(contract.Tick{Number: 1, Peers: 1, Owners: make([]int, 16)})
	_, tickErr := h.Begin(contract.Tick{Number: 7, Peers: 2, Owners: l.Owners})
	for want, err := range map[string]error{
		"not on this node": saveErr, "no tick": idleErr, "shard 1 is placed": placeErr, "due to run tick 1": tickErr,
		"no shard 16": h.Create(16), "that of shard 0": h.Load(2, states[0]), "cut short": h.Load(0, states[0][:9]),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
