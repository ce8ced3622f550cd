simulation: sandbox
world: {size: [30, 10], shards: [2, 1]}
ground:
  obstacles:
    - [[14, 0], [15, 0], [15, 4.5], [14, 4.5]]
    - [[14, 5.5], [15, 5.5], [15, 10], [14, 10]]
  doors:
    hatch: {line: [[14.5, 4.5], [14.5, 5.5]], shut: true}
templates:
  ball: {traits: {motion: {velocity: [1, 0.2]}, solid: {}}}
spawn:
  - {template: ball, count: 20, in: {box: {max: [13, 10]}}}
