package clients

import (
	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/shard/space"
)

// The types of the first build, from which the drivers' code is generated.
type (
	move struct {
		DX    float32
		Flair uint8
	}
	walk struct{ Steps uint32 }
	item struct{ Count uint8 }
	odd  struct {
		Keyword int16                   `throng:"class"`
		Snake   uint8                   `throng:"max_hp"`
		Camel   uint8                   `throng:"maxHp"`
		Quotes  ecs.Text[[8]byte]       `throng:"a\"b\\c'"`
		Lines   bool                    `throng:"line\nbreak\u2028"`
		Comment float32                 "throng:\"*/ </summary> `x` ${y} %s\""
		Digit   int32                   `throng:"9lives"`
		Foreign uint64                  `throng:"größe😀"`
		Proto   item                    `throng:"__proto__"`
		Method  ecs.Entity              `throng:"send"`
		Items   ecs.List[item, [2]item] `throng:"items"`
		Pair    [2]int8                 `throng:"pair"`
		Gone    uint8                   `throng:"gone,default=7"`
		Renamed uint8                   `throng:"old"`
	}
)

// The types of the next build, whose fields are added, removed, renamed, reordered and widened.
type (
	nextMove struct {
		Pace uint8 `throng:"pace,default=1"`
		DX   float64
	}
	nextWalk struct{ Added, Steps uint64 }
	nextItem struct {
		Added uint8 `throng:"added,default=4"`
		Count uint16
	}
	nextOdd struct {
		Added   uint8                           `throng:"added,default=3"`
		Renamed uint8                           `throng:"new,was=old"`
		Pair    [3]int16                        `throng:"pair"`
		Items   ecs.List[nextItem, [4]nextItem] `throng:"items"`
		Method  ecs.Entity                      `throng:"send"`
		Proto   nextItem                        `throng:"__proto__"`
		Foreign uint64                          `throng:"größe😀"`
		Digit   int64                           `throng:"9lives"`
		Comment float64                         "throng:\"*/ </summary> `x` ${y} %s\""
		Lines   bool                            `throng:"line\nbreak\u2028"`
		Quotes  ecs.Text[[32]byte]              `throng:"a\"b\\c'"`
		Camel   float32                         `throng:"maxHp"`
		Snake   uint32                          `throng:"max_hp"`
		Keyword int32                           `throng:"class"`
	}
)

const (
	worldSize = 400
	// refusal is what the handler tells a player who moves by zero.
	refusal = `a step needs a length, <b>"größe"</b>`
)

var builds = map[string]func() *throng.Simulation{
	"first": func() *throng.Simulation {
		return game[odd](func(m move, w *walk) float64 {
			w.Steps++
			return float64(m.DX)
		})
	},
	"next": func() *throng.Simulation {
		return game[nextOdd](func(m nextMove, w *nextWalk) float64 {
			w.Steps++
			return m.DX * float64(m.Pace)
		})
	},
}

// game has players who walk along the X axis, and who can put a value of odd names in a fragment, an event and a global.
func game[Odd, Move, Walk any](step func(Move, *Walk) float64) *throng.Simulation {
	sim := throng.NewSimulation("namespace")
	sim.Defaults("{tick_rate: 30, world: {size: [400, 400], wrap: true, shards: [4, 1]}, params: {radius: 1}}")
	sim.Position(throng.Precision(0.01))
	throng.Fragment[Walk](sim, "walk", throng.Replicated())
	throng.Fragment[Odd](sim, "class", throng.Replicated())
	throng.Event[Odd](sim, "event")
	throng.Global(sim, "default", throng.GlobalRule[Odd]{Keep: true, Merge: func(total *Odd, part Odd) { *total = part }}, throng.Replicated())
	throng.PlayerInput(sim, "move", func(call *throng.Call[Move]) error {
		me, later := call.Context.View(call.Entity), call.Context.Defer()
		at, walk := ecs.Get[space.Position](me), ecs.Get[Walk](me)
		dx := step(call.Value, &walk)
		if dx == 0 {
			return throng.Refuse(refusal)
		}
		ecs.Set(later, call.Entity, space.Position{X: at.X + dx, Y: at.Y})
		ecs.Set(later, call.Entity, walk)
		return nil
	})
	throng.PlayerInput(sim, "func", func(call *throng.Call[Odd]) error {
		ctx := call.Context
		ecs.Set(ctx.Defer(), call.Entity, call.Value)
		throng.EmitterOf[Odd](ctx).Emit(ctx, throng.Notice{}.ToPlayer(call.Entity), call.Value)
		throng.TotalOf[Odd](ctx).Add(ctx, call.Value)
		return nil
	})
	sim.Configure(func(c *throng.Config) error {
		var params struct{ Radius float64 }
		err := c.Section("params").Decode(&params)
		avatar := c.Template("avatar", ecs.NewBundle(c.Registry, space.Position{}, *new(Walk), *new(Odd)))
		c.Policy("player", throng.Policy{Radius: params.Radius, Fragments: []string{"position", "walk", "class"}})
		c.Sessions(throng.Sessions{Grace: harness.Patience, Join: func(j *throng.Join) error {
			j.Player.Policy.Set("player")
			// Each player has a lane of its own, out of the others' sight at first.
			j.Context.Defer().Change(j.Entity, avatar.With(space.Position{Y: 10 * float64(j.Key[0]-'0')}), nil)
			return nil
		}})
		return err
	})
	return sim
}
