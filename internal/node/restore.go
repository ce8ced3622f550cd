package node

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/history/playback"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/node/liblog"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// fromArchive starts the backup ID of a world that came from an archive.
const fromArchive = "archive-"

// restorer puts the checkpoint of a backup or an archive into a node's store.
type restorer struct {
	cfg     *Config
	program *program
	store   checkpoint.Store
	// tick is the last one to take, or nil for all.
	tick *uint64
	// suffix ends the backup ID, so that worlds which were restored to different ticks are told apart.
	suffix string
}

// restore returns what the new world starts from. A folder that came from this very source just resumes,
// so that a restart with the same flags is harmless.
func (n *Node) restore(ctx context.Context, store checkpoint.Store) (*throngv1.BackupHeader, error) {
	r := restorer{cfg: &n.cfg, program: n.program, store: store, tick: cmp.Or(n.cfg.RestoreTo, n.cfg.StopAfter)}
	if to := n.cfg.RestoreTo; to != nil {
		r.suffix = fmt.Sprintf("@%d", *to)
	}
	if info, err := os.Stat(n.cfg.Restore); err == nil && !info.IsDir() {
		return r.fromFile()
	}
	return r.fromArchive(ctx)
}

func (r *restorer) occupied() error {
	return fmt.Errorf("the data folder %s already has a world; restore into an empty one", r.cfg.DataDir)
}

func (r *restorer) fromFile() (*throngv1.BackupHeader, error) {
	f, err := os.Open(r.cfg.Restore)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	backup, err := checkpoint.OpenBackup(bufio.NewReader(f))
	if err != nil {
		return nil, fmt.Errorf("it is %w", err)
	}
	h, identity := backup.Header, r.program.identity
	h.Id += r.suffix
	if identity.ClusterId != "" {
		if identity.BackupId != h.Id {
			return nil, r.occupied()
		}
		return h, nil
	}
	var unwritten error
	return h, r.take(h, func(write func(int, []byte) error) error {
		err := backup.Files(func(header *throngv1.CheckpointHeader, file []byte) error {
			unwritten = write(int(header.Shard), file)
			return unwritten
		})
		if err != nil && unwritten == nil {
			return fmt.Errorf("it is %w", err)
		}
		return err
	})
}

// fromArchive does not need the archive for a restart, since that may be down or gone by then.
func (r *restorer) fromArchive(ctx context.Context) (h *throngv1.BackupHeader, err error) {
	if identity := r.program.identity; identity.ClusterId != "" {
		_, tick, _ := strings.Cut(identity.BackupId, "@")
		if !strings.HasPrefix(identity.BackupId, fromArchive) || tick != strings.TrimPrefix(r.suffix, "@") {
			return nil, r.occupied()
		}
		r.cfg.Log.Info().Msg("--restore does not apply, since the data folder's world has been restored already; it resumes")
		return &throngv1.BackupHeader{Id: identity.BackupId}, nil
	}
	source, err := archive.OpenFor(ctx, r.cfg.Restore, *cmp.Or(r.tick, new(uint64(math.MaxUint64))))
	if err != nil {
		return nil, err
	}
	last := len(source.Segments) - 1
	if end := source.Segments[last]; end.From < end.To || !end.HasCheckpoint || r.tick != nil && *r.tick < end.To {
		return r.byReplay(ctx, source)
	}
	// The last checkpoint is a backup as it stands, and has the inputs that were waiting for a tick.
	r.warnOfLostEnd(source)
	err = source.ReadCheckpoint(ctx, last, func(backup *checkpoint.BackupReader) error {
		h = backup.Header
		h.Id = fromArchive + h.ClusterId + r.suffix
		return r.take(h, func(write func(int, []byte) error) error {
			return backup.Files(func(header *throngv1.CheckpointHeader, file []byte) error { return write(int(header.Shard), file) })
		})
	})
	return h, err
}

func (r *restorer) warnOfLostEnd(source *archive.Source) {
	if n := len(source.Holes); n > 0 && source.Holes[n-1].Last > source.Last() {
		r.cfg.Log.Warn().Msgf("%v; so it can be restored only up to tick %d", source.Holes[n-1], source.Last())
	}
}

