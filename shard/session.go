package shard

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// sessions admits players, applies their inputs, and ends their sessions.
//
// What must last is in the session fragment of each player's entity, so it follows every handoff and
// is saved with the ECS world. This part holds what lasts one tick.
type sessions struct {
	program *program
	world   *ecs.World
	store   ecsaccess.Store
	keys    *signalqueue.Keys
	calls   *calls
	clock   *clock

	players    []player
	departures []contract.Departure
	answers    answers
	arrivals   arrivals

	chunks []ecsaccess.Chunk // scratch, as are the rest
	held   []player
	open   []contract.Player
}

func (s *sessions) beginTick() {
	s.departures, s.answers.rejections, s.arrivals.all = s.departures[:0], s.answers.rejections[:0], s.arrivals.all[:0]
}

// player is an entity with the session fragment, whose state stays at one address while it is here.
type player struct {
	entity ecs.Entity
	*throngv1.SessionState
}

var errNoSession = errors.New("the session is over")

func (s *sessions) appendPlayers(dst []player) []player {
	if s.program.sessions == nil {
		return dst
	}
	s.chunks = s.store.AppendChunks(s.chunks[:0])
	for _, c := range s.chunks {
		for row, held := range columnOf[session](c, sessionID) {
			dst = append(dst, player{c.Entities()[row], held.SessionState})
		}
	}
	return dst
}

// findPlayers lists those that the tick serves. One that dies after this has its session closed.
func (s *sessions) findPlayers() { s.players = s.appendPlayers(s.players[:0]) }

// servePlayers applies what concerns the players whose entities are here. Between ticks every player
// is on exactly one shard and in its home shard's keys, so exactly one shard acts on each input.
func (s *sessions) servePlayers(plan *contract.Plan) error {
	s.calls.watch.engine("(sessions)")
	for _, p := range s.players {
		for _, i := range plan.ByPlayer[p.Key] {
			if plan.Inputs[i].GetPlayer() == nil { // That kind only joins the buffer here.
				s.calls.watch.input(plan.Inputs[i])
			}
			if err := s.serve(p, i, plan.Inputs[i]); err != nil {
				return err
			}
			s.calls.watch.engine("(sessions)")
		}
		for _, sign := range plan.Presence[p.Key] {
			if p.Session != 0 && sign.GetSession() == p.Session && sign.GetConnection() == p.Connection {
				p.Present = s.clock.tick
			}
		}
		if err := s.applyBuffer(p); err != nil {
			return err
		}
		if p.Session != 0 && s.clock.tick-p.Present > s.program.schema.Sessions.GraceTicks {
			if err := s.endSession(p, "timeout"); err != nil {
				return err
			}
		}
	}
	s.arrivals.sort()
	return nil
}

// serveAtHome handles a join, attach or leave for a key that no shard had a player under when the tick began.
func (s *sessions) serveAtHome(index int, input *throngv1.Input, newcomers map[string]ecs.Entity) error {
	name := sessionKey(input)
	key := signalqueue.NameKey(name)
	switch e, joined := newcomers[name]; {
	case joined && s.store.Value(e, sessionID) != nil:
		return s.serve(player{e, (*session)(s.store.Value(e, sessionID)).SessionState}, index, input)
	case !joined && s.keys.IsPlayer(key):
		// Its own shard has answered.
	case input.GetJoin() == nil:
		s.calls.answer(index, 0, errNoSession)
	case s.program.sessions == nil:
		s.calls.answer(index, 0, errors.New("this simulation has no players"))
	case name == "" || len(name) > maxKeyBytes || !utf8.ValidString(name):
		s.calls.answer(index, 0, fmt.Errorf("a player's key is from 1 to %d bytes of UTF-8", maxKeyBytes))
	case s.keys.Resolve(key) != 0:
		s.calls.answer(index, 0, fmt.Errorf("the key %q is taken", name))
	case input.GetJoin().GetResumeOnly():
		s.calls.answer(index, 0, contract.ErrPlayerGone)
	default:
		e, err := s.join(player{}, index, input.GetJoin())
		if e != 0 {
			newcomers[name] = e
			s.keys.Bind(signalqueue.KeyEntry{Key: key, Entity: uint64(e), Player: true})
		}
		return err
	}
	return nil
}

