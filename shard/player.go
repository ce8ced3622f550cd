package shard

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Sessions are the rules by which players come and go. A world without them admits nobody.
// Like input handlers, the hooks only read and defer.
type Sessions struct {
	// Join runs when a backend admits a player, also one whose entity is still there.
	// An error or a panic refuses the player, and undoes all that the hook has deferred.
	Join func(*Join) error
	// Leave runs when a session ends while its entity lives. Without it, the entity is destroyed.
	// With it, the entity stays unless the hook destroys it, and the next join resumes it.
	Leave func(*Leave)
	// Grace is how long a player may be without a connection before the session ends. The default is 30 s.
	Grace time.Duration
	// InputsPerTick are applied for each player (default 2), and InputBuffer more may wait
	// (default 16). Past that, new inputs are dropped. Nodes hold inputs back so that this is only a reserve.
	InputsPerTick, InputBuffer int
}

// Join is a player who is being admitted.
type Join struct {
	Context *ecs.Context
	// Key names the player, and is the key of the entity.
	Key string
	// Data is whatever the backend has sent along.
	Data []byte
	// Entity is the one that the player controls. Unless Resumed, it is new and has nothing
	// yet: defer adding its fragments.
	Entity  ecs.Entity
	Resumed bool
	// Player becomes the entity's Player fragment. The hook sets at least its Policy.
	Player Player
}

// Leave is a session that has ended.
type Leave struct {
	Context *ecs.Context
	Key     string
	Entity  ecs.Entity
	// Reason is "left", "kicked" or "timeout".
	Reason string
}

// Player is the built-in fragment of an entity that a player controls, for as long as the
// session is open. Processors may change it.
type Player struct {
	// Policy names the view policy. With any other name, the player sees nothing.
	Policy ecs.Text[[64]byte]
	// Follow is the entity at the centre of the player's view. It starts as the player's own.
	Follow ecs.Entity
	// Group is the player's team, for [Access]. Zero is none. [Groups] has more.
	Group uint32
}

// Groups is a fragment for a player's entity. It puts the player in more groups than its Player.Group, such as a party
// and a guild. Zero is none. To use it, register it as any other fragment: Fragment[Groups](sim, "groups").
type Groups [contract.MaxGroups]uint32

// Join adds a group, and reports whether the player is in it now. It is not if there is no room, or the group is zero.
func (g *Groups) Join(group uint32) bool {
	if free := slices.Index(g[:], 0); free >= 0 && !g.Has(group) {
		g[free] = group
	}
	return g.Has(group)
}

// Leave removes a group.
func (g *Groups) Leave(group uint32) {
	for i := range g {
		if g[i] == group {
			g[i] = 0
		}
	}
}

// Has reports whether a group is among them.
func (g *Groups) Has(group uint32) bool { return group != 0 && slices.Contains(g[:], group) }

// Audience says which players may see something. Backends and operators see all that is replicated.
type Audience uint8

// The audiences.
const (
	// Everyone is all players whose policy allows it.
	Everyone Audience = iota
	// Controller is the player who controls the entity, or who controls its Access.Controller.
	Controller
	// Group is the controller, and the players of the entity's Access.Group.
	Group
)

// Access is the built-in fragment that says whose an entity is. It decides who sees the
// fragments registered with [Only].
type Access struct {
	// Controller is the entity of the player whom this one belongs to.
	Controller ecs.Entity
	Group      uint32
	// Audience says who may see the entity at all.
	Audience Audience
}

// Policy is the most that a player may see.
type Policy struct {
	// Radius bounds the circle around the entity that the player follows.
	Radius float64
	// Everywhere allows any area instead.
	Everywhere bool
	// Fragments names the replicated fragments and tags that the player may select.
	Fragments []string
}

// maxKeyBytes bounds a player's key.
const maxKeyBytes = 256

// Sessions lets players into the world.
func (s *Simulation) Sessions(rules Sessions) {
	rules.Grace = cmp.Or(rules.Grace, 30*time.Second)
	rules.InputsPerTick, rules.InputBuffer = cmp.Or(rules.InputsPerTick, 2), cmp.Or(rules.InputBuffer, 16)
	s.register(func(p *program) error {
		switch {
		case p.sessions != nil:
			return errors.New("the rules for sessions are registered twice")
		case rules.Join == nil:
			return errors.New("the rules for sessions need a Join hook")
		case rules.Grace < 0 || min(rules.InputsPerTick, rules.InputBuffer) < 0 || max(rules.InputsPerTick, rules.InputBuffer) > 1024:
			return errors.New("the rules for sessions need a positive grace period, and from 1 to 1024 inputs a tick and in the buffer")
		}
		p.sessions = &rules
		p.schema.Sessions = &contract.Sessions{
			GraceTicks:    uint64(math.Ceil(rules.Grace.Seconds() * p.scenario.TickRate)),
			InputsPerTick: rules.InputsPerTick, InputBuffer: rules.InputBuffer,
		}
		return nil
	})
}

// Policy registers a view policy. A player sees nothing that its policy does not grant.
func (s *Simulation) Policy(name string, policy Policy) {
	s.register(func(p *program) error {
		if p.policies[name] != 0 || policy.Radius < 0 || !finite(policy.Radius) {
			return fmt.Errorf("policy %q needs a name of its own, and a radius that is finite and not negative", name)
		}
		p.schema.Policies = append(p.schema.Policies, contract.Policy{
			Name: name, Radius: policy.Radius, Everywhere: policy.Everywhere, Fragments: slices.Clone(policy.Fragments),
		})
		p.policies[name] = len(p.schema.Policies)
		return checkName("policy", name)
	})
}

func (p *program) checkPolicies() error {
	var replicated []string
	for _, e := range p.schema.Elements {
		if e.Replicated {
			replicated = append(replicated, e.Name)
		}
	}
	for _, policy := range p.schema.Policies {
		for _, name := range policy.Fragments {
			if !slices.Contains(replicated, name) {
				return fmt.Errorf("policy %q grants %q, which is not a replicated fragment or tag; %s", policy.Name, name, suggest.Hint(name, replicated))
			}
		}
	}
	return nil
}

// session is the engine's own fragment on a player's entity, so it follows every handoff.
// It stays after the session has ended, and marks the entity as one to resume.
type session struct{ *throngv1.SessionState }

var sessionCodec = ecs.WithCodec(ecs.Codec[session]{
	Append: func(dst []byte, s *session) []byte {
		dst, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, s.SessionState)
		if err != nil { // Only text that is not UTF-8 can fail, and join refuses that.
			panic(err)
		}
		return dst
	},
	Decode: func(s *session, data []byte) error {
		s.SessionState = new(throngv1.SessionState)
		return proto.Unmarshal(data, s.SessionState)
	},
})
