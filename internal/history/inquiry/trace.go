package inquiry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/playback"
	"github.com/throng-sim/throng/internal/history/probe"
	"github.com/throng-sim/throng/internal/host"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// tracing is a trace under way.
type tracing struct {
	*pb.TraceEntityRequest
	player *playback.Player
	room   *quota
	// tracers has one for each entity that is followed. In the tick in which a key passes to another entity, there are two.
	tracers []*follower
	// seen is set once the entity has existed.
	seen bool
	// changes are those of the tick under way.
	changes []*pb.HistoryChange
	// inputs has the input behind each of them, or nil.
	inputs []*pb.Input
}

// follower follows one entity through a tick.
type follower struct {
	probe.Tracer
	receipts receipts
}

func trace(ctx context.Context, p *playback.Player, r *pb.TraceEntityRequest) (*pb.TraceEntityResponse, error) {
	if (r.Entity == 0) == (r.Key == "") {
		return nil, errors.New("name an entity, by an ID other than 0 or by its key")
	}
	ticks, err := rangeOf(p.Reader, r.From, r.To)
	if err != nil {
		return nil, err
	}
	t, response := &tracing{TraceEntityRequest: r, player: p}, &pb.TraceEntityResponse{Range: ticks}
	if t.room, err = newQuota(r.Limit); err != nil {
		return nil, err
	}
	if err := seekFrom(ctx, p, max(ticks.From, p.First()+1)-1, ticks.To); err != nil {
		return nil, err
	}
	if err := fragments(r.Fragments).check(p.World().World.Schema()); err != nil {
		return nil, err
	}
	since := p.Base()
	for t.begin(); p.Tick() < ticks.To && !t.room.full(); t.begin() {
		if err := t.step(ctx, ticks.To); err != nil {
			return nil, err
		}
		response.Changes = append(response.Changes, t.changes...)
	}
	if !t.seen && r.Key != "" {
		return nil, fmt.Errorf("no entity has the key %.128q in ticks %d to %d", r.Key, ticks.From, ticks.To)
	} else if !t.seen {
		return nil, fmt.Errorf("there is no entity %d in ticks %d to %d", r.Entity, ticks.From, ticks.To)
	}
	ticks.To, ticks.More = min(ticks.To, p.Tick()), p.Tick() < ticks.To
	ticks.Caveats = append(gapBefore(p.Reader, ticks.From), p.Caveats(min(since+1, ticks.From), ticks.To)...)
	return response, nil
}

// begin finds the entity between two ticks.
func (t *tracing) begin() {
	world := t.player.World()
	var entity atomic.Uint64
	entity.Store(t.Entity)
	if t.Key != "" {
		world.Visit(func(v contract.View) {
			if id, ok := v.Resolve(t.Key); ok {
				entity.Store(id)
			}
		})
	}
	t.tracers, t.changes, t.inputs = nil, nil, nil
	if id := entity.Load(); id != 0 {
		t.tracers = []*follower{{Tracer: probe.Tracer{Entity: id, Last: probe.CaptureWorld(world, id)}}}
		t.seen = t.seen || len(t.tracers[0].Last) > 0
	}
}

// step runs one tick, or goes to the end of a gap.
func (t *tracing) step(ctx context.Context, last uint64) error {
	p := t.player
	world, revision := p.World(), p.Revision()
	schema := world.World.Schema()
	probe.Watch(world, t.see)
	skipped, err := p.Skip(ctx)
	if err != nil {
		p.Close() // The world is still watched.
		return err
	}
	probe.Watch(p.World(), nil)
	if p.Tick() > last {
		return nil
	}
	// What is left was changed between two ticks.
	stage := "checkpoint"
	if !skipped && p.Revision() != revision {
		stage = "revision"
	}
	for _, tracer := range t.tracers {
		t.add(probe.Diff(tracer.Last, probe.CaptureWorld(p.World(), tracer.Entity)), stage, "", nil)
	}
	return t.finish(ctx, p.World(), schema)
}

func (t *tracing) see(stage probe.Stage, shard probe.Shard) {
	if t.Key != "" {
		id, ok := shard.(contract.View).Resolve(t.Key)
		if ok && !slices.ContainsFunc(t.tracers, func(tracer *follower) bool { return tracer.Entity == id }) {
			t.tracers = append(t.tracers, &follower{Tracer: probe.Tracer{Entity: id}})
		}
	}
	for _, tracer := range t.tracers {
		differences := tracer.See(stage, shard)
		switch author := stage.Author(tracer.Entity); {
		case stage.Input != nil && (strings.HasPrefix(author, "(") || author == nameInput(stage.Input).Name):
			t.add(differences, "input", "", stage.Input)
		case strings.HasPrefix(author, "("):
			t.add(differences, strings.Trim(author, "()"), "", nil)
		default: // With an input, this is an observer that the input has set off.
			tracer.receipts.see(stage, shard, tracer.Entity)
			if change := t.add(differences, "processor", author, stage.Input); change != nil {
				change.Signals = tracer.receipts.byProcessor[author]
			}
		}
	}
}

// add returns the change, or nil if none of the differences is wanted.
func (t *tracing) add(differences []probe.Difference, stage, processor string, input *pb.Input) *pb.HistoryChange {
	t.seen = t.seen || len(differences) > 0
	change := fragments(t.Fragments).describe(differences)
	if change != nil {
		change.Stage, change.Processor = stage, processor
		t.changes, t.inputs = append(t.changes, change), append(t.inputs, input)
	}
	return change
}

// finish adds to the changes of a tick what takes too long to find at each stage.
func (t *tracing) finish(ctx context.Context, world *host.Local, schema *contract.Schema) error {
	if len(t.changes) == 0 {
		return nil
	}
	players := map[uint64]string{}
	notePlayers(world, players)
	for i, change := range t.changes {
		change.Tick, change.Player = world.Tick, players[change.Entity]
		if applied := t.inputs[i]; applied != nil {
			change.Input = nameInput(applied)
			change.Input.Value = valueOf(ticklog.WithLayouts(&pb.Input{Kind: applied.Kind}, schema.Packing()))
			if err := t.locate(ctx, applied, change); err != nil {
				return err
			}
		}
		t.room.take(change)
	}
	return nil
}

// maxWait is how many ticks back a player's input is looked for. It may have waited in the player's buffer.
const maxWait = 256

// locate finds an applied input in the log. One that is not found keeps tick 0.
func (t *tracing) locate(ctx context.Context, applied *pb.Input, change *pb.HistoryChange) error {
	search := func(from uint64) error {
		return t.player.Inputs(ctx, from, change.Tick, func(tick uint64, index int, logged *pb.Input) bool {
			if sameInput(applied, logged) {
				change.Input.Tick, change.Input.Index = tick, uint32(index)
			}
			return change.Input.Tick == 0
		})
	}
	if err := search(change.Tick); err != nil || change.Input.Tick != 0 || applied.GetPlayer() == nil {
		return err
	}
	return search(max(change.Tick, maxWait) - maxWait)
}

func sameInput(applied, logged *pb.Input) bool {
	if a, l := applied.GetPlayer(), logged.GetPlayer(); a != nil {
		return l != nil && a.Key == l.Key && a.Session == l.Session && a.Sequence == l.Sequence
	}
	return proto.Equal(&pb.Input{Kind: applied.Kind}, &pb.Input{Kind: logged.Kind})
}
