package throngtest

import (
	"cmp"

	"github.com/throng-sim/throng/internal/base/sealed"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/shard"
)

// Revision is a change to the scenario of a running world. Its parts are applied in this order.
type Revision struct {
	// Scenario, unless empty, is the text of a scenario that replaces the one in force and its overrides.
	Scenario string
	// Set holds overrides such as "params.speed=3", and Unset the paths of keys or items to remove.
	Set, Unset []string
}

// Revise changes the scenario between two ticks, as "coordinator scenario apply" does. It returns how many
// entities the migration has changed, by what has happened to them. After an error, the world is as it was.
func (w *World) Revise(r Revision) (migrated map[string]int, err error) {
	current, edit := w.program.Scenario(), scenario.Edit{Set: r.Set, Unset: r.Unset}
	if r.Scenario != "" {
		edit.Name, edit.File = cmp.Or(w.options.File, "scenario.yaml"), []byte(r.Scenario)
	}
	next, err := current.Edit(edit)
	if err != nil {
		return nil, err
	}
	if err := scenario.Revisable(current, next); err != nil {
		return nil, err
	}
	if err := w.carryOver(w.sim, next); err != nil {
		return nil, err
	}
	w.revised, migrated = true, map[string]int{}
	for _, load := range w.local.Hosts[0].Loads() {
		for _, m := range load.Migrated {
			migrated[m.What] += int(m.Entities)
		}
	}
	return migrated, nil
}

// Restart saves every shard and goes on from that under a simulation, as a restart of all nodes
// would. That may be the same one, or a later version of it whose schema has changed.
// After an error, the world is as it was.
func (w *World) Restart(sim *shard.Simulation) error {
	if !w.revised {
		s, err := w.options.load(sim)
		if err != nil {
			return err
		}
		return w.carryOver(sim, s)
	}
	choices, err := w.program.Scenario().Rebase(sealed.Open(sim).Defaults())
	for _, s := range choices {
		failed := w.carryOver(sim, s)
		if failed == nil {
			return nil
		}
		err = cmp.Or(err, failed)
	}
	return err
}

func (w *World) carryOver(sim *shard.Simulation, s *scenario.Scenario) error {
	states, err := w.local.Save()
	if err != nil {
		return err
	}
	return w.start(sim, s, w.Tick(), states)
}

// checkLimits refuses a world that has more entities than its scenario allows, and so would halt in its next tick.
func checkLimits(local *host.Local) error {
	var entities uint64
	for _, load := range local.Hosts[0].Loads() {
		entities += uint64(load.Entities)
	}
	_, err := local.World.Tally(local.Tick, nil, entities, 0)
	return err
}
