package server

import (
	"context"
	"io"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/scenario"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// Node is what a server serves: a [node.Node], whose methods these are, or a [Replay].
type Node interface {
	contract.Node
	OnWorld(func(contract.Program) error)
	Handle(topic string, answer func(contract.Boundary, []byte) []byte)

	Live() error
	Ready() error
	Status() *pb.Status
	Loads() []contract.ShardLoad
	Revision() (uint64, contract.Program)
	Report(context.Context) (contract.Report, error)

	Pause(context.Context) (uint64, error)
	Resume(ctx context.Context, disable, enable []string) (uint64, error)
	Step(ctx context.Context, ticks uint64) (uint64, error)

	Propose(context.Context, scenario.Edit) (node.Proposal, error)
	Try(ctx context.Context, base uint64, p contract.Program) ([]contract.Migrated, error)
	Revise(ctx context.Context, base uint64, p contract.Program) (number, tick uint64, _ []contract.Migrated, _ error)

	Move(ctx context.Context, shard int, node string) error
	Drain(ctx context.Context, node string) error
	Remove(ctx context.Context, node string) error
	Rebalance(context.Context) (int, error)
	Checkpoint(context.Context) (uint64, error)
	Backup(context.Context, io.Writer) error
}

// Replay is a node that serves a stored history.
type Replay interface {
	Node
	Seek(ctx context.Context, tick uint64) (*pb.SeekResponse, error)
	Inputs(context.Context, *pb.ListInputsRequest) (*pb.ListInputsResponse, error)
	Trace(context.Context, *pb.TraceEntityRequest) (*pb.TraceEntityResponse, error)
	Diff(context.Context, *pb.DiffTicksRequest) (*pb.DiffTicksResponse, error)
	Find(context.Context, *pb.FindTickRequest) (*pb.FindTickResponse, error)
}
