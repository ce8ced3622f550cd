// Package bench measures whole worlds against tight Go loops that compute the same result.
//
//	go test ./bench -run '^$' -bench . -benchtime 1x
//
// Each benchmark runs a workload and its baseline in turns, checks that they agree, and prints
// the median of each and of their ratio. The folders below measure single packages, and bench/ratios runs them all.
package bench
