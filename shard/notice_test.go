package shard_test

import (
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/throngtest"
)

func TestANoticeForZeroReachesNoPlayer(t *testing.T) {
	type word struct{ N uint8 }
	var notice shard.Notice
	sim := shard.NewSimulation("party")
	shard.Event[word](sim, "word")
	sim.Policy("all", shard.Policy{Everywhere: true})
	sim.Sessions(shard.Sessions{Join: func(j *shard.Join) error {
		j.Player.Policy.Set("all")
		j.Player.Group = uint32(len(j.Data))
		return nil
	}})
	shard.PlayerInput(sim, "say", func(call *shard.Call[word]) error {
		shard.EmitterOf[word](call.Context).Emit(call.Context, notice, call.Value)
		return nil
	})
	w := throngtest.New(t, sim, throngtest.Options{})
	loner, member := w.Join("loner", nil), w.Join("member", []byte{0})
	all := shard.Notice{}
	for name, c := range map[string]struct {
		notice shard.Notice
		want   []int
	}{
		"the field, zero":        {shard.Notice{Group: 0}, []int{1, 1}},
		"a group":                {all.ToGroup(1), []int{0, 1}},
		"a player":               {all.ToPlayer(loner.Entity), []int{1, 0}},
		"no group":               {all.ToGroup(0), []int{0, 0}},
		"no player":              {all.ToPlayer(0), []int{0, 0}},
		"no entity":              {all.About(ecs.Entity(0)), []int{0, 0}},
		"no group, and a player": {all.ToGroup(0).ToPlayer(loner.Entity), []int{0, 0}},
	} {
		notice = c.notice
		before := []int{len(loner.Events()), len(member.Events())}
		loner.Send("say", word{})
		w.Step(1)
		if got := []int{len(loner.Events()) - before[0], len(member.Events()) - before[1]}; !slices.Equal(got, c.want) {
			t.Errorf("%s: the players got %v events, want %v", name, got, c.want)
		}
	}
}
