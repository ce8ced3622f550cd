package ecs

import (
	"fmt"
	"slices"
	"strings"
)

// Compile works out the order of the processors. It fails, with the names spelled out, on an
// unknown name, a cycle, or an order that goes against the phases. Run calls it when needed.
func (pl *Pipeline) Compile() error {
	if pl.compiled || pl.err != nil {
		return pl.err
	}
	if err := pl.link(); err != nil {
		return fmt.Errorf("%w: %w", errSchedule, err)
	}
	order, err := pl.sort()
	if err != nil {
		return fmt.Errorf("%w: %w", errSchedule, err)
	}
	pl.waves, pl.pumped = nil, nil
	for _, p := range order {
		if p.observer || p.flags&pl.world.config.Mode == 0 {
			continue
		}
		if last := len(pl.waves) - 1; last >= 0 && p.fits(pl.waves[last]) {
			pl.waves[last] = append(pl.waves[last], p)
		} else {
			pl.waves = append(pl.waves, []*Processor{p})
		}
		if slices.ContainsFunc(p.queries, func(q *Query) bool { return q.marker || q.dying }) {
			pl.pumped = append(pl.pumped, p)
		}
		pl.world.findWatching(p)
	}
	pl.compiled = true
	return nil
}

// fits reports whether p can run beside all of a wave.
func (p *Processor) fits(wave []*Processor) bool {
	return !slices.ContainsFunc(wave, func(other *Processor) bool {
		return other.phase != p.phase || p.clashes(other) || p.comesAfter(other)
	})
}

// comesAfter also looks through the processors that this world does not run.
func (p *Processor) comesAfter(other *Processor) bool {
	return slices.ContainsFunc(p.follows, func(before *Processor) bool {
		return before == other || (before.flags&p.world.config.Mode == 0 && before.comesAfter(other))
	})
}

// link turns the names in Before, After and Order into edges.
func (pl *Pipeline) link() error {
	for _, p := range pl.processors {
		p.follows = nil
	}
	for _, p := range pl.processors {
		if p.observer && len(p.before)+len(p.after) > 0 {
			return fmt.Errorf("observer %q has a Before or After, but observers run in the order in which they were added", p.name)
		}
		self := []*Processor{p}
		for i, name := range slices.Concat(p.before, p.after) {
			others, err := pl.resolve(name)
			switch {
			case err != nil:
			case name == p.name:
				err = fmt.Errorf("cycle: %s -> %s", name, name)
			case i < len(p.before):
				err = connect(self, others)
			default:
				err = connect(others, self)
			}
			if err != nil {
				return fmt.Errorf("processor %q: %w", p.name, err)
			}
		}
	}
	for _, names := range pl.orders {
		var earlier []*Processor
		for _, name := range names {
			later, err := pl.resolve(name)
			if err == nil {
				err = connect(earlier, later)
			}
			if err != nil {
				return fmt.Errorf("order %s: %w", strings.Join(names, ", "), err)
			}
			earlier = later
		}
	}
	return nil
}

// resolve returns the processor with a name and the members of the group with that name.
func (pl *Pipeline) resolve(name string) ([]*Processor, error) {
	var found []*Processor
	var known []string
	for _, p := range pl.processors {
		if p.observer {
			continue
		}
		if p.name == name || p.inGroup(name) {
			found = append(found, p)
		}
		known = append(known, p.name)
		if p.group != "" {
			known = append(known, p.group)
		}
	}
	if len(found) == 0 {
		slices.Sort(known)
		return nil, fmt.Errorf("no processor or group is named %q; there are: %s", name, strings.Join(slices.Compact(known), ", "))
	}
	return found, nil
}

func connect(earlier, later []*Processor) error {
	for _, second := range later {
		for _, first := range earlier {
			if first.phase > second.phase {
				return fmt.Errorf("%q in phase %s cannot run before %q in phase %s", first.name, first.phase, second.name, second.phase)
			}
			if first != second && !slices.Contains(second.follows, first) {
				second.follows = append(second.follows, first)
			}
		}
	}
	return nil
}

// sort lists the processors by phase and order of adding, each after those that it must follow.
func (pl *Pipeline) sort() ([]*Processor, error) {
	var order, path []*Processor
	placed := map[*Processor]bool{}
	var place func(*Processor) error
	place = func(p *Processor) error {
		if placed[p] {
			return nil
		}
		if i := slices.Index(path, p); i >= 0 {
			cycle := []string{p.name}
			for _, member := range slices.Backward(path[i:]) {
				cycle = append(cycle, member.name)
			}
			return fmt.Errorf("cycle: %s", strings.Join(cycle, " -> "))
		}
		path = append(path, p)
		for _, earlier := range pl.processors {
			if slices.Contains(p.follows, earlier) {
				if err := place(earlier); err != nil {
					return err
				}
			}
		}
		path, order, placed[p] = path[:len(path)-1], append(order, p), true
		return nil
	}
	for phase := PrePhysics; phase <= FrameEnd; phase++ {
		for _, p := range pl.processors {
			if p.phase == phase {
				if err := place(p); err != nil {
					return nil, err
				}
			}
		}
	}
	return order, nil
}
