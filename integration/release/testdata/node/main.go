// The recorder builds this in a release's source.
package main

import "github.com/throng-sim/throng/integration/release/internal/fair"

func main() { fair.Main() }
