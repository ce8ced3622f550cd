package scenario

import "slices"

// newWorlds is the key of the defaults under which they hold what a stored world must not gain by itself.
const newWorlds = "new_worlds"

func defaultsSource(simulation string) string { return "defaults of " + simulation }

// parseDefaults reads a simulation's default scenario, as a new world gets it.
func parseDefaults(simulation, text string) (*value, error) {
	all, onlyNew, err := splitDefaults(simulation, text)
	if err != nil || onlyNew == nil {
		return all, err
	}
	return merge(all, onlyNew), nil
}

// splitDefaults returns the defaults of all worlds, and those of new ones or nil.
func splitDefaults(simulation, text string) (all, onlyNew *value, err error) {
	if all, err = parseDocument(defaultsSource(simulation), []byte(text), true); err != nil {
		return nil, nil, err
	}
	i := all.index(newWorlds)
	if i < 0 {
		return all, nil, nil
	}
	onlyNew = all.Fields[i].Value
	if onlyNew.Kind != Mapping && onlyNew.Kind != Absent {
		return nil, nil, Node{value: all, at: all}.Get(newWorlds).Errorf("must be a mapping, with the keys of a scenario")
	}
	all.Fields = slices.Delete(all.Fields, i, i+1)
	return all, onlyNew, nil
}
