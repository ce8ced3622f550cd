package nodecmd

import (
	"context"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/node/replay"
	"github.com/throng-sim/throng/internal/server"
	"github.com/throng-sim/throng/internal/server/metrics"
)

// served is a living node or a replay.
type served interface {
	server.Node
	metrics.Node
	Observe(func(contract.Boundary))
	System() *actor.ActorSystem
	SetGateway(*actor.PID)
	SendGateway(node string, data []byte) bool

	Start() error
	Done() <-chan struct{}
	Wait() (*contract.Report, error)
	Shutdown(context.Context) error
}

var _ server.Replay = (*replay.Node)(nil)

// newNode makes the node that the flags ask for.
func (f *flags) newNode(ctx context.Context, config node.Config) (n served, err error) {
	if f.replay != "" {
		n, err = replay.New(ctx, f.replay, uint64(f.from), config)
	} else {
		n, err = node.New(ctx, config)
	}
	if err != nil {
		return nil, err
	}
	return n, nil
}

// checkReplay refuses the flags that would change a world or keep one, since a replay does neither.
func checkReplay(given func(flag string) bool) error {
	for _, flag := range []string{"set", "watch", "restore", "restore-to", "archive", "archive-keep", "backup-to", "data-dir", "cluster-listen"} {
		if given(flag) {
			return fmt.Errorf("--replay is read-only and runs alone, so it does not go with --%s", flag)
		}
	}
	return nil
}
