package shard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Refuse returns an error for a player input's handler. It rejects the input as any error does, and the player's client
// is told the reason, up to 256 characters. The text of any other error stays on the node, also of one that wraps this.
func Refuse(reason string) error { return refusal(reason) }

type refusal string

func (r refusal) Error() string { return string(r) }

// answers holds the players' inputs that have been turned down in this tick. They are no part of the state.
type answers struct {
	clock *clock
	// mu is for processors, which may run side by side.
	mu         sync.Mutex
	rejections []rejection
}

type rejection struct {
	key     string
	session uint64
	input   *throngv1.PlayerInput
	reason  error
}

func (a *answers) reject(key string, session uint64, input *throngv1.PlayerInput, reason error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rejections = append(a.rejections, rejection{key, session, input, reason})
	a.clock.logger().Debug("a player's input was rejected", "input", input.GetName(), "player", key, "tick", a.clock.tick, "error", reason)
}

// refusals lists the reasons that are meant for players.
func (a *answers) refusals() (all []contract.Refusal) {
	for _, r := range a.rejections {
		if reason, ok := errors.AsType[refusal](r.reason); ok {
			// The text goes into a protobuf string, and may quote what a user sent.
			all = append(all, contract.Refusal{Key: r.key, Session: r.session, Sequence: r.input.GetSequence(), Reason: string([]rune(fmt.Sprintf("%.256s", reason)))})
		}
	}
	slices.SortStableFunc(all, func(a, b contract.Refusal) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return all
}
