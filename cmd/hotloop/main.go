// Command hotloop checks processors against Throng's hot-loop contract: no slow work for each
// entity, and nothing that breaks determinism. Run it on packages, or through go vet:
//
//	hotloop ./...
//	go vet -vettool=$(which hotloop) ./...
//
// The rules are in docs/hotloop.md.
package main

import (
	"fmt"
	"os"

	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/hotloop"
)

func main() {
	// The checker's own -V is for go vet, and prints a hash.
	if len(os.Args) == 2 && (os.Args[1] == "--version" || os.Args[1] == "-version") {
		fmt.Println("hotloop version", cli.Version())
		return
	}
	singlechecker.Main(hotloop.Analyzer)
}
