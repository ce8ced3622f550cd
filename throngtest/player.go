package throngtest

import (
	"math"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication"
	"github.com/throng-sim/throng/replication/client"
)

// Player is a session, with a client that is always up to date.
type Player struct {
	// Entity is the one that the player controls.
	Entity ecs.Entity

	world             *World
	key               string
	session, sequence uint64
	away              bool
	viewer            *replication.Viewer
	events            []client.Event
	rejected          []error
}

// Join runs one tick, in which a backend admits a player. It fails the test if the player is refused.
func (w *World) Join(key string, data []byte) *Player {
	w.t.Helper()
	p, err := w.TryJoin(key, data)
	if err != nil {
		w.t.Fatal(err)
	}
	return p
}

// TryJoin is like Join, but returns the reason for a refusal.
func (w *World) TryJoin(key string, data []byte) (*Player, error) {
	w.t.Helper()
	result, err := w.apply(&throngv1.Input{Kind: &throngv1.Input_Join{Join: &throngv1.JoinInput{Key: key, Data: data}}})
	if err != nil {
		return nil, err
	}
	p := &Player{Entity: ecs.Entity(result.GetEntity()), world: w, key: key, session: result.GetSession()}
	w.players = append(w.players, p)
	return p, p.refresh()
}

// Send queues an input for the next tick. So several players can act in the same one.
func (p *Player) Send(name string, value any) {
	p.world.t.Helper()
	p.SendSeen(name, value, float64(p.world.Tick()))
}

// SendSeen is Send for a player who was drawing an earlier tick, or a moment between two.
func (p *Player) SendSeen(name string, value any, seen float64) {
	w := p.world
	w.t.Helper()
	if !(seen >= 0 && seen < 1<<53) {
		w.t.Fatalf("a player cannot have seen tick %v", seen)
	}
	tick, fraction := math.Modf(seen)
	p.sequence++
	w.queued = append(w.queued, &throngv1.Input{Kind: &throngv1.Input_Player{Player: &throngv1.PlayerInput{
		Key: p.key, Session: p.session, Sequence: p.sequence, SeenTick: uint64(tick), SeenFraction: uint32(fraction * 256),
		Name: name, Payload: w.payload(w.program.Schema().PlayerInputs, "player input", name, value),
	}}})
}

// Leave queues the end of the session for the next tick.
func (p *Player) Leave() {
	leave := &throngv1.LeaveInput{Key: p.key, Session: p.session}
	p.world.queued = append(p.world.queued, &throngv1.Input{Kind: &throngv1.Input_Leave{Leave: leave}})
	p.Disconnect()
}

// Disconnect drops the player's connection without a word, which starts the grace period.
func (p *Player) Disconnect() { p.away = true }

// Sees returns what the player's client shows: all that the view policy allows.
// Once the session is over, that is what it showed last.
func (p *Player) Sees() *client.Mirror { return p.viewer.Mirror() }

// Events returns all the events that the player has been sent.
func (p *Player) Events() []client.Event { return p.events }

// Rejected returns the errors and panics with which the player's inputs have been turned down so far.
// A real client is told only those of Refuse.
func (p *Player) Rejected() []error { return p.rejected }

func (p *Player) refresh() (err error) {
	w := p.world
	if p.viewer == nil {
		if p.viewer, err = replication.NewViewer(w.program, p.key, client.Selection{}); err != nil {
			return err
		}
	}
	if p.away {
		return nil
	}
	frame, err := p.viewer.See(contract.Boundary{Tick: w.Tick(), Visit: w.local.Visit})
	if frame != nil {
		p.events = append(p.events, frame.Events...)
	}
	return err
}

// presence returns the input that keeps the connected players' sessions alive, or nil.
func (w *World) presence() *throngv1.Input {
	present := &throngv1.PresenceInput{}
	for _, p := range w.players {
		if !p.away {
			present.Players = append(present.Players, &throngv1.PlayerConnection{Key: p.key, Session: p.session})
		}
	}
	if len(present.Players) == 0 {
		return nil
	}
	return &throngv1.Input{Kind: &throngv1.Input_Presence{Presence: present}}
}

// observe notes a tick's events, rejections and ended sessions, and shows the tick to the players.
func (w *World) observe() error {
	events, departures := make([][]message, len(w.shards)), make([][]contract.Departure, len(w.shards))
	w.local.Visit(func(v contract.View) {
		for _, e := range v.Events() {
			events[v.Shard()] = append(events[v.Shard()], newMessage(w.program.Schema().Events[e.Type], e.Payload))
		}
		departures[v.Shard()] = append(departures[v.Shard()], v.Departures()...)
		w.program.shards[v.Shard()].Rejections(func(session uint64, err error) {
			// A player is on one shard, so no other goroutine writes to it.
			if i := slices.IndexFunc(w.players, func(p *Player) bool { return p.session == session }); i >= 0 {
				w.players[i].rejected = append(w.players[i].rejected, err)
			}
		})
	})
	over := map[uint64]bool{}
	for shard := range events {
		w.events = append(w.events, events[shard]...)
		for _, d := range departures[shard] {
			over[d.Session] = true
		}
	}
	for _, p := range w.players {
		p.away = p.away || over[p.session]
		if err := p.refresh(); err != nil {
			return err
		}
	}
	if w.afterTick != nil {
		w.afterTick()
	}
	return nil
}
