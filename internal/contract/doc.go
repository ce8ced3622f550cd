// Package contract holds the contracts between the layers of a node, and imports none of them.
//
// A [Simulation] and a scenario make a [Program]. A [Host] runs the shards of that program
// which are placed on one node, a tick at a time, and trades opaque bytes with its peers.
// A [Node] drives a Host from the tick log. Between ticks it hands a [Boundary] to whoever
// wants to read the shards, through a [View] of each.
package contract
