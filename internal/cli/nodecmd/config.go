package nodecmd

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/common/model"
	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/base/loopback"
	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/server"
)

const (
	maxWorkers = 1024
	maxExpect  = 1024
)

// age is a duration that may also be given in days, weeks and years.
type age struct{ model.Duration }

// Set implements pflag.Value.
func (a *age) Set(text string) error {
	if a.Duration.Set(text) != nil {
		return errors.New("it needs a whole number with a unit, such as 90m, 36h, 30d or 1y")
	}
	return nil
}

func (f *flags) check() error {
	switch {
	case f.workers > maxWorkers:
		return fmt.Errorf("--workers is at most %d", maxWorkers)
	case f.expect > maxExpect:
		return fmt.Errorf("--expect is at most %d", maxExpect)
	case f.every == 0:
		return errors.New("--every must be at least 1")
	case f.export == "" && len(f.exportFragments) > 0:
		return errors.New("--export-fragments needs --export FILE")
	case f.export != "" && f.cluster != "":
		return errors.New("a node of a cluster holds only some of the entities; run the cluster with --archive DIR, and export with --replay DIR --export FILE")
	case f.export != "" && filepath.Clean(f.export) == filepath.Clean(f.series):
		return errors.New("--export and --series need a file each")
	case (f.export != "" || f.series != "") && f.hasTicks && !f.hasRestoreTo && isArchive(f.restore):
		return errors.New("a restore from an archive goes straight to --ticks, so the file would lack the ticks before; use --replay in place of --restore")
	case f.checkpoint <= 0 || f.drain < 0:
		return errors.New("--checkpoint-every must be above 0, and --drain-timeout not below")
	case (f.tlsCert == "") != (f.tlsKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case f.cluster == "" && (len(f.join) > 0 || f.expect > 1 || f.advertise != ""):
		return errors.New("--join, --expect and --advertise need --cluster-listen HOST:PORT")
	case f.watch && (f.cluster != "" || !isFile(f.scenario)):
		return errors.New(`--watch needs --scenario FILE, and is for a lone node; change a cluster with "coordinator scenario apply"`)
	case f.cluster != "" && f.dir == "" && f.role != cluster.RoleGateway:
		return errors.New("a node in a cluster needs --data-dir DIR")
	}
	if err := f.checkAddress("--listen", f.listen); err != nil || f.cluster == "" {
		return err
	}
	return f.checkAddress("--cluster-listen", f.cluster)
}

// checkRole refuses the flags that a gateway would ignore. Those that only tune the world are left to pass, so that all nodes can share them.
func checkRole(f *flags, given func(flag string) bool) error {
	switch {
	case f.role == cluster.RoleWorld:
		return nil
	case f.role != cluster.RoleGateway:
		return fmt.Errorf("--role must be world or gateway, not %q", f.role)
	case f.cluster == "" || len(f.join) == 0:
		return errors.New("a gateway needs --cluster-listen HOST:PORT, and --join with the addresses of the world's nodes")
	}
	for _, flag := range []string{"data-dir", "expect", "restore", "archive", "replay", "verify", "backup-to", "ticks", "series", "export"} {
		if given(flag) {
			return fmt.Errorf("a gateway holds nothing of the world, so it takes no --%s", flag)
		}
	}
	return nil
}

func (f *flags) checkAddress(flag, address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fmt.Errorf("%s needs HOST:PORT, not %q", flag, address)
	}
	if !loopback.Is(address) && f.secretFile == "" && !f.insecure {
		return fmt.Errorf("%s %s is not a loopback address, so others could control this node; pass --secret-file FILE, or --insecure to accept that", flag, address)
	}
	return nil
}

func (f *flags) logger(console *cli.Console) (zerolog.Logger, error) {
	level, err := zerolog.ParseLevel(f.logLevel)
	if err != nil || level > zerolog.ErrorLevel {
		return zerolog.Nop(), fmt.Errorf("--log-level must be debug, info, warn or error, not %q", f.logLevel)
	}
	if !slices.Contains([]string{"auto", "json", "text"}, f.logFormat) {
		return zerolog.Nop(), fmt.Errorf("--log-format must be auto, json or text, not %q", f.logFormat)
	}
	var out io.Writer = console
	if f.logFormat == "text" || f.logFormat == "auto" && console.Terminal() {
		out = zerolog.ConsoleWriter{
			Out: console, TimeFormat: time.TimeOnly, NoColor: !console.Terminal() || os.Getenv("NO_COLOR") != "",
			FormatPrepare: func(event map[string]any) error {
				if message, ok := event[zerolog.MessageFieldName].(string); ok {
					event[zerolog.MessageFieldName] = cli.Printable(message)
				}
				return nil
			},
		}
	}
	stamp := zerolog.HookFunc(func(event *zerolog.Event, _ zerolog.Level, _ string) {
		event.Str(zerolog.TimestampFieldName, time.Now().UTC().Format("2006-01-02T15:04:05.000Z07:00"))
	})
	return zerolog.New(out).Level(level).Hook(stamp), nil
}

