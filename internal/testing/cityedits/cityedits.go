// Package cityedits has changes to the scenario of the built-in city, for the tests that revise a running world.
package cityedits

// Edit is a revision, as overrides and keys to remove.
type Edit struct {
	Name       string
	Set, Unset []string
	// Migrated is one of the things that it does to entities, if it does any.
	Migrated string
}

const states = "state_trees.pedestrian.states."

// All are to be applied in order, to a city of at least 100 m each way whose pedestrians have begun to walk.
var All = []Edit{
	{
		Name: "change a speed", Set: []string{"templates.pedestrian.traits.walker.speed=1.8"},
		Migrated: "take the new walking speed of their template",
	},
	{Name: "add a state", Set: []string{
		states + "look={tasks: [{wait: 1s}]}",
		states + "idle.transitions=[{to: rest}, {when: [{chance: 0.3}], to: look}, {to: stroll}]",
	}},
	{
		Name: "remove a state that is in use", Unset: []string{states + "stroll"},
		Set: []string{
			states + "wander={tasks: [{walk: {within: 100}}]}",
			states + "idle.transitions.2.to=wander",
			states + "rest.transitions.0.to=wander",
		},
		Migrated: `lose the state "stroll" of the tree "pedestrian", and select another`,
	},
	{Name: "add a street", Set: []string{"lanes.lines=[{name: shortcut, points: [[31, 31], [69, 69]]}]"}},
	{
		Name: "remove a street that people are on", Set: []string{"params.without=[pavement-x-0-0]"},
		Migrated: "lose the lane that they are on, and take the nearest",
	},
}
