// Command hotloop checks processors against Throng's hot-loop contract: no slow work for each
// entity, and nothing that breaks determinism. Run it on packages, or through go vet:
//
//	hotloop ./...
//	go vet -vettool=$(which hotloop) ./...
//
// The rules are in docs/hotloop.md.
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/throng-sim/throng/internal/hotloop"
)

func main() { singlechecker.Main(hotloop.Analyzer) }
