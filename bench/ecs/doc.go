// Package ecs measures Throng's ECS against two baselines, with two 16-byte fragments.
//
// Raw is two flat slices. Hand is a store written for just these types, with generational handles, a
// slot table, a free list and swap-remove. Each benchmark runs the ECS and its baseline in turns, and
// reports the median of each and of their ratio:
//
//	go test ./bench/ecs -run '^$' -bench .
package ecs
