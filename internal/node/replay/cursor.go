package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/history/playback"
	"github.com/throng-sim/throng/internal/node"
)

var errAtGap = errors.New("the replay stands before it, and a step goes past it")

// cursor is how the replay moves through its history. It belongs to whoever has the turn.
type cursor struct {
	running bool
	// commands counts the pauses, resumes, steps and seeks. Each ends a step that is under way.
	commands uint64
	// stuck is why the replay could not go on from its tick.
	stuck error
	times tickTimes

	// What the observers have last seen.
	history, tick, loads uint64
	// seriesFrom is the first tick that the series lacks.
	seriesFrom       uint64
	loggedDivergence bool
}

// withTurn calls fn while nothing else uses the player. Its context also ends with the node.
func (n *Node) withTurn(ctx context.Context, fn func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(n.life, func() { cancel(node.ErrStopped) })()
	select {
	case n.turn <- struct{}{}:
		defer func() { <-n.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if n.life.Err() != nil {
		return node.ErrStopped
	}
	return fn(ctx)
}

// run makes the ticks of a replay that is running, and the boundaries that the gateway asks for. At the end it takes the node apart.
func (n *Node) run() {
	next, due := time.NewTimer(0), time.Now()
	for n.life.Err() == nil {
		select {
		case <-n.life.Done():
		case <-n.woken:
			_ = n.withTurn(n.life, func(context.Context) error { // It fails only at the end.
				n.offer()
				return nil
			})
		case <-n.stirred:
			next.Reset(0)
		case <-next.C:
			if period, more := n.runTick(); more {
				// A replay that has fallen behind does not hurry to catch up.
				due = time.Now().Add(max(0, time.Until(due.Add(period))))
				next.Reset(time.Until(due))
			}
		}
	}
	n.turn <- struct{}{}
	if n.cfg.StopAfter != nil {
		n.warnOfRun()
	}
	n.player.Close()
	n.Inquirer.Close() //nolint:staticcheck // Without the name it would read as the node's own end.
	n.system.Shutdown()
	close(n.done)
}

// runTick runs one tick if the replay is running, and returns the time that it should take.
func (n *Node) runTick() (period time.Duration, more bool) {
	err := n.withTurn(n.life, func(ctx context.Context) error {
		if stop := n.cfg.StopAfter; stop != nil && n.player.Tick() >= *stop {
			return n.finish()
		}
		if !n.running {
			return nil
		}
		err := n.advance(ctx)
		if more = err == nil; more && !n.cfg.Fast && n.cfg.StopAfter == nil {
			period = time.Duration(float64(time.Second) / n.player.World().World.Scenario().TickRate)
		}
		return err
	})
	if err != nil && n.cfg.StopAfter != nil {
		n.stop(err)
	}
	return period, more
}

// finish ends a replay that was to stop at this tick.
func (n *Node) finish() error {
	report, err := n.player.World().Report(true)
	if err != nil {
		return err
	}
	n.report = &report
	return node.ErrStopped
}

// warnOfRun logs why the ticks that were run may not be the cluster's. A gap among them has ended the run with an error.
func (n *Node) warnOfRun() {
	p := n.player
	for _, caveat := range p.Caveats(0, p.Tick()) {
		if caveat.Kind != playback.Gap {
			n.cfg.Log.Warn().Msg(caveat.Detail)
		}
	}
	if n.report != nil && p.Unchecked() {
		n.cfg.Log.Warn().Msgf("tick %d was run from the checkpoint of tick %d, and no digest lies between them, "+
			"so it is the cluster's only if the simulation is deterministic; --verify checks that", p.Tick(), p.Base())
	}
}

// advance runs the next tick and shows it. After a failure the replay is paused.
// So it is before a gap, and the next call goes to the first tick after that.
func (n *Node) advance(ctx context.Context) (err error) {
	began := time.Now()
	if errors.Is(n.stuck, errAtGap) {
		_, err = n.player.Skip(ctx)
	} else if _, err = n.player.Step(ctx); errors.As(err, new(archive.Hole)) {
		if n.cfg.StopAfter != nil {
			return adviseFrom(err)
		}
		err = fmt.Errorf("%w; %w", err, errAtGap)
	}
	if err != nil {
		n.running = false
		return n.settle(err)
	}
	n.times.add(began)
	n.running = n.running && n.player.Tick() < n.player.Last()
	_ = n.settle(nil) // It only hands a failure back.
	if err = n.series(); err != nil {
		n.stop(err)
	}
	return err
}

// adviseFrom adds the way past a gap to the error that names one.
func adviseFrom(err error) error {
	if hole, ok := errors.AsType[archive.Hole](err); ok {
		return fmt.Errorf("%w; --from %d starts after the gap", err, hole.Last+1)
	}
	return err
}

// settle shows where a move has left the player, and returns its failure as a refusal.
func (n *Node) settle(failure error) error {
	if n.player.World() == nil { // A tick has failed, and has left no state to show.
		if err := n.player.Seek(n.life, n.player.Tick()); err != nil {
			n.stop(errors.Join(failure, err))
			return failure
		}
	}
	n.stuck = nil
	interrupted := errors.Is(failure, context.Canceled) || errors.Is(failure, context.DeadlineExceeded) || errors.Is(failure, node.ErrStopped)
	if failure != nil && !interrupted {
		if !errors.Is(failure, playback.ErrOutside) {
			n.stuck = failure
		}
		failure = fmt.Errorf("%w: %w", node.ErrRefused, failure)
	}
	n.offer()
	return failure
}

// offer shows the boundary to the observers.
func (n *Node) offer() {
	if n.player.Tick() < n.tick {
		n.history++
	}
	boundary := n.boundary()
	n.tick, n.loads = boundary.Tick, n.player.Loads()
	n.note()
	for _, fn := range n.observers {
		fn(boundary)
	}
}

func (n *Node) boundary() contract.Boundary {
	world := n.player.World()
	owners := make([]string, len(world.Owners))
	for shard := range owners {
		owners[shard] = n.cfg.Name
	}
	return contract.Boundary{
		Tick: world.Tick, Epoch: 1, History: n.history, Revision: n.player.Revision(), Program: world.World,
		Owners: owners, Nodes: []string{n.cfg.Name}, Reloaded: n.loads != n.player.Loads(), Visit: world.Visit,
	}
}

// series reports a tick that it is due for, and that is later than all before it.
func (n *Node) series() error {
	tick := n.player.Tick()
	if n.cfg.Series == nil || tick%max(n.cfg.SeriesEvery, 1) != 0 || tick < n.seriesFrom {
		return nil
	}
	n.seriesFrom = tick + 1
	report, err := n.player.World().Report(false)
	if err != nil {
		return err
	}
	return n.cfg.Series(n.boundary(), report)
}

// Wake implements [contract.Node].
func (n *Node) Wake() { notify(n.woken) }

func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
