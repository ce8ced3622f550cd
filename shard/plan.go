package shard

import (
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func (p *program) Plan(tick contract.Tick) *contract.Plan {
	plan := &contract.Plan{Tick: tick}
	if len(tick.Inputs) == 0 {
		return plan
	}
	plan.ByPlayer, plan.ByShard = map[string][]int{}, map[int][]int{}
	plan.Presence = map[string][]*throngv1.PlayerConnection{}
	plan.Inputs = p.repack(tick.Inputs)
	for i, input := range plan.Inputs {
		shard := 0
		if input.GetUnreadable() != "" {
			// Shard 0 answers it. A player's goes to the session too, which must see its sequence.
			plan.ByShard[0] = append(plan.ByShard[0], i)
			if input.GetPlayer() == nil {
				continue
			}
		}
		switch kind := input.GetKind().(type) {
		case *throngv1.Input_Player:
			plan.ByPlayer[kind.Player.GetKey()] = append(plan.ByPlayer[kind.Player.GetKey()], i)
			continue
		case *throngv1.Input_Presence:
			for _, player := range kind.Presence.GetPlayers() {
				plan.Presence[player.GetKey()] = append(plan.Presence[player.GetKey()], player)
			}
			continue
		case *throngv1.Input_Set:
			plan.Sets = append(plan.Sets, i)
			continue
		case *throngv1.Input_Cut:
			plan.Cuts = append(plan.Cuts, i)
			continue
		case *throngv1.Input_Destroy:
			plan.Destroys = append(plan.Destroys, i)
			continue
		case *throngv1.Input_OutboxAck:
			plan.Acks = append(plan.Acks, i)
			continue
		case *throngv1.Input_Join, *throngv1.Input_Attach, *throngv1.Input_Leave:
			// The key's home answers if there is no such player.
			key := sessionKey(input)
			plan.ByPlayer[key] = append(plan.ByPlayer[key], i)
			shard = signalqueue.NameKey(key).Home(p.scenario.Homes())
		case *throngv1.Input_Spawn:
			if key := kind.Spawn.GetKey(); key != "" {
				shard = signalqueue.NameKey(key).Home(p.scenario.Homes())
			}
		}
		plan.ByShard[shard] = append(plan.ByShard[shard], i)
	}
	return plan
}

// sessionKey returns the key of a join, attach or leave.
func sessionKey(input *throngv1.Input) string {
	return input.GetJoin().GetKey() + input.GetAttach().GetPlayer().GetKey() + input.GetLeave().GetKey()
}
