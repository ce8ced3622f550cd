// Package cluster is a node's decisions: when to seal, run, place, move, checkpoint, recover and halt.
//
// A [Core] is a state machine. It does no I/O, starts no goroutine and reads no clock. The log,
// the network, the disk and time lie behind [Log], [Env] and [checkpoint.Store], so that package
// node runs it on the real ones and package clustersim runs the same code under seeded faults.
//
// Every node follows the log (core.go), tells the others how it is (contacts.go), runs its shards
// (runner.go, operations.go, saving.go, fetch.go) and serves callers (inputs.go, requests.go).
// The one that leads the log also decides (leader.go and the files named lead_*.go).
package cluster
