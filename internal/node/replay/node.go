// Package replay is a node that serves a stored history, and never changes it.
//
// It offers the server and the gateway what a [node.Node] does, so the usual API works on it. In place of
// a cluster it has a [playback.Player]. Whoever wants the shards takes a turn: a tick, a seek or a question.
package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/history/inquiry"
	"github.com/throng-sim/throng/internal/history/playback"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/node/liblog"
	"github.com/throng-sim/throng/internal/scenario"
)

// Node is a replay. Its methods are safe for concurrent use.
type Node struct {
	// Inquirer answers questions about the history with a player of its own, so they do not move the replay.
	*inquiry.Inquirer

	cfg    node.Config
	source string
	// from is the tick to start at, if the history starts sooner.
	from uint64
	// id stands for the cluster's. It is new, so that no client takes the replay for the world that it knew.
	id     string
	system *actor.ActorSystem

	// These are written only before Start, or by an onWorld function.
	handlers  map[string]func(contract.Boundary, []byte) []byte
	observers []func(contract.Boundary)
	onWorld   []func(contract.Program) error

	// turn is full while someone uses the player, or what follows it here.
	turn   chan struct{}
	player *playback.Player
	cursor

	// shown is what can be read without a turn. It is nil until the first tick is loaded.
	shown atomic.Pointer[position]
	// seeking is the tick that a seek is on its way to.
	seeking atomic.Pointer[uint64]
	// woken asks for a boundary, and stirred for another look at running.
	woken, stirred chan struct{}

	life     context.Context
	stop     context.CancelCauseFunc
	starting sync.Once
	done     chan struct{}
	report   *contract.Report
}

// Open reads the names in the source of a replay.
func Open(ctx context.Context, source string) (*archive.Source, error) {
	stored, err := archive.Open(ctx, source)
	if err == nil {
		return stored, nil
	}
	if checkpoint.CheckFolder(source) == nil {
		err = fmt.Errorf("it is a node's data folder; stop the node, make a backup with --data-dir %s --backup-to FILE, and replay that", source)
	}
	return nil, fmt.Errorf("cannot replay %s: %w", source, err)
}

// New opens a history, to start at a tick or else at its first. Of the configuration it uses what does not concern a cluster or a data folder.
// A scenario there only tells where assets are.
func New(ctx context.Context, source string, from uint64, cfg node.Config) (*Node, error) {
	cfg.Name, cfg.Workers = cmp.Or(cfg.Name, "replay"), cmp.Or(cfg.Workers, runtime.GOMAXPROCS(0))
	options, err := PlaybackOptions(cfg)
	if err != nil {
		return nil, err
	}
	stored, err := Open(ctx, source)
	if err != nil {
		return nil, err
	}
	n := &Node{
		Inquirer: inquiry.New(stored, options), cfg: cfg, source: source, from: from, id: "replay-" + strings.ToLower(rand.Text()[:12]),
		handlers: map[string]func(contract.Boundary, []byte) []byte{}, player: playback.New(stored, options), cursor: cursor{history: 1},
		turn: make(chan struct{}, 1), woken: make(chan struct{}, 1), stirred: make(chan struct{}, 1), done: make(chan struct{}),
	}
	n.life, n.stop = context.WithCancelCause(context.Background())
	n.system = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return liblog.Slog(cfg.Log, "protoactor") }))
	return n, nil
}

// PlaybackOptions says how a node of this configuration runs a history.
func PlaybackOptions(cfg node.Config) (playback.Options, error) {
	if cfg.Scenario != nil {
		if _, err := cfg.Build(cfg.Scenario, false); err != nil { // Building finds the assets.
			return playback.Options{}, err
		}
	}
	build := func(s *scenario.Scenario) (contract.Program, error) {
		if cfg.Scenario != nil {
			s.BorrowAssets(cfg.Scenario)
		}
		return cfg.Build(s, true)
	}
	log := liblog.Simulation(cfg.Log)
	return playback.Options{Build: build, BuildID: cfg.BuildID, Host: host.Options{Workers: cfg.Workers, Log: log}}, nil
}

