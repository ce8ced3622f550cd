simulation: sandbox
attributes:
  knight:
    strength: 12
    healing: 2
    max_health: {formula: "40 + 5 * strength"}
    health: {base: 10, min: 0, max: max_health, regen: healing, marks: [0], metric: true}
    damage: {formula: "strength * (0.5 + health / max_health / 2)", metric: true}
templates:
  knight: {traits: {attributes: {domain: knight, base: {strength: 8}}}}
spawn:
  - {template: knight, count: 1}
