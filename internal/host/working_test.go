package host_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/shard"
)

func waitForever(entered, release chan struct{}) {
	close(entered)
	<-release
}

func TestAProcessorThatDoesNotReturnIsNamedWithItsStack(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	game := testgame.New()
	game.Processor("endless", func(p *ecs.Processor) {
		p.Run(func(ctx *ecs.Context) {
			if shard.ID(ctx) == 5 {
				waitForever(entered, release)
			}
		})
	})
	sim := contract.Unwrap(game)
	s, err := scenario.Load(sim.Name(), scenario.Options{Defaults: map[string]string{sim.Name(): sim.Defaults()}})
	if err != nil {
		t.Fatal(err)
	}
	world, err := sim.Build(s)
	if err != nil {
		t.Fatal(err)
	}
	l, err := host.NewLocal(world, 1, host.Options{Workers: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	stepped := make(chan error)
	go func() {
		_, err := l.Step()
		stepped <- err
	}()
	<-entered
	shards, stack := l.Hosts[0].Working()
	if !slices.Equal(shards, []contract.Working{{Shard: 5, Processor: "endless"}}) || !strings.Contains(stack, "waitForever") || strings.Contains(stack, "tRunner") {
		t.Errorf("got %v, in\n%s", shards, stack)
	}
	close(release)
	if err := <-stepped; err != nil {
		t.Fatal(err)
	}
	if shards, _ := l.Hosts[0].Working(); len(shards) > 0 {
		t.Errorf("after the tick: %v", shards)
	}
}
