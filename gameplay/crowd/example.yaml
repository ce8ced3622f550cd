simulation: sandbox
world: {size: [60, 20], shards: [2, 1]}
lanes:
  width: 4
  lines:
    - {name: west, points: [[2, 10], [26, 10]]}
    - {name: bridge, points: [[26, 10], [34, 10]], gate: {open: 10s, closed: 30s, slots: 12}}
    - {name: east, points: [[34, 10], [58, 10]]}
state_trees:
  commuter:
    states:
      out: {tasks: [{walk: {lane: east}}], transitions: [{to: home}]}
      home: {tasks: [{walk: {lane: west}}], transitions: [{to: out}]}
templates:
  commuter: {traits: {motion: {}, walker: {}, state_tree: {name: commuter}}}
spawn:
  - {template: commuter, count: 60, in: {lanes: [west]}}
