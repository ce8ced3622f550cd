// Package nodecmd is the command line of a node. It turns flags into a running node with
// its gateway and its HTTP server, and stops them again.
package nodecmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback" // An image without a base has no authorities, and an archive in S3 needs them.

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/contract"
)

// Main runs a node for one of the simulations, as the command line says, and exits.
// defaultName is the one that runs if neither a flag nor a data folder names another.
func Main(sims []contract.Simulation, defaultName string) {
	memlimit.Enforce()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal drains. With the handler gone, a second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(Run(ctx, sims, defaultName, os.Args[1:], os.Stdout, os.Stderr))
}

// Run is Main with the process's surroundings passed in. The end of ctx drains the node.
// It returns the exit code.
func Run(ctx context.Context, sims []contract.Simulation, defaultName string, args []string, stdout, stderr io.Writer) int {
	known, err := newCatalog(sims, defaultName)
	if err == nil {
		cmd := command(known)
		cmd.SetArgs(append([]string{}, args...))
		cmd.SetOut(stdout)
		cmd.SetErr(stderr)
		err = cmd.ExecuteContext(ctx)
	}
	if halt, ok := errors.AsType[*contract.Halt](err); ok {
		err = fmt.Errorf("the world halted at %w\n%s", halt, halt.Stack)
	}
	if err != nil {
		return cli.Fail(stderr, cli.Program(), err)
	}
	return 0
}

// flags holds the command line.
type flags struct {
	scenario, restore   string
	replay              string
	set                 []string
	restoreTo           cli.Count
	hasRestoreTo        bool
	archive             string
	archiveKeep         age
	verify, verifyRun   string
	from                cli.Count
	backupTo            string
	shardsFrom          []string
	ticks, every        cli.Count
	hasTicks            bool
	series, export      string
	exportFragments     []string
	fast, paused, json  bool
	watch               bool
	workers, expect     cli.Count
	listen, name, dir   string
	cluster, advertise  string
	role                string
	join, origins       []string
	secretFile          string
	insecure, migrate   bool
	tlsCert, tlsKey     string
	noWebTransport      bool
	checkpoint, drain   time.Duration
	logLevel, logFormat string
}

