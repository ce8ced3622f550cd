world: {size: [600, 600], shards: [4, 4]}
params: {entities: 20000}

lod:
  high: {within: 30, period: 1, cap: 1000}
  medium: {within: 80, period: 2}
  low: {within: 5000, period: 4} # With the camera in the middle, nobody is Off.

attributes:
  person:
    stamina: {base: 100, min: 0, max: 100, regen: recovery, marks: [100]}
    recovery: -0.3
    pace: {formula: "min(1, 0.6 + stamina / 100)", notify: true}

state_trees:
  pedestrian:
    states:
      sit:
        when: [{attribute: {name: stamina, at_most: 70}}, {free: {kind: bench, within: 8}}]
        tasks: [{use: {kind: bench, within: 8, for: [10s, 20s]}}]
        transitions: [{to: idle}]
        states:
          going: {transitions: [{on: objects.using, to: seated}]}
          seated: {tasks: [{modify: {attribute: recovery, override: 4}}]}
      idle:
        tasks: [{wait: [0s, 2s]}]
        transitions: [{to: rest}, {to: stroll}]
      stroll:
        tasks: [{walk: {within: 150}}]
      rest:
        when: [{attribute: {name: stamina, at_most: 40}}]
        tasks: [{modify: {attribute: recovery, override: 4}}]
        transitions:
          - {on: attributes.changed, when: [{attribute: {name: stamina, at_least: 100}}], to: stroll}

templates:
  person:
    traits:
      motion: {radius: 0.2, max_speed: 6}
      attributes: {domain: person}
    representation:
      - {distance: 20, mode: high}
      - {distance: 50, mode: low, rate: 15}
      - {distance: 1000, mode: instanced, rate: 8}
  pedestrian:
    extends: person
    traits:
      walker: {}
      pace: {attribute: pace}
      state_tree: {name: pedestrian}
      lod: {}
  elder:
    extends: pedestrian
    traits:
      walker: {speed: 1.0, spread: 0.2}
      attributes: {base: {stamina: 50, recovery: -0.5}}
  player:
    extends: person
    traits:
      viewer: {}
      attributes: {base: {recovery: 0}}
    fragments: {name: {}, shover: {}}
  camera:
    traits: {viewer: {}}

spawn:
  - {template: camera, count: 1, in: {circle: {radius: 0}}}

# A city that was stored without buildings and benches stays as it is.
new_worlds:
  params: {buildings: true}
  templates:
    bench: {traits: {object: {kind: bench, slots: [[-0.6, 0], [0, 0], [0.6, 0]]}}}
