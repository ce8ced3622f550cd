# Change a running world with coordinator scenario apply first: a node refuses a scenario that the world has never had.
simulation: city
seed: 1