// configure turns the flags into the settings of the node and of its server.
func (f *flags) configure(known *catalog, log zerolog.Logger) (config node.Config, options server.Options, err error) {
	config = node.Config{
		Name: f.name, Gateway: f.role == cluster.RoleGateway, DataDir: f.dir, BuildID: buildID(), Restore: f.restore, Migrate: f.migrate,
		ClusterListen: f.cluster, Advertise: f.advertise, Expect: int(f.expect),
		Workers: int(f.workers), Fast: f.fast, Paused: f.paused, CheckpointEvery: f.checkpoint,
		Archive: f.archive, ArchiveKeep: time.Duration(f.archiveKeep.Duration), Log: log,
	}
	for _, address := range f.join {
		address = strings.TrimSpace(address)
		if address != "" {
			config.Join = append(config.Join, address)
		}
	}
	if f.hasTicks {
		config.StopAfter = new(uint64(f.ticks))
	}
	if f.hasRestoreTo {
		config.RestoreTo = new(uint64(f.restoreTo))
	}
	if err := known.choose(&config, f.scenario, f.set); err != nil {
		return config, options, err
	}
	if f.watch { // A stored world starts as it is, and then takes the file like any other change.
		config.DefaultScenario, config.Scenario = config.Scenario, nil
	}
	var secret *auth.Secret
	if f.secretFile != "" {
		if secret, err = auth.ReadSecret(f.secretFile); err != nil {
			return config, options, err
		}
	}
	config.GossipKey = secret.GossipKey()
	if config.TLS, err = secret.ClusterTLS(); err != nil {
		return config, options, err
	}
	options = server.Options{Auth: auth.New(secret), Loopback: loopback.Is(f.listen), CertificateSeed: secret.CertificateSeed(), Log: log}
	for _, text := range f.origins {
		origin, err := server.ParseOrigin(strings.TrimSpace(text))
		if err != nil {
			return config, options, fmt.Errorf("--allow-origin: %w", err)
		}
		options.Origins = append(options.Origins, origin)
	}
	if f.tlsCert != "" {
		options.TLS, err = server.LoadTLS(f.tlsCert, f.tlsKey, log)
	}
	return config, options, err
}

// buildID hashes the executable, since two builds of one commit or of none can differ in any way.
var buildID = sync.OnceValue(func() string {
	path, err := os.Executable()
	if err != nil {
		return cli.Release()
	}
	file, err := os.Open(path)
	if err != nil {
		return cli.Release()
	}
	defer file.Close()
	digest := xxhash.New()
	if _, err := io.Copy(digest, file); err != nil {
		return cli.Release()
	}
	return fmt.Sprintf("%012x", digest.Sum64()>>16)
})

func listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err == nil {
		return listener, nil
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		err = call.Err
	} else if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return nil, fmt.Errorf("cannot listen on %s: %w; choose another address with --listen (port 0 picks a free one)", address, err)
}

// listenUDP returns the sockets for WebTransport, at the listener's address. Clients can do without them.
func (f *flags) listenUDP(listener net.Listener, log zerolog.Logger) []net.PacketConn {
	if f.noWebTransport {
		return nil
	}
	socket, err := net.ListenPacket("udp", listener.Addr().String())
	if err != nil {
		log.Warn().Err(err).Msg("cannot listen for WebTransport, so clients will use WebSocket")
		return nil
	}
	sockets := []net.PacketConn{socket}
	// For the name localhost a browser tries both loopback addresses on TCP, but only ::1 on UDP.
	if bound := listener.Addr().(*net.TCPAddr); bound.IP.Equal(net.IPv4(127, 0, 0, 1)) {
		if twin, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv6loopback, Port: bound.Port}); err == nil {
			sockets = append(sockets, twin)
		}
	}
	return sockets
}

// reachable returns the address that others should use for a listener, which may be bound to every interface.
func (f *flags) reachable(listener net.Listener) string {
	bound := listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsUnspecified() {
		return bound.String()
	}
	host := "localhost"
	if advertised, _, err := net.SplitHostPort(f.advertise); err == nil {
		host = advertised
	} else if f.advertise != "" {
		host = strings.Trim(f.advertise, "[]")
	} else if name, err := os.Hostname(); err == nil && f.cluster != "" {
		host = name
	}
	return net.JoinHostPort(host, fmt.Sprint(bound.Port))
}
