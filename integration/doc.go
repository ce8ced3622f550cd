// Package integration tests nodes as real processes, with the real Raft, gossip, actors and disks.
// Package harness starts them. The tests that cut networks need Linux, root, ip and nft.
package integration
