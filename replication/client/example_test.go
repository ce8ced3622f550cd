package client_test

import (
	"context"
	"fmt"
	"log"

	"connectrpc.com/connect"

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
