// Package players tests players and backends against a cluster of real processes.
package players
