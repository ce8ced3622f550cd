package shard

import (
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// plan is a tick with its inputs sorted by who acts on them. Numbers are places in Inputs.
type plan struct {
	contract.Tick
	// byPlayer goes to whichever shard holds the player, by the key as text.
	byPlayer map[string][]int
	presence map[string][]*throngv1.PlayerConnection
	// byShard is applied after that shard's processors.
	byShard map[int][]int
	// sets, destroys and acks concern every shard.
	sets, destroys, acks []int
}

func (p *program) Plan(tick contract.Tick) contract.Plan {
	plan := &plan{Tick: tick}
	if len(tick.Inputs) == 0 {
		return plan
	}
	plan.byPlayer, plan.byShard = map[string][]int{}, map[int][]int{}
	plan.presence = map[string][]*throngv1.PlayerConnection{}
	for i, input := range tick.Inputs {
		shard := 0
		switch kind := input.GetKind().(type) {
		case *throngv1.Input_Player:
			plan.byPlayer[kind.Player.GetKey()] = append(plan.byPlayer[kind.Player.GetKey()], i)
			continue
		case *throngv1.Input_Presence:
			for _, player := range kind.Presence.GetPlayers() {
				plan.presence[player.GetKey()] = append(plan.presence[player.GetKey()], player)
			}
			continue
		case *throngv1.Input_Set:
			plan.sets = append(plan.sets, i)
			continue
		case *throngv1.Input_Destroy:
			plan.destroys = append(plan.destroys, i)
			continue
		case *throngv1.Input_OutboxAck:
			plan.acks = append(plan.acks, i)
			continue
		case *throngv1.Input_Join, *throngv1.Input_Attach, *throngv1.Input_Leave:
			// The key's home answers if there is no such player.
			key := sessionKey(input)
			plan.byPlayer[key] = append(plan.byPlayer[key], i)
			shard = signalqueue.NameKey(key).Home(p.Shards())
		case *throngv1.Input_Spawn:
			if key := kind.Spawn.GetKey(); key != "" {
				shard = signalqueue.NameKey(key).Home(p.Shards())
			}
		}
		plan.byShard[shard] = append(plan.byShard[shard], i)
	}
	return plan
}

// sessionKey returns the key of a join, attach or leave.
func sessionKey(input *throngv1.Input) string {
	return input.GetJoin().GetKey() + input.GetAttach().GetPlayer().GetKey() + input.GetLeave().GetKey()
}
