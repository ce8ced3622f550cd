// Package gameplay holds the benchmarks that show that the cost of the gameplay kit follows the
// work and not the population. Each steps two worlds by turns, and reports the ratio of their times.
//
//	go test ./bench/gameplay -run '^$' -bench . -benchtime 600x -cpu 1
package gameplay
