simulation: sandbox
world: {size: [60, 40], shards: [2, 1]}
state_trees:
  visitor:
    states:
      stroll: {tasks: [{move: {within: 15}}], transitions: [{to: rest}]}
      rest: {tasks: [{use: {kind: bench, within: 15, for: [5s, 20s]}}], transitions: [{to: stroll}]}
templates:
  bench: {traits: {object: {kind: bench, slots: [[-0.6, 0], [0, 0], [0.6, 0]]}}}
  visitor: {traits: {motion: {}, state_tree: {name: visitor}}}
spawn:
  - {template: bench, count: 6, in: {grid: {origin: [15, 12], spacing: 15, columns: 3}}}
  - {template: visitor, count: 40}
