// Coordinator is the operator's command line for a running world. It serves every
// simulation, since it learns the schema from the node.
package main

import "github.com/throng-sim/throng/internal/cli/operator"

func main() { operator.Main() }
