package host_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
)

// faulty is a program whose shards 9 and up panic outside any processor, so that only the supervisor can catch it.
type faulty struct {
	contract.Program
	made, closed int
}

type sound = contract.Shard

type faultyShard struct {
	sound
	program *faulty
	id      int
}

func (f *faulty) NewShard(id int, state []byte, env contract.Environment) (contract.Shard, error) {
	s, err := f.Program.NewShard(id, state, env)
	f.made++
	return &faultyShard{s, f, id}, err
}

func (s *faultyShard) Close() { s.program.closed++ }

func (s *faultyShard) Step(plan *contract.Plan) (*contract.Output, error) {
	if s.id >= 9 && s.program.made > 16 {
		panic("a fault in the engine")
	}
	return s.sound.Step(plan)
}

func TestTheSupervisorTurnsAPanicIntoTheHalt(t *testing.T) {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	defer system.Shutdown()
	program := &faulty{Program: start(t, 1, false).World}
	l, err := host.NewLocal(program, 1, host.Options{System: system, Workers: 1})
	if err != nil {
		t.Fatal(err)
	}
	if err := l.Move(0, 0); err != nil { // The seventeenth shard arms the fault.
		t.Fatal(err)
	}
	_, err = l.Step()
	halt, _ := errors.AsType[*contract.Halt](err)
	if halt == nil || halt.Tick != 1 || halt.Shard != 9 || halt.Message != "a fault in the engine" ||
		!strings.Contains(halt.Stack, "(*faultyShard).Step") || !strings.Contains(halt.Stack, "(*supervisor).HandleFailure") {
		t.Errorf("got %#v", err)
	}
	l.Close()
	if program.made != 17 || program.closed != 17 {
		t.Errorf("%d shards were made and %d closed: an actor was restarted, or lost its shard", program.made, program.closed)
	}
}
