package client_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/testing/doctest"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

// A backend admits a player, who walks until the session ends.
func Example() {
	ctx := context.Background()
	world := client.NewBackend("127.0.0.1:7470", "", nil)
	admitted, err := world.Admit(ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: "ann"}))
	if err != nil {
		log.Fatal(err)
	}

	player, err := client.Dial(ctx, client.Options{Addresses: []string{"127.0.0.1:7470"}, Token: admitted.Msg.GetToken()})
	if err != nil {
		log.Fatal(err)
	}
	defer player.Close()
	type position struct{ X, Y float64 }
	positions, err := client.FragmentOf[position](player.Mirror(), "position")
	if err != nil {
		log.Fatal(err)
	}
	for {
		frame, err := player.Next(ctx)
		if err != nil {
			log.Fatal(err)
		}
		at, _ := positions.Get(player.Mirror().Entity(player.Entity()))
		fmt.Println("tick", frame.Tick, "at", at, "after input", frame.Applied)
		if _, err := player.Send("walk", struct{ X, Y float32 }{X: 1}); err != nil {
			log.Print(err)
		}
	}
}

// player stands for what Dial returns.
var player *client.Client

// A game loop draws the world a little behind its frames.
func ExampleClock() {
	clock := client.Clock{TickRate: player.Mirror().TickRate(), Delay: 100 * time.Millisecond}
	for range time.Tick(time.Second / 60) {
		frame, err := player.Poll()
		for ; frame != nil; frame, err = player.Poll() {
			clock.Observe(frame)
		}
		if err != nil {
			log.Fatal(err)
		}
		tick := clock.Tick(time.Now())
		for e := range player.Mirror().Entities() {
			if at, ok := e.PositionAt(tick); ok {
				fmt.Println(e.Template(), "at", at)
			}
		}
	}
}

// A player sees its own step before the world has applied it.
func ExamplePredict() {
	type walk struct{ X, Y float64 }
	me, err := client.Predict(player, client.Prediction[[3]float64, walk]{
		Input:    "walk",
		Read:     (*client.Entity).Position,
		Step:     func(at [3]float64, w walk) [3]float64 { return [3]float64{at[0] + w.X, at[1] + w.Y} },
		Position: func(at [3]float64) [3]float64 { return at },
		Snap:     10,
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := me.Send(walk{X: 1}); err != nil {
		log.Print(err)
	}
	fmt.Println(me.Drawn(time.Now())) // It has moved already.
}

func TestTheReferenceQuotesTheExamples(t *testing.T) {
	doctest.Quotes(t, "../../docs/go-client.md", "example_test.go")
}
