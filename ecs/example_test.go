package ecs_test

import (
	"fmt"
	"log"

	"github.com/throng-sim/throng/ecs"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Move(p *ecs.Processor) {
	q := p.Query()
	positions := ecs.Write[Position](q)
	velocities := ecs.Read[Velocity](q)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			at := positions.Of(chunk)
			for i, v := range velocities.Of(chunk) {
				at[i].X += float64(v.X * ctx.Delta)
				at[i].Y += float64(v.Y * ctx.Delta)
			}
		}
	})
}

func Example() {
	w := ecs.NewWorld(ecs.Config{})
	must(w.Pipeline().Add("move", Move))

	ball := w.Create(ecs.NewBundle(w.Registry(), Position{}, Velocity{X: 2}))
	must(w.Pipeline().Run(1, 0.5)) // tick 1, half a second long
	fmt.Println(ecs.Get[Position](w.View(ball)))
	// Output: {1 0}
}

func ExampleRegister() {
	type Player struct {
		Name ecs.Text[[16]byte]
		Bag  ecs.List[ecs.Entity, [8]ecs.Entity]
	}
	type Route struct{ Stops []int }

	r := ecs.NewRegistry()
	ecs.MustRegister[Player](r, "player", ecs.KindFragment)
	ecs.MustRegister[Limits](r, "limits", ecs.KindConstShared)
	_, err := ecs.Register[Route](r, "route", ecs.KindFragment)
	fmt.Println(err)
	// Output:
	// ecs: cannot register "route": ecs_test.Route.Stops has type []int, which is not plain data: use an array or ecs.List; or give the type a codec, or make it local
}

func ExampleWorld_CreateBatch() {
	w := ecs.NewWorld(ecs.Config{})
	soldier := ecs.NewBundle(w.Registry(), Position{}, Health{HP: 10}, Red{})
	positions := ecs.Access[Position](w)

	var army []ecs.Entity
	w.CreateBatch(soldier, 5000, func(chunk ecs.Chunk, first int) {
		at := positions.Of(chunk)
		for i := range at {
			at[i].X = float64(first + i)
		}
		army = append(army, chunk.Entities()...)
	})

	ecs.AddBatch(w, army[:100], Velocity{X: 1})
	ecs.SwapTags[Red, Blue](w, army[0])
	w.DestroyBatch(army[4000:])
	fmt.Println(w.Len(), positions.Get(army[42]).X, ecs.Has[Blue](w.View(army[0])))
	// Output: 4000 42 true
}

func ExampleQuery() {
	r := ecs.NewRegistry()
	ecs.MustRegister[Limits](r, "limits", ecs.KindConstShared)
	ecs.MustRegister[Burn](r, "burn", ecs.KindSparse)
	w := ecs.NewWorld(ecs.Config{Registry: r})
	w.Create(ecs.NewBundle(r, Health{HP: 7}, Limits{Speed: 3}, Burn{Ticks: 2}))

	q := w.Query()
	health := ecs.Read[Health](q)
	limits := ecs.Read[Limits](q)
	burn := ecs.Write[Burn](q)
	velocity := ecs.Read[Velocity](q, ecs.Optional)
	ecs.Without[Blue](q)

	for chunk := range q.Chunks(w.Context()) {
		speed, moving := limits.One(chunk).Speed, velocity.Of(chunk) != nil
		for i, h := range health.Of(chunk) {
			fmt.Println(h.HP, speed, moving, burn.At(chunk, i).Ticks)
		}
	}
	// Output: 7 3 false 2
}

func ExampleCommands() {
	w := ecs.NewWorld(ecs.Config{})
	loot := ecs.NewBundle(w.Registry(), Position{}, Blue{})
	must(w.Pipeline().Add("die", func(p *ecs.Processor) {
		q := p.Query()
		health, positions := ecs.Read[Health](q), ecs.Read[Position](q)

		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				for i, h := range health.Of(chunk) {
					if h.HP <= 0 {
						ctx.Defer().Destroy(chunk.Entities()[i])
						dropped := ctx.Defer().Create(loot)
						ecs.Set(ctx.Defer(), dropped, positions.Of(chunk)[i])
					}
				}
			}
		})
	}))

	victim := w.Create(ecs.NewBundle(w.Registry(), Health{}, Position{X: 3}))
	must(w.Pipeline().Run(1, 0.1))
	fmt.Println(w.Alive(victim), w.Len())
	// Output: false 1
}

