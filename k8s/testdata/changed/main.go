// Changed is phold with one more fragment, for the test of a rollout that must not get through.
package main

import (
	"log"
	"os"
	"syscall"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/sims/phold"
)

type novelty struct{ Level uint32 }

func main() {
	// The test also needs a way to crash a node, whose image has no kill. A container's first
	// process ignores a SIGKILL from inside, but on SIGABRT a Go program dies on the spot.
	if len(os.Args) == 2 && os.Args[1] == "crash-process-1" {
		if _, inPod := os.LookupEnv("KUBERNETES_SERVICE_HOST"); !inPod {
			log.Fatal("crash-process-1 is only for a pod of the test")
		}
		if err := syscall.Kill(1, syscall.SIGABRT); err != nil {
			log.Fatal(err)
		}
		return
	}
	sim := phold.New()
	throng.Fragment[novelty](sim, "novelty")
	throng.Main(sim)
}
