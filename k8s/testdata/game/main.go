// Game is the node that the test of a rollout starts with. Its image has no shell, so it has the tests' tools too.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"syscall"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/cli/operator"
	"github.com/throng-sim/throng/internal/testing/pholdgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
	"github.com/throng-sim/throng/sims/drift"
)

func main() {
	switch {
	case len(os.Args) == 2 && os.Args[1] == "crash-process-1":
		crash()
	case len(os.Args) == 4 && os.Args[1] == "play":
		play(os.Args[2], os.Args[3])
	case len(os.Args) == 4 && os.Args[1] == "time-switch":
		timeSwitch(os.Args[2], os.Args[3])
	case len(os.Args) > 2 && os.Args[1] == "coordinator":
		os.Exit(operator.Run(untilInputEnds(), os.Args[2:], os.Stdout, os.Stderr))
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

// untilInputEnds returns a context that ends with standard input, since kubectl exec passes on no signal.
func untilInputEnds() context.Context {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	return ctx
}

// play has players earn until standard input ends, and prints their coins.
func play(address, token string) {
	coins, err := pholdgame.Play(context.Background(), []string{address}, token, untilInputEnds().Done())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(coins)
}

// timeSwitch prints for how long the next switch of schema pauses the world.
func timeSwitch(address, token string) {
	ctx, node := context.Background(), throngv1connect.NewOperatorServiceClient(http.DefaultClient, "http://"+address)
	pause, err := pholdgame.TimeSwitch(ctx, func() (*throngv1.Status, error) {
		request := connect.NewRequest(&throngv1.GetStatusRequest{})
		request.Header().Set("Authorization", "Bearer "+token)
		response, err := node.GetStatus(ctx, request)
		if err != nil {
			return nil, err
		}
		return response.Msg.GetStatus(), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pause)
}
