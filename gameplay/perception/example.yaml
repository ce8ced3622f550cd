simulation: sandbox
world: {size: [80, 80], shards: [2, 2]}
state_trees:
  sheep:
    states:
      graze: {tasks: [{move: {within: 5, speed: 0.5}}], transitions: [{on: perception.seen, to: freeze}]}
      freeze: {transitions: [{on: perception.lost, to: graze}]}
  wolf: {states: {prowl: {tasks: [{move: {within: 30}}]}}}
templates:
  sheep: {traits: {motion: {}, perception: {range: 10, field_of_view: 300, look_for: [wolf]}, state_tree: {name: sheep}}}
  wolf: {traits: {motion: {}, appearance: {kind: wolf}, state_tree: {name: wolf}}}
spawn:
  - {template: sheep, count: 50}
  - {template: wolf, count: 4}
