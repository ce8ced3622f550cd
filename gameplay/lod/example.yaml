simulation: sandbox
world: {size: [400, 100], shards: [4, 1]}
lod:
  high: {within: 30, period: 1, cap: 20}
  medium: {within: 80, period: 3}
  low: {within: 200, period: 8}
  off: {period: 32}
templates:
  post: {traits: {lod: {}}, fragments: {position: {}}}
  camera: {traits: {viewer: {}}}
spawn:
  - {template: post, count: 400, in: {grid: {origin: [0.5, 50], spacing: 1, columns: 400}}}
  - {template: camera, count: 1, in: {circle: {centre: [0, 50]}}}
