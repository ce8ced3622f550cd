# The city with buildings, which stop players, and benches for the tired.
simulation: city
params: {buildings: true}

state_trees:
  pedestrian:
    states:
      idle:
        transitions: [{to: sit}, {to: rest}, {to: stroll}]
      sit:
        when: [{attribute: {name: stamina, at_most: 70}}, {free: {kind: bench, within: 8}}]
        tasks: [{use: {kind: bench, within: 8, for: [10s, 20s]}}]
        transitions: [{to: stroll}]
        states:
          going: {transitions: [{on: objects.using, to: seated}]}
          seated: {tasks: [{modify: {attribute: recovery, override: 4}}]}

templates:
  bench: {traits: {object: {kind: bench, slots: [[-0.6, 0], [0, 0], [0.6, 0]]}}}
  player: {traits: {solid: {}}}
