// Package cluster is a node's decisions: when to seal, run, place, move, checkpoint, recover and halt.
//
// A [Core] is a state machine. It does no I/O, starts no goroutine and reads no clock. The log,
// the network, the disk and time lie behind [Log], [Env] and [checkpoint.Store], so that package
// node runs it on the real ones and package simtest runs the same code under seeded faults.
//
// The Core itself only connects its parts (parts.go) and passes events to them (core.go). Each
// part owns its state, and its Config lists all else that it can reach. None imports this package.
//
//	ticklog     what the committed entries add up to; every part reads it
//	membership  who is alive, and this node's way into the cluster and out of it
//	runner      this node's shards: ticks, moves, answers and loading
//	saving      checkpoint files: writing, second copies and fetching
//	leader      the decisions, on the node that leads the log
//	parcel      large messages over a network that loses them
//	placement   which node should hold each shard
//
// What callers see is here: inputs (inputs.go), commands (requests.go, commands.go) and the status.
package cluster
