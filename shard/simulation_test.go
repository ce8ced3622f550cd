package shard_test

import (
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/throngtest"
)

func TestARegistrationThatComesTooLateIsAnError(t *testing.T) {
	for want, late := range map[string]func(*shard.Simulation, *shard.Config){
		"use the Config's Simulation": func(outer *shard.Simulation, _ *shard.Config) {
			outer.Processor("lost", func(p *ecs.Processor) { p.Run(func(*ecs.Context) {}) })
		},
		"call Defaults outside it": func(_ *shard.Simulation, c *shard.Config) { c.Defaults("seed: 2") },
	} {
		sim := shard.NewSimulation("late")
		sim.Configure(func(c *shard.Config) error {
			late(sim, c)
			return nil
		})
		_, err := throngtest.Try(t, sim, throngtest.Options{})
		wantError(t, err, want)
	}
}
