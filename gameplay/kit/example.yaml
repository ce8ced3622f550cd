simulation: sandbox
world: {size: [100, 100], shards: [2, 2]}
attributes:
  sheep:
    energy: {base: 10, min: 0, max: 20, regen: appetite, marks: [0, 20]}
    appetite: -2
state_trees:
  sheep:
    states:
      roam:
        tasks: [{move: {within: 15}}]
        transitions:
          - {on: attributes.changed, when: [{attribute: {name: energy, at_most: 0}}], to: graze}
      graze:
        tasks: [{modify: {attribute: appetite, override: 1}}]
        transitions:
          - {on: attributes.changed, when: [{attribute: {name: energy, at_least: 20}}], to: roam}
templates:
  sheep: {traits: {motion: {}, attributes: {domain: sheep}, state_tree: {name: sheep}}}
spawn:
  - {template: sheep, count: 200}
