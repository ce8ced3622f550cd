// The recorder builds this in the source of a commit after the first release.
package main

import "github.com/throng-sim/throng/integration/release/internal/town"

func main() { town.Main() }
