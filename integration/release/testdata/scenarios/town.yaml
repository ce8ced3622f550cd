simulation: town
seed: 12
world: {size: [200, 100], shards: [1, 2], split: {above: 16, every: 2, max_shards: 6}, rooms: true, identity: true}
params: {banner: banner.txt}

lod:
  high: {within: 15, period: 1, cap: 4}
  medium: {within: 25, period: 2}
  low: {within: 36, period: 4}
lanes:
  width: 4
  lines:
    - {name: west, points: [[38, 49], [46, 49]]}
    - {name: bridge, points: [[46, 49], [54, 49]], gate: {open: 4s, closed: 8s, offset: 4s, slots: 6}}
    - {name: east, points: [[54, 49], [62, 49]]}
ground:
  obstacles:
    - [[20, 60], [21, 60], [21, 79], [20, 79]]
    - [[20, 81], [21, 81], [21, 100], [20, 100]]
  doors:
    hatch: {line: [[20.5, 79], [20.5, 81]]}
attributes:
  animal:
    energy: {base: 10, min: 0, max: 20, regen: appetite, marks: [0, 20]}
    appetite: -4
    pace: {formula: "min(1, 0.6 + energy / 20)", notify: true}
state_trees:
  commuter:
    states:
      out: {tasks: [{walk: {lane: east}}], transitions: [{to: rest}]}
      rest: {tasks: [{wait: [1s, 3s]}, {change: {attribute: energy, by: 5}}], transitions: [{to: home}]}
      home: {tasks: [{walk: {lane: west}}], transitions: [{to: out}]}
  sheep:
    states:
      roam:
        tasks: [{move: {within: 15}}, {modify: {attribute: appetite, multiply: 2, for: 15s}}]
        transitions:
          - {on: attributes.changed, when: [{attribute: {name: energy, at_most: 0}}], to: graze}
      graze:
        tasks: [{modify: {attribute: appetite, override: 3}}]
        transitions:
          - {on: attributes.changed, when: [{attribute: {name: energy, at_least: 20}}], to: roam}
  visitor:
    states:
      stroll: {tasks: [{navigate: {within: 12}}], transitions: [{to: rest}]}
      rest: {tasks: [{use: {kind: bench, within: 20, for: [2s, 30s]}}], transitions: [{to: stroll}]}
templates:
  bench: {traits: {object: {kind: bench, slots: [[-0.6, 0], [0.6, 0]]}}}
  visitor: {traits: {motion: {}, navigator: {}, appearance: {kind: visitor}, perception: {range: 10}, state_tree: {name: visitor}}}
  animal: {traits: {motion: {radius: 0.2}, attributes: {domain: animal}, lod: {}}}
  commuter: {extends: animal, traits: {walker: {}, pace: {attribute: pace}, state_tree: {name: commuter}}}
  sheep: {extends: animal, traits: {state_tree: {name: sheep}}}
  camera: {traits: {viewer: {}}}
spawn:
  - {template: camera, count: 1, in: {circle: {radius: 0}}}
  - {template: commuter, count: 8, in: {lanes: [west]}}
  - {template: sheep, count: 6}
  - {template: sheep, rate: 0.2}
  - {template: bench, count: 2, in: {grid: {origin: [18, 78], spacing: 5, columns: 2}}}
  - {template: visitor, count: 8, in: {box: {min: [16, 76], max: [19, 84]}}}
