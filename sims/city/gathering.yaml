# A gathering draws a crowd to the square. The shards split round it, and merge again when it has left.
simulation: city
world:
  size: [300, 300]
  shards: [3, 3]
  split: {above: 240, below: 180, max_shards: 24}
params:
  entities: 1700
  buildings: false
  gathering: {places: [[150, 150]], start: 2s, duration: 80s, period: 210s, share: 0.75, radius: 15}

# Everybody runs, so that a crowd forms within a minute.
templates:
  pedestrian: {traits: {walker: {speed: 4.5, spread: 0.8}}}
  elder: {traits: {walker: {speed: 3.5, spread: 0.5}}}

# The square is the middle block. Wide paths cross it, and go round inside it.
lanes:
  width: 12
  lines:
    - {name: square, points: [[131, 131], [139, 139], [150, 150], [161, 161], [169, 169]]}
    - {name: square, points: [[131, 169], [139, 161], [150, 150], [161, 139], [169, 131]]}
    - {name: square, points: [[139, 139], [161, 139], [161, 161], [139, 161], [139, 139]]}
