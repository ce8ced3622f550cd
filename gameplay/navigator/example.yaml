simulation: sandbox
world: {size: [30, 10], shards: [2, 1]}
ground:
  obstacles:
    - [[14, 0], [15, 0], [15, 4.5], [14, 4.5]]
    - [[14, 5.5], [15, 5.5], [15, 10], [14, 10]]
  exits:
    east: [[29, 4], [29, 6]]
state_trees:
  evacuee:
    states:
      go: {tasks: [leave], transitions: [{on: succeeded, to: out}]}
      out: {tasks: [destroy]}
templates:
  evacuee: {traits: {motion: {}, navigator: {spread: 0.2}, state_tree: {name: evacuee}}}
spawn:
  - {template: evacuee, count: 100, in: {box: {max: [13, 10]}}}
