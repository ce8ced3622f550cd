// Game is the node that the test of a rollout starts with. Its image has no shell, so it has the tests' tools too.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"syscall"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/pholdgame"
	"github.com/throng-sim/throng/sims/drift"
)

func main() {
	switch {
	case len(os.Args) == 2 && os.Args[1] == "crash-process-1":
		crash()
	case len(os.Args) == 4 && os.Args[1] == "play":
		play(os.Args[2], os.Args[3])
	default:
		throng.Main(pholdgame.First(), drift.New())
	}
}

// crash ends a node. A container's first process ignores a SIGKILL from inside, but on SIGABRT a Go program dies on the spot.
func crash() {
	if _, inPod := os.LookupEnv("KUBERNETES_SERVICE_HOST"); !inPod {
		log.Fatal("crash-process-1 is only for a pod of the test")
	}
	if err := syscall.Kill(1, syscall.SIGABRT); err != nil {
		log.Fatal(err)
	}
}

// play has players earn until standard input ends, and prints their coins.
func play(address, token string) {
	stop := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(stop)
	}()
	coins, err := pholdgame.Play(context.Background(), []string{address}, token, stop)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(coins)
}