// Handle registers the function that answers [Node.Ask] under a topic.
func (n *Node) Handle(topic string, fn func(contract.Boundary, []byte) []byte) {
	n.handlers[topic] = fn
}

// Observe registers a function for every boundary that the replay shows. A seek shows only its last.
func (n *Node) Observe(fn func(contract.Boundary)) { n.observers = append(n.observers, fn) }

// OnWorld registers a function that Start calls before any handler or observer.
func (n *Node) OnWorld(fn func(contract.Program) error) { n.onWorld = append(n.onWorld, fn) }

// Start loads the first tick. After an error the node has stopped.
func (n *Node) Start() error {
	err := node.ErrStopped
	n.starting.Do(func() {
		if err = n.begin(); err != nil {
			err = fmt.Errorf("cannot replay %s: %w", n.source, err)
			n.stop(err)
		}
		go n.run()
	})
	if err != nil {
		<-n.done
	}
	return err
}

func (n *Node) begin() error {
	if err := n.load(); err != nil {
		return err
	}
	n.running = n.cfg.StopAfter != nil
	if !n.running { // Otherwise they are logged at the end, when all are known.
		for _, caveat := range n.player.Caveats(0, math.MaxUint64) {
			n.cfg.Log.Warn().Msg(caveat.Detail)
		}
	}
	n.note()
	for _, fn := range n.onWorld {
		if err := fn(n.player.World().World); err != nil {
			return err
		}
	}
	n.offer()
	return n.series()
}

// load goes to the tick at which the replay starts. One that is only to be looked at passes over a damaged beginning.
func (n *Node) load() error {
	first, stop := max(n.player.First(), n.from), n.cfg.StopAfter
	switch {
	case stop == nil || first > n.player.Last():
	case *stop < n.from:
		return fmt.Errorf("--from %d is after --ticks %d", n.from, *stop)
	case n.cfg.Series == nil || *stop < first || *stop > n.player.Last():
		return n.player.Seek(n.life, *stop) // Nobody needs the ticks before it, or the seek says why there is no such tick.
	}
	err := n.player.Seek(n.life, first)
	if stop != nil || first > n.player.First() || !errors.Is(err, checkpoint.ErrDamaged) {
		return adviseFrom(err)
	}
	for _, tick := range n.player.Checkpoints()[1:] {
		if n.player.Seek(n.life, tick) == nil {
			return nil
		}
	}
	return err
}

// Done is closed when the node has stopped.
func (n *Node) Done() <-chan struct{} { return n.done }

// Wait returns when the node has stopped. The report is that of the tick at which it was to stop, and nil after Shutdown.
func (n *Node) Wait() (*contract.Report, error) {
	<-n.done
	if err := context.Cause(n.life); err != node.ErrStopped { //nolint:errorlint // only the cause that Shutdown gives is no failure
		return nil, err
	}
	return n.report, nil
}

// Shutdown stops the node after the tick under way. It also releases one that was never started.
func (n *Node) Shutdown(context.Context) error {
	n.stop(node.ErrStopped)
	n.starting.Do(func() { go n.run() })
	<-n.done
	return nil
}

// Name is the node's name.
func (n *Node) Name() string { return n.cfg.Name }

// System is the actor system of the gateway.
func (n *Node) System() *actor.ActorSystem { return n.system }

// SetGateway does nothing, since no other node sends feeds.
func (*Node) SetGateway(*actor.PID) {}

// SendGateway drops the bytes, since there is no other node.
func (*Node) SendGateway(string, []byte) bool { return false }

// Live returns nil unless the node has stopped.
func (n *Node) Live() error { return context.Cause(n.life) }

// Ready is the same as Live.
func (n *Node) Ready() error { return n.Live() }