// byReplay runs the archive from the nearest checkpoint, since the log from there may be too long for the cluster's.
func (r *restorer) byReplay(ctx context.Context, source *archive.Source) (*throngv1.BackupHeader, error) {
	tick := source.Last()
	if r.tick != nil && *r.tick < tick {
		tick = *r.tick
	} else {
		r.warnOfLostEnd(source)
	}
	player := playback.New(source, playback.Options{
		BuildID: r.cfg.BuildID, Host: host.Options{Workers: r.cfg.Workers, Log: liblog.Simulation(r.cfg.Log)},
		Build: func(s *scenario.Scenario) (contract.Program, error) {
			if own := r.program.own; own != nil {
				s.BorrowAssets(own.Scenario())
			}
			return r.cfg.Build(s, true)
		},
	})
	defer player.Close()
	if start, err := source.Start(tick); err == nil && source.Segments[start].From < tick {
		r.cfg.Log.Info().Uint64("from", source.Segments[start].From).Uint64("to", tick).Msg("replaying the archive from its nearest checkpoint")
	}
	if err := player.Seek(ctx, tick); err != nil {
		return nil, err
	}
	for _, caveat := range player.Caveats(player.Base()+1, tick) {
		r.cfg.Log.Warn().Msg(caveat.Detail)
	}
	h, files, err := player.Backup(ctx)
	if err != nil {
		return nil, err
	}
	h.Id = fromArchive + h.ClusterId + r.suffix
	return h, r.take(h, func(write func(int, []byte) error) (err error) {
		for shard := 0; shard < len(files) && err == nil; shard++ {
			err = write(shard, files[shard])
		}
		return err
	})
}

// take cuts a backup's log to the tick, and stores its files if its world can be run.
func (r *restorer) take(h *throngv1.BackupHeader, files func(write func(shard int, file []byte) error) error) error {
	if r.tick != nil {
		if err := r.cut(h, *r.tick); err != nil {
			return err
		}
	}
	// Other code may rightly get other results.
	if slices.ContainsFunc(h.Builds, func(build string) bool { return build != r.cfg.BuildID }) {
		h.Digests = nil
	}
	world, err := r.program.rebuild(h.Scenario, h.Lineage, "the backup")
	if err != nil {
		return err
	}
	// Revisions after its checkpoint may have added shards.
	if world.Shards() < int(h.Shards) || world.Shards() > int(h.Shards) && (len(h.Earlier) == 0 || h.Earlier[0].Shards != h.Shards) {
		return fmt.Errorf("it has %d shards, and its scenario %d", h.Shards, world.Shards())
	}
	id := h.Checkpoint.Id
	if err := files(func(shard int, file []byte) error { return r.store.Write(id, []int{shard}, [][]byte{file}) }); err != nil {
		return err
	}
	r.program.backup, r.program.identity.BackupId = h.Scenario, h.Id
	return r.store.Sync(id)
}

func (r *restorer) cut(h *throngv1.BackupHeader, tick uint64) error {
	cutRevisions(h, tick)
	switch {
	case tick < h.Checkpoint.Tick:
		return fmt.Errorf("it starts at tick %d, which is after tick %d", h.Checkpoint.Tick, tick)
	case tick < h.Sealed:
		h.Sealed, h.Ended = tick, false
		h.Runs = slices.DeleteFunc(h.Runs, func(run *throngv1.InputRun) bool { return run.Tick > tick })
		h.Switches = slices.DeleteFunc(h.Switches, func(sw *throngv1.ProcessorSwitch) bool { return sw.Tick > tick })
		h.Digests = slices.DeleteFunc(h.Digests, func(d *throngv1.ShardDigest) bool { return d.Tick > tick })
	case tick > h.Sealed && r.cfg.RestoreTo != nil:
		return fmt.Errorf("it ends at tick %d, which is before tick %d", h.Sealed, tick)
	case tick > h.Sealed:
		r.cfg.Log.Warn().Msgf("the restored log ends at tick %d, so the ticks from there to %d run without the inputs that the world had", h.Sealed, tick)
	}
	return nil
}

// cutRevisions drops a backup's revisions that take hold later than right after a tick.
// The user's scenario may be one of those, and must still pass, also when the node starts again.
func cutRevisions(h *throngv1.BackupHeader, tick uint64) {
	i := slices.IndexFunc(h.Earlier, func(e *throngv1.EarlierRevision) bool { return e.Until > tick })
	if i < 0 {
		return
	}
	if s, err := scenario.Unmarshal(h.Scenario); err == nil {
		h.Lineage.Digests = ticklog.WithDigest(h.Lineage.Digests, s.Digest())
	}
	h.Scenario, h.Lineage.Number, h.Earlier = h.Earlier[i].Scenario, h.Earlier[i].Number, h.Earlier[:i]
}