func (s *sessions) serve(p player, index int, input *throngv1.Input) error {
	current := func(session uint64) bool { return p.Session != 0 && session == p.Session && s.world.Alive(p.entity) }
	switch kind := input.GetKind().(type) {
	case *throngv1.Input_Join:
		_, err := s.join(p, index, kind.Join)
		return err
	case *throngv1.Input_Player:
		if in, rules := kind.Player, s.program.sessions; current(in.GetSession()) && in.GetSequence() > p.Received {
			p.Received, p.Present = in.GetSequence(), s.clock.tick
			if len(p.Buffer) < rules.InputsPerTick+rules.InputBuffer {
				p.Buffer = append(p.Buffer, in)
			}
		}
		return nil
	case *throngv1.Input_Attach:
		if to := kind.Attach.GetPlayer(); current(to.GetSession()) {
			p.Connection, p.Present = to.GetConnection(), s.clock.tick
			s.calls.answer(index, p.entity, nil).Session = p.Session
			return nil
		}
	case *throngv1.Input_Leave:
		if session := kind.Leave.GetSession(); current(session) || session == 0 && current(p.Session) {
			if kind.Leave.GetKick() {
				return s.endSession(p, "kicked")
			}
			return s.endSession(p, "left")
		}
	}
	s.calls.answer(index, 0, errNoSession)
	return nil
}

// join starts a session, on a new entity if p is zero. It returns the entity unless the player is refused.
func (s *sessions) join(p player, index int, input *throngv1.JoinInput) (ecs.Entity, error) {
	join := &Join{Key: input.GetKey(), Data: slices.Clone(input.GetData()), Entity: p.entity, Resumed: p.entity != 0}
	rejected, err := s.calls.try("(join)", index, func(ctx *ecs.Context) error { return s.callJoin(ctx, join) })
	if rejected == nil && !s.world.Alive(join.Entity) {
		rejected = errors.New("the player's entity was destroyed as it joined")
	}
	if rejected != nil || err != nil {
		s.calls.answer(index, 0, rejected)
		return 0, err
	}
	p = player{join.Entity, (*session)(s.store.Value(join.Entity, sessionID)).SessionState}
	result := s.calls.answer(index, p.entity, nil)
	result.ReplacedSession, result.ReplacedApplied = p.Session, p.Applied
	s.closeSession(p, "replaced")
	// No other session of this history has the same number, and it fits in a JavaScript number for years.
	p.Key, p.Session, p.Present = input.GetKey(), s.clock.tick<<20|uint64(index+1), s.clock.tick
	if !join.Resumed {
		s.players = append(s.players, p)
	}
	result.Session = p.Session
	return p.entity, nil
}

func (s *sessions) callJoin(ctx *ecs.Context, join *Join) error {
	if !join.Resumed {
		join.Entity = ctx.Defer().Create(s.program.player)
	} else if !ctx.Alive(join.Entity) {
		return errors.New("the player's last entity is being destroyed: try again")
	}
	e := join.Entity
	join.Context, join.Player = ctx, Player{Follow: e}
	if earlier, ok := ecs.TryGet[Player](ctx.View(e)); ok {
		join.Player = earlier
	}
	err := s.program.sessions.Join(join)
	if policy := join.Player.Policy.String(); err == nil && policy != "" && s.program.policies[policy] == 0 {
		err = fmt.Errorf("the join hook chose the policy %q, which is not registered", policy)
	}
	join.Entity = e
	ecs.Set(ctx.Defer(), e, join.Player)
	return err
}

// applyBuffer applies a tick's worth of a player's inputs.
func (s *sessions) applyBuffer(p player) error {
	n := min(len(p.Buffer), s.program.sessions.InputsPerTick)
	for _, in := range p.Buffer[:n] {
		kind, data, rejected := contract.CheckInput("player input", s.program.schema.PlayerInputs, in.GetName(), contract.Payload{Packed: in.GetPayload()})
		p.Applied = in.GetSequence()
		if rejected != nil || !s.world.Alive(p.entity) {
			continue
		}
		if err := s.apply(p, in, kind, data); err != nil {
			return err
		}
	}
	p.Buffer = slices.Delete(p.Buffer, 0, n)
	if len(p.Buffer) == 0 {
		p.Applied = p.Received // What was dropped will not be applied either.
	}
	return nil
}

