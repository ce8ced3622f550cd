# A world keeps the scenario that it was made with: a node with another one refuses to start.
simulation: city
seed: 1
