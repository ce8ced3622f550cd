package nodecmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/scenario"
)

// catalog holds the simulations of this program.
type catalog struct {
	sims     map[string]contract.Simulation
	fallback string
}

func newCatalog(sims []contract.Simulation, fallback string) (*catalog, error) {
	if len(sims) == 0 {
		return nil, errors.New("this program has no simulation")
	}
	c := &catalog{sims: map[string]contract.Simulation{}, fallback: cmp.Or(fallback, sims[0].Name())}
	for _, sim := range sims {
		if c.sims[sim.Name()] != nil {
			return nil, fmt.Errorf("this program has two simulations named %q", sim.Name())
		}
		c.sims[sim.Name()] = sim
	}
	return c, nil
}

// page returns that of the default simulation, or nil.
func (c *catalog) page() fs.FS {
	if sim := c.sims[c.fallback]; sim != nil {
		return sim.Page()
	}
	return nil
}

func (c *catalog) names() []string { return slices.Sorted(maps.Keys(c.sims)) }

// choose sets the scenario that the flags ask for. If they ask for none, the default
// one yields to whatever a data folder, a backup or the cluster has.
func (c *catalog) choose(config *node.Config, source string, overrides []string) error {
	options := scenario.Options{Defaults: map[string]string{}, Set: overrides}
	for name, sim := range c.sims {
		options.Defaults[name] = sim.Defaults()
	}
	s, err := scenario.Load(cmp.Or(source, c.fallback), options)
	if source == "" && len(overrides) == 0 {
		config.DefaultScenario = s
	} else {
		config.Scenario = s
	}
	config.Build = c.build
	return err
}

func (c *catalog) build(s *scenario.Scenario, stored bool) (contract.Program, error) {
	sim := c.sims[s.Simulation]
	if sim == nil {
		return nil, fmt.Errorf("the world runs the simulation %q, and this program has only %s", s.Simulation, strings.Join(c.names(), ", "))
	}
	if stored {
		return contract.BuildStored(sim, s)
	}
	return sim.Build(s)
}
