simulation: sandbox
templates:
  cart:
    traits:
      motion: {radius: 0.5, max_speed: 4, velocity: [1, 0]}
    representation:
      - {distance: 40, mode: high}
      - {distance: 200, mode: instanced, rate: 5}
  racer:
    extends: cart
    traits:
      motion: {max_speed: 20} # The radius stays 0.5.
    fragments:
      velocity: {x: 9}
spawn:
  - {templates: {cart: 1, racer: 1}, count: 10, in: {circle: {radius: 20}}}
