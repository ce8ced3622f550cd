simulation: sandbox
world: {size: [100, 100], shards: [2, 2]}
templates:
  drone:
    traits:
      motion: {max_speed: 5, max_acceleration: 2}
    fragments:
      motion.target: {mode: 2, x: 90, y: 90} # Seek
spawn:
  - {template: drone, count: 20, in: {box: {max: [10, 10]}}}
