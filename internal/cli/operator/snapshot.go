package operator

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/base/durable"
	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cli"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

func (a *app) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "snapshot",
		Short:   "Save a backup of the world, or inspect one",
		Example: "  coordinator snapshot save world.backup\n  coordinator snapshot inspect world.backup",
		Args:    cobra.ArbitraryArgs,
		RunE:    needsSubcommand,
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "save FILE",
		Short:   "Save the last checkpoint and the log since, in one file",
		Long:    "Saves the last checkpoint and the log since, in one file, which a node's --restore\nstarts from. An earlier file of that name stays until the new one is whole and checked.",
		Example: "  coordinator snapshot save world.backup",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			info, err := a.saveBackup(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(info, "Saved ticks %d to %d in %s (%s).", info.Tick, info.LastTick, args[0], byteSize(uint64(info.Bytes)))
		},
	}, &cobra.Command{
		Use:     "inspect FILE",
		Short:   "Check a backup and describe it; needs no node",
		Example: "  coordinator snapshot inspect world.backup",
		Args:    arguments(1, 1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.inspectBackup(args[0]) },
	})
	return cmd
}

func (a *app) saveBackup(ctx context.Context, path string) (info checkpoint.BackupInfo, err error) {
	err = durable.Replace(path, func(file *os.File) error {
		info, err = a.receiveBackup(ctx, file)
		return err
	})
	return info, err
}

func (a *app) receiveBackup(ctx context.Context, file *os.File) (info checkpoint.BackupInfo, err error) {
	var received atomic.Uint64
	defer a.console.Progress(func() string { return "received " + byteSize(received.Load()) })()
	err = a.try(ctx, callPolicy{}, func(ctx context.Context, client operatorClient) error {
		received.Store(0)
		if err := file.Truncate(0); err != nil {
			return err
		}
		stream, err := client.SaveBackup(ctx, connect.NewRequest(&pb.SaveBackupRequest{}))
		if err != nil {
			return err
		}
		defer stream.Close()
		for stream.Receive() {
			n, err := file.WriteAt(stream.Msg().Data, int64(received.Load()))
			if err != nil {
				return err
			}
			received.Add(uint64(n))
		}
		return stream.Err()
	})
	if err != nil {
		return info, err
	}
	if info, err = checkpoint.InspectBackup(bufio.NewReader(io.NewSectionReader(file, 0, int64(received.Load())))); err != nil {
		return info, fmt.Errorf("the backup did not arrive whole: %w", err)
	}
	return info, nil
}

func (a *app) inspectBackup(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := checkpoint.InspectBackup(bufio.NewReader(file))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if a.json {
		return a.printJSON(info)
	}
	t := &table{}
	t.row("Simulation", info.Simulation)
	t.row("Created", info.Created.Format(time.RFC3339))
	t.row("Checkpoint", fmt.Sprintf("tick %d, %s entities on %s", info.Tick, cli.Grouped(info.Entities), counted(uint64(info.Shards), "shard", "shards")))
	t.row("Log", fmt.Sprintf("to tick %d, with %s", info.LastTick, counted(uint64(info.Inputs), "input", "inputs")))
	if info.Halt != "" {
		t.row("Halt", info.Halt)
	}
	t.row("Cluster", fmt.Sprintf("%s, history %d", info.ClusterID, info.History))
	t.row("Build", info.Build)
	t.row("File", fmt.Sprintf("format %d, %s, checksums sound", info.Format, byteSize(uint64(info.Bytes))))
	return a.printTable(t)
}