func command(known *catalog) *cobra.Command {
	f := &flags{every: 1}
	program := cli.Program()
	cmd := &cobra.Command{
		Use:   program,
		Short: "Run a simulated world, alone or as one node of a cluster",
		Long: fmt.Sprintf(`Runs a simulated world, alone or as one node of a cluster.

Simulations: %s. The default is %s.
Each flag can also be set in the environment: --data-dir is THRONG_DATA_DIR.`, strings.Join(known.names(), ", "), known.fallback),
		Example: fmt.Sprintf(`  # Run until interrupted, with the inspector on %[3]s
  %[1]s

  # Run 1,000 ticks as fast as possible and print the report
  %[1]s --scenario %[2]s --set seed=7 --ticks 1000 --fast

  # Be the first of three nodes on this machine
  %[1]s --name n1 --data-dir data/n1 --cluster-listen 127.0.0.1:7510 \
    --join 127.0.0.1:7510,127.0.0.1:7520,127.0.0.1:7530 --expect 3`, program, known.fallback, cli.DefaultAddress),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q; a scenario goes after --scenario", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkRole(f, cmd.Flags().Changed); err != nil {
				return err
			}
			if cmd.Flags().Changed("verify") {
				return verifyHistory(cmd, f, known)
			}
			if cmd.Flags().Changed("from") && f.replay == "" {
				return errors.New("--from needs --replay SOURCE or --verify SOURCE")
			}
			f.hasTicks, f.hasRestoreTo = cmd.Flags().Changed("ticks"), cmd.Flags().Changed("restore-to")
			if cmd.Flags().Changed("every") && f.series == "" && f.export == "" {
				return errors.New("--every needs --series FILE or --export FILE")
			}
			if err := checkReplay(cmd.Flags().Changed); f.replay != "" && err != nil {
				return err
			}
			if f.backupTo != "" || len(f.shardsFrom) > 0 {
				return backUpFolder(f, cmd.OutOrStdout())
			}
			return run(cmd.Context(), f, known, cmd.OutOrStdout(), cli.NewConsole(cmd.ErrOrStderr()))
		},
	}
	cli.Prepare(cmd)
	cmd.CompletionOptions.DisableDefaultCmd = true

	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&f.scenario, "scenario", "", "a YAML or JSON `FILE`, or the name of a simulation for its default scenario")
	set.StringArrayVar(&f.set, "set", nil, "override one scenario value, as `PATH=VALUE`; repeatable")
	set.BoolVar(&f.watch, "watch", false, "apply the --scenario file to the running world whenever it is saved; for a lone node")
	set.StringVar(&f.restore, "restore", "", "start from `SOURCE`, a backup or an archive; with --ticks, replay its log to that tick")
	set.Var(&f.restoreTo, "restore-to", "restore to tick N, and go on from there")
	set.StringVar(&f.archive, "archive", "", "keep the world's history in `PLACE`, a folder or s3://BUCKET/PREFIX; give every node the same")
	set.Var(&f.archiveKeep, "archive-keep", "delete history that is older than `AGE`, such as 36h or 30d (default: keep all)")
	set.StringVar(&f.replay, "replay", "", "serve the archive or backup at `SOURCE` read-only, paused at its first tick")
	set.StringVar(&f.verify, "verify", "", "replay the archive or backup at `SOURCE` against its digests, name what differs, and exit")
	set.Var(&f.from, "from", "start --replay at tick N, or --verify at the last checkpoint up to it; --ticks says where to stop")
	set.StringVar(&f.verifyRun, verifyRunFlag, "", "")
	set.Lookup(verifyRunFlag).Hidden = true
	set.StringVar(&f.backupTo, "backup-to", "", "write a backup of a stopped node's --data-dir to `FILE`, and exit")
	set.StringArrayVar(&f.shardsFrom, "shards-from", nil, "with --backup-to, another stopped node's `DIR` for the shards that --data-dir lacks; repeatable")
	set.Var(&f.ticks, "ticks", "stop after tick N and print the report")
	set.StringVar(&f.series, "series", "", "write the stats of every Nth tick to `FILE`, as CSV")
	set.StringVar(&f.export, "export", "", "write a row for each entity in every Nth tick to `FILE`, which ends in .csv or .parquet")
	set.StringSliceVar(&f.exportFragments, "export-fragments", nil, "the fragments and tags of --export, as `A,B` (default: the replicated ones)")
	set.Var(&f.every, "every", "the N of --series and --export")
	set.BoolVar(&f.fast, "fast", false, "run unpaced; the delta time stays the same")
	set.BoolVar(&f.paused, "paused", false, "make a new world wait at tick 0")
	set.Var(&f.workers, "workers", "threads for simulation work (default: all cores)")
	set.StringVar(&f.listen, "listen", cli.DefaultAddress, "`HOST:PORT` of the API, inspector, metrics and probes; port 0 picks a free one")
	set.StringVar(&f.name, "name", "", "the node's stable `NAME` (default: the data folder's, or one made from the host's)")
	set.StringVar(&f.dir, "data-dir", "", "`DIR` for the log and checkpoints; without it a lone node keeps nothing")
	set.DurationVar(&f.checkpoint, "checkpoint-every", 10*time.Second, "the longest time between checkpoints")
	set.StringVar(&f.cluster, "cluster-listen", "", "`HOST:PORT` for gossip; actors use PORT+1 and Raft PORT+2")
	set.StringVar(&f.advertise, "advertise", "", "the `HOST[:PORT]` at which other nodes reach --cluster-listen")
	set.StringSliceVar(&f.join, "join", nil, "gossip addresses or DNS names of the cluster, as `ADDR,...`")
	set.StringVar(&f.role, "role", cluster.RoleWorld, "the node's `ROLE`: world, or gateway to serve only subscribers and the API")
	set.Var(&f.expect, "expect", "start a new cluster once N nodes are there")
	set.BoolVar(&f.migrate, "migrate", false, "if this build's schema differs from the running cluster's, join as staged and take the world over")
	set.DurationVar(&f.drain, "drain-timeout", 25*time.Second, "how long to hand shards over after SIGTERM")
	set.StringVar(&f.secretFile, "secret-file", "", "turn on authentication and encryption with the secret in `FILE`")
	set.BoolVar(&f.insecure, "insecure", false, "listen off loopback without a secret")
	set.StringVar(&f.tlsCert, "tls-cert", "", "serve the API over TLS with the PEM certificate in `FILE`")
	set.StringVar(&f.tlsKey, "tls-key", "", "the PEM key `FILE` for --tls-cert")
	set.BoolVar(&f.noWebTransport, "no-webtransport", false, "do not listen for WebTransport on the UDP port of --listen")
	set.StringSliceVar(&f.origins, "allow-origin", nil, "the web pages that may call the API, as `ORIGIN,...` (default: any with a secret, none without)")
	set.BoolVar(&f.json, "json", false, "print only JSON on standard output")
	set.StringVar(&f.logLevel, "log-level", "info", "the least `LEVEL` to log: debug, info, warn or error")
	set.StringVar(&f.logFormat, "log-format", "auto", "the log's `FORMAT`: json, text, or auto for text on a terminal")
	return cmd
}
