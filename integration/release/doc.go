// Package release tests that what a released commit has stored, and the programs that were built
// from it, work with this build.
//
// Each release has a folder in testdata, named for its commit, which TestRecord has filled by
// running that commit's node. Those files are never written again.
package release
