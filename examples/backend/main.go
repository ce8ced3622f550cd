// Command backend is a small game backend. It admits players with what its database knows of
// them, and writes the world's outbox to SQLite so that each record is there exactly once.
//
//	go run . -nodes 127.0.0.1:7470
//	curl -d '{"name": "ann"}' 127.0.0.1:7480/login
//	curl 127.0.0.1:7480/records
//
// It takes a player's word for who they are. A real backend checks a password or a ticket first.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
	"github.com/throng-sim/throng/replication/client"
)

// world is the way to a cluster. Any node answers any call.
type world struct {
	throngv1connect.WorldServiceClient
	addresses []string
	// admitting keeps records in the outbox while an admission may have to find them there.
	admitting sync.RWMutex
}

func main() {
	nodes := flag.String("nodes", "127.0.0.1:7470", "the nodes' API addresses, divided by commas")
	path := flag.String("db", "backend.db", "the SQLite file")
	listen := flag.String("listen", "127.0.0.1:7480", "where players log in")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A cluster with a secret wants the token from "coordinator token --role backend".
	addresses := strings.Split(*nodes, ",")
	nodesAPI := client.NewClusterBackend(addresses, os.Getenv("THRONG_TOKEN"), nil)
	if err := run(ctx, &world{WorldServiceClient: nodesAPI, addresses: addresses}, *path, *listen); err != nil {
		fmt.Fprintln(os.Stderr, "backend:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, world *world, path, listen string) error {
	store, err := openStore(ctx, path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer store.db.Close()
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return err
	}
	slog.Info("listening", "address", listener.Addr())

	ctx, fail := context.WithCancelCause(ctx)
	server := &http.Server{Handler: routes(world, store), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() { fail(server.Serve(listener)) }()
	fail(drainOutbox(ctx, world, store))
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
