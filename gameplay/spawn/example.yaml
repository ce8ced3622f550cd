simulation: sandbox
world: {size: [200, 200], shards: [2, 2]}
templates: {tree: {}, rabbit: {}, fox: {}}
spawn:
  - {template: tree, count: 100, in: {grid: {origin: [55, 55], spacing: 10, columns: 10}}}
  - {templates: {rabbit: 9, fox: 1}, count: 50, at: 2s}
  - {template: rabbit, rate: 4, in: {circle: {centre: [100, 100], radius: 5}}}
