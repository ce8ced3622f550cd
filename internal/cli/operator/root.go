// Package operator is the operator's command line. It talks to any node of a cluster.
//
// Each command is one or a few calls of the node's API. The function call, in client.go,
// picks a node that answers, and repeats a call as far as its callPolicy allows.
package operator

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/cli"
)

// Main runs the command line and exits.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(Run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// Run is Main with the process's surroundings passed in. It returns the exit code.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{out: stdout, console: cli.NewConsole(stderr)}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	a.disconnect()
	if err != nil {
		return cli.Fail(stderr, "coordinator", err)
	}
	return 0
}

// app is what all commands share.
type app struct {
	addresses  []string
	token      string
	secretFile string
	caFile     string
	certFile   string
	tlsName    string
	json       bool
	// timeout is zero for each command's own.
	timeout time.Duration

	out     io.Writer
	console *cli.Console
	// link is made by connect.
	link *connection
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "coordinator",
		Short: "Watch and steer a running world",
		Long: `Watches and steers a running world. Any node answers any command.

Each flag can also be set in the environment: --addr is THRONG_ADDR.`,
		Example: `  coordinator status
  coordinator --addr node-a:7470,node-b:7470 --json report
  THRONG_TOKEN=$(coordinator token --secret-file secret --role operator) coordinator pause`,
		Args: cobra.ArbitraryArgs,
		RunE: needsSubcommand,
	}
	cli.Prepare(root)
	flags := root.PersistentFlags()
	flags.StringSliceVar(&a.addresses, "addr", []string{cli.DefaultAddress}, "a node's `HOST:PORT` or https:// URL; with a list, the first that answers")
	flags.StringVar(&a.token, "token", "", "the `TOKEN` for a node that has a secret")
	flags.StringVar(&a.secretFile, "secret-file", "", "the `FILE` with the cluster's secret; without --token, it makes an operator's token")
	flags.StringVar(&a.caFile, "tls-ca", "", "use TLS, and trust the PEM certificates in `FILE`")
	flags.StringVar(&a.tlsName, "tls-name", "", "use TLS, and expect a certificate for `NAME` instead of the address, as through a port-forward")
	flags.StringVar(&a.certFile, "tls-cert", "", "the certificate `FILE` of the node on this machine: at a loopback address, use TLS and trust just that")
	flags.BoolVar(&a.json, "json", false, "print only JSON on standard output")
	flags.DurationVar(&a.timeout, "timeout", 0, "give up after this long (default 30s; 10m for placement and checkpoints; none for step, backups, seek and history)")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Look", a.statusCommand(), a.reportCommand(), a.watchCommand(), a.entityCommand(), a.queryCommand(), a.roomsCommand(), a.schemaCommand(), a.generateCommand(), a.pipelineCommand())
	group("Steer", a.scenarioCommand(), a.pauseCommand(), a.resumeCommand(), a.stepCommand(), a.inputCommand(), a.signalCommand(), a.spawnCommand(), a.destroyCommand())
	group("Replay", a.seekCommand(), a.historyCommand())
	group("Operate", a.moveCommand(), a.splitCommand(), a.mergeCommand(), a.drainCommand(), a.rebalanceCommand(), a.removeCommand(), a.checkpointCommand(), a.snapshotCommand(), a.tokenCommand(), a.botsCommand())
	return root
}

// needsSubcommand runs for a command that only holds others.
func needsSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var names []string
	for _, child := range cmd.Commands() {
		names = append(names, child.Name())
	}
	return fmt.Errorf("there is no command %q; %s", args[0], suggest.Hint(args[0], names))
}

// arguments accepts from least to most arguments, and shows the usage for any other number.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := strings.TrimSuffix(cmd.UseLine(), " [flags]")
		if len(args) < least {
			return fmt.Errorf("an argument is missing; usage: %s", usage)
		}
		if len(args) > most {
			return fmt.Errorf("unexpected argument %q; usage: %s", args[most], usage)
		}
		return nil
	}
}