// apply calls an input's handler and, unless that rejects it, keeps it for the processors that receive it.
func (s *sessions) apply(p player, in *throngv1.PlayerInput, kind int, data []byte) error {
	identity := s.identityOf(p)
	seen := min(float64(in.GetSeenTick())+float64(float64(min(in.GetSeenFraction(), math.MaxUint8))/256), float64(s.clock.tick))
	if handle := s.program.playerHandlers[kind]; handle != nil {
		s.calls.watch.playerInput(in)
		rejected, err := s.calls.tryAs(in.GetName(), signalqueue.Mix(identity)+in.GetSequence(), identity, func(ctx *ecs.Context) error {
			return handle(ctx, data, p.entity, seen)
		})
		if err != nil {
			return err
		}
		s.calls.watch.engine("(sessions)")
		if rejected != nil {
			s.answers.reject(p.Key, p.Session, in, rejected)
			return nil
		}
	}
	if s.arrivals.wanted[kind] {
		s.arrivals.all = append(s.arrivals.all, arrived{kind, data, identity, p.entity, seen, p.Key, p.Session, in})
	}
	return nil
}

func (s *sessions) closeSession(p player, reason string) {
	if p.Session != 0 {
		s.departures = append(s.departures, contract.Departure{Key: p.Key, Session: p.Session, Reason: reason})
	}
	p.Session, p.Connection, p.Present, p.Applied, p.Received, p.Buffer = 0, 0, 0, 0, 0, nil
}

func (s *sessions) endSession(p player, reason string) error {
	s.closeSession(p, reason)
	if !s.world.Alive(p.entity) {
		return nil
	}
	hook := s.program.sessions.Leave
	if hook == nil {
		return s.store.Destroy(p.entity)
	}
	identity := s.identityOf(p)
	// The session is over even if the hook fails.
	_, err := s.calls.tryAs("(leave)", identity, identity, func(ctx *ecs.Context) error {
		hook(&Leave{Context: ctx, Key: p.Key, Entity: p.entity, Reason: reason})
		return nil
	})
	if err != nil || !s.world.Alive(p.entity) {
		return err
	}
	return s.store.Remove(p.entity, playerID)
}

// noteDestroyedPlayers ends the sessions whose entities have died in this tick.
func (s *sessions) noteDestroyedPlayers() {
	for _, p := range s.players {
		if !s.world.Alive(p.entity) {
			s.closeSession(p, "destroyed")
		}
	}
}

// convertBuffers converts the inputs that wait in players' buffers. One whose name is gone will be rejected.
func (s *sessions) convertBuffers(inputs *typeMap) (err error) {
	for _, p := range s.appendPlayers(nil) {
		for _, in := range p.Buffer {
			old := slices.IndexFunc(inputs.types, func(t storedType) bool { return t.Name == in.Name })
			if old < 0 {
				continue
			}
			if _, in.Payload, err = inputs.convert(old, inputs.types[old].Type.Pad(in.Payload)); err != nil {
				return err
			}
		}
	}
	return nil
}

// list returns the open sessions.
func (s *sessions) list() []contract.Player {
	s.held, s.open = s.appendPlayers(s.held[:0]), s.open[:0]
	for _, p := range s.held {
		if p.Session == 0 {
			continue
		}
		shown := contract.Player{
			Key: p.Key, Entity: uint64(p.entity), Session: p.Session, Connection: p.Connection,
			Applied: p.Applied, Received: p.Received,
		}
		if view := (*Player)(s.store.Value(p.entity, playerID)); view != nil { // SAFETY: that element is a Player.
			shown.Policy, shown.Follow, shown.Group = s.program.policies[string(view.Policy.Bytes())], uint64(view.Follow), view.Group
		}
		if id := s.program.groupsID; id != 0 && s.store.Value(p.entity, id) != nil {
			shown.Groups = *(*Groups)(s.store.Value(p.entity, id)) // SAFETY: that element is a Groups.
		}
		s.open = append(s.open, shown)
	}
	return s.open
}
