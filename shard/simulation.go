package shard

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/sealed"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
)

// Simulation is a program for a sharded world: its types, set-up, processors and inputs.
// Registering never fails on the spot; a mistake is reported when a world is built.
//
// Register from one goroutine. After that, any number of worlds can be built from it at once.
type Simulation struct {
	sealedDefinition //nolint:unused // The linter does not follow sealed.Open.
}

type sealedDefinition = sealed.Box[definition] //nolint:unused // The linter does not follow sealed.Open.

// definition is what a Simulation has been told. It is the contract.Simulation that a node builds worlds from.
type definition struct {
	name, defaults string
	page           fs.FS
	// Either the registrations are recorded in steps, to be applied to each world that is
	// built, or, for the Simulation in a Config, they apply to that world at once.
	steps   []func(*program) error
	program *program
}

// NewSimulation returns a simulation with the name by which scenarios choose it.
func NewSimulation(name string) *Simulation { return newSimulation(definition{name: name}) }

func newSimulation(d definition) *Simulation {
	s := &Simulation{}
	*sealed.Open(s) = d
	return s
}

func (s *Simulation) register(step func(*program) error) {
	if d := sealed.Open(s); d.program == nil {
		d.steps = append(d.steps, step)
	} else if d.program.started {
		panic("shard: the world has started: register only until the Configure hook returns")
	} else if err := step(d.program); err != nil {
		d.program.mistakes = append(d.program.mistakes, err)
	}
}

// Defaults sets the default scenario, as YAML. A scenario file and overrides are merged over it.
// What is under its key new_worlds is merged over the rest, but a stored world does not gain it unasked.
func (s *Simulation) Defaults(yaml string) {
	d := sealed.Open(s)
	d.defaults = yaml
	if d.program != nil {
		s.register(func(*program) error {
			return errors.New("the scenario has been read by the time a Configure hook runs: call Defaults outside it")
		})
	}
}

// Page gives the simulation a web page, which every node serves at /play/. The files need no token, and
// index.html is the entry. The page can import the JavaScript client from /client/index.js.
func (s *Simulation) Page(files fs.FS) {
	d := sealed.Open(s)
	d.page = files
	s.register(func(*program) error {
		if d.program != nil {
			return errors.New("a page does not depend on the scenario: call Page outside the Configure hook")
		}
		if files == nil {
			return errors.New("the page has no files")
		}
		if _, err := fs.Stat(files, "index.html"); err != nil {
			return fmt.Errorf("the page needs an index.html at its top: %w", err)
		}
		return nil
	})
}

// Configure adds a hook that reads the scenario. It runs on every node, so it must give the same
// result each time. It may register anything, and what it registers may capture what it has read.
// It must register with the Config's Simulation, not with s.
//
// It runs again for each revision of the scenario that is tried, while the world runs. So it must
// keep what it reads in variables of its own, and not in any that outlive the call.
//
// Hooks run in order, after all other registrations. One that a hook adds runs after all earlier ones.
func (s *Simulation) Configure(hook func(*Config) error) {
	s.register(func(p *program) error {
		p.configure = append(p.configure, hook)
		return nil
	})
}

// Processor adds a processor to the pipeline. Build runs once for each shard.
//
// To give a processor parameters, make it a method of a struct that holds them. A function that
// returns the builder is slower: where Go inlines it, the loops inside allocate.
func (s *Simulation) Processor(name string, build func(*ecs.Processor)) {
	s.Shard(func(w *ecs.World) {
		_ = w.Pipeline().Add(name, build) // Compiling the pipeline returns the error again.
	})
}

// Shard adds a hook that runs whenever a shard is made or loaded, before it has any entity.
// It is the place for the order of groups, bridges and signal callbacks. It must not change the state.
func (s *Simulation) Shard(hook func(*ecs.World)) {
	s.register(func(p *program) error {
		p.assemble = append(p.assemble, hook)
		return nil
	})
}

// Setup adds a hook that runs once for the world, in tick 0, on shard 0. What it creates
// elsewhere is in the right shard by tick 1. For many entities, SetupShards is faster.
func (s *Simulation) Setup(hook func(*Setup) error) {
	s.addSetup(setupHook{once: true, run: func(setup *Setup) error {
		if setup.Shard != 0 {
			return nil
		}
		return hook(setup)
	}})
}

// SetupShards adds a hook that runs once on every shard, in tick 0, side by side.
func (s *Simulation) SetupShards(hook func(*Setup) error) { s.addSetup(setupHook{run: hook}) }

func (s *Simulation) addSetup(hook setupHook) {
	s.register(func(p *program) error {
		p.setups = append(p.setups, hook)
		return nil
	})
}

var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]{0,63}$`)

// checkName keeps names usable in flags, CSV headers, JSON paths and metric labels.
func checkName(noun, name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%s %q: a name is a letter and up to 63 more letters, digits or _ . -", noun, name)
	}
	return nil
}

func (d *definition) Name() string     { return d.name }
func (d *definition) Defaults() string { return d.defaults }
func (d *definition) Page() fs.FS      { return d.page }

func (d *definition) Build(s *scenario.Scenario) (contract.Program, error) {
	p, err := d.Bind(s)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Bind is Build with the program's own type, for package throngtest.
func (d *definition) Bind(s *scenario.Scenario) (*program, error) { return d.bind(s, false) }

func (d *definition) bind(s *scenario.Scenario, firstRelease bool) (_ *program, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("simulation %s: %v", d.name, r)
		}
	}()
	p, err := newProgram(s)
	if err != nil {
		return nil, err
	}
	p.legend.bind, p.legend.firstRelease = d.bind, firstRelease
	config := newConfig(d.name, p)
	steps := d.steps
	for _, step := range steps {
		config.register(step)
	}
	for i := 0; i < len(p.configure) && len(p.mistakes) == 0; i++ {
		if err := p.configure[i](config); err != nil {
			return nil, err
		}
	}
	if len(d.steps) != len(steps) { // Those steps would be missing from this world, without a word.
		return nil, fmt.Errorf("simulation %s: a Configure hook has registered with the outer simulation: use the Config's Simulation", d.name)
	}
	if err := p.seal(); err != nil {
		return nil, fmt.Errorf("simulation %s: %w", d.name, err)
	}
	return p, s.Unclaimed()
}
