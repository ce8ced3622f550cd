package nodecmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/export"
	"github.com/throng-sim/throng/internal/server"
	"github.com/throng-sim/throng/internal/server/inspector"
	"github.com/throng-sim/throng/internal/server/metrics"
	"github.com/throng-sim/throng/replication"
)

// requestGrace is how long the answers under way may take once the node has stopped.
const requestGrace = time.Second

// process is a node with all that runs around it.
type process struct {
	flags    *flags
	log      zerolog.Logger
	listener net.Listener
	udp      []net.PacketConn
	url      string
	node     served
	gateway  *replication.Server
	server   *server.Server
	series   *series
	export   *export.Writer
	// written is set once a tick has gone to those two.
	written bool
}

func run(ctx context.Context, f *flags, known *catalog, stdout io.Writer, console *cli.Console) (err error) {
	if err := f.check(); err != nil {
		return err
	}
	if err := f.findLastTick(ctx); err != nil {
		return err
	}
	p := &process{flags: f}
	if p.log, err = f.logger(console); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	if err := p.start(ctx, known); err != nil {
		return err
	}
	p.log.Info().Str("name", p.node.Name()).Str("listen", p.listener.Addr().String()).Str("inspector", p.url).Msg("listening")
	if f.secretFile == "" && f.insecure {
		p.log.Warn().Msg("running without a secret: whoever can reach this node controls the world")
	}
	stopProgress := func() {}
	if f.hasTicks {
		stopProgress = console.Progress(p.progress)
	} else if !f.json {
		fmt.Fprintf(stdout, "The inspector is at %s\n", p.url)
		if known.page() != nil {
			fmt.Fprintf(stdout, "Play at %splay/\n", p.url)
		}
	}
	if f.watch {
		watching, stop := context.WithCancel(ctx)
		defer stop()
		go p.watchScenario(watching)
	}
	report, err := p.wait(ctx)
	stopProgress()
	if err == nil {
		err = p.closeFiles() // Whoever sees the report may read them.
	}
	if report != nil && !p.written && f.export != "" {
		p.log.Warn().Msgf("no tick that has run is a multiple of --every, so %s is as it was", f.export)
	}
	switch {
	case err != nil:
		return err
	case report != nil:
		return json.NewEncoder(stdout).Encode(report)
	case f.hasTicks && f.dir == "":
		return fmt.Errorf("interrupted at tick %d of %d, so there is no report", p.node.Status().GetTick(), f.ticks)
	}
	return nil
}

func (p *process) start(ctx context.Context, known *catalog) error {
	f := p.flags
	config, options, err := f.configure(known, p.log)
	if err != nil {
		return err
	}
	if p.listener, err = listen(f.listen); err != nil {
		return err
	}
	config.APIAddress = f.reachable(p.listener)
	p.url = "http://" + config.APIAddress + "/"
	if options.TLS != nil {
		p.url = "https://" + config.APIAddress + "/"
	}
	if f.series != "" || f.export != "" {
		config.SeriesEvery, config.Series = uint64(f.every), p.writeTick
	}
	if p.node, err = f.newNode(ctx, config); err != nil {
		return err
	}
	if err := p.openFiles(); err != nil {
		return err
	}
	p.gateway = replication.Attach(p.node, options.Auth, p.log)
	exporter := metrics.New(p.node, p.gateway, f.role, config.BuildID)
	options.Node, options.Replication, options.Metrics = p.node, p.gateway, exporter.Handler()
	options.Pages, options.Play = inspector.Handler(!options.Auth.Open()), known.page()
	p.udp = f.listenUDP(p.listener, p.log)
	options.UDP = p.udp
	p.server = server.New(options)
	p.node.OnWorld(func(w contract.Program) error {
		if p.series != nil {
			p.series.metrics = w.Schema().Metrics
		}
		return nil
	})
	return p.node.Start()
}

// wait serves until the run ends by itself or ctx asks for a drain.
func (p *process) wait(ctx context.Context) (*contract.Report, error) {
	served := make(chan error, 1)
	go func() { served <- p.server.Serve(p.listener) }()
	var failure error
	select {
	case <-p.node.Done():
		return p.node.Wait()
	case err := <-served:
		failure = fmt.Errorf("the API server failed: %w", err)
	case <-ctx.Done():
	}
	p.log.Info().Msg("stopping; a second signal ends the process at once")
	deadline, cancel := context.WithTimeout(context.Background(), p.flags.drain)
	defer cancel()
	if err := p.node.Shutdown(deadline); err != nil {
		// All that was acknowledged is in the log, so this costs a replay and nothing more.
		p.log.Warn().Err(err).Msg("stopped before the drain was complete")
	}
	report, err := p.node.Wait()
	return report, errors.Join(failure, err)
}

// close releases whatever start got to.
func (p *process) close() error {
	if p.node != nil {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = p.node.Shutdown(now) // wait has reported how a started node ended
	}
	if p.server != nil {
		p.gateway.Close()
		deadline, cancel := context.WithTimeout(context.Background(), requestGrace)
		defer cancel()
		p.server.Shutdown(deadline)
	}
	if p.listener != nil {
		_ = p.listener.Close() // the server has closed it, if it ever served
	}
	for _, socket := range p.udp {
		_ = socket.Close() // nothing waits in it
	}
	return p.closeFiles()
}

func (p *process) progress() string {
	status := p.node.Status()
	if status.GetState() != "running" {
		return fmt.Sprintf("%s at tick %s. %s", status.GetState(), cli.Grouped(status.GetTick()), status.GetDetail())
	}
	return cli.TickProgress(uint64(p.flags.from), status.GetTick(), uint64(p.flags.ticks), status.GetTickTimes().GetRate())
}
