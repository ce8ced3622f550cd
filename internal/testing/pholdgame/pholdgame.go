// Package pholdgame is phold with players, in two builds whose schemas differ. The players leave
// phold's own stats alone, so its oracle holds across a migration.
package pholdgame

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/phold"
)

type (
	purse      struct{ Coins uint32 }
	widerPurse struct{ Coins uint64 }
	earn       struct{ Coins uint8 }
	// widerEarn has its coins elsewhere, so an input that is misread earns nothing.
	widerEarn struct {
		Note  uint8
		Coins uint32
	}
	novelty struct{ Level uint32 }
)

// First returns the game. Its player input "earn" adds to the stat "coins".
func First() *throng.Simulation {
	return game(func(p *purse) uint64 { return uint64(p.Coins) }, func(p purse, e earn) purse { return purse{p.Coins + uint32(e.Coins)} })
}

// Next returns the game with wider fields, the new fragment "novelty", and the new input "gift", which adds its level to the stat "novelty".
func Next() *throng.Simulation {
	sim := game(func(p *widerPurse) uint64 { return p.Coins }, func(p widerPurse, e widerEarn) widerPurse { return widerPurse{p.Coins + uint64(e.Coins)} })
	throng.Fragment[novelty](sim, "novelty", throng.Replicated())
	throng.Metric(sim, "novelty", throng.Sum, func(n *novelty) uint64 { return uint64(n.Level) })
	throng.Input(sim, "gift", func(call *throng.Call[novelty]) error {
		call.Context.Defer().Create(ecs.NewBundle(call.Context.World().Registry(), call.Value))
		return nil
	})
	return sim
}

func game[Purse, Earn any](coins func(*Purse) uint64, add func(Purse, Earn) Purse) *throng.Simulation {
	sim := phold.New()
	throng.Fragment[Purse](sim, "purse", throng.Replicated())
	throng.Metric(sim, "coins", throng.Sum, coins)
	shard.PlayerInput(sim, "earn", func(call *throng.Call[Earn]) error {
		ecs.Set(call.Context.Defer(), call.Entity, add(ecs.Get[Purse](call.Context.View(call.Entity)), call.Value))
		return nil
	})
	sim.Configure(func(c *throng.Config) error {
		avatar := c.Template("avatar", ecs.NewBundle(c.Registry, space.Position{X: 500, Y: 500}, *new(Purse)))
		c.Policy("player", shard.Policy{Radius: 30, Fragments: []string{"position", "purse"}})
		c.Sessions(shard.Sessions{Grace: 10 * time.Minute, Join: func(j *shard.Join) error {
			j.Player.Policy.Set("player")
			j.Context.Defer().Change(j.Entity, avatar, nil)
			return nil
		}})
		return nil
	})
	return sim
}

// Play has three players earn coins until stop is closed, each in one session, and starting at an address of its own.
// It returns what they have earned, once all of it is applied. The token is a backend's.
func Play(ctx context.Context, addresses []string, token string, stop <-chan struct{}) (coins uint64, _ error) {
	var (
		players  sync.WaitGroup
		earned   [3]uint64
		failures [3]error
	)
	for i := range earned {
		first := i % len(addresses)
		players.Go(func() {
			earned[i], failures[i] = play(ctx, fmt.Sprint("player-", i), slices.Concat(addresses[first:], addresses[:first]), token, stop)
		})
	}
	players.Wait()
	return earned[0] + earned[1] + earned[2], errors.Join(failures[:]...)
}

func play(ctx context.Context, key string, addresses []string, token string, stop <-chan struct{}) (coins uint64, _ error) {
	admitted, err := client.NewClusterBackend(addresses, token, nil).Admit(ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: key}))
	if err != nil {
		return 0, err
	}
	c, err := client.Dial(ctx, client.Options{Addresses: addresses, Token: admitted.Msg.GetToken()})
	if err != nil {
		return 0, err
	}
	defer c.Close()
	for {
		select {
		case <-stop:
			if c.Pending() == 0 {
				return coins, nil
			}
		default:
			for c.Pending() < 8 {
				if _, err := c.Send("earn", json.RawMessage(`{"coins": 3}`)); err != nil {
					return coins, err
				}
				coins += 3
			}
		}
		frame, err := c.Next(ctx)
		if err != nil {
			return coins, fmt.Errorf("%s: %w", key, err)
		}
		if len(frame.Refused) > 0 {
			return coins, fmt.Errorf("%s: %w", key, frame.Refused[0])
		}
	}
}

// TimeSwitch polls a node's status through the switch of three nodes to a new schema. It returns the
// longest that the world stood still beyond a tick's period, from when the second node was staged.
func TimeSwitch(ctx context.Context, status func() (*throngv1.Status, error)) (longest time.Duration, _ error) {
	const period = time.Second / 30
	tick, since, begun := uint64(0), time.Now(), false
	for after := 0; after < 5; time.Sleep(5 * time.Millisecond) {
		now, err := status()
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return 0, err
		}
		staged, switched := 0, false
		for _, n := range now.Nodes {
			switched = switched || n.Outdated
			if n.Staged {
				staged++
			}
		}
		begun = begun || staged > 1 || switched
		if now.Tick <= tick {
			continue
		}
		if begun {
			longest = max(longest, time.Since(since)-period)
		}
		if switched {
			after++
		}
		tick, since = now.Tick, time.Now()
	}
	return longest, nil
}
