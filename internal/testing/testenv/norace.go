//go:build !race

package testenv

// Race is set if the race detector is on, which makes code about ten times slower.
const Race = false
