// Package simtest tests whole clusters in one process, on one thread, with a virtual clock.
//
// Each node is a real cluster.Core. The log, the network, gossip and the disks are simulated, and
// every delay, loss and crash comes from one seed, so a seed that fails does so again in the same way.
// After each step the promises are checked against a world that runs on one host without faults.
//
//	go test ./internal/cluster/simtest -run Seeds -seeds 10000   # many seeds
//	go test ./internal/cluster/simtest -run Seeds -seed 1234 -v  # one, with the nodes' logs
package simtest