func ExampleQuery_Parallel() {
	w := ecs.NewWorld(ecs.Config{})
	w.CreateBatch(ecs.NewBundle(w.Registry(), Health{HP: 2}), 10_000, nil)

	total := 0
	sums := ecs.NewCollector(w, func(sum *int) { total += *sum }, nil)
	must(w.Pipeline().Add("census", func(p *ecs.Processor) {
		q := p.Query()
		health := ecs.Read[Health](q)
		count := func(ctx *ecs.Context, chunk ecs.Chunk) {
			sum := sums.Of(ctx)
			for _, h := range health.Of(chunk) {
				*sum += int(h.HP)
			}
		}
		p.Run(func(ctx *ecs.Context) { q.Parallel(ctx, count) })
	}))

	must(w.Pipeline().Run(1, 0.1))
	fmt.Println(total)
	// Output: 20000
}

func ExamplePipeline_Graph() {
	r := ecs.NewRegistry()
	ecs.MustRegister[Position](r, "position", ecs.KindFragment)
	ecs.MustRegister[Velocity](r, "velocity", ecs.KindFragment)
	pipeline := ecs.NewWorld(ecs.Config{Registry: r}).Pipeline()
	must(pipeline.Add("move", Move))
	must(pipeline.Add("steer", func(p *ecs.Processor) {
		p.Group("ai/steering")
		p.Before("move")
		ecs.Write[Velocity](p.Query())
		p.Run(func(*ecs.Context) {})
	}))

	graph, err := pipeline.Graph()
	must(err)
	fmt.Print(graph)
	// Output:
	// PHASE       WAVE  PROCESSOR  GROUP        AFTER  READS     WRITES
	// PrePhysics  0     steer      ai/steering  -      -         velocity
	// PrePhysics  1     move       -            steer  velocity  position
}

func ExampleOnAdd() {
	w := ecs.NewWorld(ecs.Config{})
	must(w.Pipeline().Add("greet", func(p *ecs.Processor) {
		q := ecs.OnAdd[Health](p)
		health := ecs.Read[Health](q)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				fmt.Println(chunk.Len(), "arrived with", health.Of(chunk)[0].HP)
			}
		})
	}))

	w.CreateBatch(ecs.NewBundle(w.Registry(), Health{HP: 9}), 3, nil)
	// Output: 3 arrived with 9
}

func ExampleQuery_Dying() {
	w := ecs.NewWorld(ecs.Config{})
	must(w.Pipeline().Add("clean-up", func(p *ecs.Processor) {
		q := p.Query()
		q.Dying()
		health := ecs.Read[Health](q)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				fmt.Println("last seen with", health.Of(chunk)[0].HP)
			}
		})
	}))

	ship, turret := w.Create(nil), w.Create(ecs.NewBundle(w.Registry(), Health{HP: 4}))
	w.SetOwner(turret, ship)
	w.Destroy(ship)
	fmt.Println(w.State(turret))
	must(w.Pipeline().Run(1, 0.1))
	fmt.Println(w.State(turret))
	// Output:
	// dying
	// last seen with 4
	// absent
}

func ExampleMarker() {
	type Split struct{ Times int }
	w := ecs.NewWorld(ecs.Config{})
	must(w.Pipeline().Add("split", func(p *ecs.Processor) {
		q := p.Query()
		ecs.Marker[Split](q)
		requests := ecs.Read[Split](q)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				for i, request := range requests.Of(chunk) {
					ecs.Remove[Split](ctx.Defer(), chunk.Entities()[i])
					if request.Times > 0 {
						ecs.Add(ctx.Defer(), ctx.Defer().Create(nil), Split{request.Times - 1})
					}
				}
			}
		})
	}))

	w.Create(ecs.NewBundle(w.Registry(), Split{Times: 3}))
	must(w.Pipeline().Run(1, 0.1))
	fmt.Println(w.Len(), w.Pipeline().Unsettled())
	// Output: 4 []
}

func ExampleWriteResource() {
	w := ecs.NewWorld(ecs.Config{})
	ecs.SetResource(w, Score{Points: 10})
	must(w.Pipeline().Add("score", func(p *ecs.Processor) {
		score := ecs.WriteResource[Score](p)
		p.Run(func(ctx *ecs.Context) { score.Get(ctx).Points++ })
	}))

	must(w.Pipeline().Run(1, 0.1))
	fmt.Println(ecs.GetResource[Score](w.Context()))
	// Output: {11}
}

type Connection struct{ Name string }

func (c *Connection) Close() error {
	fmt.Println("closed", c.Name)
	return nil
}

func ExampleBridge() {
	w := ecs.NewWorld(ecs.Config{})
	connections := ecs.NewBridge[*Connection](w)
	player := w.Create(nil)
	connections.Own(player, &Connection{Name: "ada"})
	w.Destroy(player)
	// Output: closed ada
}
