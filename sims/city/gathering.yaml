# A gathering draws a crowd to one square and then to another. The shards split round it, and merge again.
simulation: city
world:
  size: [300, 300]
  shards: [2, 2]
  split: {above: 700, below: 525, max_shards: 32}
params:
  entities: 6000
  gathering:
    places: [[100, 100], [200, 200]]
    start: 3s
    duration: 75s
    period: 120s
    share: 0.7
    radius: 26

# Everybody is in a hurry, so that a crowd forms within a minute.
templates:
  pedestrian: {traits: {walker: {speed: 3, spread: 0.6}}}
  elder: {traits: {walker: {speed: 2.4, spread: 0.4}}}

# Each square is a block with wide paths across it, from corner to corner.
lanes:
  width: 14
  lines:
    - {name: south-square, points: [[81, 81], [100, 100], [119, 119]]}
    - {name: south-square, points: [[81, 119], [100, 100], [119, 81]]}
    - {name: north-square, points: [[181, 181], [200, 200], [219, 219]]}
    - {name: north-square, points: [[181, 219], [200, 200], [219, 181]]}
